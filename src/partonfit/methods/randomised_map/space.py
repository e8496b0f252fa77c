"""The parameters of the model and of the theory as one vector z, in units of their priors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.models.base import Model, Parameters, Tree


class Draw(NamedTuple):
    """All that tells one replica from another. θ is `centre` + `scale` z."""

    centre: Any
    """[parameter]: the replica's own draw from the prior, to which it is pulled back."""
    scale: Any
    """[parameter]"""
    held: Any
    """[parameter]: 1, or 0 where the prior is flat and nothing pulls."""
    fixed: Tree
    """What the model draws once for each replica."""
    target: Any
    """[row]: its pseudodata, as the reduced likelihood sees them."""


def flat(tree: Tree) -> np.ndarray:
    """Return a tree's numbers as one vector."""
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)], dtype=float)


@dataclass(frozen=True)
class Space:
    """θ holds the model's parameters, then the theory's. All that the loss reads of it, besides
    the prior, are the outputs y: f, the model's own residuals, and the bounded entries of θ."""

    model: Model
    x: tuple[float, ...]
    theory_ranges: tuple[tuple[float, float], ...]

    @cached_property
    def _like(self) -> Tree:
        return self.model.draw(np.random.default_rng(0)).trained

    @cached_property
    def limits(self) -> np.ndarray:
        """[(low, high), parameter]"""
        with jax.ensure_compile_time_eval():
            bounds = self.model.bounds(self._like)
        free = np.full_like(flat(self._like), np.inf)
        own = [flat(side) for side in bounds] if bounds else [-free, free]
        return np.hstack([own, np.reshape(self.theory_ranges, (-1, 2)).T])

    @property
    def bounded(self) -> np.ndarray:
        """The positions in θ of the parameters with a range. The theory's come last."""
        return np.flatnonzero(np.isfinite(self.limits).all(axis=0))

    @property
    def size_of_f(self) -> int:
        return self.model.span.shape[1] * len(self.x)

    @cached_property
    def own_residuals(self) -> int:
        """The number of the model's outputs that follow f."""

        def outputs(point: Parameters) -> Array:
            return self.model.outputs(np.array(self.x), point.fixed)(point.trained)

        point = self.model.draw(np.random.default_rng(0))
        return jax.eval_shape(outputs, point).size - self.size_of_f

    def split(self, theta: Any) -> tuple[Tree, Any]:
        """Return the model's trained parameters, and the theory's."""
        leaves, structure = jax.tree.flatten(self._like)
        ends = np.cumsum([np.size(leaf) for leaf in leaves])
        *parts, theory = theta.__array_namespace__().split(theta, ends)
        shaped = [part.reshape(np.shape(leaf)) for part, leaf in zip(parts, leaves, strict=True)]
        return jax.tree.unflatten(structure, shaped), theory

    def outputs(self, draw: Draw) -> Callable[[Array], Array]:
        """Return z -> y."""
        evaluate = self.model.outputs(np.array(self.x), draw.fixed)

        def outputs(z: Array) -> Array:
            theta = draw.centre + draw.scale * z
            parts = [evaluate(self.split(theta)[0]), theta[self.bounded]]
            return jnp.concatenate(parts, dtype=z.dtype)

        return outputs

    def pullback(self, draw: Draw) -> Callable[[Array, Array], Array]:
        """Return (z, weights[column, y]) -> the gradients [column, z] of the weighted sums of y."""
        pull = self.model.pullback(np.array(self.x), draw.fixed)

        def pullback(z: Array, weights: Array) -> Array:
            trained, theory = self.split(draw.centre + draw.scale * z)
            of_model, direct = jnp.split(weights, [weights.shape[1] - len(self.bounded)], axis=1)
            columns = len(weights)
            parts = [leaf.reshape(columns, -1) for leaf in jax.tree.leaves(pull(trained, of_model))]
            slopes = jnp.hstack([*parts, jnp.zeros((columns, len(theory)))], dtype=z.dtype)
            return slopes.at[:, self.bounded].add(direct) * draw.scale

        return pullback
