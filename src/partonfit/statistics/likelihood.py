"""From PDFs and theory parameters to predictions, χ² and penalties."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.settings import TheorySettings
from partonfit.statistics.combined_data import CombinedData
from partonfit.theory.fktable import FKTable
from partonfit.theory.parameters.base import TheoryParameters

Values = Mapping[str, Any] | None
"""Theory parameters by name. One that is left out takes its default."""


@dataclass(frozen=True, eq=False)
class Constraint:
    """An observable that must stay positive, or close to zero for integrability."""

    name: str
    table: FKTable
    maxlambda: float
    positive: bool


@dataclass(frozen=True, eq=False, repr=False)
class Likelihood:
    """Data, their covariance and their theory. It is exact, and knows nothing of models.

    Its methods take xf[..., 14, x]: x times the PDFs at Q0, in the evolution basis, on the nodes
    `x`. They return NumPy arrays for NumPy arrays, and otherwise work under JAX's transformations.
    """

    data: CombinedData
    tables: tuple[FKTable, ...]
    """One for each dataset."""
    constraints: tuple[Constraint, ...] = ()
    parameters: TheoryParameters = field(default_factory=TheoryParameters)
    theory: TheorySettings = field(default_factory=TheorySettings)
    x: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """Ascending. It holds the nodes of every table, and a selection of the data keeps it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "x", np.union1d(self.x, self.nodes))

    def __repr__(self) -> str:
        freed = f", with {', '.join(self.parameters.names)}" if self.parameters else ""
        return f"<Likelihood of {self.ndata} points on {len(self.x)} nodes{freed}>"

    @property
    def ndata(self) -> int:
        """The number of points after cuts."""
        return self.data.ndata

    @property
    def named_tables(self) -> dict[str, FKTable]:
        """The tables of the data, then those of the constraints."""
        measured = dict(zip(self.data.names, self.tables, strict=True))
        return measured | {constraint.name: constraint.table for constraint in self.constraints}

    @property
    def nodes(self) -> np.ndarray:
        """The x nodes of every table at any value of the parameters, with repeats."""
        tables = (
            each
            for name, table in self.named_tables.items()
            for each in (table, *self.parameters.varied.get(name, ()))
        )
        return np.concatenate([kernel.x for table in tables for kernel in table.operands])

    def xf_of(self, pdf: Any) -> np.ndarray:
        """Return xf[14, x] of member 0 of a set, a run, or the name or folder of either."""
        pdf = getattr(pdf, "ensemble", pdf)
        central = pdf.member(0) if isinstance(pdf, Ensemble) else load_set(pdf, central_only=True)
        return central.at_q0(self.x, self.theory)[0]

    def predict(self, xf: ArrayLike, parameters: Values = None) -> Any:
        """Return the predictions [..., point]."""
        return self._evaluate(self.data.names, xf, parameters)

    def residuals(self, xf: ArrayLike, parameters: Values = None) -> Any:
        """Return [..., point]: theory less data, made independent and of unit variance."""
        return self.data.residuals(self.predict(xf, parameters))

    def chi2(self, xf: ArrayLike, parameters: Values = None) -> Any:
        """Return χ² [...], without the priors of the parameters."""
        return self.data.chi2(self.predict(xf, parameters))

    def constraint_values(self, xf: ArrayLike, parameters: Values = None) -> Any:
        """Return the positivity and integrability observables [..., constraint point]."""
        return self._evaluate([c.name for c in self.constraints], xf, parameters)

    def penalty(self, xf: ArrayLike, parameters: Values = None) -> Any:
        """Return Σ λ min(T, 0)² over positivity points + Σ λ T² over integrability points."""
        points, strengths = self.constraint_sides
        return shortfall(strengths * self.constraint_values(xf, parameters)[..., points])

    @property
    def constraint_owners(self) -> np.ndarray:
        """[constraint point]: its position in `constraints`."""
        sizes = [constraint.table.ndata for constraint in self.constraints]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def constraint_sides(self) -> tuple[np.ndarray, np.ndarray]:
        """The constraint point and ±√λ of each inequality. A point that must vanish has two."""
        owner = self.constraint_owners
        root = np.sqrt([c.maxlambda for c in self.constraints])[owner]
        vanishing = np.flatnonzero([not self.constraints[i].positive for i in owner])
        return np.append(np.arange(len(owner)), vanishing), np.append(root, -root[vanishing])

    def with_data(self, values: ArrayLike) -> "Likelihood":
        """Return the likelihood of other central values[point]. A t0 covariance stays as it is."""
        values = np.asarray(values, float)
        if values.shape != (self.ndata,) or not np.isfinite(values).all():
            raise PartonfitError(f"Give {self.ndata} finite values, not an array {values.shape}.")
        return replace(self, data=self.data.with_values(values))

    def select(self, names: str | Collection[str]) -> "Likelihood":
        """Return the likelihood of some datasets alone, in their present order."""
        if not names:
            raise PartonfitError("Select at least one dataset.")
        data, tables = (
            self.data.select([names] if isinstance(names, str) else names),
            self.named_tables,
        )
        return replace(self, data=data, tables=tuple(tables[name] for name in data.names))

    def at_fixed_pdfs(self, xf: Any, names: list[str] | None = None) -> Callable[[Any], Any]:
        """Contract the tables once, and return p[..., parameter] -> predictions[..., point]."""
        names = self.data.names if names is None else names
        xp, parameters, tables = xf.__array_namespace__(), self.parameters, self.named_tables
        members = xf.reshape(-1, *xf.shape[-2:])

        def contracted(name: str) -> Any:
            variants = parameters.variants(name, tables[name])
            parts = [t.predict(lambda x: members[..., self.x.searchsorted(x)]) for t in variants]
            return xp.stack(parts, axis=1).reshape(*xf.shape[:-2], len(parts), -1)

        if not names:
            return lambda p: xp.zeros((*xf.shape[:-2], 0))
        by_variant = xp.concatenate([contracted(name) for name in names], axis=-1)

        def predictions(p: Any) -> Any:
            summed = (parameters.weights(p)[..., None, :] @ by_variant)[..., 0, :]
            if parameters.responses.keys().isdisjoint(names):
                return summed
            return xp.asarray(self._responses(summed, p))

        return predictions

    @cached_property
    def _responses(self) -> Callable[[Any, Any], Any]:
        from partonfit.support.accelerator import (
            jax,  # Most likelihoods have none, and need no JAX.
        )

        datasets = [(m.name, m.ndata) for m in self.data.measurements]
        respond = partial(self.parameters.respond, datasets)
        return jax.jit(jax.numpy.vectorize(respond, signature="(n),(p)->(n)"))

    def _evaluate(self, names: list[str], xf: Any, parameters: Values) -> Any:
        values = parameters or {}
        spaces = {
            array.__array_namespace__()
            for array in (xf, *values.values())
            if hasattr(array, "__array_namespace__")
        }
        xp = next(iter(spaces - {np}), np)
        xf = xp.asarray(xf)
        if xf.shape[-2:] != (14, len(self.x)):
            raise PartonfitError(
                f"Give xf[..., 14, {len(self.x)}] on the likelihood's x, not the shape {xf.shape}."
            )
        return self.at_fixed_pdfs(xf, names)(self.parameters.vector(values, xp))


def shortfall(sides: Any) -> Any:
    """Return Σ min(side, 0)² over the last axis: the penalty of inequalities side ≥ 0."""
    return (sides.__array_namespace__().where(sides >= 0, 0, sides) ** 2).sum(axis=-1)
