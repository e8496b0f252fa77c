"""The sets of PDFs that a model may fit, and their rotation to the evolution basis."""

from typing import Literal

import numpy as np

from partonfit.qcd.flavours import EVOLUTION, PARTONS, TO_EVOLUTION

BasisName = Literal["EVOL", "NN31IC", "NN31PC", "FLAVOUR", "CCBAR_ASYMM"]
SumRules = Literal["ALL", "ALLBUTCSR", "MSR", "VSR", "NONE"]


def _evolution(*names: str) -> np.ndarray:
    return np.isin(EVOLUTION, names).astype(float)


def _partons(*names: str) -> np.ndarray:
    return TO_EVOLUTION @ np.isin(PARTONS, names)


_EVOL = {
    "sng": _evolution("Sigma", "T24", "T35"),
    "g": _evolution("g"),
    "v": _evolution("V", "V15", "V24", "V35"),
    "v3": _evolution("V3"),
    "v8": _evolution("V8"),
    "t3": _evolution("T3"),
    "t8": _evolution("T8"),
    "t15": _evolution("T15"),
}
_LIGHT = {name: column for name, column in _EVOL.items() if name != "t15"}
_NO_CHARM = _LIGHT | {"sng": _EVOL["sng"] + _EVOL["t15"]}

BASES: dict[str, dict[str, np.ndarray]] = {
    "EVOL": _EVOL,
    "NN31IC": _NO_CHARM | {"cp": -4 * _EVOL["t15"]},
    "NN31PC": _NO_CHARM,
    "FLAVOUR": {name: _partons(name) for name in ("u", "ubar", "d", "dbar", "s", "sbar", "g")}
    | {"c": _partons("c", "cbar")},
    "CCBAR_ASYMM": _EVOL | {"v": _evolution("V", "V24", "V35"), "v15": _evolution("V15")},
}
"""For each basis, what one unit of each fitted PDF adds to the 14 evolution PDFs."""


def rotation(basis: str) -> np.ndarray:
    """Return [evolution, fitted PDF]."""
    return np.column_stack(list(BASES[basis].values()))
