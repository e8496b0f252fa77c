"""How a card's own keys, or overrides, change those that it inherits."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from partonfit.cards.schema import Card
from partonfit.cards.text import MAX_DEPTH, parse
from partonfit.cards.theory_layers import changed_theory
from partonfit.cards.validation import settings_types
from partonfit.data.names import lookup
from partonfit.errors import PartonfitError, suggestion
from partonfit.models.settings import CustomSettings, FormSettings

Values = dict[str, Any]

_THEORIES = ("theory", "theory.rest", "closure.theory", "closure.theory.rest")
_DATASETS = ("data", "add", "closure.held_out", "hyperopt.held_out")
PATH_KEYS = (
    *(f"{block}.{key}" for block in _THEORIES for key in ("path", "grids", "cfactors")),
    *(f"{datasets}.{key}" for datasets in _DATASETS for key in ("path", "grid", "kfactors")),
    "theory_errors.file",
)
"""Keys that hold a path, which is relative to the card."""
SET_KEYS = (
    *("t0", "theory_errors.pdf", "model.pdf", "data.projection", "add.projection"),
    *("closure.truth", "closure.truth.model.pdf"),
    *("closure.held_out.projection", "hyperopt.held_out.projection"),
)
"""Keys that hold a PDF set: a path if one exists beside the card, and otherwise a name."""


def _anchor(value: Any, keys: list[str], folder: Path, is_set: bool) -> Any:
    if isinstance(value, list):
        return [_anchor(item, keys, folder, is_set) for item in value]
    if keys and isinstance(value, dict) and keys[0] in value:
        return value | {keys[0]: _anchor(value[keys[0]], keys[1:], folder, is_set)}
    if keys or not isinstance(value, str | Path) or not value:
        return value
    path = folder / os.path.expanduser(value)  # noqa: PTH111 (Path.expanduser can raise)
    is_path = not is_set or "/" in str(value).rstrip("0123456789/")
    named = path.parent if path.name.isdecimal() and path.parent != folder else path
    return os.path.abspath(path) if is_path or os.path.isdir(named) else value  # noqa: PTH100, PTH112


def anchored(layer: Values, folder: Path) -> Values:
    """Make the layer's relative paths absolute."""
    for key in (*PATH_KEYS, *SET_KEYS):
        layer = _anchor(layer, key.split("."), folder, key in SET_KEYS)
    if isinstance(model := layer.get("model"), dict) and ":" in str(model.get("kind")):
        module, _, name = str(model["kind"]).rpartition(":")
        is_file = module.endswith(".py")
        file = _anchor(module if is_file else module.replace(".", "/") + ".py", [], folder, False)
        if is_file or os.path.isfile(file):  # noqa: PTH113 (Path.is_file can raise)
            layer = layer | {"model": model | {"kind": f"{file}:{name}"}}
    return layer


def _merged(base: Any, layer: Any) -> Any:
    """Merge blocks key by key, unless the kind changes. Anything else is replaced."""
    if not (isinstance(base, dict) and isinstance(layer, dict)):
        return layer
    if "kind" in layer and base.get("kind", layer["kind"]) != layer["kind"]:
        return layer
    return base | {key: _merged(base.get(key), value) for key, value in layer.items()}


def _settings_of(block: str, kind: Any) -> type[BaseModel] | None:
    if block == "model" and ":" in str(kind):
        return CustomSettings
    kinds = settings_types(Card.model_fields[block].annotation)
    return next((each for each in kinds if each.model_fields["kind"].default == kind), None)


def _shared(block: str, base: Values, kind: Any) -> Values:
    """Return what a `model` or `method` block has chosen that holds for another kind too."""
    old, new = _settings_of(block, base.get("kind")), _settings_of(block, kind)
    if old is None or new is None:
        return {}
    if old is not new and issubclass(old, FormSettings):
        return {}  # Their common keys name parameters, which each form has its own of.
    defaults = old.model_construct().model_dump(mode="json")
    return {
        key: base[key]
        for key in old.model_fields.keys() & new.model_fields.keys() & base.keys()
        if base[key] != defaults.get(key)
    }


def _changed_block(block: str, base: Any, layer: Any) -> Any:
    """Return the `model` or `method` block of a card that says `layer` and inherits `base`."""
    if not (isinstance(base, dict) and isinstance(layer, dict)):
        return layer
    if layer.get("kind", base.get("kind")) == base.get("kind"):
        return _merged(base, layer)
    return _shared(block, base, layer["kind"]) | layer


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _name(entry: Any) -> str:
    name = str(entry.get("dataset") if isinstance(entry, dict) else entry)
    return (lookup(name) or (name,))[0]


def _without(values: Values, names: list[str]) -> Values:
    lists = {key: _listed(values.get(key)) for key in ("data", "positivity", "integrability")}
    present = [_name(entry) for entries in lists.values() for entry in entries]
    for name in names:
        if name not in present:
            raise PartonfitError(
                f"remove: the card has no dataset {name}.{suggestion(name, present)}"
            )
    return values | {
        key: [entry for entry in entries if _name(entry) not in names]
        for key, entries in lists.items()
    }


def apply(base: Values, layer: Values) -> Values:
    """Return the values of a card that says `layer` and inherits `base`."""
    own = {key: value for key, value in layer.items() if key not in ("add", "remove")}
    if isinstance(points := base.get("theory_errors"), int | str | list):
        base = base | {"theory_errors": {"points": points}}
    if isinstance(points := own.get("theory_errors"), int | str | list):
        own["theory_errors"] = {"points": points}
    blocks = ("model", "method")
    base = _merged(
        {key: Card.model_fields[key].default.model_dump(mode="json") for key in blocks}, base
    )
    values = _merged(base, own)
    values |= {key: _changed_block(key, base[key], own[key]) for key in blocks if key in own}
    if "theory" in own:
        values["theory"] = changed_theory(base.get("theory"), own["theory"])
    if removed := _listed(layer.get("remove")):
        values = _without(values, [_name(entry) for entry in removed])
    if added := _listed(layer.get("add")):
        values = values | {"data": _listed(values.get("data")) + added}
    return values


def nest(key: str, value: Any, into: Values) -> Values:
    """Return `into` with the value set at a dotted key."""
    first, _, rest = key.partition(".")
    inner = into.get(first)
    if rest:
        value = nest(rest, value, inner if isinstance(inner, dict) else {})
    elif isinstance(inner, dict) and isinstance(value, dict):
        value = inner | value
    return into | {first: value}


def overrides_layer(overrides: Iterable[str] | Mapping[str, Any]) -> Values:
    """Turn `key.path=value` texts, or a mapping from such keys, into one layer."""
    overrides = [overrides] if isinstance(overrides, str) else overrides
    pairs = list(overrides.items()) if isinstance(overrides, Mapping) else map(_split, overrides)
    layer: Values = {}
    for key, value in pairs:
        if key == "extends" or key.count(".") >= MAX_DEPTH:
            raise PartonfitError(f"{key} cannot be overridden. Write a card that sets it.")
        if key in ("add", "remove"):
            value = layer.get(key, []) + _listed(value)
        layer = nest(key, value, layer)
    return layer


def _split(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise PartonfitError(f"Write an override as key.path=value, not {override!r}.")
    return key.strip(), text if key in ("description", "authors") else parse(
        text, f"The value of {key}"
    )
