"""The keys of a theory whose values were fixed when a grid was computed.

Evolving a grid cannot change them. So a theory may give such a key its usual value, which asks for
nothing, or the value that the grid records. Only yadism's DIS grids record any.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import NNPDF_KEYS, from_nnpdf_card
from partonfit.theory.sources.folders.folder import theory_card

_ELECTROWEAK = ("mz", "mw", "sin2tw", "gf", "ckm")
_NNPDF41 = 41_000_000
_WITHOUT_TOP = ("DIS", "DY", "JETS", "DIJET", "HERAJET", "HERADIJET", "PHOTON")
"""The first words of the processes that do not depend on the top mass."""


def _same(first: Any, second: Any) -> bool:
    first, second = (
        np.array(v.split() if isinstance(v, str) else v, float) for v in (first, second)
    )
    return first.size == second.size and np.allclose(first.ravel(), second, rtol=1e-6, atol=0)


def _changed(settings: TheorySettings, keys: tuple[str, ...]) -> list[str]:
    usual = TheorySettings()
    return [key for key in keys if getattr(settings, key) != getattr(usual, key)]


def _against_record(
    record: Mapping[str, Any], settings: TheorySettings, keys: list[str]
) -> Iterator[str]:
    for key in keys:
        ours, theirs = getattr(settings, key), record.get(NNPDF_KEYS[key])
        if theirs is not None and not _same(theirs, ours):
            yield f"{key} = {theirs}, but the theory has {ours}"


def require_recorded(
    name: str, record: Mapping[str, Any], settings: TheorySettings, *, corrections: bool
) -> None:
    """Refuse settings that contradict the theory card that a DIS grid records.

    With `corrections`, its heavy-quark scheme and target-mass corrections count too.
    """
    keys = ["mc", "mb", *_changed(settings, ("mp", *_ELECTROWEAK))]
    faults = list(_against_record(record, settings, keys))
    if corrections and not settings.tmc and record.get("TMC"):
        faults.append("target-mass corrections, but the theory has tmc: false")
    if corrections and settings.scheme == "massless" and "FONLL" in record.get("FNS", ""):
        faults.append(f"the scheme {record['FNS']}, but the theory has scheme: massless")
    variant = record.get("n3lo_cf_variation") or 0
    if corrections and settings.order == "N3LO" and settings.n3lo_massive != variant:
        faults.append(
            f"n3lo_massive = {variant}, but the theory or its theory_errors.incomplete asks for "
            f"{settings.n3lo_massive}"
        )
    if faults:
        raise PartonfitError(
            f"The grid {name} was computed with {'; '.join(faults)}. A grid cannot follow these "
            "keys: give the theory the grid's values, or use other grids or the built-in theory."
        )


def require_usual(name: str, process: str, settings: TheorySettings) -> None:
    """Refuse a change of the masses and couplings behind a grid that records none."""
    keys = _changed(settings, _ELECTROWEAK)
    if keys and _is_nnpdf41(settings):
        keys = []
    if process.partition(" ")[0] not in _WITHOUT_TOP:
        keys += _changed(settings, ("mt",))
    if keys:
        usual = TheorySettings()
        raise PartonfitError(
            f"{', '.join(f'theory.{key}' for key in keys)} cannot act on the grid {name}, whose "
            "masses and couplings were fixed when it was computed. Use a grid or factors for the "
            "values that you want, and leave the theory at "
            f"{', '.join(f'{key} = {getattr(usual, key)}' for key in keys)}."
        )


def _is_nnpdf41(settings: TheorySettings) -> bool:
    """Tell whether the electroweak parameters are NNPDF4.1's, which are as usual as NNPDF4.0's."""
    newer = from_nnpdf_card(theory_card(_NNPDF41))
    return all(getattr(settings, key) == getattr(newer, key) for key in _ELECTROWEAK)
