"""αs beside a network: it is profiled out of χ², so training never holds a value of it.

Near a centre, a change of αs moves the predictions along one direction. With that direction free
in the covariance, the χ² of every epoch is already at its minimum over αs. Pilot fits move the
centre until it agrees with what they find. A trained replica then takes the αs that minimises its
own χ² on the interpolated tables.
"""

from dataclasses import replace

import numpy as np

from partonfit import progress
from partonfit.errors import PartonfitError, warn
from partonfit.inference.likelihood import (
    Likelihood,
    XfAt,
    nodes_of,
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
    """Return the likelihood at αs = `centre`, in which predictions move freely along `slope`."""
    scan = scan_of(likelihood.tables)
    assert scan is not None
    return replace(
        likelihood,
        tables=tuple(moved(table, centre) for table in likelihood.tables),
        constraints=tuple(replace(c, table=moved(c.table, centre)) for c in likelihood.constraints),
        free=_PRIOR * (scan.high - scan.low) * slope,
    )


def best_alphas(likelihood: Likelihood, xf_at: XfAt, data: np.ndarray) -> np.ndarray:
    """Return [member]: the αs in the range that minimises each χ² against data[member, point]."""
    scan = scan_of(likelihood.tables)
    assert scan is not None
    residuals = predict_at_nodes(likelihood.tables, xf_at) - data
    whitened = replace(likelihood, free=None).whiten(residuals.reshape(-1, likelihood.ndata).T)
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


def _pilots(model: Model, likelihood: Likelihood, settings: ReplicaSettings, seed: int) -> XfAt:
    """Fit the data without noise, and return the better half's xf[replica, 14, x]."""
    trainer = Trainer(model, likelihood, settings)
    done: list[Trained] = []
    numbers = range(2**31, 2**31 + _PILOTS)  # No member has these.
    trainer.train((trainer.job(seed, k, likelihood.central) for k in numbers), done.append)
    done.sort(key=lambda replica: replica.job.number)
    x = np.unique(nodes_of(likelihood.tables))
    xf = model.tabulate(x)(stack([replica.parameters for replica in done]))
    with np.errstate(all="ignore"):
        chi2 = likelihood.chi2(predict(likelihood.tables, lambda _: xf))
    if not np.isfinite(chi2[better := np.argsort(chi2)[: _PILOTS // 2]]).all():
        raise PartonfitError("The pilot fits of αs diverged. Check that the card fits at fixed αs.")
    return read_from(x, xf[better])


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
