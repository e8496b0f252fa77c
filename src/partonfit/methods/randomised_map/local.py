"""The likelihood near a replica's current outputs, cheap enough for many steps.

Values and gradients at the anchor come from the full tables. The curvature of χ² is kept in the few
directions that the data see best. So a point that no step leaves is a minimum of the exact loss.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.methods.descent import sensitivity
from partonfit.methods.randomised_map.damped import inverse_root
from partonfit.methods.randomised_map.space import Space
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.reduced import ReducedTheory, Reduction

_PROBES = 5
_MOST_DIRECTIONS = 256
_FAINTEST = {"float32": 0.15, "float64": 0.01}
"""A direction is kept if doubling the PDFs along it moves the data by so many errors."""
_WALL = 1e4
"""Slope of the penalty that stands for the end of a range, per width of that range."""
_BAND = 96
"""Rows of the non-linear points' whitening that are multiplied at a time, without their zeros."""


class Local(NamedTuple):
    """With δ = y - anchor, the loss without its prior is

    |residuals + slopes δ|² + 2 rest·δ + shortfall(sides + normals δ) + constant.
    """

    anchor: Array
    residuals: Array
    slopes: Array
    """[residual, y]: the stiffest directions first, then the model's own residuals."""
    rest: Array
    """[y]: half the gradient of χ² in all other directions."""
    sides: Array
    normals: Array
    """[side, y]: the constraints, then the ends of the ranges."""
    constant: Array

    def squares(self, y: Array) -> Array:
        """Return that loss without the shortfall."""
        residuals = self.residuals + self.slopes @ (y - self.anchor)
        return residuals @ residuals + 2 * self.rest @ (y - self.anchor) + self.constant


class Contracted(NamedTuple):
    """The hadronic tables' `products` with one f."""

    f: Array
    data: list[Array]
    constraints: list[Array]


def contract(theory: ReducedTheory, f: Array) -> Contracted:
    """Read the large tables. This is the one part that replicas had better do together."""
    return Contracted(f, theory.nonlinear.products(f), theory.constraints.products(f))


class Lineariser(eqx.Module):
    """What all replicas share."""

    space: Space = eqx.field(static=True)
    theory: ReducedTheory
    bands: list[tuple[Array, Array]]
    """The theory's `mixing`, some rows at a time: their non-zero columns, and those entries."""
    directions: Array
    """[f, direction], the stiffest first."""
    reference: Array
    """[f]: a proton of roughly the right shape, at which the first round linearises the tables."""
    steepness: Array
    """[side]: how far doubling the PDFs, or crossing a parameter's range, moves an inequality."""

    @classmethod
    def of(
        cls, space: Space, likelihood: Likelihood, reduction: Reduction, start: np.ndarray | None
    ) -> "Lineariser":
        """`start` is the f at which all replicas start, if there is one."""
        theory, coordinates = reduction.theory, reduction.coordinates
        dtype, size = theory.linear.dtype, coordinates.size
        weights = likelihood.parameters.weights(likelihood.parameters.column("default"))

        def summed(rows: np.ndarray) -> np.ndarray:
            return np.tensordot(weights, rows.reshape(len(weights), -1, size), 1)

        probes = sensitivity.probes(coordinates, _PROBES).astype(dtype)
        parts, normals = zip(*jax.device_get([_slopes(theory, f) for f in probes]), strict=True)
        design = weights @ reduction.design.reshape(-1, len(weights), size)
        jacobians = [design.copy() for _ in probes]
        for whole, part in zip(jacobians, parts, strict=True):
            whole[reduction.nonlinear_points] = summed(part)
        directions, duals = sensitivity.stiff_directions(
            likelihood, coordinates, jacobians, min(_MOST_DIRECTIONS, size)
        )
        smooth = sensitivity.smooth_steps(coordinates)
        seen = np.linalg.norm(smooth.T @ duals, axis=0) > _FAINTEST[dtype.name]
        points, strengths = likelihood.constraint_sides
        steepness = np.linalg.norm(summed(normals[0]) @ smooth, axis=1)[points] * strengths
        return cls(
            space,
            theory,
            _bands(np.asarray(theory.mixing)),
            jnp.asarray(directions[:, ::-1][:, : max(seen.sum(), 1)], dtype),
            jnp.asarray(probes[0] if start is None else start, dtype),
            jnp.asarray(np.append(abs(steepness) + 1e-9, [_WALL] * 2 * len(space.bounded)), dtype),
        )

    def __call__(self, y: Array, tables: Contracted, target: Array) -> Local:
        """Anchor at `y`, with the f at which the tables were contracted in place of its own."""
        space, size, dtype = self.space, len(tables.f), y.dtype
        own, free = space.own_residuals, len(space.theory_ranges)
        whitened, jacobian, sides, normals = self._linearised(tables, y[len(y) - free :])

        def in_y(rows: Array) -> Array:
            between = jnp.zeros((len(rows), len(y) - size - free), dtype)
            return jnp.hstack([rows[:, :size], between, rows[:, size:]])

        # The misfit is projected on what the directions do to the predictions of this replica.
        misfit = whitened - target
        along = jnp.hstack([jacobian[:, size:], jacobian[:, :size] @ self.directions])
        curvature = along.T @ along
        curvature += jnp.diag(100 * jnp.finfo(dtype).eps * (1 + curvature.diagonal()))
        seen = inverse_root(curvature) @ along.T
        residuals = seen @ misfit
        pulled = in_y(jnp.vstack([seen, misfit - residuals @ seen]) @ jacobian)

        low, high = space.limits[:, space.bounded].astype(dtype)
        wall, theta = _WALL / (high - low), y[size + own :]
        walls = np.eye(len(wall), len(y), size + own, dtype) * wall[:, None]
        return Local(
            y.at[:size].set(tables.f),
            jnp.append(residuals, y[size : size + own]),
            jnp.vstack([pulled[:-1], np.eye(own, len(y), size, dtype)]),
            pulled[-1],
            jnp.concatenate([sides, wall * (theta - low), wall * (high - theta)]),
            jnp.vstack([in_y(normals), walls, -walls]),
            misfit @ misfit - residuals @ residuals,
        )

    def _linearised(self, tables: Contracted, p: Array) -> tuple[Array, Array, Array, Array]:
        """Return the whitened predictions and the inequalities, each with its slopes in (f, p)."""
        theory, f, linear = self.theory, tables.f, self.theory.linear
        predictions, jacobian = theory.nonlinear.linearise(f, tables.data)
        constraints, normals = theory.constraints.linearise(f, tables.constraints)

        def exact(p: Array) -> tuple[Array, Array]:
            return theory.combine(f, p, predictions, constraints)[:2]

        if respond := theory.theory:
            weights = respond(p, predictions)[0].astype(f.dtype)
            _, push = jax.linearize(lambda at: respond(p, at)[1].astype(f.dtype), predictions)
            jacobian = jax.vmap(push, in_axes=1, out_axes=1)(jacobian)
            linear = (weights[:, None] * linear.reshape(-1, len(weights), len(f))).sum(axis=1)
            normals = jnp.tensordot(weights, normals.reshape(len(weights), -1, len(f)), 1)
        mixed = [entries @ jacobian[columns] for columns, entries in self.bands]
        unmixed = jnp.zeros((len(linear) - len(jacobian), len(f)), f.dtype)
        (whitened, sides), in_p = exact(p), jax.jacfwd(exact)(p)
        return (
            whitened,
            jnp.hstack([linear + jnp.vstack([*mixed, unmixed]), in_p[0]]),
            sides,
            jnp.hstack([theory.strengths[:, None] * normals[theory.points], in_p[1]]),
        )


def _bands(mixing: np.ndarray) -> list[tuple[Array, Array]]:
    """Only correlated points mix, so all but a few entries of each row are rounding errors."""
    used = abs(mixing) > 1e-10 * np.linalg.norm(mixing, axis=0)
    rows = [slice(start, start + _BAND) for start in range(0, len(mixing), _BAND)]
    columns = [np.flatnonzero(used[band].any(axis=0)) for band in rows]
    return [(jnp.asarray(c), jnp.asarray(mixing[r, c])) for r, c in zip(rows, columns, strict=True)]


@jax.jit
def _slopes(theory: ReducedTheory, f: Array) -> tuple[Array, Array]:
    return theory.nonlinear.linearise(f)[1], theory.constraints.linearise(f)[1]
