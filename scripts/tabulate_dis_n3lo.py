"""The O(αs³) coefficient functions of yadism, in the form of `tabulate_dis.py`."""

import functools
import itertools

import numpy as np
from scipy.special import expit
from tabulate_dis import CHANNELS, LOCAL, LOGS, REGULAR, continued, from_yadism
from yadism.coefficient_functions.light import fl_cc

from partonfit.qcd.dis.sampling import LONG_T, N3LO_PARAMETERS, T

Z, LONG_Z = expit(T), expit(LONG_T)
LIGHT = CHANNELS["light"] | {
    ("f2_nc", "fl_nc"): ("QuarkFL11", "GluonFL11"),
    ("f3_nc",): ("Valence",),
}
"""yadism's massless classes, by module."""

LOG_XI_MAX = 9.0
"""Above this ln ξ, the noise of yadism's massive tables exceeds their power corrections."""


@np.errstate(all="ignore")
def coefficients_n3lo() -> dict[str, np.ndarray]:
    """Return [part, parameter, t] for each function that `qcd/dis/terms.py` names at N3LO."""
    makers = {}
    for modules, names in LIGHT.items():
        for module, name in itertools.product(modules, names):
            makers[f"light.{module}.{name}"] = functools.partial(massless, module, name)
    for module, channel, nf in itertools.product(("f2_nc", "fl_nc"), ("Gluon", "Singlet"), (3, 4)):
        name = f"{module}.{channel}.nf{nf}"
        makers[f"asy.{name}"] = functools.partial(limit, module, channel, nf)
        makers[f"heavy.{name}"] = functools.partial(pair_production, module, channel, nf, 0)
        makers[f"heavy.{name}.error"] = functools.partial(error, module, channel, nf)
    tables = {}
    for key, make in makers.items():
        family = key.partition(".")[0]
        table = np.stack([make(value) for value in N3LO_PARAMETERS[family]], axis=1)
        z = LONG_Z if family == "light" else Z
        table[:LOCAL] *= z * (1 - z)  # This 1 − z is rounded as in the singular terms.
        # The massive terms are the bulk of the file, and are approximate.
        tables[key] = table.astype(np.float32 if family == "heavy" else float)
    return tables


def massless(module: str, name: str, nf: float) -> np.ndarray:
    """Return [part, z], with two faults of yadism's local terms mended."""
    if (module, name) == ("fl_cc", "NonSingletOdd"):
        # yadism gives its local term no nf. That term is the same as the even one's.
        table = massless(module, "NonSingletEven", nf)
        odd = fl_cc.NonSingletOdd(None, nf).N3LO()
        table[REGULAR] = [odd.reg(z, odd.args["reg"]) for z in LONG_Z]
        return table
    (table,) = from_yadism("light", module, name, nf, LONG_Z, orders=[3])
    if name.startswith("NonSinglet") and module != "fl_cc":
        # The singular term has 7.67505 nf² ln(1 − z)/(1 − z). Its integral has 1/2, not 1/5.
        table[LOCAL] += 7.67505 * (1 / 2 - 1 / 5) * nf**2 * np.log1p(-LONG_Z) ** 2
    return table


def limit(module: str, channel: str, nf: int, log_xi: float, z: np.ndarray = Z) -> np.ndarray:
    """Return [part, z]: the massless limit of a heavy pair, with all its powers of ln ξ."""
    names = [f"Asy{log}{channel}" for log in (*LOGS, "NNNLL")]
    return sum(from_yadism("asy", module, name, log_xi, z, [3], nf)[0] for name in names)


def pair_production(
    module: str, channel: str, nf: int, variation: int, log_xi: float
) -> np.ndarray:
    """Return [part, u] for a real heavy pair, at z = u z_max and times dz/du."""

    def massive(z: np.ndarray) -> np.ndarray:
        table = from_yadism("heavy", module, f"{channel}VV", log_xi, z, [3], nf, variation)
        return table[:, REGULAR]

    def far(z: np.ndarray) -> np.ndarray:
        return limit(module, channel, nf, log_xi, z)[:1]

    table = np.zeros((3, len(T)))
    if log_xi <= LOG_XI_MAX:
        table[REGULAR] = z_max(log_xi) * continued(massive, far, log_xi, z_max(log_xi) * Z)[0]
        return table
    # The power corrections keep the shape that they have at the edge, and fall as ln³ξ/ξ.
    edge = pair_production(module, channel, nf, variation, LOG_XI_MAX)[REGULAR]
    edge -= z_max(LOG_XI_MAX) * limit(module, channel, nf, LOG_XI_MAX, z_max(LOG_XI_MAX) * Z)[0]
    fall = (log_xi / LOG_XI_MAX) ** 3 * np.exp(LOG_XI_MAX - log_xi)
    table[REGULAR] = z_max(log_xi) * far(z_max(log_xi) * Z)[0] + fall * edge
    return table


def error(module: str, channel: str, nf: int, log_xi: float) -> np.ndarray:
    """Return half the width of the band around `pair_production`."""
    upper, lower = (pair_production(module, channel, nf, side, log_xi) for side in (1, -1))
    return (upper - lower) / 2


def z_max(log_xi: float) -> float:
    """Return the threshold of a pair."""
    return 1 / (1 + 4 * np.exp(-log_xi))
