"""Splitting functions and matching elements on the Mellin contour, tabulated from `ekore`."""

import numpy as np

from partonfit.qcd.tabulated import tabulated

LOGS = (-1.0, 0.0, 1.0)
"""The values of ln(Q²/m²) at which the matching elements, which are quadratic in it, are stored."""


def anomalous_dimensions(nf: int) -> np.ndarray:
    """Return γ[order, sector, k, 2, 2], where df/d ln Q² = −Σ a^(order+1) γ f.

    Sector 0 acts on (Σ, g). The plus, minus and valence sectors follow; they use the first
    diagonal element alone, so that one solver serves all four.
    """
    return tabulated("splitting", "gamma")[nf - 3]


def matching_elements(log: float) -> np.ndarray:
    """Return A[order, k, 5, 5] of a^(order+1) at ln(Q²/m²) = `log`, for a pole mass.

    They act on the gluon, the light singlet, h⁺, any light non-singlet and h⁻.
    """
    below, centre, above = tabulated("splitting", "matching")
    return centre + log * (above - below) / 2 + log**2 * ((above + below) / 2 - centre)
