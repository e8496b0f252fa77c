"""The theory folders that give the scale variations of another."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from partonfit.data.names import package_folder
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics
from partonfit.theory.fktable import FKTable
from partonfit.theory.sources.folders.folder import (
    TheoryFolder,
    find_theory,
    search_path,
    theory_card,
)

_SCALES = ((0.5, 0.5), (0.5, 1), (0.5, 2), (1, 0.5), (1, 2), (2, 0.5), (2, 1), (2, 2))
"""(xif, xir)"""
_VARIED = {
    708: (704, 705, 706, 707, 709, 710, 711, 712),
    717: (713, 714, 715, 716, 718, 719, 720, 721),
    722: (786, 784, 789, 787, 790, 788, 785, 791),
    1000: (1017, 1015, 1020, 1018, 1021, 1019, 1016, 1022),
    40_005_000: tuple(40_005_000 + n for n in (21, 19, 24, 22, 25, 23, 20, 26)),
    40_005_027: tuple(40_005_000 + n for n in (48, 46, 51, 49, 52, 50, 47, 53)),
}
"""NNPDF's theories that have been varied, and their variations in the order of `_SCALES`."""
_BORROWERS = {
    708: (
        *(702, 807, 808, 809, 40_000_000, 40_000_100),
        *(*range(40_003_001, 40_003_012), *range(40_008_001, 40_008_013)),
    ),
    717: (834, 835),
    722: (
        *(824, *range(40_002_001, 40_002_005), *range(40_002_006, 40_002_013)),
        *(*range(40_004_001, 40_004_012), *range(40_007_001, 40_007_013)),
    ),
}
"""The theories, of another αs or solution or with QED, for which validphys takes those shifts."""
_HADRONIC_ONLY = (40_005_017, 40_005_018, 40_005_044, 40_005_045)
"""Theories whose cards state a varied scale, though their DIS tables are the central ones."""


@dataclass(frozen=True, eq=False)
class Variation:
    """A folder at other scales."""

    folder: TheoryFolder
    origin: TheoryFolder | None = None
    """The theory that it is a variation of, unless that is the central folder itself."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ShiftedTable(FKTable):
    """A central table, whose predictions move by the difference of two others."""

    parts: tuple[FKTable, FKTable, FKTable]
    """The central table, a varied one and the origin of that variation."""

    @classmethod
    def of(cls, central: FKTable, varied: FKTable, origin: FKTable) -> "ShiftedTable":
        operands = (*central.operands, *varied.operands, *origin.operands)
        return cls(operands, central.operation, parts=(central, varied, origin))

    def predict(self, xf_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        central, varied, origin = (table.predict(xf_at) for table in self.parts)
        return central + (varied - origin)


def _physics(card: Mapping[str, Any]) -> tuple[TheorySettings, list[str]]:
    return from_nnpdf_card(card), missing_physics(card)


def _has(card: Mapping[str, Any], settings: TheorySettings) -> bool:
    with suppress(PartonfitError):
        return card.get("ID") not in _HADRONIC_ONLY and _physics(card) == (settings, [])
    return False


def _neighbours(central: TheoryFolder) -> Iterable[TheoryFolder]:
    """Yield the folders beside `central`, then those on the search path."""
    for parent in (central.path.absolute().parent, *search_path()):
        for path in sorted(tables.parent for tables in parent.glob("*/fastkernel")):
            with suppress(PartonfitError):
                yield find_theory(None, path)


def _is_theory(folder: TheoryFolder, number: int) -> bool:
    """Tell whether a folder is NNPDF's theory, and does not just bear its name."""
    return folder.id == number and _physics(folder.card) == _physics(theory_card(number))


def _as_nnpdf(central: TheoryFolder, settings: TheorySettings) -> Variation | None:
    """Return the variation that validphys uses for one of NNPDF's theories, if it has one."""
    origin = next((n for n in _VARIED if central.id in (n, *_BORROWERS.get(n, ()))), None)
    scales = settings.xif, settings.xir
    if not (origin and central.id and scales in _SCALES and _is_theory(central, central.id)):
        return None

    def folder(number: int) -> TheoryFolder:
        if found := next((f for f in _neighbours(central) if _is_theory(f, number)), None):
            return found
        raise PartonfitError(
            f"theory_errors needs theory {number} for the variation of theory {central.id} to XIF "
            f"= {settings.xif:g} and XIR = {settings.xir:g}, beside it or on the search path. Run "
            f"`partonfit theory fetch {number}`."
        )

    varied = folder(_VARIED[origin][_SCALES.index(scales)])
    is_origin = _physics(central.card) == _physics(theory_card(origin))
    return Variation(varied, None if is_origin else folder(origin))


def find_variation(central: TheoryFolder, settings: TheorySettings) -> Variation:
    """Return the folder for these settings, which are a variation of those of `central`."""
    missing = missing_physics(central.card)
    alike = (folder for folder in _neighbours(central) if _has(folder.card, settings))
    if not missing and (found := next(alike, None)):
        return Variation(found)
    if variation := _as_nnpdf(central, settings):
        return variation
    if missing:
        raise PartonfitError(
            f"theory_errors: no variations are known for {central.path}, and we cannot "
            f"compute them with {', '.join(missing)}. Set theory_errors to null, or use another "
            "theory."
        )
    ids = (path.stem for path in (package_folder() / "theory_cards").glob("*.yaml"))
    numbers = sorted(int(stem) for stem in ids if stem.isdecimal())
    number = next((n for n in numbers if _has(theory_card(n), settings)), None)
    fetch = f"Run `partonfit theory fetch {number}`, build" if number else "Build"
    wanted = f"XIF = {settings.xif:g} and XIR = {settings.xir:g}"
    if any(settings.n3lo_splitting):
        wanted += f", and n3lo_ad_variation = {list(settings.n3lo_splitting)}"
    if settings.n3lo_massive:
        wanted += f", and n3lo_cf_variation = {settings.n3lo_massive}"
    raise PartonfitError(
        f"theory_errors needs a folder like {central.path} with {wanted}, beside it or on the "
        f"search path. {fetch} it with `partonfit theory build`, or use the built-in theory or "
        "grids, which compute their own variations."
    )
