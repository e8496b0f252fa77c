"""Structure functions as sums of coefficient functions, each with its partons and its order.

With the pieces' common parts cancelled, FONLL is the massless structure function plus, for charm
and for bottom, (massive − its massless limit), in the scheme where that quark is not active.
The limit is subtracted only where the massless structure function includes the quark.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from partonfit.qcd.dis.couplings import PARTON, QUARKS, born, conjugate, neutral, singlet, two_lines
from partonfit.qcd.dis.observable import Observable
from partonfit.qcd.flavours import PIDS
from partonfit.qcd.settings import TheorySettings

_MODULES = {"F2": "f2", "FL": "fl", "xF3": "f3"}


@dataclass(frozen=True, eq=False)
class Term:
    """One coefficient function's contribution to one structure function."""

    family: str
    name: str
    """The function, as `sampling.samples` names it."""
    partons: np.ndarray
    """[point, parton]: the weight of each xf."""
    kinematics: Literal["massless", "pair", "single", "intrinsic"] = "massless"
    """Which heavy quarks take part, and so how their mass rescales x."""


def rescaled(kinematics: str, x: np.ndarray, xi: np.ndarray) -> np.ndarray:
    """Return the smallest momentum fraction that contributes at `x`, for ξ = Q²/m²."""
    match kinematics:
        case "pair":
            return x * (1 + 4 / xi)
        case "single":
            return x * (1 + 1 / xi)
        case "intrinsic":
            return x * (1 + np.sqrt(1 + 4 / xi)) / 2
    return x


def massless(
    observable: Observable, q2: np.ndarray, nf: int, settings: TheorySettings, function: str
) -> Iterator[Term]:
    """Yield the terms for `nf` massless quarks. They serve neutral and charged currents alike."""
    quarks = [quark for quark in QUARKS[observable.flavour] if quark <= nf]
    weights = born(observable, function, quarks, q2, settings)
    module = f"{_MODULES[function]}_cc"
    yield Term("light", f"{module}.NonSingletEven", (weights + conjugate(weights)) / 2)
    yield Term("light", f"{module}.NonSingletOdd", (weights - conjugate(weights)) / 2)
    if function != "xF3":
        mean = weights.sum(axis=1) / (2 * nf)
        yield Term("light", f"{module}.Gluon", np.outer(mean, PARTON[21]))
        yield Term("light", f"{module}.Singlet", np.outer(mean, singlet(nf)))
    if settings.order != "N3LO":
        return
    if function == "xF3":
        valence = singlet(nf) * np.sign(PIDS)
        yield Term("light", "f3_nc.Valence", np.outer(weights @ valence / (2 * nf), valence))
    elif observable.current != "CC":
        struck = np.zeros_like(weights)
        for quark in quarks:
            coupling = two_lines(observable, quark, nf, q2, settings)
            struck += np.outer(coupling, PARTON[quark] + PARTON[-quark])
        module, mean = f"{_MODULES[function]}_nc", struck.sum(axis=1) / (2 * nf)
        yield Term("light", f"{module}.QuarkFL11", struck)
        yield Term("light", f"{module}.GluonFL11", np.outer(mean, PARTON[21]))


def mass_correction(
    observable: Observable,
    q2: np.ndarray,
    heavy: int,
    active: np.ndarray,
    settings: TheorySettings,
    function: str,
) -> Iterator[Term]:
    """Yield the massive terms of quark `heavy`, less their limit at points where it is `active`."""
    stem = _MODULES[function]
    subtract = -1.0 * active[:, None]
    # FONLL-B subtracts only the logarithms that NLO evolution resums.
    logs = ("LL", "NLL", "NNLL")[: settings.pto + 1]
    if observable.current != "CC":
        # The boson strikes a lighter quark, whose gluon turns into a real or a virtual heavy pair.
        lighter = [quark for quark in QUARKS[observable.flavour] if quark < heavy]
        weights = born(observable, function, lighter, q2, settings)
        yield Term("heavy", f"{stem}_nc.NonSinglet", weights, "pair")
        if function != "FL":  # The virtual pair multiplies the Born term, which F_L lacks.
            yield Term("heavy", "FormFactor", weights)
        for log in logs:
            yield Term("asy", f"{stem}_nc.Asy{log}NonSinglet", subtract * weights)
    if heavy not in QUARKS[observable.flavour]:
        return
    weights = born(observable, function, [heavy], q2, settings)
    from_light, from_heavy = weights * singlet(heavy - 1), weights * (1 - singlet(heavy - 1))
    if observable.current == "CC":
        # In xF₃ the gluon takes the sign of the light parton that the boson can absorb.
        gluon = np.outer(from_light.sum(axis=1), PARTON[21])
        yield Term("heavy", f"{stem}_cc.NonSinglet", from_light, "single")
        yield Term("heavy", f"{stem}_cc.Gluon", gluon, "single")
        yield Term("asy", f"{stem}_cc.AsyQuark", subtract * from_light)
        yield Term("asy", f"{stem}_cc.AsyGluon", subtract * gluon)
    elif function != "xF3":
        couplings = neutral(observable, heavy, q2, settings)
        for channel, partons in (("Gluon", PARTON[21]), ("Singlet", singlet(heavy - 1))):
            vv, aa = (np.outer(couplings[vertices], partons) for vertices in ("VV", "AA"))
            yield Term("heavy", f"{stem}_nc.{channel}VV", vv, "pair")
            yield Term("heavy", f"{stem}_nc.{channel}AA", aa, "pair")
            for log in logs:
                yield Term("asy", f"{stem}_nc.Asy{log}{channel}", subtract * (vv + aa))
            if settings.order == "N3LO":
                # The vector term stands in for the axial one, which has the same limit.
                name = f"{stem}_nc.{channel}.nf{heavy - 1}"
                yield Term("heavy", name, vv + aa, "pair")
                yield Term("heavy", f"{name}.error", settings.n3lo_massive * (vv + aa), "pair")
                yield Term("asy", name, subtract * (vv + aa))
    if heavy <= settings.quarks(heavy - 1):
        yield from _intrinsic(observable, function, q2, heavy, from_heavy, settings)
        for name in ("AsyLLIntrinsic", "AsyNLLIntrinsicMatching", "AsyNLLIntrinsicLight"):
            yield Term("asy", f"{stem}_nc.{name}", subtract * from_heavy)


def _intrinsic(
    observable: Observable,
    function: str,
    q2: np.ndarray,
    heavy: int,
    weights: np.ndarray,
    settings: TheorySettings,
) -> Iterator[Term]:
    """Yield the terms in which the boson strikes a massive quark of the proton."""
    odd = function == "xF3"
    stem, letter = _MODULES[function], "R" if odd else "S"
    if observable.current == "CC":
        yield Term("intrinsic", f"{stem}_cc.{letter}plus", weights)
        return
    c = neutral(observable, heavy, q2, settings)
    difference = c["VA"] - c["AV"] if odd else c["VV"] - c["AA"]
    partons = np.outer(difference, PARTON[heavy] + (-1 if odd else 1) * PARTON[-heavy])
    yield Term("intrinsic", f"{stem}_nc.{letter}plus", weights, "intrinsic")
    yield Term("intrinsic", f"{stem}_nc.{letter}minus", partons, "intrinsic")
