"""NNPDF4.0's network: xf = A x^(1-α) (1-x)^β NN(x, ln x) (arXiv:2109.02653)."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special

from partonfit.models import sumrules
from partonfit.models.base import (
    BIAS_SPREAD,
    Evaluator,
    GaussianPrior,
    Model,
    Parameters,
    Tree,
    factor_residuals,
)
from partonfit.models.bases import BASES, rotation
from partonfit.models.dense import dense_pullback
from partonfit.models.fingerprints import rounded_digest
from partonfit.models.layers import MOST_NODES, MOST_UNITS, dense_layer, dropout, first_layer
from partonfit.models.settings import NeuralSettings
from partonfit.qcd.xgrid import FIT_GRID, TOLERANCE, XGrid
from partonfit.support.cache import digest

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "relu": jax.nn.relu,
    "elu": jax.nn.elu,
    "leaky_relu": lambda z: jax.nn.leaky_relu(z, 0.2),
    "softplus": jax.nn.softplus,
    "square": jnp.square,
    "linear": lambda z: z,
}
_TRUNCATED_SPREAD = 0.87962566
"""Standard deviation of a unit Gaussian cut at two standard deviations."""
_SAMPLED = XGrid([*np.geomspace(1e-9, FIT_GRID.nodes[0], 6, endpoint=False), *FIT_GRID.nodes], 6)
"""The sum rules interpolate the network's smooth output from these nodes, of which the FK tables
need nearly all anyway. The preprocessing is integrated as it is."""


def initial_spread(kind: str, n_in: int, n_out: int) -> float:
    """Return the standard deviation of one layer's initial weights."""
    return 0.5 / np.sqrt(3) if kind == "random_uniform" else np.sqrt(2 / (n_in + n_out))


def initial_weights(kind: str, rng: np.random.Generator, n_in: int, n_out: int) -> np.ndarray:
    """Draw one layer's [output, input] matrix."""
    u = rng.uniform(-1, 1, (n_out, n_in))
    glorot = np.sqrt(2 / (n_in + n_out))
    if kind == "glorot_normal":
        truncated = np.sqrt(2) * special.erfinv(u * special.erf(np.sqrt(2)))
        return truncated * glorot / _TRUNCATED_SPREAD
    return u * (np.sqrt(3) * glorot if kind == "glorot_uniform" else 0.5)


def cumulative_map(nodes: np.ndarray, points: int) -> Callable[[np.ndarray], np.ndarray]:
    """Return a monotone map in ln x that spreads `nodes`, with repeats, evenly over [-1, 1]."""
    from scipy.interpolate import PchipInterpolator

    log_nodes = np.sort(np.log(np.concatenate([nodes, [1e-9, 1.0]])).round(9))
    distinct, below = np.unique(log_nodes, return_index=True)
    knots = np.unique(np.r_[1, np.linspace(0, len(distinct) - 1, points).round().astype(int)])
    curve = PchipInterpolator(distinct[knots], 2 * below[knots] / below[-1] - 1)
    return lambda x: curve(np.log(x))


def _nodes_beside(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `x` followed by the nodes of `_SAMPLED` that it lacks, and the matrix [node of the
    sum rules, node] that interpolates from these."""
    lacking = ~(abs(x[:, None] / _SAMPLED.nodes - 1) <= TOLERANCE).any(axis=0)
    nodes = np.append(x, _SAMPLED.nodes[lacking])
    interpolation = np.zeros((len(sumrules.NODES), len(nodes)))
    places = abs(nodes[:, None] / _SAMPLED.nodes - 1).argmin(axis=0)
    interpolation[:, places] = _SAMPLED.matrix(sumrules.NODES)
    return nodes, interpolation


class NeuralModel(Model):
    """One dense network with an output for each fitted PDF."""

    def __init__(self, settings: NeuralSettings, nodes: np.ndarray | None = None) -> None:
        """`nodes`, the x nodes of all FK tables, are needed for feature scaling alone."""
        self.settings = settings
        self.stochastic = settings.dropout > 0
        self.names = list(BASES[settings.basis])
        self._sum_rules = sumrules.SumRules(rotation(settings.basis), settings.sum_rules)
        self.span = self._sum_rules.span
        exponents = [e for name in self.names if (e := settings.exponents_of(name))]
        self._ranges = np.array([(e.smallx, e.largex) for e in exponents])  # [PDF, α/β, low/high]
        self._trainable = [(i, j) for i, e in enumerate(exponents) if e.trainable for j in (0, 1)]
        hidden = settings.activation
        names = [hidden] * len(settings.hidden) if isinstance(hidden, str) else list(hidden)
        self._activations = [ACTIVATIONS[n] for n in (*names, settings.output_activation)]
        self._scaling, scaled_nodes = None, None
        if settings.feature_scaling:
            if nodes is None:
                raise ValueError("Feature scaling needs the nodes of the FK tables.")
            self._scaling = cumulative_map(nodes, settings.feature_scaling)
            scaled_nodes = rounded_digest(nodes)
        self.fingerprint = digest(settings, scaled_nodes)

    def draw(self, rng: np.random.Generator) -> Parameters:
        exponents = rng.uniform(self._ranges[..., 0], self._ranges[..., 1])
        widths = (1 if self._scaling else 2, *self.settings.hidden, len(self.names))
        trained = {
            "weights": [
                initial_weights(self.settings.initializer, rng, *n) for n in pairwise(widths)
            ],
            "biases": [np.zeros(n) for n in widths[1:]],
            "exponents": [np.asarray(exponents[at]) for at in self._trainable],
        }
        return Parameters(trained, exponents)

    def prior(self) -> GaussianPrior:
        like, kind = self.draw(np.random.default_rng(0)).trained, self.settings.initializer
        ranges = [self._ranges[at] for at in self._trainable]
        centre = jax.tree.map(np.zeros_like, like) | {"exponents": [r.mean() for r in ranges]}
        spread = {
            "weights": [np.full_like(w, initial_spread(kind, *w.T.shape)) for w in like["weights"]],
            "biases": [np.full_like(b, BIAS_SPREAD) for b in like["biases"]],
            "exponents": [np.ptp(r) / np.sqrt(12) for r in ranges],
        }
        return GaussianPrior(centre, spread)

    def on_nodes(self, x: np.ndarray, fixed: Tree) -> Evaluator:
        evaluate = self.with_factors(x, fixed)
        return lambda trained, key: evaluate(trained, key)[0]

    def with_factors(self, x: np.ndarray, fixed: Tree) -> Callable[..., tuple[Array, Array]]:
        inputs, finish = self._around_network(x, fixed)
        return lambda trained, key: finish(
            self._network(trained, inputs, key), trained["exponents"]
        )

    def pullback(self, x: np.ndarray, fixed: Tree) -> Callable[[Tree, Array], Tree]:
        inputs, finish = self._around_network(x, fixed)

        def outputs(network: Array, exponents: list[Array]) -> Array:
            xf, factors = finish(network, exponents)
            return jnp.append(xf, factor_residuals(factors))

        def pull(trained: Tree, weights: Array) -> Tree:
            layers = [*zip(trained["weights"], trained["biases"], self._activations, strict=True)]
            network, back = dense_pullback(layers, inputs)
            _, finish_back = jax.vjp(outputs, network, trained["exponents"])
            on_network, on_exponents = jax.vmap(finish_back)(weights)
            return back(on_network) | {"exponents": on_exponents}

        return pull

    def _around_network(self, x: np.ndarray, fixed: Tree) -> tuple[np.ndarray, Callable[..., Any]]:
        """Return the network's inputs, and (its output, trained exponents) -> `with_factors`."""
        nodes, interpolation = _nodes_beside(x)
        inputs = (
            self._scaling(np.append(nodes, 1.0))[None]
            if self._scaling
            else np.stack([nodes, np.log(nodes)])
        )

        def linear_maps(exponents: Array) -> tuple[Array, Array]:
            """Return what turns the network's output into xf, and into the sum rules' integrals."""
            on_nodes = self._preprocessing(exponents, sumrules.NODES)
            integration = self._sum_rules.weights(on_nodes) @ interpolation.astype(fixed.dtype)
            return self._preprocessing(exponents, x), integration.reshape(len(integration), -1)

        frozen = linear_maps(fixed)

        def finish(output: Array, trained: list[Array]) -> tuple[Array, Array]:
            if self._scaling:
                output = output[:, :-1] - output[:, -1:]
            preprocessing, integration = frozen
            if self._trainable:
                places = tuple(zip(*self._trainable, strict=True))
                exponents = jnp.asarray(fixed).at[places].set(jnp.stack(trained))
                preprocessing, integration = linear_maps(exponents)
            fitted = output[:, : len(x)] * preprocessing
            return self._sum_rules.normalise(fitted, integration @ output.ravel())

        return inputs.astype(fixed.dtype), finish

    def is_small(self, x: np.ndarray) -> bool:
        plain = not (self._trainable or self.stochastic)
        narrow = all(width <= MOST_UNITS for width in self.settings.hidden)
        return plain and narrow and len(_nodes_beside(x)[0]) < MOST_NODES

    def _preprocessing(self, exponents: Array, x: np.ndarray) -> Array:
        """Return x^(1-α) (1-x)^β as [fitted PDF, x]."""
        alpha, beta = exponents[:, :1], exponents[:, 1:]
        small = jnp.exp((1 - alpha) * np.log(x).astype(exponents.dtype))
        if self._scaling:
            return small
        inside = x < 1
        log_rest = np.log1p(-np.where(inside, x, 0.0)).astype(exponents.dtype)
        return small * jnp.exp(beta * log_rest) * inside

    def _network(self, trained: Tree, inputs: np.ndarray, key: Array | None) -> Array:
        """Return [fitted PDF, x]. x is the last axis, which vectorises best on a CPU."""
        layers = list(zip(trained["weights"], trained["biases"], self._activations, strict=True))
        weights, biases, activation = layers[0]
        h = activation(first_layer(weights, biases, inputs))
        for depth, (weights, biases, activation) in enumerate(layers[1:], start=2):
            if key is not None and depth == len(layers):
                h = dropout(h, self.settings.dropout, key)
            h = activation(dense_layer(weights, biases, h))
        return h

    def penalty(self, trained: Tree) -> Array | float:
        l1, l2 = self.settings.l1, self.settings.l2
        if not (l1 or l2):
            return 0.0
        return sum(l1 * abs(w).sum() + l2 * (w**2).sum() for w in trained["weights"])

    def bounds(self, trained: Tree) -> tuple[Tree, Tree] | None:
        def limit(side: int, free: float) -> Tree:
            tree = jax.tree.map(lambda leaf: jnp.full_like(leaf, free), trained)
            pairs = zip(trained["exponents"], self._trainable, strict=True)
            return tree | {
                "exponents": [jnp.full_like(e, self._ranges[at][side]) for e, at in pairs]
            }

        return (limit(0, -np.inf), limit(1, np.inf)) if self._trainable else None
