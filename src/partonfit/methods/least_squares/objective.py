"""The one map from a vector of parameters to whitened predictions and constraints."""

from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.models.fixed import FixedForm
from partonfit.statistics.likelihood import shortfall
from partonfit.statistics.reduced import ReducedTheory, Values
from partonfit.support.accelerator import quickly_compiled


class Objective(eqx.Module):
    """It holds no data, so one compilation serves every data vector.

    The vector theta holds the model's parameters, then the theory's.
    """

    model: FixedForm = eqx.field(static=True)
    x: tuple[float, ...] = eqx.field(static=True)
    theory: ReducedTheory
    priors: Array
    """[last row, parameter]: 1/σ of each Gaussian prior."""

    def __call__(self, theta: Array, first_order: bool = False) -> Values:
        """Add the priors to the theory's rows, and the model's own penalty to its constraints."""
        f, own = self.model.with_penalties(np.array(self.x), None)(theta, None)
        values = self.theory(f, theta[len(self.model.names) :], first_order)
        dtype = values.f.dtype
        return values._replace(
            whitened=jnp.append(values.whitened, (self.priors @ theta).astype(dtype)),
            constraints=jnp.concatenate([values.constraints, own, -own], dtype=dtype),
        )

    def loss(self, theta: Array, target: Array) -> Array:
        """Return χ², the priors and the penalty, without the constant of the data."""
        values = self(theta)
        return loss(values.whitened - target, values.constraints)

    def in_single_precision(self) -> "Objective":
        """Contract in float32, which is several times faster and moves χ² by about 0.01."""
        return jax.tree.map(lambda a: a.astype("f4") if a.dtype == "f8" else a, self)


def loss(residuals: Any, constraints: Any) -> Any:
    return (residuals**2).sum(axis=-1) + shortfall(constraints)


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


# A fit calls it once, and compiling it well would take longer than the whole minimisation.
@partial(jax.jit, compiler_options=quickly_compiled())
def curvature_at(objective: Objective, theta: Array, target: Array) -> Array:
    """Return half the exact Hessian of the loss."""
    return jax.hessian(objective.loss)(theta, target) / 2
