"""The running coupling. Series are in a = αs/4π, with da/d ln Q² = −β₀a² − β₁a³ − …"""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError
from partonfit.qcd.flavours import squared_charges
from partonfit.qcd.series import reciprocal, reversion
from partonfit.qcd.settings import TheorySettings

LARGEST_ALPHAS = 2.0
"""Beyond this the Landau pole is too near for any result to have a meaning."""

_ZETA2, _ZETA3 = np.pi**2 / 6, 1.2020569031595942


def betas(nf: int) -> tuple[float, ...]:
    """Return β₀ to β₃."""
    return (
        11 - 2 * nf / 3,
        102 - 38 * nf / 3,
        2857 / 2 - 5033 * nf / 18 + 325 * nf**2 / 54,
        (149753 / 6 + 3564 * _ZETA3)
        - (1078361 / 162 + 6508 / 27 * _ZETA3) * nf
        + (50065 / 162 + 6472 / 81 * _ZETA3) * nf**2
        + 1093 / 729 * nf**3,
    )


def running(settings: TheorySettings, nf: int) -> np.ndarray:
    """Return the terms of β with which a theory's coupling runs."""
    beta = np.array(betas(nf)[: settings.pto + 1])
    if settings.qed:  # The term of order α·αs² is so small that α need not run in it.
        beta[0] -= squared_charges(nf).sum() * settings.alphaqed / (4 * np.pi)
    return beta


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


def derivative(size: int, power: int, nf: int) -> np.ndarray:
    """Return the matrix of −d/d ln Q² on the `size` terms of Σ terms[k]·a^(power + k)."""
    beta, matrix = betas(nf), np.zeros((size, size))
    for row, column in zip(*np.tril_indices(size, -1), strict=True):
        matrix[row, column] = (power + column) * beta[row - column - 1]
    return matrix


def reexpand(terms: np.ndarray, power: int, nf: int, xi: float) -> np.ndarray:
    """Rewrite Σ terms[k]·a(Q)^(power + k) as a series in a(xi·Q), by Taylor's formula in ln Q²."""
    step = 2 * np.log(xi) * derivative(len(terms), power, nf)
    matrix = taylor = np.eye(len(terms))
    for n in range(1, len(terms)):
        taylor = step @ taylor / n
        matrix = matrix + taylor
    return np.tensordot(matrix, terms, 1)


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
                light = min(before, after)
                log = 2 * np.log(origin / settings.masses[light - 3])
                terms = (decoupling if after > before else _recoupling)(light, log)
                a = a * np.polynomial.polynomial.polyval(a, terms[: settings.pto + 1])
            here = flavours == target
            a = _run(settings, a, target, 2 * np.log(scales[here] / origin))
            result[here] = 4 * np.pi * a
    return result


def decoupling(light: int, log: float) -> np.ndarray:
    """Return a(`light` + 1)/a(`light`) as a series in a(`light`), at ln(Q²/m²) for a pole mass.

    The terms are those of Chetyrkin, Kniehl and Steinhauser (hep-ph/9706430).
    """
    constant = 58933 / 1944 + 128 / 3 * _ZETA2 * (1 + np.log(2) / 3) + 80507 / 432 * _ZETA3
    constant -= (2479 / 486 + 64 / 9 * _ZETA2) * light
    return np.array(
        [
            1,
            2 / 3 * log,
            14 / 3 + 38 / 3 * log + 4 / 9 * log**2,
            constant + (8941 - 409 * light) / 27 * log + 511 / 9 * log**2 + 8 / 27 * log**3,
        ]
    )


@functools.lru_cache(maxsize=64)
def _recoupling(light: int, log: float) -> np.ndarray:
    """Return the inverse of `decoupling`, as a series in a(`light` + 1)."""
    return reversion(decoupling(light, log))


def _run(settings: TheorySettings, a: np.ndarray, nf: int, log: np.ndarray) -> np.ndarray:
    """Run by `log` in ln Q² at a fixed flavour number."""
    a = (_exact if settings.solution == "exact" else _expanded)(a, running(settings, nf), log)
    return np.where((a > 0) & (a < LARGEST_ALPHAS / (4 * np.pi)), a, np.nan)


def _expanded(a0: np.ndarray, beta: np.ndarray, log: np.ndarray) -> np.ndarray:
    """Expand about the one-loop solution, in the form that NNPDF's truncated theories use.

    With β₀/β(a) = 1 + Σ cₖaᵏ, the exact solution obeys a = lo·(1 − a Σ cₖ ∫ aᵏ⁻² da), with
    integrals from `a0`. Each order puts the lower ones into the right-hand side.
    """
    c = reciprocal(beta[1:, None, None] / beta[0]).ravel()
    orders = [a0 / (1 + beta[0] * a0 * log)]
    for _ in c:
        total = 1.0
        for k, a in reversed(list(enumerate(reversed(orders)))):
            total = total - c[k] * a * ((a**k - a0**k) / k if k else np.log(a / a0))
        orders.append(orders[0] * total)
    return orders[-1]


def _exact(a: np.ndarray, beta: np.ndarray, log: np.ndarray) -> np.ndarray:
    """Invert ln Q² = ∫ d(1/a) / (β₀ + β₁a + …) by Newton's method; NaN if there is no root."""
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
