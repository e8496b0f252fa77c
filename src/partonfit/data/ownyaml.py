"""Vet the YAML files of a user's commondata folder before they are loaded."""

from dataclasses import dataclass, field

import yaml

MAX_DEPTH = 20
MAX_ALIASED = 1_000_000
"""How many values the aliases of a file may stand for. A few lines can stand for billions."""


@dataclass
class _Open:
    """A list or a mapping whose end has not been reached."""

    start: yaml.Event | None
    size: int = 1
    """Its values at any depth, with aliases expanded."""
    children: int = 0
    keys: set[str] = field(default_factory=set)


def vet(text: str | bytes) -> None:
    """Raise a ValueError for a repeated key, or for nesting or aliases past the limits."""
    stack, aliased = [_Open(None)], 0
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        size = 1
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event))
            if len(stack) > MAX_DEPTH:
                raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep.")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            size = sizes[getattr(closed.start, "anchor", None)] = closed.size
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, 1)
            if (aliased := aliased + size) > MAX_ALIASED:
                raise ValueError(f"its aliases stand for more than {MAX_ALIASED:,} values.")

        parent = stack[-1]
        is_key = isinstance(parent.start, yaml.MappingStartEvent) and parent.children % 2 == 0
        if is_key and isinstance(event, yaml.ScalarEvent):
            if event.value in parent.keys:
                raise ValueError(f"the key {event.value} appears twice in one block.")
            parent.keys.add(event.value)
        parent.children += 1
        parent.size += size
