"""Tools that act on PDF sets."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partonfit.api.sources import Overrides, PdfSource, open_set, run_of
from partonfit.cards import CardSource, load_card
from partonfit.errors import PartonfitError, warn
from partonfit.pdfs import checks, conversions
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.info import MAX_MEMBERS
from partonfit.pdfs.search import find_set
from partonfit.pdfs.writing import WEIGHTS_COLUMNS, weights_file, write_set
from partonfit.runs.problem import load_problem
from partonfit.statistics.reweighting import (
    effective_replicas,
    fitted_tolerance,
    replica_weights,
    unweight,
)
from partonfit.support.csvfile import write_csv

_FEW_REPLICAS = 20


def check_set(pdf: PdfSource) -> list[checks.Finding]:
    """Check a set's format, sum rules, thresholds and αs."""
    return checks.check(open_set(pdf))


def to_hessian(pdf: PdfSource, n: int = 50) -> Ensemble:
    """Convert a set to its `n` leading symmetric eigenvectors."""
    return conversions.to_hessian(_with_tolerance(pdf), n)


def to_replicas(
    pdf: PdfSource, n: int = 100, *, seed: int = 1, tolerance: float | None = None
) -> Ensemble:
    """Convert a Hessian set to `n` Gaussian replicas, which record its `tolerance`."""
    return conversions.to_replicas(_with_tolerance(pdf, tolerance), n, seed)


def _with_tolerance(pdf: PdfSource, tolerance: float | None = None) -> Ensemble:
    """Open a set with the tolerance given, or else that of its run, or else its own."""
    ensemble = open_set(pdf)
    if tolerance is None and "hessian" in ensemble.rule.kind and (run := run_of(pdf)):
        tolerance = fitted_tolerance(run.summary, run.arrays)
    return ensemble if tolerance is None else conversions.with_tolerance(ensemble, tolerance)


def compress(pdf: PdfSource, n: int = 100, *, seed: int = 1) -> Ensemble:
    """Choose the `n` replicas that best stand for them all."""
    return conversions.compress(open_set(pdf), n, seed)


@dataclass(frozen=True, eq=False)
class Reweighted:
    """A set of replicas, weighted by new data. The arrays leave out member 0."""

    prior: Ensemble
    ndata: int
    chi2: np.ndarray
    """[replica]: on the new data."""
    weights: np.ndarray
    """[replica]: they sum to 1."""
    tolerance: float = 1.0
    """The T in the weights, exp(−χ²/2T²)."""

    @property
    def effective_replicas(self) -> float:
        return effective_replicas(self.weights)

    def unweighted(self, n: int | None = None) -> Ensemble:
        """Return `n` replicas of equal weight; by default, the effective number."""
        n = round(self.effective_replicas) if n is None else n
        if not 1 <= n < MAX_MEMBERS:
            raise PartonfitError(f"Ask for 1 to {MAX_MEMBERS - 1} unweighted replicas, not {n}.")
        what = f"{n} replicas reweighted by {self.ndata} points"
        return conversions.derived(self.prior.select(unweight(self.weights, n) + 1), what)

    def write(
        self,
        folder: str | Path,
        n: int | None = None,
        *,
        overwrite: bool = False,
        authors: str | None = None,
        set_index: int | None = None,
    ) -> Path:
        """Write the unweighted set, with the weights beside its members."""
        folder = write_set(
            self.unweighted(n), folder, overwrite=overwrite, authors=authors, set_index=set_index
        )
        rows = zip(range(1, len(self.chi2) + 1), self.chi2, self.weights, strict=True)
        write_csv(weights_file(folder), WEIGHTS_COLUMNS, rows)
        return folder


def reweight(
    pdf: PdfSource, card: CardSource, *, overrides: Overrides = (), tolerance: float | None = None
) -> Reweighted:
    """Weight each replica by exp(−χ²/2T²) on the data of `card`, which it must not have fitted.

    T is the `tolerance`, or else the one that the set records. Fitted replicas have T = 1.
    """
    checked, prior = load_card(card, overrides), _with_tolerance(pdf, tolerance)
    count = conversions.replica_count(prior)
    if (tolerance := conversions.tolerance_of(prior)) is None:
        raise PartonfitError(
            f"{prior.name} was made from a Hessian set whose tolerance is unknown, and the weights "
            "depend on it. Give --tolerance T, where the set's one-sigma error is Δχ² = T²."
        )
    if checked.t0:  # The result must not replace this input either.
        prior = replace(prior, sources=(*prior.sources, find_set(checked.t0)[0].parent))
    problem = load_problem(checked, to_fit=False)
    if run := run_of(pdf):
        fitted = {m.name for m in run.measurements}
        if twice := [m.name for m in problem.likelihood.data.measurements if m.name in fitted]:
            warn(f"{prior.name} was fitted to {', '.join(twice)}, which now count twice.")
    predictions = problem.predict(prior)
    likelihood = problem.as_fitted(prior)
    chi2 = likelihood.chi2(predictions[1 : count + 1])
    result = Reweighted(prior, likelihood.ndata, chi2, replica_weights(chi2, tolerance), tolerance)
    if result.effective_replicas < _FEW_REPLICAS:
        warn(
            f"The weights leave {result.effective_replicas:.1f} effective replicas of {count}, too "
            "few to trust. Start from more replicas, or add the data to a fit."
        )
    return result
