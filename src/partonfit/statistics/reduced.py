"""The likelihood in few rows, as a function that JAX can compile once for all vectors of data.

Whitened predictions are linear in f and in the non-linear points' predictions, so one QR
decomposition turns thousands of rows into a few hundred, exactly.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.predictor import Coordinates, Predictor, design_matrix, is_linear
from partonfit.theory.fktable import FKTable

_NEGLIGIBLE = 1e-11
"""A combination of data points is dropped if the PDFs move it by less than this share."""
_NEGLIGIBLE_WITH_VARIANTS = 1e-7
"""The variants of a table nearly repeat each other. This stays below their interpolation error."""


class Values(NamedTuple):
    """Everything that follows from one PDF and one vector of theory parameters."""

    whitened: Array
    """[row]: χ² is |whitened - target|² + a constant of the data."""
    constraints: Array
    """[inequality]: the penalty is their `shortfall`."""
    f: Array
    """[(variant of the tables, f)], with each variant's weight in."""
    nonlinear: Array
    """[non-linear point]: predictions."""


class ReducedTheory(eqx.Module):
    """(f, theory parameters) -> `Values`. In both predictors, each variant has all the tables."""

    linear: Array
    """[row, (variant, f)]"""
    mixing: Array
    """[row, non-linear point], for the first rows."""
    nonlinear: Predictor
    constraints: Predictor
    points: Array
    strengths: Array
    """The likelihood's `constraint_sides`."""
    theory: Callable[[Array, Array], tuple[Array, Array]] | None = eqx.field(static=True)
    """(parameters, non-linear predictions by variant) -> the variants' weights, and predictions."""

    def __call__(self, f: Array, p: Array, first_order: bool = False) -> Values:
        """With `first_order`, only first derivatives are right, and they cost far less."""
        f = f.astype(self.linear.dtype)
        nonlinear, constraints = (
            _tangent(predictor, f) if first_order else predictor(f)
            for predictor in (self.nonlinear, self.constraints)
        )
        return self.combine(f, p, nonlinear, constraints)

    def combine(self, f: Array, p: Array, nonlinear: Array, constraints: Array) -> Values:
        """Finish from what the two predictors give at f."""
        if self.theory:
            weights, nonlinear = (a.astype(f.dtype) for a in self.theory(p, nonlinear))
            constraints = weights @ constraints.reshape(
                len(weights), len(constraints) // len(weights)
            )
            f = jnp.outer(weights, f).ravel()
        whitened = self.linear @ f
        whitened += jnp.pad(self.mixing @ nonlinear, (0, len(whitened) - len(nonlinear)))
        return Values(whitened, self.strengths * constraints[self.points], f, nonlinear)


def _tangent(predictor: Predictor, f: Array) -> Array:
    anchor = jax.lax.stop_gradient(f)
    values, jacobian = predictor.linearise(anchor)
    return values + jacobian @ (f - anchor)


@dataclass(frozen=True, eq=False)
class Reduction:
    """A `ReducedTheory`, and how data and predictions relate to its rows."""

    coordinates: Coordinates
    theory: ReducedTheory
    design: np.ndarray
    """[point, (variant, f)], with rows of zeros for the non-linear points."""
    nonlinear_points: np.ndarray
    basis: np.ndarray
    """[point, row]: orthonormal columns that span the whitened predictions."""

    @classmethod
    def of(cls, likelihood: Likelihood, span: np.ndarray, dtype: type = np.float64) -> "Reduction":
        """`span` is the model's."""
        parameters, data, tables = likelihood.parameters, likelihood.data, likelihood.named_tables
        coordinates = Coordinates.covering(likelihood.nodes, span)
        nonlinear = [
            (m.name, m.ndata)
            for m in data.measurements
            if m.name in parameters.responses or not is_linear(tables[m.name])
        ]
        points = data.points(dict(nonlinear))

        def by_variant(names: Sequence[str]) -> list[tuple[FKTable, ...]]:
            return list(zip(*(parameters.variants(n, tables[n]) for n in names), strict=True))

        def predictor(names: Sequence[str]) -> Predictor:
            listed = [table for own in by_variant(names) for table in own]
            return Predictor.of(listed, coordinates, dtype)

        def respond(p: Array, predictions: Array) -> tuple[Array, Array]:
            weights = parameters.weights(p)
            summed = weights @ predictions.reshape(len(weights), len(points))
            return weights, parameters.respond(nonlinear, summed, p) if nonlinear else summed

        design = np.hstack([design_matrix(own, coordinates) for own in by_variant(data.names)])
        design[points] = 0
        negligible = _NEGLIGIBLE_WITH_VARIANTS if parameters.varied else _NEGLIGIBLE
        basis, linear, mixing = _reduced(data, design, points, negligible)
        theory = ReducedTheory(
            jnp.asarray(linear, dtype),
            jnp.asarray(mixing, dtype),
            predictor([name for name, _ in nonlinear]),
            predictor([constraint.name for constraint in likelihood.constraints]),
            jnp.asarray(likelihood.constraint_sides[0]),
            jnp.asarray(likelihood.constraint_sides[1], dtype),
            respond if parameters else None,
        )
        return cls(coordinates, theory, design, points, basis)

    def project(self, whitened: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the target [row] of whitened data[point], and the χ² that no PDF changes."""
        target = whitened @ self.basis
        return target, float(((whitened - self.basis @ target) ** 2).sum())

    def predictions(self, values: Values) -> np.ndarray:
        """Return [member, point], from the `Values` of several members."""
        predictions = np.asarray(values.f) @ self.design.T
        predictions[:, self.nonlinear_points] = values.nonlinear
        return predictions


def _reduced(
    data: CombinedData, design: np.ndarray, points: np.ndarray, negligible: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the basis [point, row], and the rows' weights of f and of the non-linear `points`."""
    n = len(points)
    units = np.arange(data.ndata)[:, None] == points
    q, r = np.linalg.qr(data.whiten(np.hstack([units, design])))
    norms = np.linalg.norm(r[:, n:], axis=0)
    u, sizes, _ = np.linalg.svd(r[n:, n:] / np.where(norms > 0, norms, 1), full_matrices=False)
    seen = u[:, sizes > negligible]
    basis = np.hstack([q[:, :n], q[:, n:] @ seen])
    return basis, np.vstack([r[:n, n:], seen.T @ r[n:, n:]]), r[:n, :n]
