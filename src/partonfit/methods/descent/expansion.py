"""The χ² and the constraints near a replica's current PDF, cheap enough for every epoch.

At the anchor, values and gradients come from the full tables. Away from it, predictions are
taken as linear in the step δ, and the curvature of χ² is kept in the few directions that the
data see best. The error is thus of second order in δ, and the trainer measures it. A few ratios
follow no linearisation. Only their numerators and denominators are linearised, and they join f as
further coordinates: g = (f, ratios).
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.methods.descent import sensitivity
from partonfit.methods.descent.quadratic_chi2 import Layout, QuadraticChi2
from partonfit.methods.descent.rows import Rows, short_rows
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.predictor import Coordinates, Predictor, design_matrix, is_linear

RANK = 64
"""Number of directions of f in which the curvature is kept."""


class MaskedChi2(NamedTuple):
    """A replica's `QuadraticChi2`, laid out for anchoring. Sides are training, then validation."""

    linear: Array
    """[side, u, u]"""
    precision: list[Array]
    """[side, point, point]"""
    cross: list[Array]
    """[point, (side, u)], for the first groups."""
    cross_along: list[Array]
    """[side, point, direction]"""
    curvature: Array
    """[side, direction, direction]: the part that no anchor changes."""
    data: Array
    counts: Array

    def side(self, number: Array | int) -> "MaskedChi2":
        """Return one side alone, on an axis of length one."""
        return jax.tree.map(lambda array: array[number][None], self)


class Expansion(NamedTuple):
    """One replica's local model."""

    anchor: Array
    """[g]"""
    at_reference: Array
    """Whether the non-linear data were taken near the reference PDF, not near the anchor."""
    chi2: Array
    """[side]"""
    gradient: Array
    """[side, g]"""
    curvature: Array
    """[side, direction, direction]: half the Hessian."""
    constraints: Array
    """[constraint point]"""
    operands: Array
    """The numerators and denominators of the ratios in g."""
    jacobian: Rows
    """Of the non-linear constraint points, then of the operands."""


class Expander(eqx.Module):
    """What all replicas share: the non-linear tables and the directions."""

    nonlinear: Predictor
    exact_ratios: Predictor
    nonlinear_constraints: Predictor
    directions: Array
    """[f, direction]"""
    long: Rows
    """The duals of the directions, then the linear constraint points that reach small x."""
    short: Rows
    """The other linear constraint points."""
    reference_pdf: Array
    """[f]: a proton of roughly the right shape."""
    order: Array
    """[constraint point]: its position among the points of the likelihood's constraints."""

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        layout: Layout,
        coordinates: Coordinates,
        dtype: type,
        rank: int,
    ) -> "Expander":
        nonlinear = Predictor.of(layout.tables, coordinates, dtype)
        tables, nodes = [c.table for c in likelihood.constraints], len(coordinates.x)
        linear = np.array([is_linear(table) for table in tables], bool)
        linear = linear[likelihood.constraint_owners]
        flat = design_matrix(tables, coordinates)[linear].astype(dtype)
        first, short = short_rows(flat, nodes)
        points = np.flatnonzero(linear)
        order = np.concatenate([points[~short], points[short], np.flatnonzero(~linear)])
        probes: np.ndarray = sensitivity.probes(coordinates, 5).astype(dtype)
        directions = duals = np.zeros((coordinates.size, 0))
        if rank:
            jacobians = [layout.design[:, : coordinates.size].copy() for _ in probes]
            for whole, probe in zip(jacobians, probes, strict=True):
                whole[layout.points] = _jacobian(nonlinear, probe)
            directions, duals = sensitivity.stiff_directions(
                likelihood, coordinates, jacobians, rank
            )
        return cls(
            nonlinear,
            Predictor.of(layout.exact_ratios, coordinates, dtype),
            Predictor.of([table for table in tables if not is_linear(table)], coordinates, dtype),
            jax.device_put(directions.astype(dtype)),
            jax.device_put(Rows.of(np.vstack([duals.T, flat[~short]], dtype=dtype), nodes, 0)),
            jax.device_put(Rows.of(flat[short], nodes, first)),
            *jax.device_put((probes[0], order)),
        )

    def masked(self, quadratic: QuadraticChi2) -> MaskedChi2:
        """Do what all the anchors of a replica share."""
        dtype, directions = self.directions.dtype, np.asarray(self.directions)

        def along(matrix: np.ndarray) -> np.ndarray:
            """Turn the last axis from u into the directions, of which each ratio is one."""
            of_f, of_ratios = np.split(matrix[..., :-1].astype(dtype), [len(directions)], axis=-1)
            return np.concatenate([of_f @ directions, of_ratios], axis=-1)

        cross = [matrix for matrix in quadratic.cross if matrix is not None]
        arrays = (
            quadratic.linear,
            quadratic.precision,
            cross,
            [along(matrix) for matrix in cross],
            along(along(quadratic.linear).mT),
            quadratic.data.astype(dtype),
            quadratic.counts.astype(dtype),
        )
        return MaskedChi2(*jax.device_put(arrays))

    def blank(self) -> Expansion:
        """Return an expansion of zeros, for a replica that has no anchor yet."""
        (size, rank), ratios = self.directions.shape, self.exact_ratios
        points = len(self.nonlinear_constraints.order)
        operands = len(ratios.linear) + sum(h.shape[1] for h in ratios.hessians.values())
        g, directions = size + len(ratios.order), rank + len(ratios.order)
        zeros: Callable[..., Any] = partial(np.zeros, dtype=self.directions.dtype)
        return Expansion(
            zeros(g),
            zeros((), dtype=bool),
            zeros(2),
            zeros((2, g)),
            zeros((2, directions, directions)),
            zeros(len(self.order)),
            zeros(operands),
            self._rows(zeros((points + operands, size))),
        )

    def _rows(self, jacobian: Array) -> Rows:
        first = min(self.nonlinear_constraints.first_node, self.exact_ratios.first_node)
        return Rows.of(jacobian, self.nonlinear.nodes, first)

    def constraints(self, f: Array) -> tuple[Array, Array]:
        """Return all constraint points, and the Jacobian of the non-linear ones."""
        values, jacobian = self.nonlinear_constraints.linearise(f)
        long = self.long(f)[self.directions.shape[1] :]
        return jnp.concatenate([long, self.short(f), values]), jacobian

    def expand(self, f: Array, masked: MaskedChi2, at_reference: Array | bool = False) -> Expansion:
        """Anchor at `f`. If `at_reference`, linearise the data about the reference PDF instead."""
        centre = jnp.where(at_reference, self.reference_pdf, f)
        operands, slopes = self.exact_ratios.linearise_operands(centre)
        g = jnp.concatenate([f, self.exact_ratios.combine(operands)])
        u = jnp.append(g, 1).astype(jnp.float64)  # Large terms cancel in χ².
        pull = masked.linear @ u
        chi2, slope, curvature = pull @ u, pull[:, :-1], masked.curvature

        predictions, push, pull_back = self.nonlinear.tangent(centre)
        residuals = predictions + push((f - centre)[:, None])[:, 0] - masked.data
        along = jnp.pad(push(self.directions), ((0, 0), (0, len(g) - len(f))))
        weights, curvatures, end = [residuals[:, :0]], [masked.curvature[:, :0]], 0
        for group, precision in enumerate(masked.precision):
            start, end = end, end + precision.shape[-1]
            e = residuals[:, start:end]
            weights.append((precision @ e[..., None])[..., 0])
            curvatures.append(precision.astype(f.dtype) @ along[start:end])
            if group < len(masked.cross):
                back = jnp.stack([row @ masked.cross[group][side] for side, row in enumerate(e)])
                weights[-1] += masked.cross[group] @ u
                curvatures[-1] += 2 * masked.cross_along[group]
                chi2, slope = chi2 + back @ u, slope + back[:, :-1]
        weight = jnp.concatenate(weights, axis=1)
        chi2 += (weight * residuals).sum(axis=1)
        slope = slope.at[:, : len(f)].add(pull_back(weight.astype(f.dtype)))
        curvature += jnp.concatenate(curvatures, axis=1).mT @ along
        constraints, jacobian = self.constraints(f)
        return Expansion(
            g,
            jnp.asarray(at_reference),
            chi2.astype(f.dtype),
            2 * slope.astype(f.dtype),
            (curvature + curvature.mT) / 2,
            constraints,
            operands,
            self._rows(jnp.concatenate([jacobian, jnp.where(at_reference, 0, slopes)])),
        )

    def evaluate(self, local: Expansion, f: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
        """Return χ²[side], the constraint points, and the training loss's gradient in f.

        The last is a function of the penalties' gradient in the constraint points.
        """
        rank, size = self.directions.shape[1], len(f)
        shift = f - local.anchor[:size]
        z, long = jnp.split(self.long(shift), [rank])
        bent, moved = jnp.split(local.jacobian(shift), [len(self.nonlinear_constraints.order)])
        divide = partial(self.exact_ratios.combine, by_products=True)  # For a fused loop.
        ratios, back = jax.vjp(divide, local.operands + moved)
        step = jnp.concatenate([shift, ratios - local.anchor[size:]])
        z = jnp.concatenate([z, step[size:]])
        pull = local.curvature @ z
        chi2 = local.chi2 + local.gradient @ step + pull @ z
        values = local.constraints + jnp.concatenate([long, self.short(shift), bent])

        def gradient(force: Array) -> Array:
            (of_operands,) = back(local.gradient[0, size:] + 2 * pull[0, rank:])
            on_long, on_short, on_bent = jnp.split(force, [len(long), len(force) - len(bent)])
            return (
                local.gradient[0, :size]
                + self.long.back(jnp.concatenate([2 * pull[0, :rank], on_long]))
                + self.short.back(on_short)
                + local.jacobian.back(jnp.concatenate([on_bent, of_operands]))
            )

        return chi2, values, gradient


@jax.jit
def _jacobian(predictor: Predictor, f: Array) -> Array:
    return predictor.linearise(f)[1]
