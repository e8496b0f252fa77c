"""Which trained replicas become members: NNPDF's postfit, on exact float64 numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partonfit.cache import Arrays
from partonfit.errors import PartonfitError
from partonfit.inference.likelihood import Likelihood, distinct_nodes, predict, read_from
from partonfit.inference.settings import ReplicaSettings, Vetoes
from partonfit.inference.stopping import growth, positivity_terms
from partonfit.inference.trainer import Trained
from partonfit.models.base import Model, stack
from partonfit.pdfs import statistics

_CHUNK = 128
_ENOUGH_TO_JUDGE = 20
"""With so many replicas trained, a fit ends if most of them are vetoed."""


@dataclass(frozen=True, eq=False)
class Verdict:
    """One replica, judged alone."""

    failure: str
    """Why it cannot be a member, or empty."""
    chi2: float
    """Per point, against the data without noise."""
    sides: np.ndarray
    """Training and validation χ² per point; NaN for an empty side."""
    arc_lengths: np.ndarray


class Judge:
    """Evaluates trained replicas on the full tables."""

    def __init__(self, model: Model, likelihood: Likelihood, settings: ReplicaSettings) -> None:
        self._settings = settings
        probes = statistics.ARC_X, statistics.INTEGRABILITY_X
        self._x = distinct_nodes(likelihood.all_tables, *probes)
        self._tabulated = model.tabulate(self._x)

    def __call__(self, replicas: Sequence[Trained], likelihood: Likelihood) -> list[Verdict]:
        """`likelihood` holds the data without noise, and the tables that the judge was made for."""
        chunks = (replicas[i : i + _CHUNK] for i in range(0, len(replicas), _CHUNK))
        with np.errstate(all="ignore"):  # A diverged replica is reported, by its verdict.
            return [verdict for chunk in chunks for verdict in self._judge(chunk, likelihood)]

    def _judge(self, replicas: Sequence[Trained], likelihood: Likelihood) -> list[Verdict]:
        xf = self._tabulated(stack([replica.parameters for replica in replicas]))
        xf_at = read_from(self._x, xf)

        own = [replica.job.alphas for replica in replicas]
        predictions = predict(likelihood.tables, xf_at, None if None in own else np.array(own))
        chi2 = likelihood.chi2(predictions) / likelihood.ndata
        arcs = statistics.arc_lengths(xf_at(statistics.ARC_X))
        tails = statistics.integrability(xf_at(statistics.INTEGRABILITY_X)).max(axis=1)
        settings, negative = self._settings, {}
        for c in likelihood.constraints:
            if c.positive:
                initial, _ = growth(settings.positivity, c.maxlambda, settings.epochs)
                terms = positivity_terms(initial * predict([c.table], xf_at))
                negative[c.name] = terms.sum(axis=1) >= settings.positivity_threshold

        verdicts = []
        for i, replica in enumerate(replicas):
            job, split = replica.job, replica.job.reducer.split
            counts = split.counts(job.mask)
            sides = split.chi2(job.mask, predictions[i] - job.data) / np.where(
                counts, counts, np.nan
            )
            watched = sides[1] if counts[1] else sides[0]
            if job.alphas is not None and np.isnan(job.alphas):
                failure = "no acceptable epoch in the fit of αs"
            elif not np.isfinite([chi2[i], watched, *arcs[i]]).all():
                failure = "diverged"
            elif not replica.best_epoch and not watched < settings.threshold_chi2:
                failure = f"validation χ²/N never fell below {settings.threshold_chi2:g}"
            elif sets := [name for name, failed in negative.items() if failed[i]]:
                failure = f"positivity of {sets[0]}"
            elif not replica.best_epoch:
                failure = "no acceptable epoch"
            elif tails[i] > (settings.vetoes.integrability or np.inf):
                failure = "integrability"
            else:
                failure = ""
            verdicts.append(Verdict(failure, chi2[i], sides, arcs[i]))
        return verdicts


def record(
    verdicts: Sequence[Verdict], reasons: list[str], n: int, epochs: np.ndarray
) -> tuple[Arrays, dict[str, Any]]:
    """Return what a run keeps of each replica, from epochs[replica, (best, last)], and in sum."""
    number = np.cumsum(passed := np.array(reasons) == "")
    arrays = {
        "replica_member": np.where(passed & (number <= n), number, 0),
        "replica_veto": np.array(reasons),
        "replica_best_epoch": epochs[:, 0],
        "replica_epochs": epochs[:, 1],
        "replica_chi2": np.array([(*v.sides, v.chi2) for v in verdicts]),
    }
    return arrays, {
        "replica_epochs": int(epochs[:, 1].sum()),
        "replicas_trained": len(reasons),
        "vetoes": dict(_veto_counts(reasons)),
    }


def vetoes(verdicts: Sequence[Verdict], rules: Vetoes) -> list[str]:
    """Return each replica's veto, or an empty text. Outliers go until none is left."""
    reasons = [verdict.failure for verdict in verdicts]
    values = np.array([[verdict.chi2, *verdict.arc_lengths] for verdict in verdicts])
    labels = ["χ²", *(f"arc length of {name}" for name in statistics.ARC_FLAVOURS)]
    while rules.sigma and len(alive := np.flatnonzero([not reason for reason in reasons])) > 1:
        limit = values[alive].mean(axis=0) + rules.sigma * values[alive].std(axis=0)
        above = values[alive] > limit * (1 + 1e-12)
        if not above.any():
            break
        for i, row in zip(alive, above, strict=True):
            if row.any():
                reasons[i] = f"{labels[row.argmax()]} is an outlier"
    return reasons


def _veto_counts(reasons: list[str]) -> Counter[str]:
    """Count the replicas that each reason vetoed."""
    return Counter(reason for reason in reasons if reason)


def refuse_if_hopeless(reasons: list[str], n: int, remedy: str) -> None:
    """End a fit of which most replicas are vetoed."""
    counts = _veto_counts(reasons)
    passed = len(reasons) - counts.total()
    if passed < n and len(reasons) >= _ENOUGH_TO_JUDGE and counts.total() > passed:
        raise PartonfitError(
            f"{counts.total()} of {len(reasons)} replicas were vetoed: "
            + "; ".join(f"{reason} ({count})" for reason, count in counts.most_common())
            + f". {remedy}"
        )
