"""The covariance of missing higher orders, from scale variations, by NNPDF's prescriptions.

The factorisation scale is one for all data. Each process has a renormalisation scale of its own,
so the variations that differ in that alone are averaged between processes.
"""

from collections.abc import Sequence

import numpy as np

from partonfit.data import Measurement

Scales = tuple[float, float]
"""The factors of the factorisation and the renormalisation scale."""

_DIAGONAL = ((2, 2), (0.5, 0.5))
_RENORMALISATION = ((1, 2), (1, 0.5))
_PRESCRIPTIONS: dict[int, tuple[float, tuple[tuple[Scales, ...], ...]]] = {
    3: (1 / 2, (_DIAGONAL,)),
    7: (1 / 3, (_DIAGONAL, _RENORMALISATION, ((2, 1),), ((0.5, 1),))),
    9: (1 / 4, (_RENORMALISATION, *(((f, 1), (f, 2), (f, 0.5)) for f in (2, 0.5)))),
}
"""Points -> the normalisation, and the variations in the groups that are averaged."""


def variations(points: int) -> list[Scales]:
    """List the scales of a prescription, without the central ones."""
    return [scales for group in _PRESCRIPTIONS[points][1] for scales in group]


def scale_modes(shifts: np.ndarray, measurements: Sequence[Measurement]) -> np.ndarray:
    """Return R[point, mode], for the covariance R Rᵀ, from shifts[variation, point].

    The shifts are in the order of `variations`. A dataset that names no process is one of its own.
    """
    norm, groups = _PRESCRIPTIONS[len(shifts) + 1]
    labels = [m.process or m.name for m in measurements]
    process = np.repeat(np.unique(labels, return_inverse=True)[1], [m.ndata for m in measurements])
    modes = []
    for group in np.split(shifts, np.cumsum([len(group) for group in groups])[:-1]):
        mean = group.mean(axis=0)
        modes.append(np.sqrt(len(group)) * mean[None])
        modes += [(group - mean) * (process == own) for own in np.unique(process)]
    return np.sqrt(norm) * np.concatenate(modes).T
