"""The nodes on which the coefficient functions are sampled, and the samples.

A function of z that ends at z_max is sampled at z = u z_max, on nodes uniform in
t = ln(u/(1-u)). Times du/dt it is smooth in t, whatever its logarithms at either end.
"""

import numpy as np

from partonfit.qcd.tabulated import tabulated

T = np.arange(-17.5, 18.1, 0.5)
LOG_XI = np.arange(-5.0, 13.6, 0.5)
"""ln(Q²/m²), for the functions that depend on a mass other than through its logarithm."""

PARAMETERS = {
    "light": np.array([3.0, 6.0]),  # Linear in the number of flavours.
    "asy": np.linspace(LOG_XI[0], LOG_XI[-1], 3),  # Quadratic in ln(Q²/m²).
    "heavy": LOG_XI,
    "intrinsic": LOG_XI,
}
"""The nodes of each family's one parameter."""


def samples(family: str, name: str) -> np.ndarray:
    """Return [order, part, parameter, t] of a function that `scripts/tabulate_dis.py` lists.

    The parts are the regular and the singular one, both times dz/dt, and the local one.
    """
    return tabulated("coefficients", f"{family}.{name}")
