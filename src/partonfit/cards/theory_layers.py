"""How a `theory` block changes the one that it inherits, when their sources may differ."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from partonfit.cards.schema import FolderTheory, GridTheory, theory_source
from partonfit.errors import PartonfitError, warn
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card
from partonfit.theory.cfactors import find_cfactors
from partonfit.theory.sources.folders.build import buildable
from partonfit.theory.sources.folders.folder import find_theory, folder_card

Values = dict[str, Any]

_FOLDER = ("id", "path")
_GRIDS = ("grids", "cfactors")


def _only(values: Values, keys: tuple[str, ...]) -> Values:
    return {key: value for key, value in values.items() if key in keys and value is not None}


def _without(values: Values, keys: tuple[str, ...]) -> Values:
    return {key: value for key, value in values.items() if key not in keys}


def _location(base: Values, layer: Values) -> Values:
    """Return the keys that say where the tables are, for a layer that may move them."""
    if _only(layer, ("id",)):  # An ID names a folder, unless it only gives grids their settings.
        has_grids = "grids" in layer or _only(base, ("id", "grids")).keys() == {"id", "grids"}
        kept: tuple[str, ...] = _GRIDS if has_grids else ()
    elif _only(layer, ("path",)):
        kept = () if base.get("grids") else ("id",)
    else:
        kept = _GRIDS if _only(layer, ("grids",)) else (*_FOLDER, *_GRIDS)
    return _only(base, kept) | layer


def _cfactors_of(folder: FolderTheory, grids: Any) -> Values:
    """Return the key that keeps a folder's C-factors, for grids that bring none."""
    with suppress(PartonfitError):
        if isinstance(grids, str) and find_cfactors(Path(grids), None) is None:
            found = find_cfactors(Path(grids), find_theory(folder.id, folder.path).path)
            return {"cfactors": str(found.absolute())} if found else {}
    return {}


def _over_folder(base: Values, layer: Values) -> Values:
    """Return the block that keeps a folder's settings, but for those that the layer names."""
    folder = FolderTheory(**base)
    try:
        card = folder_card(folder.id, folder.path)
    except PartonfitError as error:
        raise PartonfitError(
            f"theory.{next(iter(layer))} changes the inherited theory, whose settings are not "
            f"known. {error} Name another theory first, in a card that extends this one."
        ) from error
    source = theory_source(layer)
    if source == "<built-in>":
        own = from_nnpdf_card(card).model_dump(mode="json")
        if all(key in own and own[key] == value for key, value in layer.items()):
            return base
    try:
        settings = buildable(card, dis=source != "<grids>")
    except PartonfitError as error:
        raise PartonfitError(
            f"theory.{next(iter(layer))} would take the place of the theory folder's tables, and "
            f"its other settings cannot be kept. {error}"
        ) from error
    values = settings.model_dump(mode="json") | _without(layer, _FOLDER)
    if source == "<grids>":
        return _cfactors_of(folder, layer["grids"]) | values
    if source == "<mixed>":
        rest = layer["rest"]
        kept = _cfactors_of(folder, rest.get("grids")) if isinstance(rest, dict) else {}
        return values | {"rest": kept | rest} if kept else values
    with suppress(ValidationError):  # The card's validation names the mistake.
        if TheorySettings(**values) == settings:
            return base
        warn(
            f"A theory folder fixes {', '.join(layer)}, so the built-in DIS theory replaces it, "
            "with all the folder's other settings."
        )
    return values


def _settings_and_tables(block: Values) -> tuple[Values, Values]:
    """Divide a block that is no folder into its settings and the keys that locate its tables."""
    if "grids" not in block:
        rest = block.get("rest")
        return _without(block, ("rest",)), rest if isinstance(rest, dict) else {}
    return GridTheory(**block).settings.model_dump(mode="json"), _only(block, _GRIDS)


def _changed(base: Values, layer: Values) -> Values:
    old, new = theory_source(base), theory_source(layer)
    if _only(layer, _FOLDER):  # It names a whole theory, and so every setting.
        if old == "<mixed>":
            return _only(_settings_and_tables(base)[1], _GRIDS if "grids" in layer else ()) | layer
        location = _location(base, layer)
        stays = old == "<grids>" and "grids" in location and "grids" not in layer
        return (_without(base, ("id",)) if stays else {}) | location
    if old == "<folder>":
        return base | layer if new == "<folder>" else _over_folder(base, layer)
    if new == "<mixed>":
        settings, tables = _settings_and_tables(base)
        rest = layer["rest"]
        return (
            settings | layer | ({"rest": _location(tables, rest)} if isinstance(rest, dict) else {})
        )
    if new == "<grids>" and (old == "<mixed>" or layer["grids"] is None):
        settings, tables = _settings_and_tables(base)
        if layer["grids"] is None:
            return settings | _without(layer, ("grids",))
        return settings | _only(tables, ("cfactors",)) | layer
    return base | layer


def changed_theory(base: Any, layer: Any) -> Any:
    """Return the `theory` block of a card that says `layer` and inherits `base`.

    A layer that names an `id` or a `path` names a whole theory. Any other keeps each setting that
    it does not name, wherever the tables then come from.
    """
    if not (isinstance(base, dict) and isinstance(layer, dict)):
        return layer
    try:
        return _changed(base, layer) if layer else base
    except (ValidationError, TypeError):  # The inherited block is faulty, which validation reports.
        return base | layer
