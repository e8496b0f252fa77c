"""Whether a fit depends on its own choices: distances, and the ranges of its preprocessing."""

from typing import NamedTuple

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.models.bases import BASES, rotation
from partonfit.models.settings import Exponents, NeuralSettings
from partonfit.pdfs import statistics
from partonfit.pdfs.ensemble import Ensemble
from partonfit.qcd.flavours import MAIN_PARTONS

EXPONENT_X = np.array([1e-6, 1e-3, 0.65, 0.95])
_SMALLEST_X_ALONE = ("sng", "g")
_LARGEST_ALPHA = 2.0


class Distance(NamedTuple):
    """How far two sets lie apart in one flavour, or in all."""

    flavour: str
    central: float
    """Root mean square of the distance of the central values, in units of the sampling error."""
    variance: float
    """The same for the variances."""
    shift: float
    """Root mean square of the difference of the central values, over the two errors' own."""
    error_ratio: float
    """Median of the second set's error over the first's."""


def distance_table(a: Ensemble, b: Ensemble, x: np.ndarray, q: float) -> list[Distance]:
    """Return each flavour that has an error in either set, and last all of them together."""
    for ensemble in (a, b):
        ensemble.require_inside(x, q)
    if a.other_particle != b.other_particle:
        one, other = (f"{e.name} describes {e.facts['describes']}" for e in (a, b))
        raise PartonfitError(f"{one}, but {other}. Name two sets of one particle.")
    values = {name: (a.xf(x, q, name), b.xf(x, q, name)) for name in MAIN_PARTONS}
    values = {k: (u, v) for k, (u, v) in values.items() if a.error(u).any() or b.error(v).any()}
    if values:
        first, second = (np.hstack(side) for side in zip(*values.values(), strict=True))
        values["all"] = first, second

    def row(name: str, u: np.ndarray, v: np.ndarray) -> Distance:
        errors = np.array([a.error(u), b.error(v)])
        seen = errors.any(axis=0)
        shift = (a.central(u) - b.central(v))[seen] ** 2 / (errors[:, seen] ** 2).mean(axis=0)
        with np.errstate(divide="ignore"):
            ratio = np.median(errors[1, seen] / errors[0, seen])
        central, variance = statistics.rms_distances(u, a.rule, v, b.rule)
        return Distance(name, central, variance, float(np.sqrt(shift.mean())), float(ratio))

    return [row(name, *pair) for name, pair in values.items()]


def next_exponents(xf: np.ndarray, network: NeuralSettings) -> dict[str, Exponents]:
    """Return the ranges for the next fit, from xf[replica, 14, x] on `EXPONENT_X` at Q0.

    A range reaches twice as far from the mean effective exponent as its 68% interval does.
    """
    fitted = np.linalg.pinv(rotation(network.basis)) @ xf
    alpha, beta = statistics.effective_exponents(EXPONENT_X, fitted)
    ranges = {}
    for i, name in enumerate(BASES[network.basis]):
        old = network.exponents_of(name)
        assert old is not None
        small = _envelope(alpha[:, i, : 1 if name in _SMALLEST_X_ALONE else 2])
        large = _envelope(beta[:, i, 2:])
        ranges[name] = Exponents(
            smallx=tuple(np.minimum(small, _LARGEST_ALPHA)),
            largex=old.largex if network.feature_scaling else tuple(np.maximum(large, 0)),
            trainable=old.trainable,
        )
    return ranges


def _envelope(exponents: np.ndarray) -> np.ndarray:
    """Return (low, high) from exponents[replica, x]."""
    mean = np.nanmean(exponents, axis=0)
    ends = mean + 2 * (np.nanpercentile(exponents, [16, 84], axis=0) - mean)
    return np.round([ends[0].min(), ends[1].max()], 4)
