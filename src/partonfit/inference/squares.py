"""A fixed form and a likelihood as a small least-squares problem, which all methods share.

Whitened predictions are linear in f and in the non-linear points' predictions, so one QR
decomposition turns thousands of rows into a few hundred, exactly.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from partonfit.cache import Arrays
from partonfit.inference.forms import Layout
from partonfit.inference.likelihood import Likelihood
from partonfit.inference.objective import Objective, Values, values_at
from partonfit.inference.outcome import Outcome, with_mean
from partonfit.inference.predictor import Coordinates, Predictor, design_matrix
from partonfit.models.base import Parameters
from partonfit.models.fixed import FixedForm
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.theory.alphas_scan import at_node, scan_of
from partonfit.theory.fktable import FKTable

LANES = 8
_NEGLIGIBLE = 1e-11
_NEGLIGIBLE_IN_SCAN = 1e-7
"""Larger, as the nodes of αs nearly repeat each other. It stays below their own error."""
_ACTIVE = 1e-6
"""A constraint point is active if it adds more than this to the loss."""
_EDGE = 1e-6
"""A parameter is at an edge if it is within this share of its range."""


@dataclass(frozen=True, eq=False)
class Squares:
    """The loss is χ² + λ Σ min(T, 0)² over positivity points + λ Σ T² over integrability points."""

    model: FixedForm
    likelihood: Likelihood
    objective: Objective
    layout: Layout
    basis: np.ndarray
    """[point, row]: orthonormal columns that span the whitened predictions."""
    names: list[str]
    """The model's free parameters, then `alphas` if it is fitted. The model reads only its own."""
    ranges: np.ndarray
    """[parameter, (low, high)]"""
    start: np.ndarray

    @classmethod
    def of(cls, model: FixedForm, likelihood: Likelihood) -> "Squares":
        coordinates = Coordinates.covering(likelihood.all_tables, model.span)
        layout = Layout(likelihood, coordinates)
        names, ranges, start, negligible = model.names, model.ranges, model.start, _NEGLIGIBLE
        scan = scan_of(likelihood.tables)

        def by_node(tables: Sequence[FKTable]) -> list[list[FKTable]]:
            if scan is None:
                return [list(tables)]
            return [[at_node(table, k) for table in tables] for k in range(len(scan.nodes))]

        def predictor(tables: Sequence[FKTable]) -> Predictor:
            return Predictor.of([t for own in by_node(tables) for t in own], coordinates)

        if scan:
            designs = [design_matrix(own, coordinates) for own in by_node(likelihood.tables)]
            layout.design, negligible = np.hstack(designs), _NEGLIGIBLE_IN_SCAN
            names, start = [*names, "alphas"], np.append(start, scan.start)
            ranges = np.vstack([ranges, [scan.low, scan.high]])
        basis, linear, mixing = _reduced(likelihood, layout, negligible)
        constraints = likelihood.constraints
        owner = np.repeat(np.arange(len(constraints)), [c.table.ndata for c in constraints])
        root = np.sqrt([c.maxlambda for c in constraints])[owner]
        vanishing = np.flatnonzero([not constraints[i].positive for i in owner])
        objective = Objective(
            model,
            tuple(coordinates.x.tolist()),
            jnp.asarray(linear),
            jnp.asarray(mixing),
            predictor(layout.tables),
            predictor([c.table for c in constraints]),
            jnp.asarray(np.concatenate([np.arange(len(owner)), vanishing])),
            jnp.asarray(np.concatenate([root, -root[vanishing]])),
            scan,
        )
        return cls(model, likelihood, objective, layout, basis, names, ranges, start)

    def with_data(self, likelihood: Likelihood) -> "Squares":
        """Swap in a likelihood that differs in its central values alone."""
        return replace(self, likelihood=likelihood)

    def project(self, data: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the target [row] of data[point], and the χ² that no parameter changes."""
        whitened = self.likelihood.whiten(data)
        target = whitened @ self.basis
        return target, float(((whitened - self.basis @ target) ** 2).sum())

    @cached_property
    def central(self) -> tuple[np.ndarray, float]:
        """`project` of the likelihood's own data."""
        return self.project(self.likelihood.central)

    @property
    def widths(self) -> np.ndarray:
        return self.ranges[:, 1] - self.ranges[:, 0]

    def values(self, thetas: np.ndarray) -> Any:
        """Return the `Values` of thetas[member, parameter], as NumPy arrays."""
        rows = np.resize(np.arange(len(thetas)), (-(-len(thetas) // LANES), LANES))
        batches = [values_at(self.objective, thetas[row]) for row in rows]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(thetas)], *batches)

    def losses(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the χ² [member] and the penalty [member]."""
        target, constant = self.central
        chi2 = ((np.asarray(values.whitened) - target) ** 2).sum(axis=-1) + constant
        return chi2, (np.minimum(values.constraints, 0) ** 2).sum(axis=-1)

    def predictions_from(self, values: Values) -> np.ndarray:
        """Return [member, point]."""
        predictions = np.asarray(values.f) @ self.layout.design.T
        predictions[:, self.layout.points] = values.curved
        return predictions

    def predictions(self, thetas: np.ndarray) -> np.ndarray:
        """Return [member, point]."""
        return self.predictions_from(self.values(thetas))

    def at_edge(self, theta: np.ndarray) -> np.ndarray:
        """Return the mask of the parameters that lie at an end of their range."""
        return abs(theta[:, None] - self.ranges).min(axis=1) <= _EDGE * self.widths

    def outcome(
        self,
        best: np.ndarray,
        members: np.ndarray,
        rule: ErrorRule,
        arrays: Arrays,
        summary: dict[str, Any],
    ) -> Outcome:
        """Add what all methods report. `members` leaves out member 0."""
        sampled = rule.kind == "replicas"
        thetas = with_mean(members) if sampled else np.vstack([best, members])

        def xf_at(x: np.ndarray) -> np.ndarray:
            xf = self.model.tabulate(x)(Parameters(thetas))
            return with_mean(xf[1:]) if sampled else xf

        values = self.values(best[None])
        chi2, penalty = self.losses(values)
        sets = [c.name for c in self.likelihood.constraints for _ in range(c.table.ndata)]
        active = np.asarray(self.objective.points)[values.constraints[0] < -np.sqrt(_ACTIVE)]
        arrays = arrays | {
            "parameter_names": np.array(self.names),
            "parameter_ranges": self.ranges,
            "best_parameters": best,
            "parameters": thetas,
        }
        if self.objective.scan:
            arrays["alphas"] = thetas[:, -1]
        summary = summary | {
            "parameters": len(best),
            "minimum_chi2": float(chi2[0]),
            "penalty": float(penalty[0]),
            "active_constraints": dict(Counter(sets[point] for point in active)),
            "parameters_at_edge": np.array(self.names)[self.at_edge(best)].tolist(),
        }
        return Outcome(xf_at, rule, arrays, summary)


def _reduced(
    likelihood: Likelihood, layout: Layout, negligible: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the basis [point, row], and the rows' weights of f and of the non-linear points."""
    n = len(layout.points)
    units = np.arange(likelihood.ndata)[:, None] == layout.points
    q, r = np.linalg.qr(likelihood.whiten(np.hstack([units, layout.design])))
    norms = np.linalg.norm(r[:, n:], axis=0)
    u, sizes, _ = np.linalg.svd(r[n:, n:] / np.where(norms > 0, norms, 1), full_matrices=False)
    seen = u[:, sizes > negligible]
    basis = np.hstack([q[:, :n], q[:, n:] @ seen])
    return basis, np.vstack([r[:n, n:], seen.T @ r[n:, n:]]), r[:n, :n]
