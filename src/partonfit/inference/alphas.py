"""αs beside a network: each replica's is found by a fit of its own, which does not stop early.

A network that stops early has features of the data still to learn, and αs would stand in for them.
So one fit runs on all points to the last epoch, and the member is then trained at the αs that it
found.

That fit never holds a value of αs. Near a centre, a change of αs moves the predictions along one
direction. With that direction free in the covariance, the χ² of every epoch is already at its
minimum over αs. Pilot fits move the centre until it agrees with what they find.
"""

from dataclasses import replace

import numpy as np

from partonfit import progress
from partonfit.cache import Arrays
from partonfit.errors import PartonfitError, warn
from partonfit.inference.likelihood import (
    Likelihood,
    XfAt,
    distinct_nodes,
    predict,
    predict_at_nodes,
    read_from,
)
from partonfit.inference.outcome import Store
from partonfit.inference.settings import ReplicaSettings
from partonfit.inference.trainer import Trained, Trainer
from partonfit.models.base import Model, stack
from partonfit.pdfs.rough import rough_protons
from partonfit.theory.alphas_scan import Scan, moved, scan_of

MAX_ROUNDS = 8
_PILOTS = 16
_PILOT_EPOCHS = 4000
_NEAR = 0.015
"""The centre is near enough once the pilots' αs is within this share of it."""
_STEP = 1e-3
"""Of central differences, as a share of the range."""
_PRIOR = 5
"""Width of the free direction, in ranges: flat for all purposes, and finite for the algebra."""
_SEARCH, _ZOOMS = np.linspace(-1, 1, 41), 5


def _slope(at_nodes: np.ndarray, scan: Scan, alphas: float) -> np.ndarray:
    """Return the derivative [point] in αs of predictions[node, point]."""
    step = _STEP * (scan.high - scan.low)
    below, above = scan.weights(alphas + np.array([-step, step])) @ at_nodes
    return (above - below) / (2 * step)


def expanded(likelihood: Likelihood, centre: float, slope: np.ndarray) -> Likelihood:
    """Return the likelihood at αs = `centre`, where the predictions have this `slope`."""
    return replace(
        likelihood,
        tables=tuple(moved(table, centre) for table in likelihood.tables),
        constraints=tuple(replace(c, table=moved(c.table, centre)) for c in likelihood.constraints),
        alphas_slope=slope,
    )


def profiled(likelihood: Likelihood) -> Likelihood:
    """Return an `expanded` likelihood whose χ² is the minimum over αs. Draw no data from it."""
    scan, theory = scan_of(likelihood.tables), likelihood.theory_covariance
    assert scan is not None and likelihood.alphas_slope is not None
    free = _PRIOR * (scan.high - scan.low) * likelihood.alphas_slope
    covariance = np.outer(free, free) + (0 if theory is None else theory)
    return replace(likelihood, theory_covariance=covariance)


def best_alphas(likelihood: Likelihood, xf_at: XfAt, data: np.ndarray) -> np.ndarray:
    """Return [member]: the αs in the range that minimises each χ² against data[member, point]."""
    scan = scan_of(likelihood.tables)
    assert scan is not None
    residuals = predict_at_nodes(likelihood.tables, xf_at) - data
    whitened = likelihood.whiten(residuals.reshape(-1, likelihood.ndata).T)
    pulls = whitened.T.reshape(residuals.shape).swapaxes(0, 1)
    gram = pulls @ pulls.mT
    best, reach = np.full(len(gram), (scan.low + scan.high) / 2), (scan.high - scan.low) / 2
    for _ in range(_ZOOMS):
        trials = (best[:, None] + reach * _SEARCH).clip(scan.low, scan.high)
        weights = scan.weights(trials)
        chi2 = (weights @ gram * weights).sum(axis=-1)
        best = trials[np.arange(len(best)), chi2.argmin(axis=1)]
        reach *= _SEARCH[1] - _SEARCH[0]
    return best


class Finder:
    """Finds the αs of replicas, on an `expanded` likelihood."""

    def __init__(self, model: Model, likelihood: Likelihood, settings: ReplicaSettings) -> None:
        whole = settings.model_copy(update={"split": "diagonal", "fraction": 1, "patience": 1})
        self.trainer = Trainer(model, profiled(likelihood), whole)
        self._likelihood = likelihood
        self._x = distinct_nodes(likelihood.tables)
        self._tabulated = model.tabulate(self._x)

    def xf_of(self, replicas: list[Trained]) -> XfAt:
        return read_from(self._x, self._tabulated(stack([r.parameters for r in replicas])))

    def found(self, replica: Trained) -> Arrays:
        """Return `alphas`, NaN after a failed fit, and its `shift` of the predictions."""
        if not replica.best_epoch:
            return {"alphas": np.array(np.nan), "shift": np.nan * replica.job.data[0]}
        xf_at, tables = self.xf_of([replica]), self._likelihood.tables
        alphas = best_alphas(self._likelihood, xf_at, replica.job.data[0])
        shift = predict(tables, xf_at, alphas) - predict(tables, xf_at)
        return {"alphas": alphas[0], "shift": shift[0]}


def _pilots(model: Model, likelihood: Likelihood, settings: ReplicaSettings, seed: int) -> XfAt:
    """Fit the data without noise, and return the better half's xf[replica, 14, x]."""
    short = settings.model_copy(update={"epochs": min(settings.epochs, _PILOT_EPOCHS)})
    finder = Finder(model, likelihood, short)
    numbers = range(2**31, 2**31 + _PILOTS)  # No member has these.
    trainer = finder.trainer
    done = trainer.train_all(trainer.job(seed, k, likelihood.central) for k in numbers)
    chi2 = np.array([replica.curve[-1, 1] for replica in done])
    if not np.isfinite(chi2[better := np.argsort(chi2)[: _PILOTS // 2]]).all():
        raise PartonfitError("The pilot fits of αs diverged. Check that the card fits at fixed αs.")
    return finder.xf_of([done[i] for i in better])


def centred(
    model: Model, likelihood: Likelihood, settings: ReplicaSettings, seed: int, store: Store
) -> Likelihood:
    """Return the likelihood that networks are trained on."""
    scan = scan_of(likelihood.tables)
    assert scan is not None
    if (found := store.get("alphas_centre")) is None:
        centre, slope = _search(model, likelihood, scan, settings, seed)
        store["alphas_centre"] = found = {"centre": np.array(centre), "slope": slope}
    return expanded(likelihood, float(found["centre"]), found["slope"])


def _search(
    model: Model, likelihood: Likelihood, scan: Scan, settings: ReplicaSettings, seed: int
) -> tuple[float, np.ndarray]:
    """Return the centre and the slope there. The first round only replaces a rough proton's."""
    centre = scan.start
    rough = predict_at_nodes(likelihood.tables, lambda x: rough_protons(x, 1))
    slope = _slope(rough[:, 0], scan, centre)
    with progress.task("Centring αs") as advance:
        for number in range(MAX_ROUNDS):
            xf_at = _pilots(model, expanded(likelihood, centre, slope), settings, seed)
            previous = centre
            centre = float(np.median(best_alphas(likelihood, xf_at, likelihood.central)))
            slope = _slope(predict_at_nodes(likelihood.tables, xf_at).mean(axis=1), scan, centre)
            advance(1)
            if number and abs(centre - previous) < _NEAR * centre:
                return centre, slope
    warn(
        f"αs still moved, from {previous:.4f} to {centre:.4f}, after {MAX_ROUNDS} pilot fits. "
        "The data hardly fix it, so its value and error are rough. Add data."
    )
    return centre, slope
