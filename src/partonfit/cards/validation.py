"""Check plain values against the card's schema, and name every mistake in one message."""

import typing
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from partonfit.cards.schema import Card, FolderTheory
from partonfit.errors import PartonfitError, suggestion

EDITING_KEYS = ("extends", "add", "remove")
_MAX_LISTED = 50
_WORDING = {
    "missing": "this key is required",
    "tuple_type": "give a list, as in [a, b]",
    "model_type": "give a block of `key: value`",
    "model_attributes_type": "give a block of `key: value`",
}


def settings_types(annotation: Any) -> list[type[BaseModel]]:
    """List the blocks of settings that a field's annotation admits."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [kind for part in typing.get_args(annotation) for kind in settings_types(part)]


def _follow(
    location: tuple[int | str, ...], values: Any, top: type[BaseModel]
) -> tuple[str, list[type[BaseModel]]]:
    """Return the key as the card spells it, and the blocks that could hold its last part."""
    name = ""
    holders: list[type[BaseModel]] = []
    kinds: list[type[BaseModel]] = [top]
    for number, part in enumerate(location, start=1):
        if isinstance(values, list | tuple) and isinstance(part, int) and part < len(values):
            values = values[part]
            label = values.get("dataset") if isinstance(values, dict) else None
            name += f"[{label or part}]"
        elif isinstance(values, dict) and (
            part in values or _is_absent_key(part, kinds, number == len(location))
        ):
            name, holders, values = f"{name}.{part}", kinds, values.get(part)
            fields = [kind.model_fields[part] for kind in kinds if part in kind.model_fields]
            kinds = [t for field in fields for t in settings_types(field.annotation)] or kinds
        else:  # Pydantic names the member of a union that it tried.
            kinds = [kind for kind in kinds if _is_member(kind, part)] or kinds
    return name.lstrip(".") or ("the card" if top is Card else "as a whole"), holders


def _is_absent_key(part: int | str, kinds: list[type[BaseModel]], last: bool) -> bool:
    return last and any(part in kind.model_fields for kind in kinds)


def _is_member(kind: type[BaseModel], tag: int | str) -> bool:
    if "kind" in kind.model_fields:
        return kind.model_fields["kind"].default == tag
    return (kind is FolderTheory) == (tag == "<folder>")


def _describe(error: Mapping[str, Any], values: Any, top: type[BaseModel]) -> str:
    key, holders = _follow(error["loc"], values, top)
    found = error["input"]
    match error["type"]:
        case "invalid_key":
            return (
                f"{key}: a key must be a word. If this is part of a number, write a decimal point."
            )
        case "extra_forbidden":
            known = [*dict.fromkeys(name for kind in holders for name in kind.model_fields)]
            known += EDITING_KEYS if holders == [Card] else ()
            hint = suggestion(str(error["loc"][-1]), known) or f" Known here: {', '.join(known)}."
            return f"{key}: unknown key.{hint}"
        case "value_error":
            return f"{key}: {str(error['ctx']['error']).rstrip('.')}."
        case "union_tag_invalid":
            kinds, given = error["ctx"]["expected_tags"], error["ctx"]["tag"]
            return f"{key}.kind: give one of {kinds}, not {given!r}."
    problem = _WORDING.get(error["type"], error["msg"].replace("Input should", "it should"))
    return (
        f"{key}: {problem}." if isinstance(found, dict) else f"{key}: {problem}, not {found!r:.60}."
    )


def _flags_as_numbers(given: Any, read: Any, key: str) -> Iterator[str]:
    """Find where pydantic has taken `true` for 1."""
    if isinstance(given, bool) and not isinstance(read, bool):
        yield f"{key.lstrip('.')}: give a number, not {str(given).lower()}."
    elif isinstance(given, dict) and isinstance(read, dict):
        for name in given.keys() & read.keys():
            yield from _flags_as_numbers(given[name], read[name], f"{key}.{name}")
    elif isinstance(given, list) and isinstance(read, tuple):
        for number, pair in enumerate(zip(given, read, strict=False)):
            yield from _flags_as_numbers(*pair, f"{key}[{number}]")


def refusal(origin: str, problems: list[str]) -> PartonfitError:
    """Return the one error that lists a card's mistakes."""
    lines = list(dict.fromkeys(problems))
    more = [f"... and {len(lines) - _MAX_LISTED} more."] if len(lines) > _MAX_LISTED else []
    return PartonfitError("\n  ".join([f"Cannot use {origin}:", *lines[:_MAX_LISTED], *more]))


def block_mistakes(error: ValidationError, values: Any, block: type[BaseModel]) -> list[str]:
    """Describe the errors of `values`, which should have been this block of settings."""
    return [_describe(each, values, block) for each in error.errors()]


def mistakes(values: dict[str, Any], context: str | None = None) -> list[str]:
    """Describe all that keeps `values` from being a card."""
    try:
        card = Card.model_validate(values, context=context)
    except ValidationError as error:
        return block_mistakes(error, values, Card)
    return list(_flags_as_numbers(values, card.model_dump(), ""))


def validate(values: dict[str, Any], origin: str, context: str | None = None) -> Card:
    """Return the card that `values` describe."""
    if problems := mistakes(values, context):
        raise refusal(origin, problems)
    return Card.model_validate(values, context=context)
