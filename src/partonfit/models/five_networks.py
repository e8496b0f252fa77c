"""The model of NNPDF1.0 (arXiv:0808.1231): f = A (1-x)^m x^(-n) NN(x, ln x), five times."""

from collections.abc import Callable
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.models.base import Evaluator, Model, Parameters, Tree
from partonfit.models.bases import rotation
from partonfit.models.settings import FiveNetworkSettings
from partonfit.models.sumrules import NODES, WEIGHTS
from partonfit.support.cache import digest

_SMALLEST_X = 1e-5
"""The input ln x is rescaled to run from 0.1 at this x to 0.9 at x = 1."""
_VECTOR = 16
"""The x nodes are padded to a multiple of this number, which a CPU evaluates faster."""


class FiveNetworks(Model):
    """The channels are Σ, V, T₃, Δ_S = d̄ - ū and g. Weights are [network, output, input]."""

    def __init__(self, settings: FiveNetworkSettings) -> None:
        self.settings, self.fingerprint = settings, digest(settings)
        sng, v, t3, delta, g = np.eye(5)
        c = self.settings.strangeness
        strange = c / (2 + c) * (sng - v)
        fitted = np.array([sng, g, v, t3 + 2 * delta, v, t3, sng - 3 * strange])
        self.span = rotation("NN31PC") @ fitted

    def draw(self, rng: np.random.Generator) -> Parameters:
        widths = (2, *self.settings.hidden, 1)
        weights = [rng.normal(size=(5, n_out, n_in)) for n_in, n_out in pairwise(widths)]
        biases = [rng.normal(size=(5, n)) for n in widths[1:]]
        # With a positive output at the start, no integral that a sum rule divides by is zero.
        weights[-1], biases[-1] = abs(weights[-1]), abs(biases[-1])
        return Parameters({"weights": weights, "biases": biases})

    def on_nodes(self, x: np.ndarray, fixed: Tree) -> Evaluator:
        evaluate = self.with_factors(x, fixed)
        return lambda trained, key: evaluate(trained, key)[0]

    def with_factors(self, x: np.ndarray, fixed: Tree) -> Callable[..., tuple[Array, Array]]:
        size, padding = len(x), -(len(x) + len(NODES)) % _VECTOR
        x = np.concatenate([x, np.ones(padding), NODES])
        inputs = 0.1 + 0.8 * x, 0.9 - 0.8 * np.log(x) / np.log(_SMALLEST_X)
        factors = np.array([(1 - x) ** p.m * x ** (1 - p.n) for _, p in self.settings.powers])
        moments = WEIGHTS / np.where(np.array([1, 0, 0, 0, 1])[:, None], 1.0, NODES)
        moments = np.pad(moments, ((0, 0), (size + padding, 0)))

        def evaluate(trained: Tree, key: Array | None) -> tuple[Array, Array]:
            dtype = trained["biases"][0].dtype
            # Sums over neurons, unlike matrix products, let the compiler fuse the layers.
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
            return xf[:, :size] * norms[:, None], norms[np.array([1, 3, 4])]

        return evaluate
