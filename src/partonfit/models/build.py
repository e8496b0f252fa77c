"""From a card's `model` block to the class that it names."""

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.models.base import Model
from partonfit.models.chebyshev import ChebyshevModel
from partonfit.models.custom_form import CustomModel
from partonfit.models.custom_network import CustomNetwork
from partonfit.models.five_networks import FiveNetworks
from partonfit.models.linear import LinearModel
from partonfit.models.neural import NeuralModel
from partonfit.models.photon import with_photon
from partonfit.models.settings import (
    ChebyshevSettings,
    CustomNetworkSettings,
    CustomSettings,
    FiveNetworkSettings,
    LinearSettings,
    ModelSettings,
    NeuralSettings,
)
from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.settings import TheorySettings


def build_model(settings: ModelSettings, theory: TheorySettings, nodes: np.ndarray) -> Model:
    """Return the model, if it suits the theory. Feature scaling reads the tables' x `nodes`."""
    return with_photon(parton_model(settings, theory, nodes), theory)


def parton_model(settings: ModelSettings, theory: TheorySettings, nodes: np.ndarray) -> Model:
    """Return the class that the card names, before `build_model` adds any photon."""
    fitted_charm = theory.charm == "fitted"
    match settings:
        case NeuralSettings():
            return NeuralModel(settings if fitted_charm else _without_charm(settings), nodes)
        case FiveNetworkSettings():
            if fitted_charm:
                raise PartonfitError(
                    "The model nnpdf10 has no charm, which is fitted in the card's theory. Extend "
                    "the preset nnpdf10, or set theory.charm to perturbative."
                )
            return FiveNetworks(settings)
        case ChebyshevSettings():
            return ChebyshevModel(settings, fitted_charm)
        case LinearSettings():
            return LinearModel(settings, load_set(settings.pdf), theory)
        case CustomSettings():
            return CustomModel(settings, fitted_charm)
        case CustomNetworkSettings():
            return CustomNetwork(settings, fitted_charm)


def _without_charm(settings: NeuralSettings) -> NeuralSettings:
    """Drop the charm output of the default basis. Refuse a card that asks for one."""
    if settings.basis == "NN31PC":
        return settings
    if settings.basis != "EVOL" or "t15" in (settings.exponents or {}):
        raise PartonfitError(
            f"model.basis {settings.basis} fits charm, which is perturbative in the card's theory. "
            "Use the basis NN31PC, without t15."
        )
    return settings.model_copy(update={"basis": "NN31PC"})
