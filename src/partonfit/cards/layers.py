"""How a card's own keys, or overrides, change those that it inherits."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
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
_FURTHER_TABLES = ("covariance", "correlation", "kfactor_tables")
_DATASET_FILES = (
    *("path", "grid", "kfactors"),
    *(key + end for key in _FURTHER_TABLES for end in ("", ".path")),
)
PATH_KEYS = (
    *(f"{block}.{key}" for block in _THEORIES for key in ("path", "grids", "cfactors")),
    *(f"{datasets}.{key}" for datasets in _DATASETS for key in _DATASET_FILES),
    "theory_errors.file",
    "parameters.*.folder",
    "drell_yan.kfactors",
)
"""Keys that hold a path, which is relative to the card."""
SET_KEYS = (
    *("t0", "theory_errors.pdf", "model.pdf", "data.projection", "add.projection"),
    "hyperparameters.scan",
    *("closure.truth", "closure.truth.model.pdf"),
    *("closure.held_out.projection", "hyperopt.held_out.projection"),
)
"""Keys that hold a PDF set or a scan: a path if one is beside the card, and otherwise a name."""
CODE_KEYS = ("model.kind", "parameters.*.kind", "parameters.*.function")
"""Keys that may name Python code: in a file beside the card, or else in an installed module."""


def _changed_at(value: Any, keys: list[str], change: Callable[[Any], Any]) -> Any:
    """Apply `change` to the texts under a dotted key, in which `*` stands for any name."""
    if isinstance(value, list):
        return [_changed_at(item, keys, change) for item in value]
    if keys and isinstance(value, dict):
        names = [name for name in value if keys[0] in (name, "*")]
        return value | {name: _changed_at(value[name], keys[1:], change) for name in names}
    return change(value) if not keys and isinstance(value, str | Path) and value else value


def _anchor(folder: Path, is_set: bool, value: str | Path) -> str | Path:
    path = folder / os.path.expanduser(value)  # noqa: PTH111 (Path.expanduser can raise)
    is_path = not is_set or "/" in str(value).rstrip("0123456789/")
    named = path.parent if path.name.isdecimal() and path.parent != folder else path
    return os.path.abspath(path) if is_path or os.path.isdir(named) else value  # noqa: PTH100, PTH112


def _anchor_code(folder: Path, reference: str) -> str:
    module, colon, name = str(reference).rpartition(":")
    is_file = module.endswith(".py")
    file = _anchor(folder, False, module if is_file else module.replace(".", "/") + ".py")
    found = colon and (is_file or os.path.isfile(file))  # noqa: PTH113 (Path.is_file can raise)
    return f"{file}:{name}" if found else reference


def anchored(layer: Values, folder: Path) -> Values:
    """Make the layer's relative paths absolute."""
    for key in (*PATH_KEYS, *SET_KEYS):
        layer = _changed_at(layer, key.split("."), partial(_anchor, folder, key in SET_KEYS))
    for key in CODE_KEYS:
        layer = _changed_at(layer, key.split("."), partial(_anchor_code, folder))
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
