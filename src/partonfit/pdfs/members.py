"""The text of one member file, in the `lhagrid1` format."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from partonfit.pdfs.numbers import parse_rows

_AXES = re.compile(rb"(?:\s*+#.*+)*+\s*+([^#\n]++).*+" * 3)
"""Three lines, without the comments before and beside them."""


@dataclass(frozen=True, eq=False)
class MemberFile:
    header: bytes
    x: np.ndarray
    q: np.ndarray
    """The nodes of all the subgrids in turn, so a threshold appears twice."""
    pids: tuple[int, ...]
    values: np.ndarray
    """[x, q, flavour]."""


def parse_member(text: bytes) -> MemberFile:
    """Return what a member file holds, or raise a `ValueError` that says what is wrong."""
    header, *blocks = _between_separators(text)
    if len(blocks) < 2 or re.sub(rb"#.*", b"", blocks.pop()).strip():
        raise ValueError("it is cut short")
    xs, qs, ids, parts = zip(*map(_subgrid, blocks), strict=True)
    if len(set(xs)) > 1 or len(set(ids)) > 1:
        raise ValueError("its subgrids differ in their x nodes or flavours")
    x, q = np.array(xs[0]), np.concatenate(qs)
    if len(x) < 2 or (np.diff(x, prepend=0) <= 0).any() or not ascend(q):
        raise ValueError("its x or Q nodes are not positive and ascending")
    return MemberFile(header, x, q, ids[0], np.concatenate(parts, axis=1))


def ascend(q: np.ndarray) -> bool:
    """Tell whether these are nodes in Q: ascending, with only inner nodes repeated."""
    steps = np.diff(q)
    return bool(len(steps) and q[0] > 0 and steps.min() >= 0 and steps[0] > 0 and steps[-1] > 0)


def _between_separators(text: bytes) -> list[bytes]:
    """Split at the lines that hold `---` and otherwise only spaces."""
    cuts, end = [len(text)], len(text)
    while (found := text.rfind(b"---", 0, end)) >= 0:  # Four times as fast as searching forwards.
        end = text.rfind(b"\n", 0, found) + 1
        stop = text.find(b"\n", found) % (len(text) + 1)  # The last line may lack its newline.
        if text[end:stop].strip() == b"---":
            cuts += [stop, end]
    return [text[start:stop] for start, stop in list(pairwise([0, *reversed(cuts)]))[::2]]


def _subgrid(
    block: bytes,
) -> tuple[tuple[float, ...], tuple[float, ...], tuple[int, ...], np.ndarray]:
    if not (lines := _AXES.match(block)):
        raise ValueError("a subgrid lacks its lines of x, Q and flavours")
    x, q, ids = (tuple(map(float, line.split())) for line in lines.groups())
    if not np.isfinite([*x, *q, *ids]).all():
        raise ValueError("a subgrid has a node that is not finite")
    pids = tuple(int(pid) or 21 for pid in ids)
    if len(set(pids)) < len(pids):
        raise ValueError("a subgrid repeats a flavour")
    values = parse_rows(block[lines.end() :])
    if values.size != len(x) * len(q) * len(pids):
        raise ValueError(f"a subgrid has {values.size} values, not {len(x) * len(q) * len(pids)}")
    if not np.isfinite(values).all():
        raise ValueError("a value is not finite")
    return x, q, pids, values.reshape(len(x), len(q), len(pids))
