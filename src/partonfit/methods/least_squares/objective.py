"""The one map from a vector of parameters to whitened predictions and constraints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.models.base import Model
from partonfit.statistics.likelihood import shortfall
from partonfit.statistics.predictor import Predictor


class Values(NamedTuple):
    """Everything that follows from one vector of parameters."""

    whitened: Array
    """[row]: χ² and the priors are |whitened - target|² + a constant of the data."""
    constraints: Array
    """[inequality]: the penalty is their `shortfall`."""
    f: Array
    """[(variant of the tables, f)], with each variant's weight in."""
    nonlinear: Array
    """[non-linear point]: predictions."""


class Objective(eqx.Module):
    """It holds no data, so one compilation serves every data vector.

    The vector theta holds the model's parameters, then the theory's.
    """

    model: Model = eqx.field(static=True)
    x: tuple[float, ...] = eqx.field(static=True)
    linear: Array
    """[row, (variant, f)]"""
    mixing: Array
    """[row, non-linear point], for the first rows."""
    priors: Array
    """[last row, parameter]: 1/σ of each Gaussian prior."""
    nonlinear: Predictor
    constraints: Predictor
    """In both predictors, each table stands once for each variant."""
    points: Array
    strengths: Array
    """The likelihood's `constraint_sides`."""
    theory: Callable[[Array, Array], tuple[Array, Array]] | None = eqx.field(static=True)
    """(theta, non-linear predictions by variant) -> the variants' weights, and the predictions."""

    def __call__(self, theta: Array, first_order: bool = False) -> Values:
        """With `first_order`, only first derivatives are right, and they cost far less."""
        f, own = self.model.with_penalties(np.array(self.x), None)(theta, None)
        f = f.astype(self.linear.dtype)
        nonlinear, constraints = (
            _tangent(predictor, f) if first_order else predictor(f)
            for predictor in (self.nonlinear, self.constraints)
        )
        if self.theory:
            weights, nonlinear = (a.astype(f.dtype) for a in self.theory(theta, nonlinear))
            constraints = weights @ constraints.reshape(
                len(weights), len(constraints) // len(weights)
            )
            f = jnp.outer(weights, f).ravel()
        whitened = self.linear @ f
        whitened += jnp.pad(self.mixing @ nonlinear, (0, len(whitened) - len(nonlinear)))
        whitened = jnp.append(whitened, (self.priors @ theta).astype(f.dtype))
        sides = [self.strengths * constraints[self.points], own, -own]
        return Values(whitened, jnp.concatenate(sides, dtype=f.dtype), f, nonlinear)

    def loss(self, theta: Array, target: Array) -> Array:
        """Return χ², the priors and the penalty, without the constant of the data."""
        values = self(theta)
        return loss(values.whitened - target, values.constraints)

    def in_single_precision(self) -> "Objective":
        """Contract in float32, which is several times faster and moves χ² by about 0.01."""
        return jax.tree.map(lambda a: a.astype("f4") if a.dtype == "f8" else a, self)


def loss(residuals: Any, constraints: Any) -> Any:
    return (residuals**2).sum(axis=-1) + shortfall(constraints)


def _tangent(predictor: Predictor, f: Array) -> Array:
    anchor = jax.lax.stop_gradient(f)
    values, jacobian = predictor.linearise(anchor)
    return values + jacobian @ (f - anchor)


@jax.jit
def values_at(objective: Objective, thetas: Array) -> Values:
    """Evaluate thetas[lane, parameter]."""
    return jax.vmap(objective)(thetas)


@jax.jit
def slopes_at(objective: Objective, thetas: Array) -> tuple[tuple[Array, Array], ...]:
    """Return the Jacobians [lane, row, parameter] of `whitened` and `constraints`, then both."""

    def twice(theta: Array) -> tuple[tuple[Array, ...], ...]:
        return (objective(theta, first_order=True)[:2],) * 2

    return jax.vmap(jax.jacfwd(twice, has_aux=True))(thetas)


@jax.jit
def curvature_at(objective: Objective, theta: Array, target: Array) -> Array:
    """Return half the exact Hessian of the loss."""
    return jax.hessian(objective.loss)(theta, target) / 2
