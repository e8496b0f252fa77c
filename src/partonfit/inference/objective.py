"""The one map from a vector of parameters to whitened predictions and constraints."""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.inference.predictor import Predictor
from partonfit.models.base import Model
from partonfit.theory.alphas_scan import Scan


class Values(NamedTuple):
    """Everything that follows from one vector of parameters."""

    whitened: Array
    """[row]: χ² = |whitened - target|² + a constant of the data."""
    constraints: Array
    """[side of a constraint point]: the penalty is Σ min(constraints, 0)²."""
    f: Array
    """[f], or [(node of αs, f)] with each node's weight in."""
    curved: Array
    """[non-linear point]: predictions."""


class Objective(eqx.Module):
    """It holds no data, so one compilation serves every data vector."""

    model: Model = eqx.field(static=True)
    x: tuple[float, ...] = eqx.field(static=True)
    linear: Array
    """[row, f]"""
    mixing: Array
    """[row, non-linear point], for the first rows."""
    curved: Predictor
    constraints: Predictor
    points: Array
    """[side]: the constraint point. One that must vanish has two sides."""
    strengths: Array
    """[side]: ±√λ."""
    scan: Scan | None = eqx.field(static=True, default=None)
    """With a scan, αs is the last parameter, and each table stands once for each node."""

    def __call__(self, theta: Array, first_order: bool = False) -> Values:
        """With `first_order`, only first derivatives are right, and they cost far less."""
        f = self.model.on_nodes(np.array(self.x), None)(theta, None).ravel()
        f = f.astype(self.linear.dtype)
        curved, constraints = (
            _tangent(predictor, f) if first_order else predictor(f)
            for predictor in (self.curved, self.constraints)
        )
        if self.scan:
            weights = self.scan.weights(theta[-1]).astype(f.dtype)
            curved, constraints = (
                weights @ values.reshape(len(weights), len(values) // len(weights))
                for values in (curved, constraints)
            )
            f = jnp.outer(weights, f).ravel()
        whitened = self.linear @ f
        whitened += jnp.pad(self.mixing @ curved, (0, len(whitened) - len(curved)))
        return Values(whitened, self.strengths * constraints[self.points], f, curved)

    def loss(self, theta: Array, target: Array) -> Array:
        """Return χ² plus the penalty, without the constant of the data."""
        values = self(theta)
        negative = jnp.where(values.constraints < 0, values.constraints, 0)
        return ((values.whitened - target) ** 2).sum() + (negative**2).sum()

    def in_single_precision(self) -> "Objective":
        """Contract in float32, which is several times faster and moves χ² by about 0.01."""
        return jax.tree.map(lambda a: a.astype("f4") if a.dtype == "f8" else a, self)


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
