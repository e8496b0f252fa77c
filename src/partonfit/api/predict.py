"""A PDF set against a card's data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from partonfit.api.sources import Overrides, PdfSource, open_set
from partonfit.cards import CardSource, load_card
from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import Ensemble
from partonfit.runs.problem import Problem, load_problem
from partonfit.statistics.pdf_errors import chi2_with_pdf_errors
from partonfit.support.csvfile import write_csv
from partonfit.support.notebook import table_html


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry for each point that passes the cuts."""

    theory: str
    """Where the tables came from."""
    dataset: np.ndarray
    index: np.ndarray
    """The point's position before cuts, from 0."""
    data: np.ndarray
    members: np.ndarray
    """[member, point]"""
    pdf_error: np.ndarray
    evolution: str
    """Where the set was read, and what evolved it from there."""

    COLUMNS = ("dataset", "index", "data", "prediction", "pdf_error")

    @property
    def prediction(self) -> np.ndarray:
        """Member 0."""
        return self.members[0]

    @property
    def rows(self) -> list[tuple[object, ...]]:
        """One row for each point, with the entries that `COLUMNS` names."""
        return list(zip(*(getattr(self, name).tolist() for name in self.COLUMNS), strict=True))

    def to_csv(self, path: str | Path) -> None:
        """Write the table as a CSV file."""
        write_csv(Path(path), self.COLUMNS, self.rows)

    def _repr_html_(self) -> str:
        return table_html(f"Predictions, with the {self.theory}", self.COLUMNS, self.rows)


class Chi2Row(NamedTuple):
    dataset: str
    ndata: int
    chi2_per_point: float
    t0_chi2_per_point: float


class Chi2RowWithPdfErrors(NamedTuple):
    dataset: str
    ndata: int
    chi2_per_point: float
    t0_chi2_per_point: float
    chi2_with_pdf_errors: float
    """Per point, with the set's covariance added to the experimental one."""


@dataclass(frozen=True)
class Chi2Table:
    """Member 0's χ², with the experimental covariance and with the one that a fit would use."""

    theory: str
    """Where the tables came from."""
    t0: str
    """The set behind the t0 covariance, and any theory covariance that is added to it."""
    rows: tuple[Chi2Row | Chi2RowWithPdfErrors, ...]
    """Each dataset, then `TOTAL`, which counts the correlations between datasets too."""
    evolution: str
    """Where the set was read, and what evolved it from there."""

    @property
    def total(self) -> Chi2Row | Chi2RowWithPdfErrors:
        """The last row, over all datasets."""
        return self.rows[-1]

    def to_csv(self, path: str | Path) -> None:
        """Write the table as a CSV file."""
        write_csv(Path(path), self.total._fields, self.rows)

    def _repr_html_(self) -> str:
        return table_html(
            f"χ², with the {self.theory}; t0: {self.t0}", self.total._fields, self.rows
        )


def predict(card: CardSource, pdf: PdfSource, *, overrides: Overrides = ()) -> Predictions:
    """Predict a card's data with every member of a set."""
    checked, ensemble = load_card(card, overrides), open_set(pdf)
    problem = load_problem(checked, to_fit=False)
    measurements = problem.likelihood.data.measurements
    members = problem.predict(ensemble)
    return Predictions(
        problem.label,
        np.repeat([m.name for m in measurements], [m.ndata for m in measurements]),
        np.concatenate([m.index for m in measurements]),
        problem.likelihood.data.central,
        members,
        ensemble.error(members),
        _evolution(ensemble, problem),
    )


def chi2(
    card: CardSource, pdf: PdfSource, *, overrides: Overrides = (), pdf_errors: bool = False
) -> Chi2Table:
    """Compare member 0 of a set with a card's data. It also serves as t0, if the card has none.

    `pdf_errors` adds the χ² that suits data which the set was not fitted to.
    """
    checked, ensemble = load_card(card, overrides), open_set(pdf, central_only=not pdf_errors)
    if pdf_errors and len(ensemble) < 2:
        raise PartonfitError(f"{ensemble.name} has no uncertainty. Give a set with error members.")
    problem = load_problem(checked, to_fit=False)
    central = problem.predict(ensemble.member(0))[0]
    measurements = problem.likelihood.data.measurements
    both = problem.likelihood.data.experimental, problem.as_fitted(ensemble)
    sizes = np.array([*(m.ndata for m in measurements), len(central)])
    columns = [np.append(c.chi2_by_dataset(central), c.chi2(central)) / sizes for c in both]
    names = [*(m.name for m in measurements), "TOTAL"]
    if pdf_errors:
        deviations = ensemble.rule.deviations(problem.predict(ensemble))
        columns.append(chi2_with_pdf_errors(both[0], central, deviations) / sizes)
    row: Any = Chi2RowWithPdfErrors if pdf_errors else Chi2Row
    rows = map(row, names, sizes.tolist(), *(column.tolist() for column in columns))
    t0 = checked.t0 or ensemble.name
    if problem.theory_errors:
        t0 += f", with the theory covariance of {problem.theory_errors.label}"
    return Chi2Table(problem.label, t0, tuple(rows), _evolution(ensemble, problem))


def _evolution(pdf: Ensemble, problem: Problem) -> str:
    q = pdf.nearest_q(problem.theory.settings.q0)
    return f"the theory's, from {pdf.name} at {q:g} GeV; the set's own evolution is not used"
