"""Fit a finished run again, with its own noise, starts and covariance, on more or fewer data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partonfit.cards import Card
from partonfit.data import Measurement
from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit, Store, with_mean
from partonfit.methods.least_squares.minimiser import Minimum, Target, best_fit, minimise
from partonfit.methods.least_squares.problem import LANES, LeastSquaresProblem
from partonfit.methods.replicas import MonteCarlo
from partonfit.methods.solver import Task
from partonfit.models.base import stack
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.export import export
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.fitter import Fitter, build_model
from partonfit.runs.problem import load_problem
from partonfit.runs.result import Run
from partonfit.statistics.likelihood import Likelihood
from partonfit.support.cache import Arrays


@dataclass(frozen=True)
class Compartment:
    """The part of a store whose names start with a prefix."""

    store: Store
    prefix: str

    def get(self, name: str) -> Arrays | None:
        return self.store.get(f"{self.prefix}_{name}")

    def __setitem__(self, name: str, arrays: Arrays) -> None:
        self.store[f"{self.prefix}_{name}"] = arrays


def require_same_data(run: Run, measurements: Sequence[Measurement], remedy: str) -> None:
    """Refuse measurements that do not start with the very points that the run fitted."""
    loaded = {m.name: m for m in measurements[: len(run.measurements)]}
    for old in run.measurements:
        new = loaded.get(old.name)
        if not (
            new
            and np.array_equal(new.index, old.index)
            and np.allclose(new.central, old.central, rtol=1e-6, atol=0)
            and np.allclose(new.total_error, old.total_error, rtol=1e-6, atol=0)
        ):
            raise PartonfitError(f"{old.name} is no longer as {run.folder} fitted it. {remedy}")


def card_as_fitted(run: Run) -> Card:
    """Return the run's card, with the width of a prior that the fit chose for itself."""
    if (width := run.summary.get("prior_width")) is None:
        return run.card
    return run.card.model_copy(
        update={"method": run.card.method.model_copy(update={"width": width})}
    )


def best_parameters(run: Run, problem: LeastSquaresProblem) -> np.ndarray:
    """Return the minimum of a fixed form's run, which not every method records."""
    if "best_parameters" in run.arrays:
        return run.arrays["best_parameters"]
    return best_fit(problem, LANES, Fit(problem.likelihood.data, run.card.seed))[0]


def reopen(run: Run) -> Fitter:
    """Return the model and the likelihood of a run, with the covariance that it had."""
    problem = load_problem(run.card)
    require_same_data(run, problem.likelihood.data.measurements, "Fit its card again.")
    likelihood = problem.with_covariance(run.arrays["t0"], run.arrays.get("theory_root"))
    return Fitter(card_as_fitted(run), build_model(run.card, likelihood), likelihood)


def members_at_q0(run: Run, x: np.ndarray) -> np.ndarray:
    """Return xf[member, 14, x]."""
    return EXPORT_GRID.interpolant(run.arrays["xf"])(x)


def member_numbers(arrays: Arrays) -> np.ndarray:
    """Return the number of the replica behind each member from 1 on."""
    return np.flatnonzero(arrays["replica_member"]) + 1


def minima_from(
    problem: LeastSquaresProblem, start: np.ndarray, targets: Sequence[Target]
) -> Arrays:
    """Minimise from one start for each target. Return the minima as a fit's store keeps them."""
    found = dict(minimise(problem, [(k, start, target) for k, target in enumerate(targets)]))
    columns = zip(*(found[k] for k in range(len(targets))), strict=True)
    return dict(zip(Minimum._fields, map(np.array, columns), strict=True))


@dataclass(frozen=True, eq=False)
class Replicas:
    """Some numbered replicas of one fit."""

    xf: np.ndarray
    """[replica, 14, x] at Q0 on `EXPORT_GRID`."""
    theory: np.ndarray
    """[replica, theory parameter]"""
    sound: np.ndarray
    """[replica]: whether it converged and meets the constraints."""

    def ensemble(self, likelihood: Likelihood, keep: np.ndarray, name: str) -> Ensemble:
        parameters = likelihood.parameters.named(with_mean(self.theory[keep]))
        xf = with_mean(self.xf[keep])
        return export(xf, likelihood.theory, ErrorRule(), name=name, parameters=parameters)


def solve_replicas(fitter: Fitter, fits: Sequence[Fit], numbers: Sequence[int]) -> list[Replicas]:
    """Solve the same replicas of each fit, all in one batch."""
    method = fitter.method
    assert isinstance(method, MonteCarlo)
    solved = iter(method.solve([Task(fit, int(k)) for fit in fits for k in numbers]))
    tabulate, found = fitter.model.tabulate(EXPORT_GRID.nodes), []
    for fit in fits:
        own = [next(solved) for _ in numbers]
        sound = np.array([not status.failure for status in method.postfit(fit, own)])
        xf = tabulate(stack([replica.parameters for replica in own]))
        found.append(Replicas(xf, np.array([replica.theory for replica in own]), sound))
    return found
