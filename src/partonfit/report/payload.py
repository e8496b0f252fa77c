"""The figures of a page as JSON. `unpack` in assets/page.js reads it."""

import base64
import json
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from partonfit.report.style import Look


def pack(parts: Any) -> str:
    """Return text that is safe inside a script element.

    A dataclass becomes its fields and its `kind`. Arrays and looks are stored once, in a pool.
    """
    pool: dict[Any, int] = {}

    def pooled(value: Any) -> dict[str, int]:
        return {"$": pool.setdefault(value, len(pool))}

    def encoded(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return pooled((_short_floats(value), value.shape))
        if isinstance(value, Look):
            return pooled(value)
        if is_dataclass(value):
            given = {key: item for key, item in vars(value).items() if item is not None}
            return {"kind": type(value).__name__} | given
        return value.item()

    compact = {"separators": (",", ":"), "allow_nan": False}
    body = json.dumps(parts, default=encoded, **compact)  # type: ignore[arg-type]
    shared = json.dumps(list(pool), default=vars, **compact)  # type: ignore[arg-type]
    return f'{{"pool":{shared},"parts":{body}}}'.replace("<", r"\u003c")


def _short_floats(values: np.ndarray) -> str:
    """Keep the three leading bytes of each float32, which hold it to 2 parts in 10⁵."""
    with np.errstate(over="ignore"):
        bits = np.ravel(values).astype(np.float32).view(np.uint32)
    rounded = (bits + 0x80).astype(">u4").view(np.uint8).reshape(-1, 4)
    return base64.b64encode(rounded[:, :3].tobytes()).decode()
