"""The fit without each group of data in turn."""

import fnmatch
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from partonfit.data import Measurement
from partonfit.errors import PartonfitError, PartonfitWarning, suggestion, warn
from partonfit.methods.base import Fit, Store
from partonfit.methods.descent.solver import DescentSolver
from partonfit.methods.least_squares.hessian import fit_hessian
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.settings import HessianSettings
from partonfit.models.base import Parameters
from partonfit.models.fixed import FixedForm
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.export import export
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.fitter import Fitter
from partonfit.runs.result import Run
from partonfit.statistics.reweighting import fitted_tolerance
from partonfit.studies.changes import Change
from partonfit.studies.refits import (
    Compartment,
    best_parameters,
    member_numbers,
    minima_from,
    solve_replicas,
)
from partonfit.support import progress
from partonfit.support.cache import digest

_ATTRIBUTES = {"experiment": "experiment", "process": "process", "dataset": "name"}
_WHOLE_FITS = 4
"""By default, all these fits of a network together have so many times the run's replicas."""
_LEAST_REPLICAS = 10


@dataclass(frozen=True, eq=False)
class LeftOut:
    group: str
    datasets: list[str]
    change: Change
    """From the fit of all the data to that without the group."""
    free_directions: int = 0
    """How many directions of a fixed form the other data leave free, which its errors miss."""


def groups_of(measurements: Sequence[Measurement], choices: Sequence[str]) -> dict[str, list[str]]:
    """Return the datasets of each group: by an attribute, or by a list of patterns."""
    names, groups = [m.name for m in measurements], dict[str, list[str]]()
    for choice in choices:
        found = defaultdict(list)
        if choice in _ATTRIBUTES:
            for m in measurements:
                found[getattr(m, _ATTRIBUTES[choice]) or m.name].append(m.name)
        for pattern in () if found else choice.split(","):
            if not (matches := fnmatch.filter(names, pattern.strip())):
                raise PartonfitError(
                    f"No dataset of the run matches {pattern!r}. Give experiment, process, "
                    f"dataset, or patterns such as 'HERA*'."
                    + suggestion(pattern, [*names, *_ATTRIBUTES])
                )
            found[choice] += matches
        groups |= {group: list(dict.fromkeys(own)) for group, own in found.items()}
    if whole := [group for group, own in groups.items() if len(own) == len(names)]:
        raise PartonfitError(f"Without {whole[0]}, no data are left. Choose smaller groups.")
    return groups


def _restricted(problem: LeastSquaresProblem, names: Sequence[str]) -> LeastSquaresProblem:
    """Return the problem of some datasets, in the same shapes so that nothing compiles again.

    The rows y of the whole problem give the predictions L B y, for its Cholesky factor L and its
    basis B. One more QR decomposition whitens those of the kept points. As R is triangular, the
    non-linear points still enter only the first rows.
    """
    data, reduction = problem.likelihood.data, problem.reduction
    spanned = np.empty_like(reduction.basis)
    for block in data.blocks:
        spanned[block.points] = block.cholesky @ reduction.basis[block.points]
    kept = problem.likelihood.select(names)
    q, r = np.linalg.qr(kept.data.whiten(spanned[data.points(names)]))
    missing = spanned.shape[1] - len(r)
    q, r = np.pad(q, ((0, 0), (0, missing))), np.pad(r, ((0, missing), (0, 0)))
    theory, n = reduction.theory, len(reduction.nonlinear_points)
    rows = jnp.asarray(r @ theory.linear), jnp.asarray(r[:n, :n] @ theory.mixing)
    theory = eqx.tree_at(lambda t: (t.linear, t.mixing), theory, rows)
    objective = replace(problem.objective, theory=theory)
    return LeastSquaresProblem(
        problem.model, kept, objective, replace(reduction, theory=theory, basis=q)
    )


def _forms(run: Run, fitter: Fitter, groups: dict[str, list[str]]) -> Iterator[LeftOut]:
    """Compare minima and their Hessian errors, whatever the run's own method."""
    likelihood, tabulate = fitter.likelihood, fitter.model.tabulate(EXPORT_GRID.nodes)
    whole = LeastSquaresProblem.of(fitter.model, likelihood)
    settings = HessianSettings(tolerance=fitted_tolerance(run.summary, run.arrays) or 1.0)

    start = best_parameters(run, whole)

    def fit(problem: LeastSquaresProblem, name: str) -> tuple[Ensemble, int]:
        store = {"minima": minima_from(problem, start, [problem.central])}
        with warnings.catch_warnings(action="ignore", category=PartonfitWarning):
            found = fit_hessian(problem, settings, Fit(problem.likelihood.data, 0, store))
        form, theory = problem.split(np.vstack([found.best, found.thetas]))
        xf, parameters = tabulate(Parameters(form)), likelihood.parameters.named(theory)
        ensemble = export(xf, likelihood.theory, found.rule, name=name, parameters=parameters)
        return ensemble, int(found.arrays["flat"].sum() + problem.at_edge(found.best).sum())

    with progress.task("Leaving out data", len(groups) + 1) as advance:
        before, _ = fit(whole, run.ensemble.name)
        advance(1)
        for group, names in groups.items():
            rest = [name for name in likelihood.data.names if name not in names]
            after, free = fit(_restricted(whole, rest), f"without {group}")
            advance(1)
            yield LeftOut(group, names, Change(before, after), free)


def _networks(
    run: Run, fitter: Fitter, groups: dict[str, list[str]], n: int | None, store: Store
) -> Iterator[LeftOut]:
    """Compare the same replicas, fitted to all the data and to the rest."""
    likelihood, numbers = fitter.likelihood, member_numbers(run.arrays)
    n = n or max(_WHOLE_FITS * len(numbers) // (len(groups) + 1), _LEAST_REPLICAS)
    chosen = numbers[:n].tolist()
    rests = [
        tuple(d for d in likelihood.data.names if d not in out) for out in ([], *groups.values())
    ]
    stores = [Compartment(store, f"of_{digest(rest)[:12]}") for rest in rests]
    if (
        isinstance(getattr(fitter.method, "solver", None), DescentSolver)
        and not likelihood.parameters
    ):
        fits = [fitter.fit(own, datasets=rest) for own, rest in zip(stores, rests, strict=True)]
        whole, *solved = solve_replicas(fitter, fits, chosen)  # They share one compiled program.
    else:
        fitters = (
            Fitter(fitter.card, fitter.model, likelihood.select(rest)).calibrate(own)
            for own, rest in zip(stores, rests, strict=True)
        )
        whole, *solved = (
            solve_replicas(each, [each.fit(own)], chosen)[0]
            for each, own in zip(fitters, stores, strict=True)
        )
    for (group, names), own in zip(groups.items(), solved, strict=True):
        if (keep := whole.sound & own.sound).sum() < 2:
            warn(f"Without {group}, fewer than two replicas pass the vetoes, so it is not shown.")
            continue
        before = whole.ensemble(likelihood, keep, run.ensemble.name)
        after = own.ensemble(likelihood, keep, f"without {group}")
        yield LeftOut(group, names, Change(before, after, paired=True))


def leave_out_fits(
    run: Run, fitter: Fitter, groups: dict[str, list[str]], n: int | None, store: Store
) -> Iterator[LeftOut]:
    """Yield the fit without each group. Each holds two whole sets, so keep few at a time."""
    if isinstance(fitter.model, FixedForm):
        return _forms(run, fitter, groups)
    return _networks(run, fitter, groups, n, store)
