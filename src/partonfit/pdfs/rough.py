"""Protons of about the right shape at 1 to 2 GeV, for probing FK tables before a fit."""

import numpy as np

from partonfit.qcd.flavours import PARTONS, TO_EVOLUTION

_SHAPES = {
    **dict.fromkeys(("ubar", "dbar", "sbar"), (0.15, -0.15, 7.0)),
    **{"u": (3.6, 0.7, 3.1), "d": (2.1, 0.7, 4.1), "g": (2.0, 0.0, 5.0)},
}
"""(A, a, b) of A x^a (1-x)^b. The quarks' entries are their valence parts."""


def rough_protons(x: np.ndarray, count: int) -> np.ndarray:
    """Return xf[count, 14, x] in the evolution basis: one proton, then variations of it."""
    rng = np.random.default_rng(0)
    xf = np.zeros((count, 14, len(x)))
    for parton, (size, small, large) in _SHAPES.items():
        a, b, c = rng.normal(size=(3, count, 1)) * (np.arange(count) > 0)[:, None]
        power = x ** (small + 0.03 * b) * (1 - x) ** (large + 0.7 * c)
        xf[:, PARTONS.index(parton)] = size * np.exp(0.15 * a) * power
    for quark in "uds":
        xf[:, PARTONS.index(quark)] += xf[:, PARTONS.index(f"{quark}bar")]
    return TO_EVOLUTION @ xf
