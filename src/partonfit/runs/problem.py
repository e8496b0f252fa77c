"""From a card to its likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from partonfit.cards import Card
from partonfit.data import Measurement, Sampler, blocks, load_data
from partonfit.errors import PartonfitError, warn
from partonfit.methods.settings import MonteCarloSettings
from partonfit.pdfs.ensemble import Ensemble, XfAt
from partonfit.pdfs.lhapdf import load_set, set_files
from partonfit.qcd.settings import ORDERS
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.archive import pack_measurements
from partonfit.runs.parameters import (
    bind_parameters,
    member_values,
    open_parameters,
    require_effect,
)
from partonfit.runs.theories import open_theory
from partonfit.runs.theory_errors import TheoryCovariance, open_theory_errors
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.likelihood import Constraint, Likelihood
from partonfit.support.cache import Arrays, cached, digest
from partonfit.theory.custom import Dataset, drell_yan_datasets, pto_of, with_tables
from partonfit.theory.fktable import FKTable
from partonfit.theory.sources.base import TheorySource


@dataclass(frozen=True, eq=False)
class Problem:
    """A card with its data and tables loaded."""

    card: Card
    theory: TheorySource
    likelihood: Likelihood
    """Without t0 and theory errors."""
    constrained: tuple[Measurement, ...]
    """The points of the likelihood's constraints."""
    files: tuple[Path, ...]
    """The tables, grids and C-factors behind the theory."""
    theory_errors: TheoryCovariance | None

    @property
    def label(self) -> str:
        """Say where the tables come from."""
        measurements = self.likelihood.data.measurements
        found = drell_yan_datasets(self.card.data, measurements, self.theory).values()
        orders = sorted({dataset.pto(self.theory.settings) for dataset in found})
        own = f", and built-in Drell-Yan ({' and '.join(ORDERS[pto] for pto in orders)})"
        return self.theory.label + own * bool(orders)

    @property
    def orders(self) -> dict[str, str]:
        """The order of each dataset's cross section."""
        specs = {spec.dataset: spec for spec in self.card.data}
        return {
            m.name: ORDERS[pto_of(specs[m.name], m, self.theory)]
            for m in self.likelihood.data.measurements
        }

    def predict(self, pdf: Ensemble, parameters: Mapping[str, float] | None = None) -> np.ndarray:
        """Return [member, point], with a warning if the set was made for another theory.

        Each member is predicted at its own values of the parameters that the card frees,
        unless `parameters` gives them.
        """
        pdf.require_proton()
        likelihood = self.likelihood
        values = member_values(pdf, likelihood.parameters, self.theory) | dict(parameters or {})
        return pdf.predict(
            lambda xf_at: likelihood.predict(xf_at(likelihood.x), values), likelihood.theory
        )

    def hashes(self) -> dict[str, str]:
        """Hash the data, the tables and the t0 set."""
        measurements = (*self.likelihood.data.measurements, *self.constrained)
        own = [(spec.observable, spec.conversion, spec.kfactors) for spec in self.card.data]
        recipes = [repr(m.recipe) for m in measurements]
        t0 = set_files(self.card.t0, central_only=True) if self.card.t0 else None
        return {
            "data": digest(pack_measurements(measurements)),
            "theory": digest(self.theory.settings, self.files, own, recipes),
            "t0": digest(t0),
        }

    def t0(self) -> np.ndarray:
        """Return the t0 predictions: of the card's set, or else from quick fits."""
        if self.card.t0:
            return self.predict(load_set(self.card.t0, central_only=True))[0]
        return self._quick_fits()["t0"]

    def _quick_fits(self) -> Arrays:
        def iterate() -> Arrays:
            from partonfit.methods.t0 import iterate_t0

            return iterate_t0(self.likelihood)

        strengths = [c.maxlambda for c in self.likelihood.constraints]
        inputs = (self.hashes(), strengths, version("jax"))
        code = ["methods/**/*.py", "models/*.py", "statistics/*.py", "qcd/**/*.py"]
        return cached("t0", inputs, iterate, code=code)

    def theory_root(self, fallback: XfAt | None = None) -> np.ndarray | None:
        """Return R[point, mode] of any theory covariance R Rᵀ.

        It is taken at the card's set, or else at `fallback`, or else at the quick fits.
        """
        if self.theory_errors is None:
            return None
        if name := self.theory_errors.pdf or self.card.t0:
            xf_at = self._at_q0(load_set(name, central_only=True))
        else:
            xf_at = fallback or EXPORT_GRID.interpolant(self._quick_fits()["xf"])
        tables = partial(_varied_tables, self.card.data)
        return self.theory_errors.root(self.likelihood.data.measurements, tables, xf_at)

    def _at_q0(self, pdf: Ensemble) -> XfAt:
        return lambda x: pdf.at_q0(x, self.theory.settings)

    def with_covariance(self, t0: np.ndarray | None, theory_root: np.ndarray | None) -> Likelihood:
        data = replace(self.likelihood.data, t0=t0, theory_root=theory_root)
        return replace(self.likelihood, data=data)

    def as_fitted(self, pdf: Ensemble) -> CombinedData:
        """Return the data as a fit would see them. Member 0 stands in for an absent t0 set."""
        central = pdf.member(0)
        t0 = self.t0() if self.card.t0 else self.predict(central)[0]
        return self.with_covariance(t0, self.theory_root(self._at_q0(central))).data


def _varied_tables(
    specs: Sequence[Dataset], measurements: Sequence[Measurement], theory: TheorySource
) -> tuple[FKTable, ...]:
    """Return the tables of loaded measurements under a varied theory."""
    plain = [spec.model_copy(update={"projection": None}) for spec in specs]
    return with_tables(plain, measurements, theory)[1]


def load_problem(card: Card, *, to_fit: bool = True) -> Problem:
    """Load a card's data and tables. Only a fit needs the constraints and the evolution."""
    if card.closure and to_fit:
        raise PartonfitError(
            "The card asks for a closure test. Run it with `partonfit closure`, or fit the real "
            "data with --set closure=null."
        )
    if card.closure:
        warn("These are the real data. The card's closure test is for `partonfit closure`.")
    if card.hyperopt and to_fit:
        warn("The card's scan has no effect on a fit. `partonfit hyperopt` runs it.")
    theory = open_theory(card.theory, card.drell_yan.kfactors)
    if to_fit:
        theory.require_fittable()
        if card.t0:
            set_files(card.t0, central_only=True)
    parameters = open_parameters(card, theory.settings)
    variations = [theory.varied(**changes) for each in parameters for changes in each.variations]
    entries = {e.dataset: e for e in (*card.positivity, *card.integrability) if to_fit}
    specs = (*card.data, *(Dataset(**entry.spec.model_dump()) for entry in entries.values()))

    loaded = load_data(specs, card.cuts, theory.conditions)
    measured = [m for m in loaded if m.name not in entries]
    errors = open_theory_errors(card, theory, drell_yan_datasets(specs, measured, theory))
    if to_fit:
        _check_errors(card, loaded)
    measurements, tables = with_tables(specs, loaded, theory)
    shared = [m for m in loaded if m.name in {s.dataset for s in specs if not s.has_theory}]
    files = [
        *(spec.grid for spec in card.data if spec.grid),
        *(theory.files(shared) if shared else ()),
    ]
    if errors:
        files += errors.files([m for m in shared if m.name not in entries])
    n = sum(m.name not in entries for m in measurements)
    constraints = tuple(
        Constraint(m.name, table, entries[m.name].maxlambda, entries[m.name] in card.positivity)
        for m, table in zip(measurements[n:], tables[n:], strict=True)
    )
    varied = zip(*(_varied_tables(specs, measurements, each) for each in variations), strict=True)
    by_dataset = {m.name: own for m, own in zip(measurements, varied, strict=False)}
    bound = bind_parameters(
        parameters, dict(zip(measurements[:n], tables, strict=False)), by_dataset
    )
    data = CombinedData(measurements[:n])
    likelihood = Likelihood(data, tables[:n], constraints, bound, theory.settings)
    if to_fit:
        require_effect(likelihood)
    return Problem(card, theory, likelihood, measurements[n:], tuple(dict.fromkeys(files)), errors)


def _check_errors(card: Card, loaded: Sequence[Measurement]) -> None:
    """Refuse data that cannot be whitened or drawn, before any table is built."""
    measured = {spec.dataset for spec in card.data if not spec.projection}
    if known := [m for m in loaded if m.name in measured]:
        blocks(known)
        if isinstance(card.method, MonteCarloSettings):
            Sampler(known, card.sampling)
