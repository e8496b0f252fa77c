"""The theory folders that differ from one in their scales alone."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from partonfit.data.names import package_folder
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics
from partonfit.theory.folder import TheoryFolder, find_theory, search_path, theory_card


def _has(card: Mapping[str, Any], settings: TheorySettings) -> bool:
    with suppress(PartonfitError):
        return from_nnpdf_card(card) == settings and not missing_physics(card)
    return False


def _neighbours(central: TheoryFolder) -> Iterable[TheoryFolder]:
    """Yield the folders beside `central`, then those on the search path."""
    for parent in (central.path.absolute().parent, *search_path()):
        for path in sorted(tables.parent for tables in parent.glob("*/fastkernel")):
            number = path.name.removeprefix("theory_")
            with suppress(PartonfitError):
                yield find_theory(int(number) if number.isdecimal() else None, path)


def varied_folder(central: TheoryFolder, settings: TheorySettings) -> TheoryFolder:
    """Return the folder of these settings, which are those of `central` at other scales."""
    if missing := missing_physics(central.card):
        raise PartonfitError(
            f"theory_errors: the scale variations of a theory with {', '.join(missing)} are not "
            "supported. Set theory_errors to null, or use another theory."
        )
    if found := next((f for f in _neighbours(central) if _has(f.card, settings)), None):
        return found
    ids = (path.stem for path in (package_folder() / "theory_cards").glob("*.yaml"))
    numbers = sorted(int(stem) for stem in ids if stem.isdecimal())
    number = next((n for n in numbers if _has(theory_card(n), settings)), None)
    fetch = f"Run `partonfit theory fetch {number}`, build" if number else "Build"
    raise PartonfitError(
        f"theory_errors needs a folder like {central.path} with XIF = {settings.xif:g} and XIR = "
        f"{settings.xir:g}, beside it or on the search path. {fetch} it with `partonfit theory "
        "build`, or use the built-in theory or grids, which vary their own scales."
    )
