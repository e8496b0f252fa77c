"""Tools that act on PDF sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partonfit.api.sources import Overrides, PdfSource, open_set, run_of
from partonfit.cards import Card, CardSource, load_card
from partonfit.cards.additions import load_addition
from partonfit.errors import PartonfitError, warn
from partonfit.pdfs import checks, conversions, joining, profiling
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.info import MAX_MEMBERS
from partonfit.pdfs.luminosity import LHC_SQRTS, luminosity_members, usual_masses
from partonfit.pdfs.search import find_set
from partonfit.pdfs.statistics import CHANNELS
from partonfit.pdfs.writing import WEIGHTS_COLUMNS, weights_file, write_set
from partonfit.runs.problem import Problem, load_problem
from partonfit.runs.result import Run
from partonfit.statistics.reweighting import (
    effective_replicas,
    fitted_tolerance,
    replica_weights,
    unweight,
)
from partonfit.support.csvfile import Columns, write_csv

_FEW_REPLICAS = 20


def check_set(pdf: PdfSource) -> list[checks.Finding]:
    """Check a set's format, sum rules, thresholds and αs."""
    return checks.check(open_set(pdf))


def to_hessian(
    pdf: PdfSource,
    n: int = 50,
    *,
    alphas: Sequence[PdfSource] = (),
    alphas_step: float | None = None,
) -> Ensemble:
    """Convert a set to its `n` leading symmetric eigenvectors.

    Two last members at a lower and a higher αs come from the two sets `alphas` or, for a set that
    was fitted together with αs, lie `alphas_step` from its centre.
    """
    if alphas and alphas_step is not None:
        raise PartonfitError("Give two sets of other αs or a step in αs, not both.")
    new = conversions.to_hessian(open_with_tolerance(pdf), n, alphas_step)
    others = [open_set(each, central_only=True) for each in alphas]
    return joining.with_alphas_sets(new, others) if others else new


def combine(sets: Sequence[PdfSource], n: int | None = None, *, seed: int = 1) -> Ensemble:
    """Merge `n` replicas of each set, as PDF4LHC does. The default is all, up to 300."""
    sets = [sets] if isinstance(sets, str | Path) else sets
    return joining.combine([open_with_tolerance(each) for each in sets], n, seed)


def luminosity(
    pdf: PdfSource, sqrts: float = LHC_SQRTS, masses: Sequence[float] | None = None
) -> Columns:
    """Return the parton luminosities of two protons in GeV⁻², with their errors, by mass in GeV."""
    ensemble = open_set(pdf)
    points = usual_masses([ensemble], sqrts) if masses is None else np.array(masses, float, ndmin=1)
    values = luminosity_members(ensemble, points, sqrts)
    table = {"mass": points}
    for name, members in zip(CHANNELS, values.swapaxes(0, 1), strict=True):
        table |= {name: ensemble.central(members), f"{name}_error": ensemble.error(members)}
    return table


def to_replicas(
    pdf: PdfSource, n: int = 100, *, seed: int = 1, tolerance: float | None = None
) -> Ensemble:
    """Convert a Hessian set to `n` Gaussian replicas, which record its `tolerance`."""
    return conversions.to_replicas(open_with_tolerance(pdf, tolerance), n, seed)


def open_with_tolerance(pdf: PdfSource, tolerance: float | None = None) -> Ensemble:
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
        """How many replicas still count: the exponential of the weights' entropy."""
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


def required_tolerance(prior: Ensemble) -> float:
    """Return the set's tolerance, or ask for it."""
    if (tolerance := conversions.tolerance_of(prior)) is None:
        raise PartonfitError(
            f"{prior.name} is a Hessian set, or was made from one, whose tolerance is unknown, and "
            "the result depends on it. Give --tolerance T, where the set's one-sigma error is "
            "Δχ² = T²."
        )
    return tolerance


def against_card(prior: Ensemble, card: Card, run: Run | None) -> tuple[Ensemble, float, Problem]:
    """Return a set, its tolerance, and data that it must not have fitted."""
    if len(prior) < 2:
        raise PartonfitError(f"{prior.name} has no uncertainty. Give a set with error members.")
    tolerance = required_tolerance(prior)
    if card.t0:  # The result must not replace this input either.
        prior = replace(prior, sources=(*prior.sources, find_set(card.t0)[0].parent))
    problem = load_problem(card, to_fit=False)
    if run:
        fitted = {m.name for m in run.measurements}
        if twice := [name for name in problem.likelihood.data.names if name in fitted]:
            warn(f"{prior.name} was fitted to {', '.join(twice)}, which now count twice.")
    return prior, tolerance, problem


@dataclass(frozen=True, eq=False)
class Profiled:
    """A set, updated by new data within the directions that its members span."""

    prior: Ensemble
    ensemble: Ensemble
    tolerance: float
    ndata: int
    chi2_before: float
    chi2_after: float
    """Of member 0 on the new data, with the t0 covariance."""
    old_chi2_increase: float
    """What the change costs the data that the set was fitted to."""
    directions: Columns
    """The shift along each old eigenvector or replica, and the error left, both in sigmas."""


def profile(
    pdf: PdfSource, card: CardSource, *, overrides: Overrides = (), tolerance: float | None = None
) -> Profiled:
    """Update a set by the datasets that `card` adds or, if it has no `add`, by all its new ones.

    The set's one-sigma error is Δχ² = T², where T is the `tolerance` or else the one it records.
    """
    run = run_of(pdf)
    checked = load_addition(card, overrides, run.card if run else None).alone
    prior, tolerance, problem = against_card(open_with_tolerance(pdf, tolerance), checked, run)
    data, predictions = problem.as_fitted(prior), problem.predict(prior)
    found = profiling.profile(prior, data.residuals(predictions), tolerance)
    after = problem.predict(found.ensemble.member(0))[0]
    numbers = np.arange(1, len(found.shifts) + 1)
    return Profiled(
        prior,
        found.ensemble,
        tolerance,
        data.ndata,
        float(data.chi2(predictions[0])),
        float(data.chi2(after)),
        found.old_chi2_increase,
        {"direction": numbers, "shift": found.shifts, "error": found.errors},
    )


def reweight(
    pdf: PdfSource, card: CardSource, *, overrides: Overrides = (), tolerance: float | None = None
) -> Reweighted:
    """Weight each replica by exp(−χ²/2T²) on the data of `card`, which it must not have fitted.

    T is the `tolerance`, or else the one that the set records. Fitted replicas have T = 1.
    """
    checked, prior = load_card(card, overrides), open_with_tolerance(pdf, tolerance)
    count = conversions.replica_count(prior)
    prior, tolerance, problem = against_card(prior, checked, run_of(pdf))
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
