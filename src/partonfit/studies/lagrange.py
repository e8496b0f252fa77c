"""Lagrange scans: the best fit at each value of one quantity (hep-ph/0101051).

The quantity is pulled by one more, very precise datum. Wherever that fit ends, it is the best one
with the value that it reached, just as with a Lagrange multiplier.
"""

from copy import copy
from dataclasses import dataclass, replace

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from partonfit.data import Measurement
from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit, Store
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.models.fixed import FixedForm
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.fitter import Fitter
from partonfit.runs.result import Run
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.likelihood import Likelihood
from partonfit.studies.refits import (
    Compartment,
    Replicas,
    best_parameters,
    member_numbers,
    members_at_q0,
    minima_from,
    solve_replicas,
)
from partonfit.studies.scanned import Scanned
from partonfit.support import progress

_DATUM = "the scanned quantity"
_FORM_STEPS, _FORM_PRECISION = np.linspace(-2, 2, 9), 0.01
_NETWORK_STEPS, _NETWORK_PRECISION = np.linspace(-2, 2, 5), 0.3
"""The targets and the datum's error, in units of the run's error. A network is trained from afar,
and a much stiffer datum would slow it down."""


@dataclass(frozen=True, eq=False)
class LagrangeScan:
    label: str
    members: np.ndarray
    """[member]: the quantity in the run."""
    values: np.ndarray
    """[replica, step]: the quantity in each fit. A fixed form has one, its minimum."""
    predictions: np.ndarray
    """[replica, step, point]"""


def parameter_members(run: Run) -> dict[str, np.ndarray]:
    """Return [member] for each parameter of a fixed form and of the theory."""
    if "parameter_names" not in run.arrays:
        return run.parameters
    return dict(
        zip(run.arrays["parameter_names"].tolist(), run.arrays["parameters"].T, strict=True)
    )


def _with_datum(likelihood: Likelihood, scanned: Scanned, error: float) -> Likelihood:
    """Append one point that measures the quantity. Its value is set later."""
    assert scanned.table is not None
    data, settings, parameters = likelihood.data, likelihood.theory, likelihood.parameters
    none = np.zeros(0, str)
    datum = Measurement(
        _DATUM,
        np.ones(1),
        np.array([error]),
        np.zeros((1, 0)),
        none,
        none.astype(bool),
        none,
        kinematics={},
        index=np.arange(1),
        size=1,
        frac=1,
    )
    padded = (
        a if a is None else np.concatenate([a, 0 * a[:1]]) for a in (data.t0, data.theory_root)
    )
    changes = [change for each in parameters.parameters for change in each.variations]
    if changes:
        varied = [scanned.table(settings.model_copy(update=change)) for change in changes]
        parameters = replace(parameters, varied={**parameters.varied, _DATUM: varied})
    return replace(
        likelihood,
        data=CombinedData((*data.measurements, datum), *padded),
        tables=(*likelihood.tables, scanned.table(settings)),
        parameters=parameters,
    )


def _with_prior(likelihood: Likelihood, name: str, mean: float, sigma: float) -> Likelihood:
    """Multiply a theory parameter's prior by a Gaussian."""
    kinds = tuple(map(copy, likelihood.parameters.parameters))
    for kind in (kind for kind in kinds if name in kind.priors):
        old = kind.priors[name]
        precision = sigma**-2 + old.sigma**-2
        centre = (mean / sigma**2 + old.mean / old.sigma**2) / precision
        kind.priors = kind.priors | {name: replace(old, mean=centre, sigma=precision**-0.5)}
    return replace(likelihood, parameters=replace(likelihood.parameters, parameters=kinds))


def _scan_form(
    run: Run, fitter: Fitter, scanned: Scanned, targets: np.ndarray, error: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values [step] and the predictions [step, point] at the constrained minima."""
    likelihood = fitter.likelihood
    problem = LeastSquaresProblem.of(fitter.model, likelihood)
    start = best_parameters(run, problem)
    if scanned.table:
        problem = LeastSquaresProblem.of(fitter.model, _with_datum(likelihood, scanned, error))
        means = likelihood.parameters.means()
        data = [problem.project(np.append(likelihood.data.central, t), means) for t in targets]
    else:
        (rows, constant), position = problem.central, problem.names.index(scanned.label)
        priors = jnp.vstack(
            [problem.objective.priors, np.eye(len(problem.names))[position] / error]
        )
        problem = replace(
            problem, objective=eqx.tree_at(lambda o: o.priors, problem.objective, priors)
        )
        data = [(np.append(rows, t / error), constant) for t in targets]
    with progress.task(f"Scanning {scanned.label}"):
        thetas = minima_from(problem, start, data)["theta"]
    predictions = problem.predictions(problem.values(thetas))
    return predictions[:, -1] if scanned.table else thetas[:, position], predictions[
        :, : likelihood.ndata
    ]


def _scan_network(
    fitter: Fitter,
    scanned: Scanned,
    targets: np.ndarray,
    error: float,
    numbers: np.ndarray,
    store: Store,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the predictions of the same replicas at each target."""
    likelihood, seed = fitter.likelihood, fitter.card.seed
    stores = [Compartment(store, f"step{k}") for k in range(len(targets))]
    solved: list[Replicas] = []
    if scanned.table:
        likelihood = _with_datum(likelihood, scanned, error)
        data = [
            likelihood.with_data(np.append(likelihood.data.central[:-1], t)).data for t in targets
        ]
        pulled = Fitter(fitter.card, fitter.model, replace(likelihood, data=data[len(data) // 2]))
        fits = [Fit(own, seed, place) for own, place in zip(data, stores, strict=True)]
        solved = solve_replicas(pulled.calibrate(store), fits, numbers.tolist())
    else:
        for target, place in zip(targets, stores, strict=True):
            held = _with_prior(likelihood, scanned.label, target, error)
            pulled = Fitter(fitter.card, fitter.model, held).calibrate(place)
            solved += solve_replicas(pulled, [pulled.fit(place)], numbers.tolist())
    if (keep := np.all([each.sound for each in solved], axis=0)).sum() < 2:
        raise PartonfitError(f"Too few replicas pass at every value of {scanned.label}. Raise -n.")
    xf = EXPORT_GRID.interpolant(np.concatenate([each.xf[keep] for each in solved]))
    theory = likelihood.parameters.named(np.concatenate([each.theory[keep] for each in solved]))
    predictions = likelihood.predict(xf(likelihood.x), theory)
    values = predictions[:, -1] if scanned.table else theory[scanned.label]
    by_step = predictions[:, : fitter.likelihood.ndata].reshape(len(targets), keep.sum(), -1)
    return values.reshape(len(targets), -1).T, by_step.swapaxes(0, 1)


def lagrange_scan(run: Run, fitter: Fitter, scanned: Scanned, n: int, store: Store) -> LagrangeScan:
    """Scan two of the run's sigmas either way. A network takes `n` replicas at each step."""
    if scanned.table:
        probe = _with_datum(fitter.likelihood, scanned, 1).select(_DATUM)
        members = probe.predict(members_at_q0(run, probe.x), run.parameters)[:, 0]
    else:
        members = parameter_members(run)[scanned.label]
    rule = run.ensemble.rule
    centre, sigma = rule.central(members), float(rule.error(members))
    if not sigma > 1e-12 * abs(centre):
        raise PartonfitError(
            f"{scanned.label} is the same in every member, so it cannot be scanned."
        )
    if isinstance(fitter.model, FixedForm):
        targets, error = centre + sigma * _FORM_STEPS, sigma * _FORM_PRECISION
        found = [a[None] for a in _scan_form(run, fitter, scanned, targets, error)]
    else:
        targets, error = centre + sigma * _NETWORK_STEPS, sigma * _NETWORK_PRECISION
        numbers = member_numbers(run.arrays)[:n]
        found = list(_scan_network(fitter, scanned, targets, error, numbers, store))
    return LagrangeScan(scanned.label, members, *found)
