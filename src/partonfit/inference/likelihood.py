"""Data, their covariance and their theory: everything that a fit is judged by."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from partonfit import data
from partonfit.data import Block, Measurement
from partonfit.theory.alphas_scan import at_node, scan_of
from partonfit.theory.fktable import FKTable

XfAt = Callable[[np.ndarray], np.ndarray]
"""x -> xf[member, 14, x] at Q0, in the evolution basis."""


@dataclass(frozen=True, eq=False)
class Constraint:
    """An observable that must stay positive, or close to zero for integrability."""

    name: str
    table: FKTable
    maxlambda: float
    positive: bool


def nodes_of(tables: Iterable[FKTable]) -> np.ndarray:
    """Return the x nodes of every operand, at any αs, with repeats."""
    every = (each for table in tables for each in (table, *getattr(table, "at_nodes", ())))
    return np.concatenate([np.zeros(0), *(k.x for table in every for k in table.operands)])


def distinct_nodes(tables: Iterable[FKTable], *more: np.ndarray) -> np.ndarray:
    """Return the tables' nodes and any `more`, ascending and each once."""
    return np.unique(np.concatenate([nodes_of(tables), *more]))


def read_from(x: np.ndarray, xf: np.ndarray) -> XfAt:
    """Serve xf[member, 14, x] at any of its own ascending nodes `x`."""
    return lambda nodes: xf[..., np.searchsorted(x, nodes)]


def predict(tables: Sequence[FKTable], xf_at: XfAt, alphas: np.ndarray | None = None) -> np.ndarray:
    """Return [member, point] from the full tables, in float64. `xf_at` is called once.

    Tables that are scanned in αs are taken at alphas[member], if that is given.
    """
    if alphas is not None and (scan := scan_of(tables)):
        return np.einsum("mk,kmp->mp", scan.weights(alphas), predict_at_nodes(tables, xf_at))
    x = distinct_nodes(tables)
    xf = xf_at(x)
    parts = [table.predict(read_from(x, xf)) for table in tables]
    return np.concatenate([np.zeros((len(xf), 0)), *parts], axis=1)


def predict_at_nodes(tables: Sequence[FKTable], xf_at: XfAt) -> np.ndarray:
    """Return [node, member, point] from tables that are scanned in αs."""
    scan, x = scan_of(tables), distinct_nodes(tables)
    assert scan is not None
    xf = xf_at(x)
    by_node = ([at_node(table, node) for table in tables] for node in range(len(scan.nodes)))
    return np.array([predict(own, read_from(x, xf)) for own in by_node])


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Exact and stateless. It knows nothing of models; `dataclasses.replace` varies it."""

    measurements: tuple[Measurement, ...]
    tables: tuple[FKTable, ...] = ()
    """One for each measurement. A χ² of given predictions needs none."""
    constraints: tuple[Constraint, ...] = ()
    t0: np.ndarray | None = None
    """[point]: the predictions that multiplicative errors scale with, or None for the data."""
    theory_covariance: np.ndarray | None = None
    """[point, point]"""
    alphas_slope: np.ndarray | None = None
    """[point]: the predictions' derivative in αs, where a network's fit of αs has centred it."""

    @cached_property
    def central(self) -> np.ndarray:
        return data.central_values(self.measurements)

    @property
    def ndata(self) -> int:
        return len(self.central)

    @property
    def all_tables(self) -> tuple[FKTable, ...]:
        """The tables of the data, then those of the constraints."""
        return (*self.tables, *(constraint.table for constraint in self.constraints))

    @cached_property
    def blocks(self) -> list[Block]:
        """The covariance, as mutually uncorrelated blocks."""
        return data.blocks(self.measurements, self.t0, self.theory_covariance)

    def sampler(self, settings: data.SamplingSettings) -> data.Sampler:
        """Return the source of pseudodata for this likelihood."""
        return data.Sampler(self.measurements, settings, self.t0, self.theory_covariance)

    def whiten(self, residuals: np.ndarray) -> np.ndarray:
        """Return L⁻¹ r for r[point, ...], where C = L Lᵀ."""
        pulls = np.empty(residuals.shape)
        for block in self.blocks:
            pulls[block.points] = solve_triangular(
                block.cholesky, residuals[block.points], lower=True, check_finite=False
            )
        return pulls

    def chi2(self, predictions: np.ndarray) -> np.ndarray:
        """Return the χ² of predictions[..., point]."""
        return (self.whiten((predictions - self.central).T) ** 2).sum(axis=0)

    def subset(self, datasets: Sequence[int]) -> tuple["Likelihood", np.ndarray]:
        """Return the likelihood of some datasets alone, and their positions on the point axis."""
        spans = list(data.slices(self.measurements).values())
        points = np.r_[*(spans[i] for i in datasets)]
        theory = self.theory_covariance
        part = Likelihood(
            tuple(self.measurements[i] for i in datasets),
            tuple(self.tables[i] for i in datasets if self.tables),
            self.constraints,
            None if self.t0 is None else self.t0[points],
            None if theory is None else theory[np.ix_(points, points)],
        )
        return part, points

    def chi2_by_dataset(self, predictions: np.ndarray) -> np.ndarray:
        """Return [dataset, ...]: each dataset's χ² under its own part of the covariance."""
        parts = (self.subset([i]) for i in range(len(self.measurements)))
        return np.array([part.chi2(predictions[..., points]) for part, points in parts])
