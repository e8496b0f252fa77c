"""The nodes on which the coefficient functions are sampled, and the samples.

A function of z that ends at z_max is sampled at z = u z_max, on nodes uniform in
t = ln(u/(1-u)). Times du/dt it is smooth in t, whatever its logarithms at either end.
"""

import numpy as np

from partonfit.qcd.tabulated import names, tabulated

LONG_T = np.arange(-17.5, 28.1, 0.5)
"""For the massless terms of O(αs³), whose ln⁵(1 − z) still counts at 1 − z = 10⁻⁸."""
T = LONG_T[LONG_T <= 18]
LOG_XI = np.arange(-5.0, 13.6, 0.5)
"""ln(Q²/m²), for the functions that depend on a mass other than through its logarithm."""

PARAMETERS = {
    "light": np.array([3.0, 6.0]),  # Linear in the number of flavours.
    "asy": np.linspace(LOG_XI[0], LOG_XI[-1], 3),  # Quadratic in ln(Q²/m²).
    "heavy": LOG_XI,
    "intrinsic": LOG_XI,
}
"""The nodes of each family's one parameter, up to O(αs²)."""

N3LO_PARAMETERS = PARAMETERS | {
    "light": np.array([3.0, 4.0, 5.0]),
    "asy": np.linspace(LOG_XI[0], LOG_XI[-1], 4),
    # The uncertainty of the massive terms has a cusp near Q² = 3m².
    "heavy": np.union1d(LOG_XI, np.arange(0, 2.5, 0.125)),
}
"""The same at O(αs³), where the polynomials are of one degree more."""


def parameters(family: str, order: int) -> np.ndarray:
    """Return the nodes of a family's parameter, at a power of αs/4π."""
    return (N3LO_PARAMETERS if order == 3 else PARAMETERS)[family]


def samples(family: str, name: str, order: int) -> np.ndarray | None:
    """Return [part, parameter, t] of a function that `scripts/tabulate.py` makes, or None for zero.

    The parts are the regular and the singular one, both times dz/dt, and the local one. The
    nodes are `T` or `LONG_T`.
    """
    key = f"{family}.{name}"
    lower, third = (key in names(file) for file in ("coefficients", "coefficients_n3lo"))
    if not (lower or third):
        raise KeyError(key)
    if order == 3:
        return tabulated("coefficients_n3lo", key).astype(float) if third else None
    table = tabulated("coefficients", key)[order] if lower else None
    return table if table is not None and table.any() else None
