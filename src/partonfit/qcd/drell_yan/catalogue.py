"""The Drell-Yan measurements of NNPDF4.0, by the names that `nnpdf-data` gives their tables.

Each has the bins and the unit of NNPDF's table of that name, so that the datasets' recipes and
C-factors apply as they are. A unit of one half averages a bin over the two signs of its rapidity.
"""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from partonfit.qcd.drell_yan.bins import Bin
from partonfit.qcd.drell_yan.cross_section import Beam, CrossSection
from partonfit.qcd.drell_yan.observable import DrellYan

_FEMTOBARN = 1000
_Tables = Iterator[tuple[str, CrossSection]]


def _steps(first: float, last: float, step: float) -> list[float]:
    return np.arange(first, last + step / 2, step).round(6).tolist()


def _table(
    boson: str, sqrts: float, cuts: dict, bins: Any, unit: float, **keys: Any
) -> CrossSection:
    """Return a cross section in pb, times `unit`."""
    keys |= {"boson": boson, "sqrts": sqrts, "cuts": cuts, "bins": bins}
    (result,) = DrellYan.model_validate(keys).operands()
    return replace(result, factors=tuple(unit * factor for factor in result.factors))


def _charges(plus: str, minus: str, *arguments: Any, **keys: Any) -> _Tables:
    yield plus, _table("W+", *arguments, **keys)
    yield minus, _table("W-", *arguments, **keys)


def _tevatron() -> _Tables:
    beams, window = {"beams": ("proton", "antiproton")}, {"mass": (66, 116)}
    cdf = "CDFZRAP_NEW-CDF_ZRAP_MCgrid_500M_last_two_bins_combined"
    yield cdf, _table("Z", 1960, window, {"y": [*_steps(0, 2.7, 0.1), 2.9]}, 1, **beams)
    window = {"mass": (71, 111)}
    bins = {"y": _steps(0, 2.8, 0.1)}
    yield "D0ZRAP-D0_ZRAP_MCgrid_500M", _table("Z", 1960, window, bins, 1, **beams)
    yield "D0ZRAP-D0_ZNORM_MCgrid_500M", _table("Z", 1960, window, {}, 1, **beams)
    plus, minus = (f"D0WMASY-grid-40-6-15-3-W{sign}_wly_pt25" for sign in ("plus", "minus"))
    cuts = {"pt": 25, "missing_pt": 25}
    yield from _charges(plus, minus, 1960, cuts, {"eta": _steps(0, 2, 0.2)}, _FEMTOBARN, **beams)


def _atlas_7tev() -> _Tables:
    early = "ATLASWZRAP36PB-ATLAS-arXiv:1109.5141"
    eta = {"abs_eta": [*_steps(0, 1.05, 0.21), 1.37, 1.52, 1.74, 1.95, 2.18, 2.5]}
    cuts: dict[str, Any] = {"pt": 20, "missing_pt": 25, "mt": 40}
    names = f"{early}-Wplus_eta4", f"{early}-Wminus_eta3"
    yield from _charges(*names, 7000, cuts, eta, _FEMTOBARN / 2)
    yield from _charges("ATLAS_WP_7TEV", "ATLAS_WM_7TEV", 7000, cuts | {"pt": 25}, eta, 1 / 2)

    cuts, bins = {"pt": 20, "mass": (66, 116)}, {"abs_y": [*_steps(0, 2.8, 0.4), 3.6]}
    yield f"{early}-Z0_eta34", _table("Z", 7000, cuts, bins, _FEMTOBARN / 2)
    windows = {"scale": "centre", "per_width": ["abs_y"]}
    cuts = {"pt": 20, "abs_eta": 2.5}
    central = [
        {"mass": mass, "abs_y": _steps(0, 2.4, step)}
        for mass, step in (((46, 66), 0.4), ((66, 116), 0.2), ((116, 150), 0.4))
    ]
    yield "ATLAS_DY_7TEV_CC", _table("Z", 7000, cuts, central, 1 / 2, **windows)
    forward = [
        {"mass": (66, 116), "abs_y": [*_steps(1.2, 2.4, 0.2), 2.8, 3.2, 3.6]},
        {"mass": (116, 150), "abs_y": _steps(1.2, 3.6, 0.4)},
    ]
    cuts |= {"other_abs_eta": (2.5, 4.9)}
    yield "ATLAS_DY_7TEV_CF", _table("Z", 7000, cuts, forward, 1 / 2, **windows)

    bins = {"mass": [116, *_steps(130, 250, 20), 300, 400, 500, 700, 1000, 1500]}
    yield "ATLAS_DY_7TEV_49FB_HIMASS", _table("Z", 7000, {"pt": 25, "abs_eta": 2.5}, bins, 1)
    bins = {"mass": [12, 17, 22, 28, 36, 46, 66]}
    yield "ATLAS_DY_7TEV_LOMASS_EXT", _table("Z", 7000, {"pt": (9, 6), "abs_eta": 2.4}, bins, 1)


def _atlas_later() -> _Tables:
    windows = {"scale": "centre", "per_width": ["abs_y"]}
    cuts: dict[str, Any] = {"pt": 20, "abs_eta": 2.4}
    masses = [46, 66, 80, 91, 102, 116, 150, 200]
    for number in range(7):
        name = f"ATLAS_DY_2D_8TEV_LOWMASS-ATLAS_DY_2D_8TEV-BIN{number + 1}_rapidity"
        bins = {"mass": masses[number : number + 2], "abs_y": _steps(0, 2.4, 0.2)}
        yield name, _table("Z", 8000, cuts, bins, _FEMTOBARN, **windows)
    cuts, masses = {"pt": (40, 30), "abs_eta": 2.5}, [116, 150, 200, 300, 500, 1500]
    for number, step in enumerate((0.2, 0.2, 0.2, 0.4, 0.4)):
        bins = {"mass": masses[number : number + 2], "abs_y": _steps(0, 2.4, step)}
        yield f"ATLASDY2D8TEV-aMCfast_obs_{number}", _table("Z", 8000, cuts, bins, 1, **windows)

    # These tables are averages over 9.8 units of rapidity, which the C-factor NRM undoes.
    total, unit = "ATLAS_WZ_TOT_13TEV-ATLASWZTOT13TEV81PB", _FEMTOBARN / 9.8
    cuts = {"pt": 25, "abs_eta": 2.5}
    yield f"{total}_Z_tot", _table("Z", 13000, cuts | {"mass": (66, 116)}, {}, unit)
    cuts |= {"missing_pt": 25, "mt": 50}
    yield from _charges(f"{total}_WP_tot", f"{total}_WM_tot", 13000, cuts, {}, unit)


def _cms() -> _Tables:
    stem = "CMSWEASY840PB-CMS-PAS-SMP-12-001"
    bins: Any = [{"abs_eta": _steps(0, 1.4, 0.2)}, {"abs_eta": _steps(1.6, 2.4, 0.2)}]
    names = f"{stem}-Wplus_eta4", f"{stem}-Wminus_eta3"
    yield from _charges(*names, 7000, {"pt": 35}, bins, _FEMTOBARN / 2)
    bins = {"abs_eta": [*_steps(0, 1.6, 0.2), 1.85, 2.1, 2.4]}
    names = "CMSWMASY47FB-CMSWMASY47FB-Wp-eta4", "CMSWMASY47FB-CMSWMASY47FB-Wm-eta3"
    yield from _charges(*names, 7000, {"pt": 25}, bins, _FEMTOBARN / 2)
    names = "CMSWMU8TEV-CMSWMU8TEV_WP_leptrap", "CMSWMU8TEV-CMSWMU8TEV_WM_leptrap"
    yield from _charges(*names, 8000, {"pt": 25}, bins, _FEMTOBARN / 2)
    bins = [
        {"mass": (20, 30, 45, 60, 120, 200), "abs_y": _steps(0, 2.4, 0.1)},
        {"mass": (200, 1500), "abs_y": _steps(0, 2.4, 0.2)},
    ]
    cuts = {"pt": (14, 9), "abs_eta": 2.4}
    yield "CMS_DY_7TEV_2D", _table("Z", 7000, cuts, bins, 1, per_width=["abs_y"])


def _lhcb() -> _Tables:
    for energy in (7, 8):
        names = f"LHCB_WP_{energy}TEV", f"LHCB_WM_{energy}TEV"
        bins = {"eta": [*_steps(2, 3.5, 0.25), 4, 4.5]}
        yield from _charges(*names, 1000 * energy, {"pt": 20}, bins, 1)
    cuts, fine = {"pt": 20, "eta": (2, 4.5), "mass": (60, 120)}, _steps(2, 4, 0.125)
    for name, sqrts, edges in (
        ("7TEV_940PB", 7000, _steps(2, 4.25, 0.25)),
        ("7TEV", 7000, [*fine, 4.25]),
        ("8TEV_2FB", 8000, [*fine, 4.25]),
        ("8TEV", 8000, [*fine, 4.25, 4.5]),
        ("13TEV_DIELECTRON", 13000, [*fine, 4.25]),
        ("13TEV_DIMUON", 13000, [*fine, 4.25, 4.5]),
    ):
        yield f"LHCB_DY_{name}", _table("Z", sqrts, cuts, {"y": edges}, 1)


@functools.cache
def collider_tables() -> dict[str, CrossSection]:
    """Return the tables of the Tevatron and the LHC."""
    return dict([*_tevatron(), *_atlas_7tev(), *_atlas_later(), *_cms(), *_lhcb()])


_PROTON, _ISOSCALAR = Beam(), Beam(0.5)
_ALL = CrossSection.quarks
_POSITIVITY_UNIT = 2.55
"""Gives the positivity observables the size of NNPDF's, so that the same multipliers suit them."""
POINT_TABLES = {
    "DYE605": (_ISOSCALAR, _ALL),
    "DYE866P": (_PROTON, _ALL),
    "DYE866R_P": (_PROTON, _ALL),
    "DYE866R_D": (_ISOSCALAR, _ALL),
    "NNPDF_POS_DYU_40": (_PROTON, (2,)),
    "NNPDF_POS_DYD_40": (_PROTON, (1,)),
    "NNPDF_POS_DYS_40": (_PROTON, (3,)),
}
"""The target and the quarks of the tables whose points each have one mass and one rapidity."""


def point_table(name: str, kinematics: Mapping[str, np.ndarray]) -> CrossSection:
    """Return one of `POINT_TABLES` at a dataset's points: `y`, `sqrts`, and `M2` or `Q2`."""
    mass, sqrts = np.sqrt(kinematics["M2" if "M2" in kinematics else "Q2"]), kinematics["sqrts"]
    points = np.column_stack([sqrts, mass, kinematics["y"]]).tolist()
    bins = tuple(Bin("Z", energy, m, (m, m), ((y, y),)) for energy, m, y in points)
    # E605 gives s dσ/(d√τ dy), and the others M³ dσ/(dM dy), in nb GeV².
    factors = (sqrts if name == "DYE605" else mass) ** 3 / 1000
    if name.startswith("NNPDF_POS"):
        factors *= _POSITIVITY_UNIT
    target, quarks = POINT_TABLES[name]
    return CrossSection("Z", bins, tuple(factors.tolist()), (_PROTON, target), quarks)
