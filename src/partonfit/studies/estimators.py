"""Closure-test estimators, with errors from a bootstrap over fits and replicas.

An array with a first axis `sample` holds the value at position 0 and its resamplings after it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from partonfit.pdfs.uncertainty import ErrorRule

RESAMPLINGS = 200
EXPLAINED = 0.95
NOMINAL = np.linspace(0, 1, 21)[1:-1]
"""The probabilities at which coverage is measured."""
_THREE_SIGMA = special.ndtr(3)
_NO_ERROR = 1e-6

FAITHFUL, TOO_SMALL, TOO_LARGE, UNDECIDED = "faithful", "too small", "too large", "undecided"


class Estimate(NamedTuple):
    """A value and its bootstrap error. Either is NaN where it is not defined."""

    value: float
    error: float

    def __str__(self) -> str:
        if not np.isfinite(self.value):
            return "n/a"
        if not self.error > 0:
            return f"{self.value:.4g}"
        shown = max(self.error, 1e-3 * abs(self.value))
        digits = max(1 - int(np.floor(np.log10(shown))), 0)
        return f"{self.value:.{digits}f} ± {self.error:.{digits}f}"


def _counts(rng: np.random.Generator, size: int) -> np.ndarray:
    """Return weights[sample, size] that sum to 1."""
    drawn = rng.multinomial(size, np.full(size, 1 / size), RESAMPLINGS)
    return np.vstack([np.ones(size), drawn]) / size


class Bootstrap:
    """Resamples the fits of a study, and the replicas within each."""

    def __init__(self, rule: ErrorRule, fits: int, members: int) -> None:
        """`members` does not count member 0."""
        self.rule, self.fits = rule, fits
        self.replicas = members if rule.kind == "replicas" else 0
        self._fit_weights = _counts(np.random.default_rng(0), fits)
        self._replica_weights = [
            _counts(np.random.default_rng([1, fit]), members) for fit in range(fits)
        ]

    def moments(self, fit: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the central value and variance, both [sample, point], of values[member, point]."""
        if (n := self.replicas) < 2:
            shape = RESAMPLINGS + 1, values.shape[1]
            central, variance = self.rule.central(values), self.rule.error(values) ** 2
            return np.broadcast_to(central, shape), np.broadcast_to(variance, shape)
        weights, mean = self._replica_weights[fit], values[1:].mean(axis=0)
        shift = weights @ (spread := values[1:] - mean)
        return mean + shift, (weights @ spread**2 - shift**2).clip(0) * n / (n - 1)

    def average(self, values: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Average values[fit, sample, ...] over the resampled fits."""
        return np.einsum("sf,fs...->s...", self._fit_weights, np.asarray(values, dtype=float))

    def estimate(self, samples: np.ndarray) -> Estimate:
        return Estimate(float(samples[0]), float(samples[1:].std()) if self.fits > 1 else np.nan)

    def mean(self, values: np.ndarray) -> Estimate:
        """Return the mean of values[fit]."""
        return self.estimate(self._fit_weights @ values)

    @property
    def ideal_ratio(self) -> float:
        """The ratio of faithful errors: the mean of n replicas has a noise of its own."""
        return np.sqrt(1 + 1 / self.replicas) if self.replicas else 1.0


@dataclass(frozen=True, eq=False)
class Estimators:
    """The closure of one set of quantities, such as the predictions for some data."""

    points: int
    components: int
    """Principal components of the mean covariance that hold 95% of its trace."""
    values: dict[str, Estimate]
    verdict: str
    pulls: np.ndarray
    """[fit, component]: the central value's distance from the truth, over its error."""
    coverage: np.ndarray
    """[(value, error), nominal]: the share of pulls within each `NOMINAL` Gaussian interval."""

    def as_dict(self) -> dict[str, Any]:
        """Return plain values, with the error of `name` under `name_error`."""
        flat = {
            key: number
            for name, estimate in self.values.items()
            for key, number in zip((name, f"{name}_error"), estimate, strict=True)
        }
        return {
            "points": self.points,
            "components": self.components,
            "verdict": self.verdict,
        } | flat


def principal_axes(deviations: np.ndarray) -> np.ndarray:
    """Return [point, component] from deviations[direction, point], leading component first."""
    wide = len(deviations) < deviations.shape[1]
    values, vectors = np.linalg.eigh(
        deviations @ deviations.T if wide else deviations.T @ deviations
    )
    values, vectors = values[::-1], vectors[:, ::-1]
    n = np.searchsorted(np.cumsum(values), EXPLAINED * values.sum()) + 1
    return deviations.T @ vectors[:, :n] / np.sqrt(values[:n]) if wide else vectors[:, :n]


def verdict(ratios: Sequence[Estimate], ideal: float, fits: int) -> str:
    """Judge errors by ratios of bias to spread, at Student's equivalent of three errors.

    Errors are called faithful only by a test that would have noticed a factor of two.
    """
    values, errors = np.transpose(ratios)
    if fits < 2 or not (np.isfinite(errors) & (values > 0)).all():
        return UNDECIDED
    reach = special.stdtrit(fits - 1, _THREE_SIGMA) * np.sqrt(fits / (fits - 1)) * errors / values
    excess = np.log(values / ideal)
    if (excess > reach).any():
        return TOO_SMALL
    if (excess < -reach).any():
        return TOO_LARGE
    return FAITHFUL if reach.min() < np.log(2) else UNDECIDED


def estimators(
    members: np.ndarray,
    truth: np.ndarray,
    bootstrap: Bootstrap,
    whiten: Callable[[np.ndarray], np.ndarray] | None = None,
    *,
    standardise: bool = True,
) -> Estimators:
    """Compare members[fit, member, point] with truth[point].

    `whiten` maps [point, ...] to units of the data's errors. Without it, bias and variance are in
    units of the fits' own mean error at each point. With `standardise`, the principal components
    are those of the correlation matrix. Points that have no error enter no pull.
    """
    shifts = members - truth
    deviations = np.concatenate([bootstrap.rule.deviations(fit) for fit in shifts])
    spread = np.sqrt((deviations**2).sum(axis=0) / len(shifts))
    free = spread > _NO_ERROR * abs(members).max(axis=(0, 1))
    unit = np.where(free, spread, np.inf)
    size = len(truth) if whiten else max(free.sum(), 1)

    def totals(fit: int) -> np.ndarray:
        own = shifts[fit]
        central, variance = bootstrap.moments(fit, whiten(own.T).T if whiten else own / unit)
        distance, band = bootstrap.moments(fit, own[:, free])
        held = (distance**2 < band).sum(axis=1) / free.sum()
        return np.column_stack([(central**2).sum(axis=1) / size, variance.sum(axis=1) / size, held])

    with np.errstate(divide="ignore", invalid="ignore"):  # A fit of one member has no variance.
        sums = np.array([totals(fit) for fit in range(len(shifts))])
        bias, variance, held = bootstrap.average(sums).T
        scale = unit if standardise else np.where(free, 1.0, np.inf)
        axes = principal_axes(deviations / scale) if free.any() else np.zeros((len(truth), 0))
        pulls = _pulls(shifts @ (axes / scale[:, None]), bootstrap)
        count = pulls.shape[2]

        def within(limit: float) -> np.ndarray:
            return bootstrap.average((abs(pulls) < limit).sum(axis=2) / count)

        population = 1 - 1 / bootstrap.replicas if bootstrap.replicas else 1
        samples = {
            "bias": bias,
            "variance": variance,
            "bias_variance_ratio": np.sqrt(bias / np.where(free.any(), variance, np.nan)),
            "normalised_bias": np.sqrt(bootstrap.average((pulls**2).sum(axis=2) / count)),
            "xi_1sigma": within(1),
            "xi_1sigma_pointwise": held,
        }
        if whiten:
            samples["phi"] = bootstrap.average(np.sqrt(population * sums[..., 1]))
        values = {name: bootstrap.estimate(sample) for name, sample in samples.items()}
        coverage = [bootstrap.estimate(within(z)) for z in special.ndtri((1 + NOMINAL) / 2)]
    ratios = values["bias_variance_ratio"], values["normalised_bias"]
    judged = verdict(ratios, bootstrap.ideal_ratio, bootstrap.fits)
    return Estimators(len(truth), count, values, judged, pulls[:, 0], np.transpose(coverage))


def _pulls(shifts: np.ndarray, bootstrap: Bootstrap) -> np.ndarray:
    """Return [fit, sample, component] from shifts[fit, member, component] from the truth."""
    central, variance = zip(*map(bootstrap.moments, range(len(shifts)), shifts), strict=True)
    return np.array(central) / np.sqrt(bootstrap.average(variance))
