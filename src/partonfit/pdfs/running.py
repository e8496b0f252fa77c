"""The table of αs that a member's `AlphaS_Type` stands for, by LHAPDF's conventions.

They differ from those of our own theory in `qcd.coupling`: the order counts loops, up to five, and
the quark masses are taken to be running masses. Series are in a = αs/4π.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.polynomial import polyval

from partonfit.pdfs.interpolation import crowded_nodes
from partonfit.pdfs.members import ascend
from partonfit.qcd.coupling import LARGEST_ALPHAS, betas

Table = tuple[np.ndarray, np.ndarray]
"""Nodes in Q, a threshold twice, and αs at them. Both are empty if the set does not define αs."""

Z_MASS = 91.1876
_QUARKS = ("Down", "Up", "Strange", "Charm", "Bottom", "Top")
_DEFAULT_MASSES = (0.005, 0.002, 0.1, 1.29, 4.19, 172.9)
_HIGHEST_Q = 1e10
_STEP = 0.02  # In ln Q².


@dataclass(frozen=True)
class _Scheme:
    """How the coupling runs. Masses and thresholds are listed from down to top."""

    loops: int
    masses: tuple[float, ...]
    thresholds: tuple[float, ...]
    fixed: bool
    max_nf: int

    def flavours(self, q: float) -> int:
        """Count the flavours. Here a threshold belongs to the smaller number."""
        active = [nf for nf, threshold in enumerate(self.thresholds, 1) if threshold < q]
        return self.max_nf if self.fixed else min(max(active, default=0), self.max_nf)


def alphas_table(info: Mapping[str, Any]) -> Table:
    """Return the table for a member's entries, or raise a `ValueError` if they are damaged."""
    lambdas = {nf: _positive(info, f"AlphaS_Lambda{nf}") for nf in (3, 4, 5)}
    lambdas = {nf: value for nf, value in lambdas.items() if value}
    kind = info.get("AlphaS_Type", "analytic" if lambdas else "ipol")
    nodes = np.array(info["AlphaS_Qs"])
    if kind != "analytic" and len(nodes) and not ascend(nodes):
        raise ValueError("AlphaS_Qs does not ascend")
    if kind == "ipol" and info["AlphaS_Vals"]:
        if len(nodes) != len(info["AlphaS_Vals"]):
            raise ValueError("AlphaS_Qs and AlphaS_Vals differ in length")
        return nodes, np.array(info["AlphaS_Vals"])
    if kind == "analytic" and lambdas:
        return _analytic(_scheme(info), tuple(lambdas.items()))
    if kind == "ode":
        mz = info.get("MZ", Z_MASS)
        scale, value = (_positive(info, f"AlphaS_{key}") for key in ("MassReference", "Reference"))
        if not (scale and value):
            scale, value = mz, _positive(info, "AlphaS_MZ")
        if value:
            return _solved(_scheme(info), scale, value, tuple(nodes.tolist()), mz)
    return np.empty(0), np.empty(0)


def _positive(info: Mapping[str, Any], key: str) -> float:
    """Return an entry, or 0 if it is absent or no positive number."""
    value = info.get(key)
    return float(value) if isinstance(value, int | float) and 0 < value < math.inf else 0.0


def _scheme(info: Mapping[str, Any]) -> _Scheme:
    def of_all_quarks(*prefixes: str) -> tuple[float, ...] | None:
        """Return the first family of keys that is given for all six quarks."""
        for prefix in prefixes:
            if all(prefix + quark in info for quark in _QUARKS):
                return tuple(_positive(info, prefix + quark) for quark in _QUARKS)
        return None

    masses = of_all_quarks("AlphaS_M") or tuple(
        _positive(info, f"M{quark}") if f"M{quark}" in info else default
        for quark, default in zip(_QUARKS, _DEFAULT_MASSES, strict=True)
    )
    scheme = info.get("AlphaS_FlavorScheme", info.get("FlavorScheme"))
    max_nf = _positive(info, "AlphaS_NumFlavors") or _positive(info, "NumFlavors") or 5
    return _Scheme(
        loops=min(info.get("AlphaS_OrderQCD", 5), 5),
        masses=masses,
        thresholds=of_all_quarks("AlphaS_Threshold", "Threshold") or masses,
        fixed=str(scheme).lower() == "fixed",
        max_nf=int(min(max_nf, 6)),
    )


def _betas(nf: int) -> tuple[float, ...]:
    """Return β₀ to β₄ (hep-ph/9701390, arXiv:1606.08659)."""
    four = polyval(nf, (29242.964, -6946.2896, 405.08904, 1.4993141))
    five = polyval(nf, (537147.67, -186161.95, 17567.758, -231.27767, -1.8424744))
    return (*betas(nf)[:3], float(four), float(five))


@functools.lru_cache(maxsize=8)
def _analytic(scheme: _Scheme, given: tuple[tuple[int, float], ...]) -> Table:
    """Tabulate the expansion in 1/ln(Q²/Λ²) finely, from just above the Landau pole."""
    lambdas = dict(given)
    if scheme.fixed and scheme.max_nf not in lambdas:
        raise ValueError(f"its {scheme.max_nf} fixed flavours need AlphaS_Lambda{scheme.max_nf}")
    lowest = 1.3 * max(lambdas.values())
    inner = {math.nextafter(t, math.inf) for t in scheme.thresholds if lowest < t < _HIGHEST_Q}
    nodes, values = [], []
    for low, high in pairwise([lowest, *sorted(inner), _HIGHEST_Q]):
        nf = min(max(scheme.flavours(high / 1.000001), min(lambdas)), max(lambdas))
        own = lambdas[max(n for n in lambdas if n <= nf)]
        nodes.append(crowded_nodes(low, high, own, 80))
        values.append(_expansion(2 * np.log(nodes[-1] / own), nf, scheme.loops))
    return _perturbative(np.concatenate(nodes), np.concatenate(values))


def _expansion(t: np.ndarray, nf: int, loops: int) -> np.ndarray:
    """Return αs at t = ln(Q²/Λ²), to at most four loops (hep-ph/9706430)."""
    if loops == 0:
        return np.full(len(t), 0.118)  # LHAPDF's constant coupling.
    beta0, *higher = _betas(nf)
    (b1, b2, b3, _), log = np.divide(higher, beta0), np.log(t)
    terms = (
        np.ones_like(t),
        -b1 * log,
        b1**2 * (log**2 - log - 1) + b2,
        b1**3 * (-(log**3) + 2.5 * log**2 + 2 * log - 0.5) - 3 * b1 * b2 * log + b3 / 2,
    )
    return 4 * np.pi * np.sum([c / (beta0 * t) ** n for n, c in enumerate(terms[:loops], 1)], 0)


@functools.lru_cache(maxsize=8)
def _solved(
    scheme: _Scheme, scale: float, value: float, given: tuple[float, ...], mz: float
) -> Table:
    """Solve the renormalisation group equation at the nodes, outwards from αs(`scale`) = `value`.

    LHAPDF interpolates between these nodes, and matches the coupling only where one is repeated.
    """
    nodes = list(given) or _default_nodes(scheme, mz)
    if nodes[-1] < mz:
        nodes.append(mz)
    values = np.empty(len(nodes))
    split = int(np.searchsorted(nodes, scale))
    for step, stop in ((-1, -1), (1, len(nodes))):
        q, a = scale, value / (4 * math.pi)
        for i in range(split if step > 0 else split - 1, stop, step):
            if 0 < i < len(nodes) - 1 and nodes[i] == nodes[i - step]:
                before, after = (scheme.flavours(nodes[j]) for j in (i - 2 * step, i + step))
                a = _decoupled(scheme, a, q, before, after)
            a, q = _run(scheme, a, q, nodes[i]), nodes[i]
            values[i] = 4 * math.pi * a
    return _perturbative(np.array(nodes), values)


def _default_nodes(scheme: _Scheme, mz: float) -> list[float]:
    """Return the nodes that LHAPDF uses for a set without `AlphaS_Qs`."""
    ranges = ((0.1, 0.95, 0.1), (1, min(mz, 1000), 0.25), (4 * math.ceil(mz / 4), 1000, 4))
    regular = np.concatenate([np.arange(*r) for r in (*ranges, (1000, 2000, 50))]).tolist()
    heavy = {scale for scale in scheme.thresholds[3:] if regular[0] < scale < regular[-1]}
    return sorted([*{*regular, *heavy}, *heavy])


def _run(scheme: _Scheme, a: float, start: float, end: float) -> float:
    """Run between two scales by Runge-Kutta steps. Return NaN beyond the Landau pole."""
    between = [t for t in scheme.thresholds if min(start, end) < t < max(start, end)]
    for q1, q2 in pairwise(sorted([start, *between, end], reverse=end < start)):
        beta = _betas(scheme.flavours(math.sqrt(q1 * q2)))[: scheme.loops]
        length = 2 * (math.log(q2) - math.log(q1))
        steps = math.ceil(abs(length) / _STEP)
        for _ in range(steps):
            k = [0.0]
            for fraction in (0, 0.5, 0.5, 1):
                trial = a + fraction * k[-1]
                if not 0 < trial < LARGEST_ALPHAS / (4 * math.pi):
                    return math.nan
                k.append(-length / steps * sum(b * trial**n for n, b in enumerate(beta, 2)))
            a += (k[1] + 2 * k[2] + 2 * k[3] + k[4]) / 6
    return a


def _decoupled(scheme: _Scheme, a: float, q: float, before: int, after: int) -> float:
    """Change the flavour number at `q`, for a running mass (hep-ph/9706430, hep-ph/0512058)."""
    mass = scheme.masses[max(before, after) - 1]
    if before == after or not mass:
        return a
    log, light = 2 * math.log(q / mass), min(before, after)
    by_order_and_logarithm: tuple[list[list[float]], ...] = (
        [[1]],
        [[0], [-1 / 6]],
        [[11 / 72], [-11 / 24], [1 / 36]],
        [[0.972057, -0.0846515], [-955 / 576, 67 / 576], [53 / 576, -1 / 36], [-1 / 216]],
        [
            [5.17035, -1.00993, -0.0219784],
            [-8.42914, 1.30983, 0.0367852],
            [0.629919, -0.143036, 0.00371335],
            [-0.181617, -0.0244985, 0.00308642],
            [1 / 1296],
        ],
    )
    terms = [
        polyval(log, [polyval(light, powers) for powers in order])
        for order in by_order_and_logarithm[: scheme.loops + 1]
    ]
    # The lighter theory's αs/π as a series in the heavier one's. Upwards, the series is inverted.
    series = down = Polynomial([0, *terms])
    if after > before:
        series = identity = Polynomial([0, 1])
        for _ in terms:
            series = (series + identity - down(series)).cutdeg(len(terms))
    return float(series(4 * a)) / 4


def _perturbative(nodes: np.ndarray, values: np.ndarray) -> Table:
    """Drop the nodes at and below the Landau pole."""
    bad = np.flatnonzero(~((values > 0) & np.isfinite(values)))
    first = int(np.searchsorted(nodes, nodes[bad[-1]], side="right")) if len(bad) else 0
    if first + 1 < len(nodes) and nodes[first] == nodes[first + 1]:
        first += 1
    if not ascend(nodes[first:]):
        raise ValueError("its AlphaS entries give no perturbative coupling")
    return nodes[first:], values[first:]
