"""The χ² and the constraints near a replica's current PDF, cheap enough for every epoch.

At the anchor, values and gradients come from the full tables. Away from it, predictions are
taken as linear in the step δ, and the curvature of χ² is kept in the few directions that the
data see best. The error is thus of second order in δ, and the trainer measures it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import DTypeLike

from partonfit.inference.forms import Forms, Layout
from partonfit.inference.likelihood import Constraint, Likelihood
from partonfit.inference.predictor import Coordinates, Predictor, design_matrix, is_linear
from partonfit.pdfs.rough import rough_protons
from partonfit.qcd.flavours import EVOLUTION

RANK = 64
"""Number of directions in which the curvature is kept."""


class Expansion(NamedTuple):
    """One replica's local model. Sides are training, then validation."""

    anchor: Array
    """[f]"""
    chi2: Array
    """[side]"""
    gradient: Array
    """[side, f]"""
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

    data: Predictor
    curved_constraints: Predictor
    directions: Array
    """[f, direction]"""
    projection: Array
    """[f, (direction, linear constraint point)]"""
    proton: Array
    """[f]: a rough proton."""

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        layout: Layout,
        coordinates: Coordinates,
        dtype: DTypeLike,
        rank: int,
    ) -> "Expander":
        data = Predictor.of(layout.tables, coordinates, dtype)
        tables = [constraint.table for constraint in linear_first(likelihood.constraints)]
        flat = design_matrix([table for table in tables if is_linear(table)], coordinates)
        protons = np.linalg.pinv(coordinates.span) @ rough_protons(coordinates.x, 5)
        probes = protons.reshape(len(protons), -1).astype(dtype)
        directions = duals = np.zeros((coordinates.size, 0))
        if rank:
            fisher = _information(likelihood, layout, np.asarray(_jacobians(data, probes)))
            directions = _stiff_directions(fisher, _smooth_steps(coordinates), rank)
            duals = fisher @ directions
        return cls(
            data,
            Predictor.of([table for table in tables if not is_linear(table)], coordinates, dtype),
            jnp.asarray(directions, dtype),
            jnp.asarray(np.hstack([duals, flat.T]), dtype),
            jnp.asarray(probes[0]),
        )

    def linear_curvature(self, forms: Forms) -> np.ndarray:
        """Return the part of the curvature that no anchor changes."""
        directions = np.asarray(self.directions)
        return (directions.T @ np.asarray(forms.linear)[:, :-1, :-1] @ directions).astype(
            directions.dtype
        )

    def constraints(self, f: Array) -> tuple[Array, Array]:
        """Return all constraint points, and the Jacobian of the non-linear ones."""
        values, jacobian = self.curved_constraints.linearise(f)
        flat = f @ self.projection[:, self.directions.shape[1] :]
        return jnp.concatenate([flat, values]), jacobian

    def expand(
        self, f: Array, forms: Forms, curvature: Array, rough: Array | bool = False
    ) -> Expansion:
        """Anchor at `f`. If `rough`, linearise the predictions about the rough proton instead."""
        u = jnp.append(f, 1).astype(jnp.float64)  # The forms cancel large terms.
        pull = jnp.asarray(forms.linear) @ u
        chi2, slope = pull @ u, pull[:, :-1]
        centre = jnp.where(rough, self.proton, f)
        predictions, jacobian = self.data.linearise(centre)
        predictions += jacobian @ (f - centre)
        residuals, along = predictions - jnp.asarray(forms.data), jacobian @ self.directions
        weights, end = [jnp.zeros((2, 0))], 0
        for precision, cross in zip(forms.precision, forms.cross, strict=True):
            precision = jnp.asarray(precision)
            start, end = end, end + precision.shape[-1]
            e, h = residuals[start:end], along[start:end]
            weight, bent = precision @ e, precision.astype(f.dtype) @ h
            if cross is not None:
                cross = jnp.asarray(cross)
                back = e @ cross
                weight, chi2, slope = weight + cross @ u, chi2 + back @ u, slope + back[:, :-1]
                bent += 2 * cross[..., :-1].astype(f.dtype) @ self.directions
            weights.append(weight)
            chi2 += weight @ e
            curvature += jnp.einsum("pa,spb->sab", h, bent)
        slope += jnp.concatenate(weights, axis=1).astype(f.dtype) @ jacobian
        symmetric = (curvature + curvature.mT) / 2
        return Expansion(
            f, chi2.astype(f.dtype), 2 * slope.astype(f.dtype), symmetric, *self.constraints(f)
        )

    def evaluate(self, local: Expansion, f: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
        """Return χ²[side], the constraint points, and the training loss's gradient in f.

        The last is a function of the penalties' gradient in the constraint points.
        """
        step = f - local.anchor
        z, flat = jnp.split(step @ self.projection, [self.directions.shape[1]])
        pull = local.curvature @ z
        chi2 = local.chi2 + local.gradient @ step + pull @ z
        values = local.constraints + jnp.concatenate([flat, local.jacobian @ step])

        def gradient(force: Array) -> Array:
            shared = self.projection @ jnp.concatenate([2 * pull[0], force[: len(flat)]])
            return local.gradient[0] + shared + force[len(flat) :] @ local.jacobian

        return chi2, values, gradient


def _smooth_steps(coordinates: Coordinates) -> np.ndarray:
    """Return a square root [f, f] of the covariance of a smooth change of the PDFs."""
    x = coordinates.x
    y = np.log(x) + 6 * x
    distance = abs(y[:, None] - y) / 2.5
    root = np.linalg.cholesky(
        (1 + distance + distance**2 / 3) * np.exp(-distance) + 1e-9 * np.eye(len(x))
    )
    rising = np.isin(EVOLUTION, ("Sigma", "g", "T15")) @ abs(coordinates.span) > 0
    sizes = np.where(rising[:, None], x**-0.05, x**0.3) * (1 - x) ** 2
    return sizes.reshape(-1, 1) * np.kron(np.eye(len(sizes)), root)


def _information(likelihood: Likelihood, layout: Layout, jacobians: np.ndarray) -> np.ndarray:
    """Return the Fisher matrix [f, f], averaged over Jacobians of the non-linear points."""
    fisher = np.zeros((layout.design.shape[1],) * 2)
    for jacobian in jacobians:
        design = layout.design.copy()
        design[layout.points] = np.nan_to_num(jacobian, posinf=0, neginf=0)
        whitened = likelihood.whiten(design)
        fisher += whitened.T @ whitened / len(jacobians)
    return fisher


def _stiff_directions(fisher: np.ndarray, root: np.ndarray, rank: int) -> np.ndarray:
    """Return the smooth steps [f, direction] that change χ² most, each by 1.

    The choice decides how often a replica must be anchored, not where it converges.
    """
    values, vectors = np.linalg.eigh(root.T @ fisher @ root)
    values, vectors = values[-rank:], vectors[:, -rank:]
    seen = values > 1e-12 * values[-1]
    return root @ vectors * seen / np.sqrt(np.where(seen, values, 1))


@jax.jit
def _jacobians(data: Predictor, probes: Array) -> Array:
    return jax.vmap(data.linearise)(probes)[1]
