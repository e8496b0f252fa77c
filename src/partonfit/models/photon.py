"""Any model with QED: its PDFs give the LuxQED photon, whose momentum the gluon gives up."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.models.base import Evaluator, GaussianPrior, Model, Parameters, Tree
from partonfit.models.fixed import FixedForm
from partonfit.models.sumrules import NODES, WEIGHTS
from partonfit.qcd.flavours import EVOLUTION
from partonfit.qcd.photon.at_q0 import GRID, PHOTON, Photon
from partonfit.qcd.settings import TheorySettings
from partonfit.support.cache import digest

_SAME_NODE = 1e-9


def span_with_photon(span: np.ndarray) -> np.ndarray:
    """Return [14, channel] with the photon as a further channel."""
    return np.column_stack([span, np.eye(14)[PHOTON]])


class AddPhoton:
    """Maps a model's xf[channel, `nodes`] to xf[channel and photon, x].

    The gluon shrinks by the factor that leaves the total momentum as the model set it.
    """

    def __init__(self, photon: Photon, span: np.ndarray, x: np.ndarray) -> None:
        self.x = x
        absent = ~(abs(np.log(GRID.nodes[:, None] / x)) <= _SAME_NODE).any(axis=1)
        self.nodes = np.append(x, GRID.nodes[absent])
        nearest = abs(np.log(GRID.nodes[:, None] / self.nodes)).argmin(axis=1)
        on_grid = np.eye(len(self.nodes))[nearest]
        self._is_gluon = span[EVOLUTION.index("g"), :, None] != 0

        inside = np.maximum(x, GRID.nodes[0])
        self._constant = photon.constant(inside)
        self._weights = span.T @ photon.weights(inside) @ on_grid  # [x, channel, node]
        self._least = WEIGHTS @ photon.constant(NODES)
        self._momentum = span.T @ np.tensordot(WEIGHTS, photon.weights(NODES), 1) @ on_grid
        # A smaller gluon also radiates fewer photons, so the factor solves a linear equation.
        self._saving = self._is_gluon * (WEIGHTS @ GRID.matrix(NODES) @ on_grid + self._momentum)

    def gluon_factor(self, xf: Array) -> Array:
        """Return the factor on the model's gluon."""
        momentum, saving = ((w.astype(xf.dtype) * xf).sum() for w in (self._momentum, self._saving))
        return 1 - (float(self._least) + momentum) / saving

    def __call__(self, xf: Array) -> Array:
        xf = xf * jnp.where(self._is_gluon, self.gluon_factor(xf), 1)
        weights = self._weights.reshape(len(self.x), xf.size).astype(xf.dtype)
        photon = self._constant.astype(xf.dtype) + weights @ xf.ravel()
        return jnp.concatenate([xf[:, : len(self.x)], photon[None]])


class WithPhoton(Model):
    """The model `partons`, with the photon as its last channel. The parameters are the same."""

    def __init__(self, partons: Model, theory: TheorySettings) -> None:
        self.partons, self._photon = partons, Photon.of(theory)
        self.span = span_with_photon(partons.span)
        self.stochastic, self.penalty_nodes = partons.stochastic, partons.penalty_nodes
        self.fingerprint = digest(partons.fingerprint, theory)

    def _adding(self, x: np.ndarray) -> AddPhoton:
        return AddPhoton(self._photon, self.partons.span, x)

    def draw(self, rng: np.random.Generator) -> Parameters:
        return self.partons.draw(rng)

    def on_nodes(self, x: np.ndarray, fixed: Tree) -> Evaluator:
        evaluate = self.with_factors(x, fixed)
        return lambda trained, key: evaluate(trained, key)[0]

    def with_factors(self, x: np.ndarray, fixed: Tree) -> Callable[..., tuple[Array, Array]]:
        add = self._adding(x)
        partons = self.partons.with_factors(add.nodes, fixed)

        def evaluate(trained: Tree, key: Array | None) -> tuple[Array, Array]:
            xf, factors = partons(trained, key)
            return add(xf), factors

        return evaluate

    def prior(self) -> GaussianPrior:
        return self.partons.prior()

    def penalty(self, trained: Tree) -> Array | float:
        return self.partons.penalty(trained)

    def pdf_penalty(self, xf: Array) -> Array:
        return self.partons.pdf_penalty(xf)

    def bounds(self, trained: Tree) -> tuple[Tree, Tree] | None:
        return self.partons.bounds(trained)


class FormWithPhoton(WithPhoton, FixedForm):  # type: ignore[misc]
    """A fixed form with the photon."""

    partons: FixedForm

    def __init__(self, partons: FixedForm, theory: TheorySettings) -> None:
        WithPhoton.__init__(self, partons, theory)
        self.names, self.values = partons.names, partons.values
        self.start, self.ranges = partons.start, partons.ranges

    def formula(self, x: np.ndarray) -> Callable[[Array], Array]:
        add = self._adding(x)
        formula = self.partons.formula(add.nodes)
        return lambda values: add(formula(values))

    def _derived(self, values: Array) -> dict[str, Array]:
        add = self._adding(np.zeros(0))
        factor = add.gluon_factor(self.partons.formula(add.nodes)(values))
        return self.partons._derived(values) | {"factor_on_g_for_photon": factor}


def with_photon(model: Model, theory: TheorySettings) -> Model:
    """Return the model with a photon, if the theory has QED and the model lacks one."""
    if not theory.qed or model.span[PHOTON].any():
        return model
    if isinstance(model, FixedForm):
        return FormWithPhoton(model, theory)
    return WithPhoton(model, theory)
