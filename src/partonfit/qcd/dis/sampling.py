"""yadism's coefficient functions, sampled on fixed nodes.

A function of z that ends at z_max is sampled at z = u z_max, on nodes uniform in
t = ln(u/(1-u)). Times du/dt it is smooth in t, whatever its logarithms at either end.
"""

import functools
import importlib
import itertools
from collections.abc import Sequence
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.special import expit

from partonfit.cache import Arrays, cached
from partonfit.qcd.child import uncompiled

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

_LOGS = ("LL", "NLL", "NNLL")
_ETA_MAX = 1e7
"""LeProHQ loses its digits at higher s/4m², where z C(z) has reached its limit."""

CHANNELS: dict[str, dict[tuple[str, ...], Sequence[str]]] = {
    "light": {
        ("f2_cc", "fl_cc"): ("Gluon", "Singlet"),
        ("f2_cc", "fl_cc", "f3_cc"): ("NonSingletEven", "NonSingletOdd"),
    },
    "asy": {
        ("f2_nc", "fl_nc"): [f"Asy{log}{c}" for log in _LOGS for c in ("Gluon", "Singlet")],
        ("f2_nc", "fl_nc", "f3_nc"): [
            *(f"Asy{log}NonSinglet" for log in _LOGS),
            *("AsyLLIntrinsic", "AsyNLLIntrinsicMatching", "AsyNLLIntrinsicLight"),
        ],
        ("f2_cc", "fl_cc", "f3_cc"): ("AsyQuark", "AsyGluon"),
    },
    "heavy": {
        ("f2_nc", "fl_nc"): ("GluonVV", "GluonAA", "SingletVV", "SingletAA"),
        ("f2_nc", "fl_nc", "f3_nc"): ("NonSinglet",),
        ("f2_cc", "fl_cc", "f3_cc"): ("NonSinglet", "Gluon"),
    },
    "intrinsic": {
        ("f2_nc", "fl_nc"): ("Splus", "Sminus"),
        ("f3_nc",): ("Rplus", "Rminus"),
        ("f2_cc", "fl_cc"): ("Splus",),
        ("f3_cc",): ("Rplus",),
    },
}
"""yadism's classes, by family and module."""


@functools.cache
def samples() -> Arrays:
    """Return [order, part, parameter, t] under "family.module.Class", for all `CHANNELS`."""
    versions = [version(package) for package in ("yadism", "LeProHQ")]
    return cached(
        "coefficients", versions, lambda: uncompiled(_tabulate), code=["qcd/dis/sampling.py"]
    )


def _tabulate() -> Arrays:
    tables = {}
    for family, channels in CHANNELS.items():
        for modules, names in channels.items():
            for module, name in itertools.product(modules, names):
                source = importlib.import_module(f"yadism.coefficient_functions.{family}.{module}")
                channel = getattr(source, name)
                rows = [_sample(channel, family, module, value) for value in PARAMETERS[family]]
                tables[f"{family}.{module}.{name}"] = np.stack(rows, axis=2)
    return tables


@np.errstate(all="ignore")
def _sample(channel: Any, family: str, module: str, parameter: float) -> np.ndarray:
    """Return [order, part, t]: the regular and singular parts times dz/dt, and the local one."""
    xi = np.exp(parameter)
    point = SimpleNamespace(x=1e-9, Q2=xi)  # In units of the mass, and above every threshold.
    neutral = module.endswith("nc")
    if family == "light":
        function = channel(point, parameter)
    elif family == "intrinsic":
        function = channel(point, 3, m1sq=1.0, **({"m2sq": 1.0} if neutral else {}))
    else:
        function = channel(point, 3, m2hq=1.0)
    z, jacobian = expit(T), expit(T) * expit(-T)
    pair = family == "heavy" and neutral
    if pair:
        t = np.maximum(T, np.log((1 + xi / 4) / _ETA_MAX))
        z, jacobian = np.array([expit(t), expit(t) * expit(-t)]) / (1 + 4 / xi)
    table = np.zeros((3, 3, len(T)))
    for order in range(3):
        distribution = function[order]()
        for index, part in enumerate(("reg", "sing", "loc")):
            if evaluate := getattr(distribution, part, None):
                nodes = z[:1] if pair and part == "loc" else z  # That one is a constant.
                table[order, index] = [evaluate(node, distribution.args[part]) for node in nodes]
    table[:, :2] *= jacobian
    if pair and channel.__name__ == "NonSinglet":
        table[~np.isfinite(table)] = 0  # It cancels to nothing at both ends, and there gives NaN.
    return table
