"""A card's theory parameters: how they are found, and which values a set's members have."""

from collections.abc import Mapping, Sequence

import numpy as np

from partonfit.cards import Card
from partonfit.data import Measurement
from partonfit.errors import PartonfitError, warn
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.export import SETTINGS
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.fktable import FKTable
from partonfit.theory.parameters.base import Prior, TheoryParameter, TheoryParameters
from partonfit.theory.parameters.interpolated import InterpolatedSetting
from partonfit.theory.sources.base import TheorySource

_ROUNDING = 1e-5
"""Of a parameter's value in a set's files, as a share of it."""


def open_parameters(card: Card, theory: TheorySettings) -> list[TheoryParameter]:
    if card.alphas_range is None:
        return []
    low, high = card.alphas_range
    if not low <= theory.alphas <= high:
        raise PartonfitError(
            f"fit_alphas runs from {low:g} to {high:g}, but the search starts at "
            f"theory.alphas = {theory.alphas:g}. Give fit_alphas a range that holds it."
        )
    return [InterpolatedSetting("alphas", Prior(theory.alphas, low, high))]


def bind_parameters(
    parameters: Sequence[TheoryParameter],
    measurements: Sequence[Measurement],
    varied: Mapping[str, Sequence[FKTable]],
) -> TheoryParameters:
    """Give the parameters their responses for these datasets, and their `varied` tables."""
    found = {m.name: [r for each in parameters if (r := each.response(m))] for m in measurements}
    return TheoryParameters(tuple(parameters), varied, {k: own for k, own in found.items() if own})


def member_values(
    pdf: Ensemble, free: TheoryParameters, theory: TheorySource
) -> dict[str, np.ndarray]:
    """Return [member] for each free parameter that the set records. Warn of any mismatch."""
    own = dict(pdf.parameters)
    if (alphas := pdf.alphas_at(theory.settings.qref)) is not None:
        own["alphas"] = alphas
    values = {name: own[name] for name in free.names if name in own}
    for name, members in values.items():
        low, high = (prior := free.priors[name]).low, prior.high
        if (abs(members - members.clip(low, high)) > _ROUNDING * abs(members)).any():
            raise PartonfitError(
                f"{pdf.name} has {name} from {members.min():.4g} to {members.max():.4g}, outside "
                f"the card's range of it, {low:g} to {high:g}. Widen that."
            )
    fitted = [k for k, v in own.items() if k in pdf.parameters or np.ptp(v) > _ROUNDING * v[0]]
    if ignored := [name for name in fitted if name not in values]:
        warn(
            f"The members of {pdf.name} have their own {', '.join(ignored)}, which this card does "
            "not free, so their predictions and errors are not the fit's. Give the card the fit's "
            "`parameters`, or extend its run folder."
        )
    settings = theory.settings.model_copy(
        update={k: float(values[k][0]) for k in SETTINGS if k in values}
    )
    if differences := pdf.differences(settings):
        warn(f"{pdf.name} does not match the {theory.label}: {'; '.join(differences)}.")
    return values
