"""What a key means when nothing follows its colon, which YAML reads as null."""

import typing
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from partonfit.cards.layers import Values
from partonfit.cards.schema import Card
from partonfit.cards.validation import settings_types


def _alternatives(annotation: Any) -> list[Any]:
    """List the types of a union. A container stands for itself, without what it holds."""
    origin = typing.get_origin(annotation)
    if origin is None or origin in (tuple, dict):
        return [origin or annotation]
    return [kind for part in typing.get_args(annotation) for kind in _alternatives(part)]


def _is_block(kind: Any) -> bool:
    return kind is dict or (isinstance(kind, type) and issubclass(kind, BaseModel))


def _entry(key: Any, value: Any, fields: list[FieldInfo]) -> Values:
    """Return the key with its blanks filled, or nothing if it says nothing."""
    if value is not None:
        inner = [kind for field in fields for kind in settings_types(field.annotation)]
        return {key: _filled(value, inner) if inner else value}
    allowed = [kind for field in fields for kind in _alternatives(field.annotation)]
    if type(None) in allowed:
        return {key: None}
    if any(field.default == "" for field in fields):
        return {key: ""}
    if any(field.default == () for field in fields):
        return {key: []}
    return {} if any(map(_is_block, allowed)) else {key: None}


def _filled(value: Any, kinds: list[type[BaseModel]]) -> Any:
    if isinstance(value, list):
        return [_filled(item, kinds) for item in value if item is not None]
    if not isinstance(value, dict):
        return value
    filled: Values = {}
    for key, item in value.items():
        name = "data" if key == "add" and kinds == [Card] else key
        fields = [kind.model_fields[name] for kind in kinds if name in kind.model_fields]
        filled |= _entry(key, item, fields)
    return filled


def without_blanks(layer: Values) -> Values:
    """Read a blank text or list as empty, and a blank block or list entry as absent.

    A blank stays null where that is a value. It also stays in place of a number or a choice, so
    that the card is refused: the value may have been forgotten.
    """
    filled: Values = _filled(layer, [Card])
    return filled
