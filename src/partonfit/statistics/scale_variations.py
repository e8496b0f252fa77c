"""The covariance of missing higher orders, from scale variations, by NNPDF's prescriptions.

The factorisation scale is one for all data. Each process has a renormalisation scale of its own,
so the variations that differ in that alone are averaged between processes.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from partonfit.data import Measurement

Prescription = Literal[3, 5, 7, 9, "3f", "3r", "3h", "5bar"]
Scales = tuple[float, float]
"""The factors of the factorisation and the renormalisation scale."""

_DIAGONAL = ((2, 2), (0.5, 0.5))
_RENORMALISATION = ((1, 2), (1, 0.5))
_FACTORISATION = (((2, 1),), ((0.5, 1),))
_PRESCRIPTIONS: dict[Prescription, tuple[float, tuple[tuple[Scales, ...], ...]]] = {
    3: (1 / 2, (_DIAGONAL,)),
    5: (1 / 2, (_RENORMALISATION, *_FACTORISATION)),
    7: (1 / 3, (_DIAGONAL, _RENORMALISATION, *_FACTORISATION)),
    9: (1 / 4, (_RENORMALISATION, *(((f, 1), (f, 2), (f, 0.5)) for f in (2, 0.5)))),
    "3f": (1 / 2, _FACTORISATION),
    "3r": (1 / 2, (_RENORMALISATION,)),
    "3h": (1 / 2, (_RENORMALISATION,)),  # For hadronic data alone.
    "5bar": (1 / 2, tuple(((f, 2), (f, 0.5)) for f in (2, 0.5))),
}
"""Each prescription's normalisation, and its variations in the groups that are averaged."""
PRESCRIPTIONS = tuple(_PRESCRIPTIONS)


def variations(points: Prescription) -> list[Scales]:
    """List the scales of a prescription, without the central ones."""
    return [scales for group in _PRESCRIPTIONS[points][1] for scales in group]


def scale_modes(
    points: Prescription, shifts: Mapping[Scales, np.ndarray], measurements: Sequence[Measurement]
) -> np.ndarray:
    """Return R[point, mode], for the covariance R Rᵀ, from the shift[point] of each variation.

    A dataset that names no process is one of its own.
    """
    norm, groups = _PRESCRIPTIONS[points]
    labels = [m.process or m.name for m in measurements]
    sizes = [m.ndata for m in measurements]
    process = np.repeat(np.unique(labels, return_inverse=True)[1], sizes)
    varied = np.repeat([points != "3h" or not m.is_dis for m in measurements], sizes)
    modes = []
    for scales in groups:
        group = np.array([shifts[each] for each in scales]) * varied
        mean = group.mean(axis=0)
        modes.append(np.sqrt(len(group)) * mean[None])
        modes += [(group - mean) * (process == own) for own in np.unique(process)]
    return np.sqrt(norm) * np.concatenate(modes).T
