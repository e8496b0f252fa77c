"""The input of the Les Houches evolution benchmark (hep-ph/0204316)."""

import numpy as np

from partonfit.qcd.flavours import PIDS, TO_EVOLUTION


def toy_pdf(x, charm=0.0):
    """Return xf[evolution basis, x], with a valence-like charm of that size if asked."""
    dbar = 0.1939875 * x**-0.1 * (1 - x) ** 6
    ubar = (1 - x) * dbar
    xf = dict.fromkeys(PIDS, 0 * x) | {-1: dbar, -2: ubar, 21: 1.7 * x**-0.1 * (1 - x) ** 5}
    xf[1] = dbar + 3.06432 * x**0.8 * (1 - x) ** 4
    xf[2] = ubar + 5.1072 * x**0.8 * (1 - x) ** 3
    xf[3] = xf[-3] = 0.2 * (ubar + dbar)
    xf[4] = xf[-4] = charm * x**2 * (1 - x) ** 4
    return TO_EVOLUTION @ np.array(list(xf.values()))


def columns(f):
    """Return the combinations that the benchmark lists, from xf by PDG number."""
    result = {"L_m": f[-1] - f[-2], "L_p": 2 * (f[-1] + f[-2]), "g": f[21]}
    for pid, quark in enumerate("duscb", start=1):
        result |= {f"{quark}_v": f[pid] - f[-pid], f"{quark}_p": f[pid] + f[-pid]}
    return result
