"""What every parametrisation provides. A model knows nothing of data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import partonfit.support.accelerator  # noqa: F401

_BATCH = 16
"""Members evaluated at a time. With one fixed size, a program is compiled only once."""
_PRIOR_DRAWS = 200
_FACTOR_SPREAD = 0.1
BIAS_SPREAD = 1 / 3
"""The prior's standard deviation of a bias, or of any weight that always starts at one value."""
Tree = Any
Evaluator = Callable[[Tree, Array | None], Array]
"""(trained parameters, dropout key or None) -> xf[channel, x]."""


class Parameters(NamedTuple):
    """One point of a model's parameter space."""

    trained: Tree
    """What a minimiser moves."""
    fixed: Tree = None
    """What is drawn once for each replica."""


class GaussianPrior(NamedTuple):
    """Independent Gaussians for the trained parameters. Both trees are shaped like those."""

    centre: Tree
    spread: Tree
    """Standard deviations, before a method scales them all by its width. A parameter without a
    spread stays where `draw` puts it."""


class Model(ABC):
    """Parameters -> xf at Q0, with the sum rules imposed."""

    span: np.ndarray
    """[14, channel]: the evolution PDFs in terms of the model's independent channels."""
    stochastic: bool = False
    """Whether training evaluates it with dropout."""
    fingerprint: str
    """A hash of what the model computes. It depends on no path, and not on a machine's rounding."""
    penalty_nodes: np.ndarray = np.zeros(0)
    """The values of x at which `pdf_penalty` reads the PDFs."""

    def __hash__(self) -> int:
        """Equal models share their compiled programs."""
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.fingerprint == self.fingerprint

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Parameters:
        """Draw a starting point."""

    @abstractmethod
    def on_nodes(self, x: np.ndarray, fixed: Tree) -> Evaluator:
        """Return the model on the nodes `x`. What training cannot change is computed only once."""

    def prior(self) -> GaussianPrior:
        """Return the Gaussian with the mean and the spread of the starting points."""
        rng = np.random.default_rng(0)
        draws = stack([self.draw(rng).trained for _ in range(_PRIOR_DRAWS)])
        return GaussianPrior(
            jax.tree.map(lambda leaf: leaf.mean(axis=0), draws),
            jax.tree.map(lambda a: np.where(np.ptp(a, axis=0), a.std(axis=0), BIAS_SPREAD), draws),
        )

    def penalty(self, trained: Tree) -> Array | float:
        """Return the model's penalty on its weights, which training adds to the loss."""
        return 0.0

    def pdf_penalty(self, xf: Array) -> Array:
        """Return residuals [term], whose squares are added to the loss.

        `xf[14, penalty_nodes]` is at Q0, in the evolution basis.
        """
        return jnp.zeros(0, xf.dtype)

    def with_penalties(self, x: np.ndarray, fixed: Tree) -> Callable[..., tuple[Array, Array]]:
        """Return (trained parameters, dropout key) -> xf on `x`, flattened, and `pdf_penalty`."""
        evaluate = self.on_nodes(np.append(x, self.penalty_nodes), fixed)
        return lambda trained, key: self._penalised(evaluate(trained, key), len(x))

    def _penalised(self, xf: Array, nodes: int) -> tuple[Array, Array]:
        xf, judged = jnp.split(xf, [nodes], axis=1)
        return xf.ravel(), self.pdf_penalty(self.span.astype(xf.dtype) @ judged)

    def with_factors(self, x: np.ndarray, fixed: Tree) -> Callable[..., tuple[Array, Array]]:
        """Like `on_nodes`, with the factors by which the sum rules rescale a network's outputs."""
        evaluate = self.on_nodes(x, fixed)
        return lambda trained, key: (evaluate(trained, key), jnp.zeros(0, np.float32))

    def outputs(self, x: np.ndarray, fixed: Tree) -> Callable[[Tree], Array]:
        """Return trained parameters -> xf on `x`, flattened, then `pdf_penalty`, then the
        `factor_residuals`."""
        evaluate = self.with_factors(np.append(x, self.penalty_nodes), fixed)

        def outputs(trained: Tree) -> Array:
            xf, factors = evaluate(trained, None)
            return jnp.concatenate([*self._penalised(xf, len(x)), factor_residuals(factors)])

        return outputs

    def pullback(self, x: np.ndarray, fixed: Tree) -> Callable[[Tree, Array], Tree]:
        """Return (trained parameters, weights[column, output]) -> the gradient of each column's
        weighted sum of the `outputs`. The column is every leaf's first axis."""

        def pull(trained: Tree, weights: Array) -> Tree:
            outputs, back = jax.vjp(self.outputs(x, fixed), trained)
            return jax.vmap(back)(weights.astype(outputs.dtype))[0]

        return pull

    def bounds(self, trained: Tree) -> tuple[Tree, Tree] | None:
        """Return the lowest and the highest allowed parameters, if there are limits."""
        return None

    def is_small(self, x: np.ndarray) -> bool:
        """Tell whether its gradient on the nodes `x` is what an `accelerator.fused_loop` takes."""
        return False

    def tabulate(self, x: np.ndarray) -> Callable[[Parameters], np.ndarray]:
        """Compile the map from stacked parameters to xf[member, 14, x], in float64."""
        return _tabulation(self, tuple(x.tolist()))


@lru_cache(maxsize=16)
def _tabulation(model: Model, x: tuple[float, ...]) -> Callable[[Parameters], np.ndarray]:
    @jax.jit
    @jax.vmap
    def batch(member: Parameters) -> Array:
        return model.span @ model.on_nodes(np.array(x), member.fixed)(member.trained, None)

    def evaluate(members: Parameters) -> np.ndarray:
        count = len(jax.tree.leaves(members)[0])
        exact = jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), members)
        rows = np.resize(np.arange(count), (-(-count // _BATCH), _BATCH))
        return np.concatenate([batch(take(exact, row)) for row in rows])[:count]

    return evaluate


def factor_residuals(factors: Array) -> Array:
    """Return the part of a network's prior that keeps its sum rules' factors near ±1.

    Without it a minimiser escapes the prior on the weights: it shrinks an output towards zero, and
    lets the sum rule magnify what is left.
    """
    return (abs(factors) - 1) / _FACTOR_SPREAD


def stack(trees: list[Tree]) -> Tree:
    """Stack like trees along a new first axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def take(tree: Tree, index: int | slice | np.ndarray) -> Tree:
    """Index every leaf along its first axis."""
    return jax.tree.map(lambda leaf: leaf[index], tree)
