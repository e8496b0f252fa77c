"""The fits of a closure test: one fitter, and many vectors of data."""

from collections.abc import Sequence

import numpy as np

from partonfit.methods.base import Fit, FitResult, Store, generator, parameter_arrays
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.distributed.executors import Executor
from partonfit.runs.fitter import Fitter
from partonfit.statistics.likelihood import Likelihood
from partonfit.support import progress
from partonfit.support.cache import Arrays


def fit_all(
    fitter: Fitter, predicted: Likelihood, data: np.ndarray, store: Store, executor: Executor
) -> list[Arrays]:
    """Return a record of the fit to each of data[fit, point], from the store where it is there.

    `predicted` has the fitted data, followed by any that are held out.
    """
    names = [f"fit_{k:04d}" for k in range(1, len(data) + 1)]
    done = {k: arrays for k, name in enumerate(names) if (arrays := store.get(name))}
    missing = [k for k in range(len(data)) if k not in done]
    groups = [list(group) for group in executor.batches(missing, 1, fitter.method.batch)]
    seeds = {k: int(generator(fitter.card.seed, k, "closure").integers(2**32)) for k in missing}
    tasks = [(data[own, : fitter.likelihood.ndata], [seeds[k] for k in own]) for own in groups]
    with progress.task("Closure fits", len(missing)) as advance:
        for i, fitted in executor.map(fit_group, (fitter, predicted), tasks):
            for k, arrays in zip(groups[i], fitted, strict=True):
                store[names[k]] = done[k] = arrays | {"data": data[k]}
            advance(len(fitted))
    return [done[k] for k in range(len(data))]


def fit_group(
    shared: tuple[Fitter, Likelihood], data: np.ndarray, seeds: Sequence[int]
) -> list[Arrays]:
    """Fit each of data[fit, point] with its seed."""
    fitter, predicted = shared
    pairs = zip(map(fitter.likelihood.data.with_values, data), seeds, strict=True)
    return [_record(result, predicted) for result in fitter.method.run([Fit(*p) for p in pairs])]


def _record(result: FitResult, predicted: Likelihood) -> Arrays:
    """Keep what a study needs of one fit."""
    everywhere = result.xf_at(np.append(predicted.x, EXPORT_GRID.nodes))
    xf, exported = np.split(everywhere, [len(predicted.x)], axis=-1)
    record = {
        "predictions": predicted.predict(xf, result.parameters),
        "xf": exported.astype(np.float32),
        "error_type": np.array(result.rule.kind),
        "epochs": np.array(result.summary.get("replica_epochs", 0)),
        "vetoed": np.array(sum(result.summary.get("vetoes", {}).values())),
    }
    record |= {key: value for key, value in result.arrays.items() if key == "parameters"}
    return record | parameter_arrays(result.parameters)
