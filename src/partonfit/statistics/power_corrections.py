"""The covariance of unknown power corrections, in the form that NNPDF uses.

A prediction T becomes T (1 + h(x)/Q²) in DIS, T (1 + h(y)/pT) for jets and T (1 + h/m_jj) for
dijets. Each h is piecewise linear, and its value at each node is an independent source of error.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from partonfit.data import Measurement, slices
from partonfit.errors import PartonfitError, warn
from partonfit.qcd.dis.observable import Observable
from partonfit.qcd.quadrature import gauss
from partonfit.support.schema import Settings
from partonfit.theory.sources.builtin.catalogue import OPERANDS

MAX_NODES = 50

_Shifts = dict[str, np.ndarray]
"""The name of a function h -> the relative shift[point, node] that each of its nodes causes."""


class PiecewiseLinear(Settings):
    """The uncertainty of a function that is linear between its nodes, and zero outside them."""

    nodes: tuple[float, ...] = Field(min_length=2, max_length=MAX_NODES)
    """Where the function's values are free, in increasing order."""
    errors: tuple[float, ...]
    """The standard deviation of its value at each node."""

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        if len(self.errors) != len(self.nodes):
            raise ValueError(f"there are {len(self.nodes)} nodes, but {len(self.errors)} errors")
        if any(low >= high for low, high in pairwise(self.nodes)):
            raise ValueError("the nodes must increase")
        return self

    def at(self, values: np.ndarray) -> np.ndarray:
        """Return [value, node]: the function with one node moved by its error, and the rest 0."""
        moved = np.diag(self.errors)
        return np.stack([np.interp(values, self.nodes, h, left=0, right=0) for h in moved], axis=1)

    @property
    def width(self) -> float:
        return self.nodes[-1] - self.nodes[0]


class PowerCorrections(Settings):
    """The size of unknown power corrections. Data whose function is left out get none."""

    proton: PiecewiseLinear | None = None
    """h(x) in GeV², for neutral-current DIS on protons."""
    deuteron: PiecewiseLinear | None = None
    """h(x) in GeV², for neutral-current DIS on deuterons."""
    charged_current: PiecewiseLinear | None = None
    """h(x) in GeV², for charged-current DIS on any target."""
    jets: PiecewiseLinear | None = None
    """h(y) in GeV, for inclusive jets."""
    dijets_ystar: PiecewiseLinear | None = None
    """h(y*) in GeV, for dijets in bins of y*."""
    dijets_ymax: PiecewiseLinear | None = None
    """h(y_max) in GeV, for dijets in bins of y_max."""
    dijets_yb: PiecewiseLinear | None = None
    """With `dijets_ystar`, one h(y*, y_b) for all dijets. Its errors are the products of both."""
    exclude: tuple[str, ...] = ()
    """Datasets that get no power correction."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not any(isinstance(value, PiecewiseLinear) for _, value in self):
            raise ValueError("give at least one function, such as proton: {nodes: .., errors: ..}")
        if self.dijets_yb and (self.dijets_ymax or not self.dijets_ystar):
            raise ValueError("dijets_yb needs dijets_ystar, and the two replace dijets_ymax")
        return self


def _refusal(m: Measurement, reason: str) -> PartonfitError:
    return PartonfitError(
        f"The power corrections of {m.name} {reason}. To leave it without any, list it in "
        "theory_errors.power_corrections.exclude."
    )


def _variable(m: Measurement, name: str) -> np.ndarray:
    if name not in m.kinematics:
        raise _refusal(m, f"need the kinematic variable {name}, which it lacks")
    return m.kinematics[name]


def _one(settings: PowerCorrections, name: str, m: Measurement, along: str, scale: str) -> _Shifts:
    """Return the shifts of h(`along`)/`scale`, if the card gives that function."""
    h: PiecewiseLinear | None = getattr(settings, name)
    return {name: h.at(_variable(m, along)) / _variable(m, scale)[:, None]} if h else {}


def _neutral_current(
    settings: PowerCorrections, m: Measurement, observable: Observable | None
) -> _Shifts:
    if not (settings.proton or settings.deuteron):
        return {}
    operands = (observable,) if observable else OPERANDS.get(m.name, ())
    targets = [each.target for each in operands if isinstance(each, Observable)]
    if targets == ["deuteron", "proton"]:  # A ratio: the proton's correction divides it.
        denominator = _one(settings, "proton", m, "x", "Q2")
        inverse = {name: 1 / (1 + shift) - 1 for name, shift in denominator.items()}
        return _one(settings, "deuteron", m, "x", "Q2") | inverse
    if targets not in (["proton"], ["deuteron"]):
        raise _refusal(m, "are not defined, since its target is not known as proton or deuteron")
    return _one(settings, str(targets[0]), m, "x", "Q2")


def _along_ymax(star: PiecewiseLinear, boost: PiecewiseLinear, ymax: float) -> np.ndarray:
    """Return [y* node, y_b node]: h(y*, y_b) averaged over y*, along y* + y_b = y_max."""
    kinks = np.union1d(star.nodes, ymax - np.array(boost.nodes))
    ystar, weights = gauss(kinks, 2)  # The integrand is quadratic between kinks, so this is exact.
    return star.at(ystar).T * weights @ boost.at(ymax - ystar) / star.width


def _dijets(settings: PowerCorrections, m: Measurement) -> _Shifts:
    star, boost = settings.dijets_ystar, settings.dijets_yb
    if not (star or settings.dijets_ymax):
        return {}
    rapidity = next((name for name in ("yb", "ystar") if name in m.kinematics), "ymax")
    if not getattr(settings, f"dijets_{rapidity}") and not boost:
        raise _refusal(m, f"need dijets_{rapidity}")
    if not (star and boost):
        return _one(settings, f"dijets_{rapidity}", m, rapidity, "m_jj")
    if rapidity == "ymax":
        h = np.array([_along_ymax(star, boost, value) for value in _variable(m, "ymax")])
    else:
        if rapidity == "yb":
            in_boost = boost.at(m.kinematics["yb"])
        else:  # These bins hold every y_b, so h is averaged over it.
            yb, weights = gauss(boost.nodes, 1)
            in_boost = (weights @ boost.at(yb))[None] / boost.width
        h = star.at(_variable(m, "ystar"))[:, :, None] * in_boost[:, None, :]
    return {"dijets": h.reshape(m.ndata, -1) / _variable(m, "m_jj")[:, None]}


def _shifts(settings: PowerCorrections, m: Measurement, observable: Observable | None) -> _Shifts:
    current = m.process if observable is None else f"DIS {observable.current}"
    match current:
        case "DIS NC" | "DIS photon":
            return _neutral_current(settings, m, observable)
        case "DIS CC":
            return _one(settings, "charged_current", m, "x", "Q2")
        case "JETS":
            return _one(settings, "jets", m, "y", "pT")
        case "DIJET":
            return _dijets(settings, m)
    return {}


def relative_power_modes(
    settings: PowerCorrections,
    measurements: Sequence[Measurement],
    observables: Mapping[str, Observable | None],
) -> np.ndarray:
    """Return [point, mode]. Times the predictions, it is R of the covariance R Rᵀ.

    `observables` has those that the card gives, by dataset. The others are the packaged ones.
    """
    total = sum(m.ndata for m in measurements)
    modes: dict[str, np.ndarray] = {}
    for m, points in zip(measurements, slices(measurements).values(), strict=True):
        if m.name not in settings.exclude:
            for name, shift in _shifts(settings, m, observables.get(m.name)).items():
                modes.setdefault(name, np.zeros((total, shift.shape[1])))[points] = shift
    if not any(shift.any() for shift in modes.values()):
        warn("theory_errors.power_corrections acts on no point of the card's data.")
    return np.hstack([np.zeros((total, 0)), *(modes[name] for name in sorted(modes))])
