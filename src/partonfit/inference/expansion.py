"""The χ² and the constraints near a replica's current PDF, cheap enough for every epoch.

At the anchor, values and gradients come from the full tables. Away from it, predictions are
taken as linear in the step δ, and the curvature of χ² is kept in the few directions that the
data see best. The error is thus of second order in δ, and the trainer measures it. The few sharp
ratios are evaluated in full at every epoch, and join f as further coordinates: g = (f, ratios).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import block_diag

from partonfit.inference import sensitivity
from partonfit.inference.forms import Forms, Layout
from partonfit.inference.likelihood import Constraint, Likelihood
from partonfit.inference.predictor import Coordinates, Predictor, design_matrix, is_linear

RANK = 64
"""Number of directions of f in which the curvature is kept."""


class Held(NamedTuple):
    """One replica's `Forms`, laid out for anchoring. Sides are training, then validation."""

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
    rough: Array
    """Whether the non-linear data were taken near the rough proton, not near the anchor."""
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

    smooth: Predictor
    sharp: Predictor
    curved_constraints: Predictor
    directions: Array
    """[f, direction]"""
    forwards: Array
    """[f, (direction, linear constraint point)]"""
    backwards: Array
    """Its transpose, which is quicker kept than made."""
    proton: Array
    """[f]: a rough proton."""

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        layout: Layout,
        coordinates: Coordinates,
        dtype: type,
        rank: int,
    ) -> "Expander":
        smooth = Predictor.of(layout.tables, coordinates, dtype)
        tables = [constraint.table for constraint in linear_first(likelihood.constraints)]
        flat = design_matrix([table for table in tables if is_linear(table)], coordinates)
        probes: np.ndarray = sensitivity.probes(coordinates, 5).astype(dtype)
        directions = duals = np.zeros((coordinates.size, 0))
        if rank:
            jacobians = [layout.design[:, : coordinates.size].copy() for _ in probes]
            for whole, part in zip(jacobians, np.asarray(_jacobians(smooth, probes)), strict=True):
                whole[layout.points] = part
            directions, duals = sensitivity.stiff_directions(
                likelihood, coordinates, jacobians, rank
            )
        forwards = np.hstack([duals, flat.T])
        return cls(
            smooth,
            Predictor.of(layout.apart, coordinates, dtype),
            Predictor.of([table for table in tables if not is_linear(table)], coordinates, dtype),
            *(
                jnp.asarray(matrix, dtype)
                for matrix in (directions, forwards, forwards.T, probes[0])
            ),
        )

    def hold(self, forms: Forms) -> Held:
        """Do what all the anchors of a replica share."""
        dtype = self.directions.dtype
        along = block_diag(np.asarray(self.directions), np.eye(len(self.sharp.order)))
        cross = [matrix for matrix in forms.cross if matrix is not None]
        return Held(
            *jax.tree.map(
                jnp.asarray,
                (
                    forms.linear,
                    forms.precision,
                    cross,
                    [(matrix[..., :-1] @ along).astype(dtype) for matrix in cross],
                    (along.T @ forms.linear[:, :-1, :-1] @ along).astype(dtype),
                    forms.data.astype(dtype),
                    forms.counts.astype(dtype),
                ),
            )
        )

    def constraints(self, f: Array) -> tuple[Array, Array]:
        """Return all constraint points, and the Jacobian of the non-linear ones."""
        values, jacobian = self.curved_constraints.linearise(f)
        return jnp.concatenate([self.backwards[self.directions.shape[1] :] @ f, values]), jacobian

    def expand(self, f: Array, held: Held, rough: Array | bool = False) -> Expansion:
        """Anchor at `f`. If `rough`, take the non-linear data near the rough proton instead."""
        centre = jnp.where(rough, self.proton, f)
        g = jnp.concatenate([f, self.sharp(centre)])
        u = jnp.append(g, 1).astype(jnp.float64)  # The forms cancel large terms.
        pull = held.linear @ u
        chi2, slope, curvature = pull @ u, pull[:, :-1], held.curvature

        predictions, push, pull_back = self.smooth.tangent(centre)
        residuals = predictions + push((f - centre)[:, None])[:, 0] - held.data
        along = jnp.pad(push(self.directions), ((0, 0), (0, len(g) - len(f))))
        weights, bent, end = [jnp.zeros((2, 0))], [jnp.zeros((2, 0, along.shape[1]), f.dtype)], 0
        for group, precision in enumerate(held.precision):
            start, end = end, end + precision.shape[-1]
            e = residuals[:, start:end]
            weights.append((precision @ e[..., None])[..., 0])
            bent.append(precision.astype(f.dtype) @ along[start:end])
            if group < len(held.cross):
                back = (e[:, None] @ held.cross[group])[:, 0]
                weights[-1] += held.cross[group] @ u
                bent[-1] += 2 * held.cross_along[group]
                chi2, slope = chi2 + back @ u, slope + back[:, :-1]
        weight = jnp.concatenate(weights, axis=1)
        chi2 += (weight * residuals).sum(axis=1)
        slope = slope.at[:, : len(f)].add(pull_back(weight.astype(f.dtype)))
        curvature += jnp.concatenate(bent, axis=1).mT @ along
        return Expansion(
            g,
            jnp.asarray(rough),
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
        ratios, back = jax.vjp(lambda at: self.sharp(jnp.where(local.rough, self.proton, at)), f)
        step = jnp.concatenate([f, ratios]) - local.anchor
        z, flat = jnp.split(step[:size] @ self.forwards, [rank])
        z = jnp.concatenate([z, step[size:]])
        pull = local.curvature @ z
        chi2 = local.chi2 + local.gradient @ step + pull @ z
        values = local.constraints + jnp.concatenate([flat, local.jacobian @ step[:size]])

        def gradient(force: Array) -> Array:
            shared = jnp.concatenate([2 * pull[0, :rank], force[: len(flat)]]) @ self.backwards
            (sharp,) = back(local.gradient[0, size:] + 2 * pull[0, rank:])
            return local.gradient[0, :size] + shared + sharp + force[len(flat) :] @ local.jacobian

        return chi2, values, gradient


@jax.jit
def _jacobians(predictor: Predictor, probes: Array) -> Array:
    return jax.vmap(predictor.linearise)(probes)[1]
