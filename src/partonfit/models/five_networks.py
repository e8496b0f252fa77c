"""The model of NNPDF1.0 (arXiv:0808.1231): f = A (1-x)^m x^(-n) NN(x, ln x), five times."""

from dataclasses import dataclass
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.models.base import Evaluator, Model, Parameters, Tree
from partonfit.models.bases import rotation
from partonfit.models.settings import FiveNetworkSettings
from partonfit.models.sumrules import NODES, WEIGHTS

_SMALLEST_X = 1e-5
"""Where the input ln x reaches 0.1. It is 0.9 at x = 1."""
_VECTOR = 16
"""A loop over a multiple of so many nodes fills the CPU's vector units."""


@dataclass(frozen=True)
class FiveNetworks(Model):
    """The channels are Σ, V, T₃, Δ_S = d̄ - ū and g. Weights are [network, output, input]."""

    settings: FiveNetworkSettings

    @property
    def span(self) -> np.ndarray:  # type: ignore[override]
        sng, v, t3, delta, g = np.eye(5)
        c = self.settings.strangeness
        strange = c / (2 + c) * (sng - v)
        return rotation("NN31PC") @ np.array([sng, g, v, t3 + 2 * delta, v, t3, sng - 3 * strange])

    def draw(self, rng: np.random.Generator) -> Parameters:
        widths = (2, *self.settings.hidden, 1)
        weights = [rng.normal(size=(5, n_out, n_in)) for n_in, n_out in pairwise(widths)]
        biases = [rng.normal(size=(5, n)) for n in widths[1:]]
        # A network that starts with one sign keeps the sum rules' denominators from zero.
        weights[-1], biases[-1] = abs(weights[-1]), abs(biases[-1])
        return Parameters({"weights": weights, "biases": biases})

    def on_nodes(self, x: np.ndarray, fixed: Tree) -> Evaluator:
        size, padding = len(x), -(len(x) + len(NODES)) % _VECTOR
        x = np.concatenate([x, np.ones(padding), NODES])
        inputs = 0.1 + 0.8 * x, 0.9 - 0.8 * np.log(x) / np.log(_SMALLEST_X)
        factors = np.array([(1 - x) ** p.m * x ** (1 - p.n) for _, p in self.settings.powers])
        moments = WEIGHTS / np.where(np.array([1, 0, 0, 0, 1])[:, None], 1.0, NODES)
        moments = np.pad(moments, ((0, 0), (size + padding, 0)))

        def evaluate(trained: Tree, key: Array | None) -> Array:
            dtype = trained["biases"][0].dtype
            # Node by node, so that the compiler makes one loop over x of each network.
            h: list = [row.astype(dtype) for row in inputs]
            for depth, (w, b) in enumerate(zip(trained["weights"], trained["biases"], strict=True)):
                h = [0.5 + 0.5 * jnp.tanh(z / 2) for z in h] if depth else h
                h = [
                    sum((w[:, j, i, None] * z for i, z in enumerate(h)), b[:, j, None])
                    for j in range(b.shape[1])
                ]
            xf = h[0] * factors.astype(dtype)
            sng, v, t3, delta, g = (xf * moments.astype(dtype)).sum(axis=1)
            one = jnp.ones_like(v)
            norms = jnp.stack([one, 3 / v, one, (1 - t3) / (2 * delta), (1 - sng) / g])
            return xf[:, :size] * norms[:, None]

        return evaluate
