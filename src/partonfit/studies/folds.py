"""K-folds: ensembles fitted without some datasets, and scored on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from partonfit.data import Measurement, SamplingSettings
from partonfit.methods.base import Fit
from partonfit.methods.descent.solver import DescentSolver
from partonfit.methods.replicas import MonteCarlo
from partonfit.methods.settings import ReplicaSettings
from partonfit.methods.solver import Task
from partonfit.models.base import stack
from partonfit.models.build import build_model
from partonfit.models.settings import NeuralSettings
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.likelihood import Likelihood
from partonfit.support.cache import Arrays
from partonfit.support.machine import serial_blas

SCORES = ("logp", "chi2p", "chi2", "phi2", "held_out_chi2", "fitted_chi2", "validation_chi2")
"""What is measured of each fold. Every χ² is per point."""
_RESAMPLINGS = 100


def automatic_folds(measurements: Sequence[Measurement], count: int) -> list[list[int]]:
    """Deal the datasets out, largest first, so that the folds share each process evenly."""
    folds: list[list[int]] = [[] for _ in range(count)]
    loads: list[Counter[str]] = [Counter() for _ in folds]
    for i, m in sorted(enumerate(measurements), key=lambda pair: (-pair[1].ndata, pair[1].name)):
        _, _, k = min((load[m.process], load.total(), k) for k, load in enumerate(loads))
        folds[k].append(i)
        loads[k][m.process] += m.ndata
    return [sorted(fold) for fold in folds]


class Partition(NamedTuple):
    fitted: tuple[str, ...]
    """The names of the datasets."""
    scored: Likelihood
    """With its tables, and the experimental covariance."""


@dataclass(frozen=True, eq=False)
class Folds:
    """All that the trials of a scan share. It can be pickled."""

    likelihood: Likelihood
    """Every dataset that some fold fits, with the covariance of a fit."""
    partitions: tuple[Partition, ...]
    sampling: SamplingSettings
    seed: int
    replicas: int
    keep: float

    @cached_property
    def fitted(self) -> list[CombinedData]:
        """The data that each fold fits, with the experimental covariance."""
        return [self.likelihood.data.select(p.fitted).experimental for p in self.partitions]


@serial_blas()
def score_trial(folds: Folds, network: NeuralSettings, method: ReplicaSettings) -> Arrays:
    """Train every fold's replicas in shared batches, and score them.

    Return `scores[sample, fold, score]`, where sample 0 is the value and the others resample the
    replicas; `vetoes[fold, replica]`; and the `epochs` spent. Every trial sees the same pseudodata.
    """
    likelihood, n = folds.likelihood, folds.replicas
    model = build_model(network, likelihood.theory, likelihood.nodes)
    loop = MonteCarlo(
        DescentSolver(model, likelihood, method.resolved(folds.sampling), folds.sampling)
    )
    fits = [Fit(likelihood.data, folds.seed, datasets=p.fitted) for p in folds.partitions]
    trained = loop.solve([Task(fits[i // n], i + 1) for i in range(len(fits) * n)])
    statuses = [loop.postfit(fit, trained[k * n : (k + 1) * n]) for k, fit in enumerate(fits)]
    vetoes = np.array([[status.failure for status in own] for own in statuses])
    sides = np.array([[status.own_chi2 for status in own] for own in statuses])
    watched = np.where(np.isnan(sides[..., 1]), sides[..., 0], sides[..., 1])
    # Every selection of the scan's datasets, the held-out ones too, has the same nodes.
    xf = model.tabulate(likelihood.x)(stack([replica.parameters for replica in trained]))

    def scores(k: int) -> np.ndarray:
        best = np.lexsort((watched[k], vetoes[k] != ""))[: int(np.ceil(folds.keep * n))]
        own, fitted, scored = xf[k * n : (k + 1) * n], folds.fitted[k], folds.partitions[k].scored
        central = likelihood.predict(own[best])[:, likelihood.data.points(fitted.names)].mean(
            axis=0
        )
        fitted_chi2 = float(fitted.chi2(central)) / fitted.ndata
        return fold_scores(scored.data, scored.predict(own), best, watched[k], fitted_chi2)

    with np.errstate(all="ignore"):  # A diverged trial is reported, by its vetoes.
        table = np.stack([scores(k) for k in range(len(fits))], axis=1)
    return {"scores": table, "vetoes": vetoes, "epochs": np.array(sum(r.epochs for r in trained))}


def fold_scores(
    scored: CombinedData,
    predictions: np.ndarray,
    best: np.ndarray,
    validation: np.ndarray,
    fitted_chi2: float,
) -> np.ndarray:
    """Return [sample, score] for predictions[replica, point], of which the `best` are kept.

    With C the data's covariance and P that of the kept replicas, which has a low rank, both
    (C + P)⁻¹ and det(C + P) follow from the replicas' scalar products under C⁻¹.
    """
    size, n = scored.ndata, len(best)
    pulls = scored.whiten((predictions - scored.central).T)
    gram = pulls[:, best].T @ pulls[:, best]
    if not np.isfinite(gram).all():
        return np.full((_RESAMPLINGS + 1, len(SCORES)), np.nan)
    lowest = np.sort((pulls**2).mean(axis=0))[: max(len(predictions) - n, 1)].mean()
    log_det = 2 * sum(np.log(np.diag(block.cholesky)).sum() for block in scored.blocks)
    log_det -= 2 * np.log(abs(scored.central[scored.central != 0])).sum()
    centring = (np.eye(n) - 1 / n) / np.sqrt(max(n - 1, 1))

    def row(chosen: np.ndarray) -> list[float]:
        products = gram[np.ix_(chosen, chosen)]
        spread, overlap = centring @ products @ centring, centring @ products.mean(axis=1)
        widened = np.eye(n) + spread
        chi2p = (products.mean() - overlap @ np.linalg.solve(widened, overlap)) / size
        logp = (chi2p + np.log(2 * np.pi) + (log_det + np.linalg.slogdet(widened)[1]) / size) / 2
        phi = np.sqrt(max(products.diagonal().mean() - products.mean(), 0) / size)
        watched = validation[best[chosen]].mean()
        chi2 = watched + max(0, lowest - 2)
        return [logp, chi2p, chi2, phi, products.mean() / size, fitted_chi2, watched]

    resampled = np.random.default_rng(0).integers(n, size=(_RESAMPLINGS, n))
    return np.array([row(chosen) for chosen in (np.arange(n), *resampled)])
