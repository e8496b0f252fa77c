"""Splitting functions and matching elements on the Mellin contour, tabulated from `ekore`."""

import numpy as np

from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.tabulated import tabulated

LOGS = {2: (-1.0, 0.0, 1.0), 3: (-1.5, -0.5, 0.5, 1.5)}
"""Loops -> the ln(Q²/m²) at which matching elements are stored. They are of that degree in it."""

VARIED = ((0, 1, 1), (0, 1, 0), (0, 0, 1), (0, 0, 0), (1, 0, 0), (2, 0, 0), (3, 0, 0))
"""The (sector, row, column) in γ of each digit of `TheorySettings.n3lo_splitting`."""


def anomalous_dimensions(settings: TheorySettings, nf: int) -> np.ndarray:
    """Return γ[order, sector, k, 2, 2] to a theory's order, where df/d ln Q² = −Σ a^(order+1) γ f.

    Sector 0 acts on (Σ, g). The plus, minus and valence sectors follow; they use the first
    diagonal element alone, so that one solver serves all four.
    """
    exact = tabulated("splitting", "gamma")[nf - 3]
    if settings.pto < len(exact):
        return exact[: settings.pto + 1]
    variants = tabulated("splitting_n3lo", "gamma")[nf - 3]
    approximate = np.zeros_like(exact[0])
    for variant, (sector, row, column) in zip(settings.n3lo_splitting, VARIED, strict=True):
        approximate[sector, :, row, column] = variants[variant, sector, :, row, column]
    return np.array([*exact, approximate])


def matching_elements(loops: int, light: int, log: float) -> np.ndarray:
    """Return A[order, k, 6, 6] of a^(order+1), from `light` flavours to one more.

    They hold at ln(Q²/m²) = `log`, for a pole mass. They act on the gluon, the light singlet, h⁺,
    a light non-singlet of q + q̄, h⁻, and any light q − q̄.
    """
    terms = _at(log, LOGS[2], tabulated("splitting", "matching"))
    if loops > len(terms):
        third = _at(log, LOGS[3], tabulated("splitting_n3lo", "matching")[light - 3])
        terms = np.array([*terms, third])
    return terms[:loops]


def _at(log: float, nodes: tuple[float, ...], values: np.ndarray) -> np.ndarray:
    """Return the polynomial through values[node, ...]."""
    weights = [np.prod([(log - b) / (a - b) for b in nodes if b != a]) for a in nodes]
    return np.tensordot(weights, values, 1)
