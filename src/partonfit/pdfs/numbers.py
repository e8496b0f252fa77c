"""Blocks of numbers in scientific notation, which are nearly all of an LHAPDF set's bytes."""

import functools
import io
import re
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_POWERS = 10.0 ** np.arange(-128, 128)
_PIECE = 2**18  # Bytes read at a time, few enough to stay in the processor's cache.
_FIRST = re.compile(rb"\s+-?\d\.(\d{1,14})([eE])")
_COMMENT = re.compile(rb"#.*")
_JOINED = re.compile(rb"(?<=\d)-(?=\d*\.)")  # In columns of fixed width, a minus fills the gap.


@functools.cache
def _words() -> tuple[np.ndarray, ...]:
    """Return the four-byte pieces of a number: sign and first digit, four digits, exponent."""
    heads = [f" {sign}{digit}." for sign in " -" for digit in range(10)]
    digits = [f"{number:04d}" for number in range(10_000)]
    exponents = [f"e{exponent:+03d}" for exponent in range(-99, 100)]
    return tuple(np.array(text, dtype="S4").view("u4") for text in (heads, digits, exponents))


def format_rows(rows: np.ndarray) -> bytes:
    """Return [row, column] as `%15.8e`, a newline before each row. Sizes below 10⁻⁹⁹ become 0."""
    heads, digits, exponents = _words()
    size = abs(rows)
    visible = size >= 1e-99
    exponent = np.floor(np.log10(np.where(visible, size, 1) * (1 + 5e-10))).astype(np.intp)
    mantissa = np.rint(size * visible * _POWERS[136 - exponent]).astype(np.uint32)
    upper, lower = np.divmod(np.minimum(mantissa, 999_999_999), 10_000)
    first, upper = np.divmod(upper, 10_000)
    words = np.empty((*rows.shape, 4), dtype="u4")
    words[..., 0] = heads[first + 10 * (visible & (rows < 0))]
    words[..., 1] = digits[upper]
    words[..., 2] = digits[lower]
    words[..., 3] = exponents[exponent + 99]
    words.view("u1")[:, 0, 0] = ord("\n")
    return words.tobytes()


def parse_rows(text: bytes) -> np.ndarray:
    """Return the numbers in `text`, which starts with a newline, as one flat array."""
    starts = [0, *(text.rfind(b"\n", 0, end) for end in range(_PIECE, len(text), _PIECE))]
    pieces = (text[start:end] for start, end in pairwise([*starts, len(text)]))
    return np.concatenate([_parse_piece(piece) for piece in pieces])


def _parse_piece(text: bytes) -> np.ndarray:
    if (uniform := _parse_uniform(text)) is not None:
        return uniform
    text = _COMMENT.sub(b"", text) if b"#" in text else text
    try:
        return np.loadtxt(io.BytesIO(text), ndmin=2).ravel() if text.strip() else np.empty(0)
    except ValueError:
        return np.array(_JOINED.sub(b" -", text).split(), dtype=float)


def _parse_uniform(text: bytes) -> np.ndarray | None:
    """Read numbers that all have the shape of the first, `d.ddde±dd`, by arithmetic on bytes."""
    if not (first := _FIRST.match(text)):
        return None
    decimals = len(first[1])
    raw = np.frombuffer(text + b" " * 32, dtype="u1")
    starts = np.flatnonzero(raw == ord(".")) - 2
    columns = np.ascontiguousarray(sliding_window_view(raw, decimals + 8)[starts].T)
    sign, letter, exponent_sign = columns[0], columns[-5], columns[-4]
    digits = columns[[1, *range(3, 3 + decimals), -3, -2]] - np.uint8(ord("0"))
    negative, small = sign == ord("-"), exponent_sign == ord("-")
    if (
        digits.max() > 9
        or (letter != ord(first[2])).any()
        or not (small | (exponent_sign == ord("+"))).all()
        or columns[-1].max() > ord(" ")
        or np.count_nonzero(raw > ord(" ")) != len(starts) * (decimals + 6) + negative.sum()
    ):
        return None
    mantissa = digits[0].astype(np.uint32 if decimals < 9 else np.int64)
    for digit in digits[1:-2]:
        mantissa *= 10
        mantissa += digit
    exponent = (10 * digits[-2] + digits[-1]) * (1 - 2 * small.astype(np.intp))
    return mantissa / _POWERS[128 + decimals - exponent] * (1 - 2 * negative.astype(np.int8))
