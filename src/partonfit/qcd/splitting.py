"""Splitting functions and matching elements on the Mellin contour, tabulated from `ekore`."""

import functools
from importlib.metadata import version

import numpy as np

from partonfit.cache import Arrays, cached
from partonfit.qcd.child import uncompiled
from partonfit.qcd.mellin import NODES

_LOGS = (-1.0, 0.0, 1.0)


def anomalous_dimensions(nf: int) -> np.ndarray:
    """Return γ[order, sector, k, 2, 2], where df/d ln Q² = −Σ a^(order+1) γ f.

    Sector 0 acts on (Σ, g). The plus, minus and valence sectors follow; they use the first
    diagonal element alone, so that one solver serves all four.
    """
    return _table()["gamma"][nf - 3]


def matching_elements(log: float) -> np.ndarray:
    """Return A[order, k, 5, 5] of a^(order+1) at ln(Q²/m²) = `log`, for a pole mass.

    They act on the gluon, the light singlet, h⁺, any light non-singlet and h⁻.
    """
    below, centre, above = _table()["matching"]  # Each is quadratic in the logarithm.
    return centre + log * (above - below) / 2 + log**2 * ((above + below) / 2 - centre)


@functools.cache
def _table() -> Arrays:
    compute = functools.partial(uncompiled, _tabulate)
    return cached("splitting", (NODES, version("eko")), compute, code=["qcd/splitting.py"])


def _tabulate() -> Arrays:
    from ekore import harmonics
    from ekore.anomalous_dimensions.unpolarized.space_like import as1, as2, as3
    from ekore.operator_matrix_elements.unpolarized import space_like as elements

    gamma = np.zeros((4, 3, 4, len(NODES), 2, 2), dtype=complex)
    matching = np.zeros((len(_LOGS), 2, len(NODES), 5, 5), dtype=complex)
    for k, n in enumerate(NODES):
        # Harmonic sums continue differently from even and odd moments, so each has its cache.
        even, odd = harmonics.cache.reset(), harmonics.cache.reset()
        for nf in range(3, 7):
            g = gamma[nf - 3, :, :, k]
            g[0, 0] = as1.gamma_singlet(n, even, nf)
            g[0, 1:, 0, 0] = as1.gamma_ns(n, even)
            for order, loops in ((1, as2), (2, as3)):
                g[order, 0] = loops.gamma_singlet(n, nf, even)
                g[order, 1, 0, 0] = loops.gamma_nsp(n, nf, even)
                g[order, 2:, 0, 0] = loops.gamma_nsm(n, nf, odd)
            g[2, 3, 0, 0] = as3.gamma_nsv(n, nf, odd)
        for i, log in enumerate(_LOGS):  # To two loops these do not depend on nf.
            matching[i, :, k, :3, :3] = elements.A_singlet((2, 0), n, 3, log, False)
            matching[i, :, k, 3:, 3:] = elements.A_non_singlet((2, 0), n, 3, log)
    return {"gamma": gamma, "matching": matching}
