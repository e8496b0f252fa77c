"""From a card to its likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from partonfit.cache import cached, digest
from partonfit.cards import Card
from partonfit.data import Measurement, Sampler, blocks, load_data
from partonfit.errors import PartonfitError, warn
from partonfit.inference.likelihood import Constraint, Likelihood, predict
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.lhapdf import load_set, set_files
from partonfit.qcd.theorycard import missing_physics
from partonfit.runs.archive import pack_measurements
from partonfit.runs.theories import Theory, open_theory
from partonfit.theory.fktable import FKTable
from partonfit.theory.own import Dataset, with_tables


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

    def predict(self, pdf: Ensemble) -> np.ndarray:
        """Return [member, point], with a warning if the set was made for another theory."""
        settings = self.theory.settings
        if differences := pdf.differences(settings):
            warn(f"{pdf.name} does not match the {self.theory.label}: {'; '.join(differences)}.")
        return predict(self.likelihood.tables, lambda x: pdf.evolution_basis(x, settings.q0))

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

        def iterate() -> dict[str, np.ndarray]:
            from partonfit.inference.t0 import iterate_t0

            return {"t0": iterate_t0(self.likelihood, self.theory.settings.charm == "fitted")}

        strengths = [c.maxlambda for c in self.likelihood.constraints]
        inputs = (self.hashes(), strengths, self.likelihood.theory_covariance, version("jax"))
        return cached("t0", inputs, iterate, code=["inference/*.py", "models/*.py"])["t0"]

    def with_t0(self, t0: np.ndarray) -> Likelihood:
        return replace(self.likelihood, t0=t0)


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
    entries = (*card.positivity, *card.integrability) if to_fit else ()
    specs = (*card.data, *(Dataset(**entry.spec.model_dump()) for entry in entries))
    files = [spec.grid for spec in card.data if spec.grid]

    def standard(measurements: Sequence[Measurement]) -> Sequence[FKTable]:
        tables, sources = theory.tables(measurements)
        files.extend(sources)
        return tables

    loaded = load_data(specs, card.cuts, theory.conditions)
    if to_fit:
        _check_errors(card, loaded)
    measurements, tables = with_tables(specs, loaded, theory.source, standard)
    by_name = {entry.dataset: entry for entry in entries}
    n = sum(m.name not in by_name for m in measurements)
    constraints = tuple(
        Constraint(m.name, table, by_name[m.name].maxlambda, by_name[m.name] in card.positivity)
        for m, table in zip(measurements[n:], tables[n:], strict=True)
    )
    likelihood = Likelihood(measurements[:n], tables[:n], constraints)
    return Problem(card, theory, likelihood, measurements[n:], tuple(files))


def _check_errors(card: Card, loaded: Sequence[Measurement]) -> None:
    """Refuse data that cannot be whitened or drawn, before any table is built."""
    measured = {spec.dataset for spec in card.data if not spec.projection}
    if known := [m for m in loaded if m.name in measured]:
        blocks(known)
        if card.method.kind == "replicas":
            Sampler(known, card.sampling)


def as_ensemble(pdf: Ensemble | str | Path, *, central_only: bool = False) -> Ensemble:
    """Load a set by name or path, unless it is loaded."""
    return pdf if isinstance(pdf, Ensemble) else load_set(pdf, central_only=central_only)
