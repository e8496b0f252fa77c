"""The values behind the PDF explorer.

The page interpolates nothing. Each stop of its slider is read from the sets themselves, and the
errors of sums and ratios come from their members.
"""

from collections.abc import Callable, Sequence
from types import SimpleNamespace

import numpy as np

from partonfit.pdfs.ensemble import FLAVOURS, Ensemble, shared_x
from partonfit.qcd.flavours import PARTONS
from partonfit.report import style
from partonfit.report.curves import over, set_label
from partonfit.report.labels import formula, parton
from partonfit.report.page import ExploredSet, Explorer, Section
from partonfit.report.pdf_views import shared_scales

_STEPS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8)
_X = [
    *(float(f"{step}e{power}") for power in range(-5, -1) for step in _STEPS),
    *(hundredths / 100 for hundredths in (*range(10, 20), *range(20, 96, 2))),
]
_MASSES = (80.4, 91.2, 125, 172.5)  # Of the W, Z, Higgs and top.
_COARSE = {
    *_MASSES,
    *(k * 10**power for power in range(4) for k in (1, 2, 3, 5)),
    2.5,
    4,
    7,
    10_000,
}
_FINE = {
    *_COARSE,
    *(round(k * 10**power, 1) for power in range(3) for k in _STEPS),
    1.8,
    2.2,
    3.5,
    4.5,
}
_MOST_FINE_SETS = 5
"""More sets get the coarse scales, to keep the page small. Asymmetric errors count a set twice."""

_PARTONS = ("g", "u", "ubar", "d", "dbar", "s", "sbar", "c", "cbar", "b", "t", "photon")
_EVOLUTION = ("Sigma", "V", "V3", "V8", "T3", "T8", "T15")
Combination = Callable[[SimpleNamespace], np.ndarray]
_SUMS: dict[str, Combination] = {
    r"xu_v": lambda f: f.u - f.ubar,
    r"xd_v": lambda f: f.d - f.dbar,
    r"x(\bar d − \bar u)": lambda f: f.dbar - f.ubar,
    r"x(s + \bar s)": lambda f: f.s + f.sbar,
    r"x(s − \bar s)": lambda f: f.s - f.sbar,
    r"x(c + \bar c)": lambda f: f.c + f.cbar,
}
_RATIOS: dict[str, tuple[Combination, tuple[float, float]]] = {
    r"d/u": (lambda f: over(f.d, f.u), (-0.1, 1.2)),
    r"\bar d/\bar u": (lambda f: over(f.dbar, f.ubar), (0, 2.5)),
    r"R_s = (s + \bar s)/(\bar u + \bar d)": (
        lambda f: over(f.s + f.sbar, f.ubar + f.dbar),
        (0, 1.6),
    ),
}
"""Each with the range of its axis, as a ratio runs wild where its denominator dies out."""


def explorer_section(ensembles: Sequence[Ensemble]) -> Section:
    """Let the reader choose any flavour or usual combination, at scales that all the sets reach."""
    low, high = shared_scales(ensembles)
    lowest = float(f"{low:.6g}")
    fine = sum(1 + (e.rule.kind == "hessian") for e in ensembles) <= _MOST_FINE_SETS
    scales = [lowest, *(q for q in sorted(_FINE if fine else _COARSE) if lowest < q <= high)]
    x = shared_x(ensembles, _X, low)
    values = [np.stack([_rows(e, x, max(q, low)) for q in scales], axis=1) for e in ensembles]

    names = [*(f"x{parton(name)}" for name in _PARTONS), *map(formula, (*_SUMS, *_RATIOS))]
    names += [f"x{parton(name)}" for name in _EVOLUTION]
    ranges = {formula(name): ends for name, (_, ends) in _RATIOS.items()}
    present = np.any([np.nan_to_num(own).any(axis=(1, 2, 3)) for own in values], axis=0)
    present[0] = True
    quantities = [name for name, kept in zip(names, present, strict=True) if kept]
    sets = [
        ExploredSet(set_label(e.name, e.rule, len(e)), style.series(number), own[present])
        for number, (e, own) in enumerate(zip(ensembles, values, strict=True))
    ]
    limits = [ranges.get(name) for name in quantities]
    return Section("PDF explorer", [Explorer(x.tolist(), scales, quantities, limits, sets)])


def _rows(ensemble: Ensemble, x: np.ndarray, q: float) -> np.ndarray:
    """Return [quantity, row, x] at one scale, with the rows of `ExploredSet`."""
    xf = np.moveaxis(ensemble.xf(x, q), 1, 0).copy()
    f = SimpleNamespace(**dict(zip(PARTONS, xf, strict=True)))
    quantities = [
        *(getattr(f, name) for name in _PARTONS),
        *(combine(f) for combine in _SUMS.values()),
        *(combine(f) for combine, _ in _RATIOS.values()),
        *np.tensordot([FLAVOURS[name] for name in _EVOLUTION], xf, 1),
    ]
    values, rule = np.stack(quantities, axis=1), ensemble.rule
    sides = rule.asymmetric(values) if rule.kind == "hessian" else ()
    return np.stack([rule.central(values), rule.error(values), *sides], axis=1)
