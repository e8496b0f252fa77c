"""The DIS coefficient functions of yadism and LeProHQ, on the nodes of `qcd/dis/sampling.py`.

Where a massive function of theirs does not tend to its massless limit, it is mended here, and
docs/dis.md lists how. Orders count powers of αs/4π, ξ = Q²/m², and η = s/4m² − 1.
"""

import functools
import importlib
import itertools
from collections.abc import Callable, Sequence
from types import SimpleNamespace

import LeProHQ
import numpy as np
from massive_gluon import CF, mended_cg1
from scipy.special import expit

from partonfit.qcd.dis.sampling import PARAMETERS, T

TR = 1 / 2
REGULAR, SINGULAR, LOCAL = range(3)
LOGS = ("LL", "NLL", "NNLL")

ETA_MAX = 1e5
"""LeProHQ's tables of the O(αs²) terms end here."""

CHANNELS: dict[str, dict[tuple[str, ...], Sequence[str]]] = {
    "light": {
        ("f2_cc", "fl_cc"): ("Gluon", "Singlet"),
        ("f2_cc", "fl_cc", "f3_cc"): ("NonSingletEven", "NonSingletOdd"),
    },
    "asy": {
        ("f2_nc", "fl_nc"): [f"Asy{log}{c}" for log in LOGS for c in ("Gluon", "Singlet")],
        ("f2_nc", "fl_nc", "f3_nc"): [
            *(f"Asy{log}NonSinglet" for log in LOGS),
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


@np.errstate(all="ignore")
def coefficients() -> dict[str, np.ndarray]:
    """Return [order, part, parameter, t] for "family.module.Class" and for "heavy.FormFactor"."""
    tables = {"heavy.FormFactor": np.stack([form_factor(v) for v in PARAMETERS["heavy"]], axis=2)}
    for family, channels in CHANNELS.items():
        for modules, names in channels.items():
            for module, name in itertools.product(modules, names):
                rows = [sample(family, module, name, value) for value in PARAMETERS[family]]
                tables[f"{family}.{module}.{name}"] = np.stack(rows, axis=2)
    return tables


def sample(family: str, module: str, name: str, parameter: float) -> np.ndarray:
    """Return [order, part, t]: the regular and singular parts times dz/dt, and the local one."""
    z, jacobian = expit(T), expit(T) * expit(-T)
    if family == "heavy" and module.endswith("nc"):
        z_max = 1 / (1 + 4 * np.exp(-parameter))
        table = np.zeros((3, 3, len(T)))
        table[:, REGULAR] = z_max * pair_production(module, name, parameter, z_max * z)
    elif family == "asy":
        table = massless_limit(module, name, parameter, z)
    else:
        table = from_yadism(family, module, name, parameter, z)
    table[:, :LOCAL] *= jacobian
    if family == "intrinsic" and module.endswith("nc"):
        # Radiation from a massive quark peaks at 1 − z = 1/ξ, and falls as exp(−t) beyond. What
        # lies past the last node acts as a δ(1 − z).
        table[:, LOCAL] += table[:, REGULAR, -1:]
    return table


def from_yadism(
    family: str,
    module: str,
    name: str,
    parameter: float,
    z: np.ndarray,
    orders: Sequence[int] = (0, 1, 2),
    nf: int = 3,
    variation: int = 0,
) -> np.ndarray:
    """Return [order, part, z] as yadism has it. The parameter is nf, or ln ξ if there is a mass.

    Only the massive terms of O(αs³) depend on `nf` and `variation`.
    """
    source = importlib.import_module(f"yadism.coefficient_functions.{family}.{module}")
    channel = getattr(source, name)
    # In units of the mass, and above every threshold.
    point = SimpleNamespace(x=1e-9, Q2=np.exp(parameter))
    neutral = module.endswith("nc")
    if family == "light":
        function = channel(point, parameter)
    elif family == "intrinsic":
        function = channel(point, 3, m1sq=1.0, **({"m2sq": 1.0} if neutral else {}))
    elif neutral:
        function = channel(point, nf, m2hq=1.0, n3lo_cf_variation=variation)
    else:
        function = channel(point, nf, m2hq=1.0)
    # The local part of pair production is virtual, and `form_factor` takes its place.
    parts = ("reg",) if family == "heavy" and neutral else ("reg", "sing", "loc")
    table = np.zeros((len(orders), 3, len(z)))
    for row, order in zip(table, orders, strict=True):
        distribution = function[order]()
        for index, part in enumerate(parts):
            if evaluate := getattr(distribution, part, None):
                row[index] = [evaluate(node, distribution.args[part]) for node in z]
    return table


def form_factor(log_xi: float) -> np.ndarray:
    """Return [order, part, t]: a virtual heavy pair in the vertex of a light quark.

    It is the same for the vector and the axial current, and so for F₂ and xF₃. The Adler sum rule
    fixes it: it cancels the first moment of the real pairs in F₂.
    """
    table = np.zeros((3, 3, len(T)))
    table[2, LOCAL] = -LeProHQ.Adler("F2", "VV", np.exp(log_xi))
    return table


def massless_limit(module: str, name: str, log_xi: float, z: np.ndarray) -> np.ndarray:
    """Return [order, part, z]: one power of ln ξ in the limit of a massive function."""
    if (module, name) != ("f3_nc", "AsyNLLNonSinglet"):
        return from_yadism("asy", module, name, log_xi, z)
    # This logarithm has two sources. The matching of the quark's PDF is the same as in F₂. The
    # matching of αs gives (4/3) TR ln ξ times the O(αs) coefficient, which is 2 CF (1 + z) below
    # that of F₂. yadism has the first with the opposite sign, and lacks the second.
    table = from_yadism("asy", "f2_nc", name, log_xi, z)
    table[2, REGULAR] -= 4 / 3 * TR * log_xi * 2 * CF * (1 + z)
    return table


def pair_production(module: str, name: str, log_xi: float, z: np.ndarray) -> np.ndarray:
    """Return [order, z] for a real heavy pair, at any energy."""
    channel = name.removesuffix("VV").removesuffix("AA")

    def limit(z: np.ndarray) -> np.ndarray:
        total = sum(massless_limit(module, f"Asy{log}{channel}", log_xi, z) for log in LOGS)
        return total[:, REGULAR] + total[:, SINGULAR]

    return continued(functools.partial(inside_the_tables, module, name, log_xi), limit, log_xi, z)


def continued(massive: Callable, limit: Callable, log_xi: float, z: np.ndarray) -> np.ndarray:
    """Return `massive`(z) as [order, z], continued beyond the end of its tables.

    Beyond `ETA_MAX` the function is its massless limit plus a power correction. That correction
    goes as 1/z at high energy, so z times it keeps the value that it has at the edge.
    """
    z_edge = 1 / (1 + 4 * (1 + ETA_MAX) * np.exp(-log_xi))
    inside, beyond = np.append(z_edge, z[z > z_edge]), np.append(z_edge, z[z <= z_edge])
    near, far = massive(inside), limit(beyond)
    far = far + (near[:, :1] - far[:, :1]) * z_edge / beyond
    return np.concatenate([far[:, 1:], near[:, 1:]], axis=1)


def inside_the_tables(module: str, name: str, log_xi: float, z: np.ndarray) -> np.ndarray:
    """Return [order, z] for a real heavy pair, up to `ETA_MAX`."""
    table = from_yadism("heavy", module, name, log_xi, z)[:, REGULAR]
    xi = np.exp(log_xi)
    if name == "NonSinglet":
        table[~np.isfinite(table)] = 0  # It cancels to nothing at threshold, and there gives NaN.
    elif name.startswith("Gluon"):
        for node, eta in enumerate(xi / 4 * (1 / z - 1) - 1):
            arguments = (module[:2].upper(), name[-2:], xi, eta)
            if eta > 0:  # Rounding can put the last nodes below threshold.
                scaling = mended_cg1(*arguments) + log_xi * LeProHQ.cgBar1(*arguments)
                table[2, node] = 16 * np.pi * xi / z[node] * scaling
    return table
