"""Which replicas become members: NNPDF's postfit, on exact float64 numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit
from partonfit.methods.settings import Vetoes
from partonfit.methods.solver import Replica, ReplicaSolver
from partonfit.models.base import stack
from partonfit.pdfs import statistics
from partonfit.support.cache import Arrays

_CHUNK = 128
"""Replicas evaluated at a time."""
_ENOUGH_TO_JUDGE = 20
"""With so many replicas solved, a fit ends if most of them are vetoed."""


@dataclass(frozen=True, eq=False)
class ReplicaStatus:
    """One replica, judged alone."""

    failure: str
    """Why it cannot be a member, or empty."""
    chi2: float
    """Per point, against the data without noise."""
    own_chi2: np.ndarray
    """Training and validation χ² per point, against its pseudodata; NaN for an empty side."""
    arc_lengths: np.ndarray


@dataclass(frozen=True)
class Postfit:
    """Evaluates a solver's replicas on the exact likelihood."""

    solver: ReplicaSolver

    def __call__(self, fit: Fit, replicas: Sequence[Replica]) -> list[ReplicaStatus]:
        chunks = (replicas[i : i + _CHUNK] for i in range(0, len(replicas), _CHUNK))
        with np.errstate(all="ignore"):  # A diverged replica is reported, by its status.
            return [status for chunk in chunks for status in self._statuses(fit, chunk)]

    def _statuses(self, fit: Fit, replicas: Sequence[Replica]) -> Iterator[ReplicaStatus]:
        solver, likelihood = self.solver, self.solver.likelihood
        nodes = likelihood.x, statistics.ARC_X, statistics.INTEGRABILITY_X
        everywhere = solver.model.tabulate(np.concatenate(nodes))(
            stack([replica.parameters for replica in replicas])
        )
        xf, on_arcs, at_small_x = np.split(everywhere, np.cumsum([*map(len, nodes[:2])]), axis=-1)
        theory, named = np.array([r.theory for r in replicas]), likelihood.parameters.named
        predictions = likelihood.predict(xf, named(theory))
        constraints = likelihood.constraint_values(xf, named(solver.constraint_parameters(theory)))
        chi2 = fit.data.chi2(predictions) / fit.data.ndata
        arcs = statistics.arc_lengths(on_arcs)
        small_x = statistics.integrability(at_small_x).max(axis=1)
        for i, replica in enumerate(replicas):
            own_chi2 = solver.own_chi2(fit, replica, predictions[i])
            failure = "diverged"
            if np.isfinite([chi2[i], *arcs[i]]).all():
                failure = replica.failure or solver.failure(
                    replica, own_chi2, constraints[i], small_x[i]
                )
            yield ReplicaStatus(failure, chi2[i], own_chi2, arcs[i])


def record(
    replicas: Sequence[Replica], statuses: Sequence[ReplicaStatus], reasons: list[str], n: int
) -> tuple[Arrays, dict[str, Any]]:
    """Return what a run keeps of each replica, and in sum. The first `n` that pass are members."""
    number = np.cumsum(passed := np.array(reasons) == "")
    arrays = {
        "replica_member": np.where(passed & (number <= n), number, 0),
        "replica_veto": np.array(reasons),
        "replica_best_epoch": np.array([replica.best_epoch for replica in replicas]),
        "replica_epochs": np.array([replica.epochs for replica in replicas]),
        "replica_chi2": np.array([(*status.own_chi2, status.chi2) for status in statuses]),
    }
    return arrays, {
        "replica_epochs": int(arrays["replica_epochs"].sum()),
        "replicas_trained": len(reasons),
        "vetoes": dict(_veto_counts(reasons)),
    }


def vetoes(statuses: Sequence[ReplicaStatus], rules: Vetoes) -> list[str]:
    """Return each replica's veto, or an empty text. Outliers go until none is left."""
    reasons = [status.failure for status in statuses]
    values = np.array([[status.chi2, *status.arc_lengths] for status in statuses])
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
