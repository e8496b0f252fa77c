"""The `Key: value` lines of a set's `.info` file, and of the header of each member."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat

MAX_MEMBERS = 10_000
MAX_SET_INDEX = 2**31 - 1 - MAX_MEMBERS
"""LHAPDF adds the member's number to it, in a 32-bit integer."""
"""Member files are numbered with four digits."""

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000

_TEXT_KEYS = ("SetDesc", "Authors", "Reference", "Note", "ErrorType")
_INTEGER = re.compile(r"[-+]?\d{1,18}")
_DECIMAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")

_AnyCase = BeforeValidator(lambda word: str(word).lower())
Interpolator = Literal["logcubic", "cubic", "log", "linear"]
Extrapolator = Literal["continuation", "nearest", "error"]
_Interpolator = Annotated[Interpolator, _AnyCase]
_Extrapolator = Annotated[Extrapolator, _AnyCase]


class Info(BaseModel):
    """The entries that decide a number. The rest pass through."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    NumMembers: int = Field(ge=1, le=MAX_MEMBERS)
    ErrorType: str = ""
    ErrorConfLevel: float | None = None
    Tolerance: PositiveFloat | Literal["unknown"] | None = None
    Interpolator: _Interpolator = "logcubic"
    Extrapolator: _Extrapolator = "continuation"
    ForcePositive: int = Field(0, ge=0, le=2)
    QMax: float = 0
    OrderQCD: int | None = None
    NumFlavors: int | None = None
    MCharm: float | None = None
    MBottom: float | None = None
    MTop: float | None = None
    ThresholdCharm: float | None = None
    ThresholdBottom: float | None = None
    ThresholdTop: float | None = None
    MZ: PositiveFloat | None = None
    AlphaS_Type: Annotated[Literal["ipol", "ode", "analytic"], _AnyCase] | None = None
    AlphaS_OrderQCD: int | None = Field(None, ge=0)
    AlphaS_MZ: float | None = None
    AlphaS_Qs: list[PositiveFloat] = []
    AlphaS_Vals: list[PositiveFloat] = []
    ParameterValues: list[float] = []


def entries(text: bytes) -> dict[str, Any]:
    """Return the entries of YAML text that are a value or a flat list of values.

    As in LHAPDF, the others are passed over, and the last of a repeated key counts.
    """
    if len(text) > MAX_BYTES:
        raise ValueError(f"its `Key: value` lines exceed {MAX_BYTES // 10**6} MB")
    events = yaml.parse(_CONTROL.sub(" ", text.decode("utf-8-sig", "replace")), yaml.CBaseLoader)
    opening = (yaml.StreamStartEvent, yaml.DocumentStartEvent)
    first = next(event for event in events if not isinstance(event, opening))
    if isinstance(first, yaml.StreamEndEvent):
        return {}
    if not isinstance(first, yaml.MappingStartEvent):
        raise ValueError("it does not start with `Key: value` lines")
    parts, _ = _node(first, events, {}, 0)
    found: dict[str, Any] = {}
    for key, value in zip(parts[::2], parts[1::2], strict=True):
        words = [value] if isinstance(value, str) else value
        if not (isinstance(key, str) and isinstance(words, list) and value):
            continue
        if not all(isinstance(word, str) for word in words):
            continue
        if key in _TEXT_KEYS:
            found[key] = ", ".join(words)
        else:
            found[key] = _typed(value) if isinstance(value, str) else list(map(_typed, words))
    return found


def _node(
    start: yaml.Event, events: Iterator[yaml.Event], anchors: dict[Any, tuple[Any, int]], depth: int
) -> tuple[Any, int]:
    """Return what begins with the event `start`, and how many values it holds.

    It is text, a list, or a tuple of keys and values in turn. Aliases count as expanded, since a
    few lines of them can stand for billions of values.
    """
    assert isinstance(start, yaml.NodeEvent)
    if isinstance(start, yaml.AliasEvent):
        if start.anchor not in anchors:
            raise ValueError(f"the alias *{start.anchor} is not defined")
        return anchors[start.anchor]
    if isinstance(start, yaml.ScalarEvent):
        anchors[start.anchor] = start.value, 1
        return start.value, 1
    if depth > MAX_DEPTH:
        raise ValueError(f"it exceeds the limit of {MAX_DEPTH} levels")
    parts, size = [], 1
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        part, count = _node(event, events, anchors, depth + 1)
        parts.append(part)
        size += count
        if size > MAX_VALUES:
            raise ValueError(f"it exceeds the limit of {MAX_VALUES} values")
    is_mapping = isinstance(start, yaml.MappingStartEvent)
    anchors[start.anchor] = tuple(parts) if is_mapping else parts, size
    return anchors[start.anchor]


def _typed(word: str) -> int | float | str:
    if _INTEGER.fullmatch(word):
        return int(word)
    return float(word) if _DECIMAL.fullmatch(word) else word
