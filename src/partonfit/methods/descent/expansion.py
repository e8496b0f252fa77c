"""The χ² and the constraints near a replica's current PDF, cheap enough for every epoch.

At the anchor, values and gradients come from the full tables. Away from it, predictions are
taken as linear in the step δ, and the curvature of χ² is kept in the few directions that the
data see best. The error is thus of second order in δ, and the trainer measures it. A few ratios
follow no linearisation. They are evaluated exactly at every epoch, and join f as further
coordinates: g = (f, ratios).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import block_diag

from partonfit.methods.descent import sensitivity
from partonfit.methods.descent.quadratic_chi2 import Layout, QuadraticChi2
from partonfit.statistics.likelihood import Constraint, Likelihood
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
    jacobian: Array
    """[non-linear constraint point, f]"""


def linear_first(constraints: Sequence[Constraint]) -> list[Constraint]:
    """Order the constraints as an `Expansion` holds their points."""
    return sorted(constraints, key=lambda constraint: not is_linear(constraint.table))


class Expander(eqx.Module):
    """What all replicas share: the non-linear tables and the directions."""

    nonlinear: Predictor
    exact_ratios: Predictor
    nonlinear_constraints: Predictor
    directions: Array
    """[f, direction]"""
    forwards: Array
    """[f, (direction, linear constraint point)]"""
    backwards: Array
    """Its transpose, which is quicker kept than made."""
    reference_pdf: Array
    """[f]: a proton of roughly the right shape."""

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
        tables = [constraint.table for constraint in linear_first(likelihood.constraints)]
        flat = design_matrix([table for table in tables if is_linear(table)], coordinates)
        probes: np.ndarray = sensitivity.probes(coordinates, 5).astype(dtype)
        directions = duals = np.zeros((coordinates.size, 0))
        if rank:
            jacobians = [layout.design[:, : coordinates.size].copy() for _ in probes]
            for whole, part in zip(
                jacobians, np.asarray(_jacobians(nonlinear, probes)), strict=True
            ):
                whole[layout.points] = part
            directions, duals = sensitivity.stiff_directions(
                likelihood, coordinates, jacobians, rank
            )
        forwards = np.hstack([duals, flat.T])
        return cls(
            nonlinear,
            Predictor.of(layout.exact_ratios, coordinates, dtype),
            Predictor.of([table for table in tables if not is_linear(table)], coordinates, dtype),
            *(
                jnp.asarray(matrix, dtype)
                for matrix in (directions, forwards, forwards.T, probes[0])
            ),
        )

    def masked(self, quadratic: QuadraticChi2) -> MaskedChi2:
        """Do what all the anchors of a replica share."""
        dtype = self.directions.dtype
        along = block_diag(np.asarray(self.directions), np.eye(len(self.exact_ratios.order)))
        cross = [matrix for matrix in quadratic.cross if matrix is not None]
        return MaskedChi2(
            *jax.tree.map(
                jnp.asarray,
                (
                    quadratic.linear,
                    quadratic.precision,
                    cross,
                    [(matrix[..., :-1] @ along).astype(dtype) for matrix in cross],
                    (along.T @ quadratic.linear[:, :-1, :-1] @ along).astype(dtype),
                    quadratic.data.astype(dtype),
                    quadratic.counts.astype(dtype),
                ),
            )
        )

    def constraints(self, f: Array) -> tuple[Array, Array]:
        """Return all constraint points, and the Jacobian of the non-linear ones."""
        values, jacobian = self.nonlinear_constraints.linearise(f)
        return jnp.concatenate([self.backwards[self.directions.shape[1] :] @ f, values]), jacobian

    def expand(self, f: Array, masked: MaskedChi2, at_reference: Array | bool = False) -> Expansion:
        """Anchor at `f`. If `at_reference`, linearise the data about the reference PDF instead."""
        centre = jnp.where(at_reference, self.reference_pdf, f)
        g = jnp.concatenate([f, self.exact_ratios(centre)])
        u = jnp.append(g, 1).astype(jnp.float64)  # Large terms cancel in χ².
        pull = masked.linear @ u
        chi2, slope, curvature = pull @ u, pull[:, :-1], masked.curvature

        predictions, push, pull_back = self.nonlinear.tangent(centre)
        residuals = predictions + push((f - centre)[:, None])[:, 0] - masked.data
        along = jnp.pad(push(self.directions), ((0, 0), (0, len(g) - len(f))))
        weights, curvatures, end = (
            [jnp.zeros((2, 0))],
            [jnp.zeros((2, 0, along.shape[1]), f.dtype)],
            0,
        )
        for group, precision in enumerate(masked.precision):
            start, end = end, end + precision.shape[-1]
            e = residuals[:, start:end]
            weights.append((precision @ e[..., None])[..., 0])
            curvatures.append(precision.astype(f.dtype) @ along[start:end])
            if group < len(masked.cross):
                back = (e[:, None] @ masked.cross[group])[:, 0]
                weights[-1] += masked.cross[group] @ u
                curvatures[-1] += 2 * masked.cross_along[group]
                chi2, slope = chi2 + back @ u, slope + back[:, :-1]
        weight = jnp.concatenate(weights, axis=1)
        chi2 += (weight * residuals).sum(axis=1)
        slope = slope.at[:, : len(f)].add(pull_back(weight.astype(f.dtype)))
        curvature += jnp.concatenate(curvatures, axis=1).mT @ along
        return Expansion(
            g,
            jnp.asarray(at_reference),
            chi2.astype(f.dtype),
            2 * slope.astype(f.dtype),
            (curvature + curvature.mT) / 2,
            *self.constraints(f),
        )

    def evaluate(self, local: Expansion, f: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
        """Return χ²[side], the constraint points, and the training loss's gradient in f.

        The last is a function of the penalties' gradient in the constraint points.
        """
        rank, size = self.directions.shape[1], len(f)
        ratios, back = jax.vjp(
            lambda at: self.exact_ratios(jnp.where(local.at_reference, self.reference_pdf, at)), f
        )
        step = jnp.concatenate([f, ratios]) - local.anchor
        z, flat = jnp.split(step[:size] @ self.forwards, [rank])
        z = jnp.concatenate([z, step[size:]])
        pull = local.curvature @ z
        chi2 = local.chi2 + local.gradient @ step + pull @ z
        values = local.constraints + jnp.concatenate([flat, local.jacobian @ step[:size]])

        def gradient(force: Array) -> Array:
            shared = jnp.concatenate([2 * pull[0, :rank], force[: len(flat)]]) @ self.backwards
            (of_ratios,) = back(local.gradient[0, size:] + 2 * pull[0, rank:])
            return (
                local.gradient[0, :size] + shared + of_ratios + force[len(flat) :] @ local.jacobian
            )

        return chi2, values, gradient


@jax.jit
def _jacobians(predictor: Predictor, probes: Array) -> Array:
    return jax.vmap(predictor.linearise)(probes)[1]
