"""The t0 predictions of a card that names no t0 set, from quick fits (arXiv:0912.2276)."""

from dataclasses import replace

import numpy as np

from partonfit.errors import PartonfitError, warn
from partonfit.methods.base import Fit
from partonfit.methods.descent.splits import NoSplit
from partonfit.methods.descent.trainer import Job, Trainer
from partonfit.methods.settings import ReplicaSettings
from partonfit.methods.solver import Task
from partonfit.models.base import stack
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import NeuralSettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.statistics.likelihood import Likelihood
from partonfit.support import progress
from partonfit.support.cache import Arrays
from partonfit.theory.parameters.base import TheoryParameters

MAX_ITERATIONS = 12
STABLE = 0.003
"""t0 is stable once its last change moves the χ² per point by less than this share."""
_QUICK = ReplicaSettings(n=8, epochs=1250, patience=1, split="diagonal", fraction=1)


def iterate_t0(likelihood: Likelihood) -> Arrays:
    """Return `t0[point]`, and the fits' mean `xf[1, 14, x]` on the export grid.

    They are the same for every model, method and seed of a card. Each iteration trains the same
    networks further, under the covariance that the last one found.
    """
    likelihood = replace(likelihood, parameters=TheoryParameters())
    fitted_charm = likelihood.theory.charm == "fitted"
    model = NeuralModel(NeuralSettings(basis="EVOL" if fitted_charm else "NN31PC"))
    tabulate = model.tabulate(np.append(likelihood.x, EXPORT_GRID.nodes))
    current = replace(likelihood.data, t0=None)
    trainer = Trainer(model, replace(likelihood, data=current), _QUICK)
    tasks = [Task(Fit(current, 0), number) for number in range(_QUICK.n)]
    networks, data = [trainer.start(task) for task in tasks], np.stack([current.central] * 2)
    with progress.task("Iterating t0") as advance:
        for _ in range(MAX_ITERATIONS):
            split = NoSplit(current.blocks, current.ndata)
            done = trainer.train_all(
                Job(task, data, split, split.used, start=network)
                for task, network in zip(tasks, networks, strict=True)
            )
            networks = [replica.parameters for replica in done]
            xf = np.split(tabulate(stack(networks)), [len(likelihood.x)], axis=-1)
            found = _typical(replace(likelihood, data=current), *xf)
            t0 = found["t0"]
            previous, current = current, replace(current, t0=t0)
            advance(1)
            old, new = float(previous.chi2(t0)), float(current.chi2(t0))
            if previous.t0 is not None and abs(new - old) <= STABLE * max(new, likelihood.ndata):
                return found
    warn(f"t0 still moved after {MAX_ITERATIONS} quick fits. Name a PDF set as the card's t0.")
    return found


def _typical(likelihood: Likelihood, xf: np.ndarray, exported: np.ndarray) -> Arrays:
    """Return the median prediction, and the mean xf of the half with the lower χ²."""
    predictions = likelihood.predict(xf)
    finite = np.isfinite(predictions).all(axis=1)
    if not finite.any():
        raise PartonfitError("The quick fits for t0 diverged. Name a PDF set as the card's t0.")
    chi2 = likelihood.data.chi2(predictions[finite])
    better = exported[finite][np.argsort(chi2)[: (len(chi2) + 1) // 2]]
    mean = better.mean(axis=0, keepdims=True)
    return {"t0": np.median(predictions[finite], axis=0), "xf": mean}
