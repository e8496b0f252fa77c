"""The t0 predictions of a card that names no t0 set, from quick fits (arXiv:0912.2276)."""

from dataclasses import replace

import numpy as np

from partonfit import progress
from partonfit.cache import Arrays
from partonfit.errors import PartonfitError, warn
from partonfit.inference.likelihood import Likelihood, distinct_nodes, predict, read_from
from partonfit.inference.settings import ReplicaSettings
from partonfit.inference.trainer import Trainer
from partonfit.models.base import stack
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import NeuralSettings
from partonfit.qcd.xgrid import EXPORT_GRID

MAX_ITERATIONS = 6
STABLE = 0.003
"""t0 is stable once its last change moves the χ² per point by less than this share."""
_QUICK = ReplicaSettings(n=16, epochs=2500, patience=1, split="diagonal", fraction=1)


def iterate_t0(likelihood: Likelihood, fitted_charm: bool) -> Arrays:
    """Return `t0[point]`, and the fits' mean `xf[1, 14, x]` on the export grid.

    They are the same for every model, method and seed of a card.
    """
    model = NeuralModel(NeuralSettings(basis="EVOL" if fitted_charm else "NN31PC"))
    x = distinct_nodes(likelihood.tables, EXPORT_GRID.nodes)
    tabulated = model.tabulate(x)
    current = replace(likelihood, t0=None)
    with progress.task("Iterating t0") as advance:
        for _ in range(MAX_ITERATIONS):
            trainer = Trainer(model, current, _QUICK)
            done = trainer.train_all(trainer.job(0, k, current.central) for k in range(_QUICK.n))
            xf = tabulated(stack([replica.parameters for replica in done]))
            found = _typical(current, x, xf)
            t0 = found["t0"]
            previous, current = current, replace(likelihood, t0=t0)
            advance(1)
            old, new = float(previous.chi2(t0)), float(current.chi2(t0))
            if previous.t0 is not None and abs(new - old) <= STABLE * max(new, likelihood.ndata):
                return found
    warn(f"t0 still moved after {MAX_ITERATIONS} quick fits. Name a PDF set as the card's t0.")
    return found


def _typical(likelihood: Likelihood, x: np.ndarray, xf: np.ndarray) -> Arrays:
    """Return the median prediction, and the mean xf of the half with the lower χ²."""
    predictions = predict(likelihood.tables, read_from(x, xf))
    finite = np.isfinite(predictions).all(axis=1)
    if not finite.any():
        raise PartonfitError("The quick fits for t0 diverged. Name a PDF set as the card's t0.")
    chi2 = likelihood.chi2(predictions[finite])
    better = xf[finite][np.argsort(chi2)[: (len(chi2) + 1) // 2]]
    mean = better[..., np.searchsorted(x, EXPORT_GRID.nodes)].mean(axis=0, keepdims=True)
    return {"t0": np.median(predictions[finite], axis=0), "xf": mean}
