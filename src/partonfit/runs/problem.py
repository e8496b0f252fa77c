"""From a card to its likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from partonfit.cache import Arrays, cached, digest
from partonfit.cards import Card
from partonfit.data import Measurement, Sampler, blocks, load_data
from partonfit.errors import PartonfitError, warn
from partonfit.inference.likelihood import Constraint, Likelihood, XfAt, predict
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.lhapdf import load_set, set_files
from partonfit.qcd.theorycard import missing_physics
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.archive import pack_measurements
from partonfit.runs.theories import Theory, open_theory
from partonfit.runs.theory_errors import TheoryCovariance
from partonfit.theory.alphas_scan import Scan, ScannedTable, scan_of
from partonfit.theory.fktable import FKTable
from partonfit.theory.own import Dataset, with_tables

_SAME_ALPHAS = 1e-6


@dataclass(frozen=True, eq=False)
class Problem:
    """A card with its data and tables loaded."""

    card: Card
    theory: Theory
    likelihood: Likelihood
    """With the experimental covariance."""
    constrained: tuple[Measurement, ...]
    """The points of the likelihood's constraints."""
    files: tuple[Path, ...]
    """The tables, grids and C-factors behind the theory."""
    theory_errors: TheoryCovariance | None = None

    def predict(self, pdf: Ensemble) -> np.ndarray:
        """Return [member, point], with a warning if the set was made for another theory.

        If the card fits αs, each member is predicted at its own.
        """
        settings, scan = self.theory.settings, scan_of(self.likelihood.tables)
        own = pdf.alphas_at(settings.qref)
        if scan is None and own is not None and np.ptp(own) > _SAME_ALPHAS:
            warn(
                f"The members of {pdf.name} have their own αs, but all are predicted at "
                f"{settings.alphas:g}, which spoils their errors. Add --set fit_alphas=true, "
                "with the built-in theory or grids."
            )
        if scan and own is not None:
            if (own < scan.low - _SAME_ALPHAS).any() or (own > scan.high + _SAME_ALPHAS).any():
                raise PartonfitError(
                    f"{pdf.name} has αs from {own.min():.4f} to {own.max():.4f}, outside the range "
                    f"of fit_alphas, {scan.low:g} to {scan.high:g}. Widen it."
                )
            settings = settings.model_copy(update={"alphas": float(own[0])})
        if differences := pdf.differences(settings):
            warn(f"{pdf.name} does not match the {self.theory.label}: {'; '.join(differences)}.")
        return predict(self.likelihood.tables, self._at_q0(pdf), own)

    def _at_q0(self, pdf: Ensemble) -> XfAt:
        return lambda x: pdf.at_q0(x, self.theory.settings)

    def hashes(self) -> dict[str, str]:
        """Hash the data, the tables and the t0 set."""
        measurements = (*self.likelihood.measurements, *self.constrained)
        own = [(spec.observable, spec.conversion) for spec in self.card.data]
        t0 = set_files(self.card.t0, central_only=True) if self.card.t0 else None
        return {
            "data": digest(pack_measurements(measurements)),
            "theory": digest(self.theory.settings, self.files, own),
            "t0": digest(t0),
        }

    def t0(self) -> np.ndarray:
        """Return the t0 predictions: of the card's set, or else from quick fits."""
        if self.card.t0:
            return self.predict(load_set(self.card.t0, central_only=True))[0]
        return self._quick_fits()["t0"]

    def _quick_fits(self) -> Arrays:
        def iterate() -> Arrays:
            from partonfit.inference.t0 import iterate_t0

            return iterate_t0(self.likelihood, self.theory.settings.charm == "fitted")

        strengths = [c.maxlambda for c in self.likelihood.constraints]
        inputs = (self.hashes(), strengths, version("jax"))
        return cached("t0", inputs, iterate, code=["inference/*.py", "models/*.py"])

    def theory_root(self, fallback: XfAt | None = None) -> np.ndarray:
        """Return R[point, mode], at the card's set, or else `fallback`, or else quick fits."""
        assert self.theory_errors is not None
        if name := self.theory_errors.pdf or self.card.t0:
            xf_at = self._at_q0(load_set(name, central_only=True))
        else:
            xf_at = fallback or EXPORT_GRID.interpolant(self._quick_fits()["xf"])
        measurements = self.likelihood.measurements
        return self.theory_errors.root(
            measurements, lambda own: predict(_tables(self.card.data, measurements, own), xf_at)[0]
        )

    def with_t0(self, t0: np.ndarray) -> Likelihood:
        return replace(self.likelihood, t0=t0)

    def with_theory_root(self, root: np.ndarray) -> "Problem":
        covariance = root @ root.T
        return replace(self, likelihood=replace(self.likelihood, theory_covariance=covariance))

    def as_fitted(self, pdf: Ensemble) -> Likelihood:
        """Return the likelihood that a fit would use. Member 0 stands in for an absent t0 set."""
        central, whole = pdf.member(0), self
        if self.theory_errors:
            whole = self.with_theory_root(self.theory_root(self._at_q0(central)))
        return whole.with_t0(self.t0() if self.card.t0 else self.predict(central)[0])


def _tables(
    specs: Sequence[Dataset], measurements: Sequence[Measurement], theory: Theory
) -> tuple[FKTable, ...]:
    """Return the tables of loaded measurements under a varied theory."""
    plain = [spec.model_copy(update={"projection": None}) for spec in specs]
    return with_tables(plain, measurements, theory.source, lambda ms: theory.tables(ms)[0])[1]


def _scan(card: Card, theory: Theory) -> tuple[Scan, list[Theory]] | None:
    """Return the scan of a card that fits αs, and the theory at its nodes."""
    if card.alphas_range is None:
        return None
    scan = Scan(*card.alphas_range, theory.settings.alphas)
    theories = [theory.varied(alphas=value) for value in scan.nodes.tolist()]
    if not scan.low <= scan.start <= scan.high:
        raise PartonfitError(
            f"fit_alphas runs from {scan.low:g} to {scan.high:g}, but the search starts at "
            f"theory.alphas = {scan.start:g}. Give fit_alphas a range that holds it."
        )
    return scan, theories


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
    theory = open_theory(card.theory)
    if to_fit and (missing := missing_physics(theory.card)):
        raise PartonfitError(
            f"The {theory.label} needs {', '.join(missing)}, which our evolution lacks, so "
            "a fit could not be exported. `predict` and `chi2` work; to fit, use another theory."
        )
    if to_fit and card.t0:
        set_files(card.t0, central_only=True)
    scanned = _scan(card, theory)
    errors = TheoryCovariance(card, theory) if card.theory_errors else None
    entries = (*card.positivity, *card.integrability) if to_fit else ()
    specs = (*card.data, *(Dataset(**entry.spec.model_dump()) for entry in entries))
    by_name = {entry.dataset: entry for entry in entries}
    files = [spec.grid for spec in card.data if spec.grid]

    def standard(measurements: Sequence[Measurement]) -> Sequence[FKTable]:
        tables, sources = theory.tables(measurements)
        files.extend(sources)
        return tables

    loaded = load_data(specs, card.cuts, theory.conditions)
    if to_fit:
        _check_errors(card, loaded)
    if errors:
        shared = {spec.dataset for spec in card.data if not spec.has_theory}
        files += errors.files([m for m in loaded if m.name in shared])
    measurements, tables = with_tables(specs, loaded, theory.source, standard)
    if scanned:
        scan, theories = scanned
        by_table = zip(*(_tables(specs, measurements, each) for each in theories), strict=True)
        tables = tuple(
            ScannedTable.of(table, scan, own) for table, own in zip(tables, by_table, strict=True)
        )
    n = sum(m.name not in by_name for m in measurements)
    constraints = tuple(
        Constraint(m.name, table, by_name[m.name].maxlambda, by_name[m.name] in card.positivity)
        for m, table in zip(measurements[n:], tables[n:], strict=True)
    )
    likelihood = Likelihood(measurements[:n], tables[:n], constraints)
    return Problem(card, theory, likelihood, measurements[n:], tuple(files), errors)


def _check_errors(card: Card, loaded: Sequence[Measurement]) -> None:
    """Refuse data that cannot be whitened or drawn, before any table is built."""
    measured = {spec.dataset for spec in card.data if not spec.projection}
    if known := [m for m in loaded if m.name in measured]:
        blocks(known)
        if card.method.kind == "replicas":
            Sampler(known, card.sampling)
