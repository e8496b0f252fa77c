"""The running coupling. Series are in a = αs/4π, with da/d ln Q² = −β₀a² − β₁a³ − β₂a⁴."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings

LARGEST_ALPHAS = 2.0
"""Beyond this the Landau pole is too near for any result to have a meaning."""


def betas(nf: int) -> tuple[float, float, float]:
    """Return β₀, β₁ and β₂."""
    return 11 - 2 * nf / 3, 102 - 38 * nf / 3, 2857 / 2 - 5033 * nf / 18 + 325 * nf**2 / 54


def active_flavours(settings: TheorySettings, q: ArrayLike) -> np.ndarray:
    """Count the flavours at each scale. A threshold belongs to the larger number."""
    return 3 + np.searchsorted(settings.thresholds, np.asarray(q, dtype=float), side="right")


def crossings(settings: TheorySettings, start: int, end: int) -> Iterator[tuple[int, int, float]]:
    """Yield (nf before, nf after, threshold) on the way between two flavour numbers."""
    if not 3 <= end <= settings.max_nf:
        raise PartonfitError(f"nf = {end} is not between 3 and max_nf = {settings.max_nf}.")
    step = 1 if end > start else -1
    for nf in range(start, end, step):
        yield nf, nf + step, settings.thresholds[min(nf, nf + step) - 3]


def reexpand(terms: np.ndarray, power: int, nf: int, xi: float) -> np.ndarray:
    """Rewrite Σ terms[k]·a(Q)^(power + k), of up to three terms, as a series in a(xi·Q)."""
    (beta0, beta1, _), log, p = betas(nf), 2 * np.log(xi), power
    first = beta0 * log
    matrix = np.array(
        [
            [1, 0, 0],
            [p * first, 1, 0],
            [p * beta1 * log + p * (p + 1) / 2 * first**2, (p + 1) * first, 1],
        ]
    )
    return np.tensordot(matrix[: len(terms), : len(terms)], terms, 1)


def alphas(settings: TheorySettings, q: ArrayLike, nf: ArrayLike | None = None) -> np.ndarray:
    """Return αs at each scale, with `nf` flavours or else with those active there."""
    values = alphas_or_nan(settings, q, nf)
    if np.isnan(values).any():
        scale = np.broadcast_to(q, values.shape)[np.isnan(values)].max()
        raise PartonfitError(
            f"αs is not perturbative at {scale:g} GeV when it is {settings.alphas:g} at "
            f"{settings.qref:g} GeV. Use higher scales (q0, xir, xif, cuts) or a smaller alphas."
        )
    return values


def alphas_or_nan(
    settings: TheorySettings, q: ArrayLike, nf: ArrayLike | None = None
) -> np.ndarray:
    """Return `alphas`, with NaN where it is not perturbative."""
    flavours = active_flavours(settings, q) if nf is None else nf
    scales, flavours = np.broadcast_arrays(np.asarray(q, dtype=float), flavours)
    # With varied splitting functions the coupling changes flavour where the PDFs do.
    shift = settings.splitting_xi
    result = np.empty(scales.shape)
    with np.errstate(all="ignore"):
        for target in np.unique(flavours).tolist():
            a, origin = np.array(settings.alphas / (4 * np.pi)), settings.qref
            for before, after, threshold in crossings(settings, settings.reference_nf, target):
                a = _run(settings, a, before, np.array(2 * np.log(shift * threshold / origin)))
                origin = shift * threshold
                log = 2 * np.log(origin / settings.masses[min(before, after) - 3])
                a = _match(a, log, settings.pto, up=after > before)
            here = flavours == target
            a = _run(settings, a, target, 2 * np.log(scales[here] / origin))
            result[here] = 4 * np.pi * a
    return result


def _match(a: np.ndarray, log: float, pto: int, *, up: bool) -> np.ndarray:
    """Cross the threshold of a pole mass, where `log` is ln(Q²/m²)."""
    sign = 1 if up else -1
    terms = (1, sign * 2 / 3 * log, sign * (14 / 3 + 38 / 3 * log) + 4 / 9 * log**2)
    return a * np.polynomial.polynomial.polyval(a, terms[: pto + 1])


def _run(settings: TheorySettings, a: np.ndarray, nf: int, log: np.ndarray) -> np.ndarray:
    """Run by `log` in ln Q² at a fixed flavour number."""
    beta = betas(nf)[: settings.pto + 1]
    a = (_exact if settings.solution == "exact" else _expanded)(a, beta, log)
    return np.where((a > 0) & (a < LARGEST_ALPHAS / (4 * np.pi)), a, np.nan)


def _expanded(a: np.ndarray, beta: tuple[float, ...], log: np.ndarray) -> np.ndarray:
    """Expand about the one-loop solution, in the form that NNPDF's truncated theories use."""
    lo = a / (1 + beta[0] * a * log)
    if len(beta) == 1:
        return lo
    b1 = beta[1] / beta[0]
    nlo = lo * (1 + b1 * lo * np.log(lo / a))
    if len(beta) == 2:
        return nlo
    return lo * (1 + lo * (lo - a) * (beta[2] / beta[0] - b1**2) + b1 * nlo * np.log(nlo / a))


def _exact(a: np.ndarray, beta: tuple[float, ...], log: np.ndarray) -> np.ndarray:
    """Invert ln Q² = ∫ d(1/a) / (β₀ + β₁a + β₂a²) by Newton's method; NaN if there is no root."""
    nodes, weights = np.polynomial.legendre.leggauss(24)

    def slope(a: np.ndarray) -> np.ndarray:
        return -1 / (a * np.polynomial.polynomial.polyval(a, beta))

    step = np.zeros_like(log)  # ln of the ratio of the couplings.
    for _ in range(50):
        reached = step / 2 * (slope(a * np.exp(step[..., None] * (1 + nodes) / 2)) @ weights)
        change = np.clip((log - reached) / slope(a * np.exp(step)), -1, 1)
        step = step + change
        if not np.any(np.abs(change) > 1e-14):
            break
    return np.where(np.abs(change) < 1e-10, a * np.exp(step), np.nan)
