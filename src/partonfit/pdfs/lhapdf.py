"""Read LHAPDF sets, in the `lhagrid1` format."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError
from ruamel.yaml import YAML, YAMLError

from partonfit.errors import PartonfitError
from partonfit.machine import cores
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.interpolation import Coupling, Grid
from partonfit.pdfs.numbers import parse_rows
from partonfit.pdfs.search import find_set
from partonfit.pdfs.uncertainty import ONE_SIGMA, ErrorRule, Kind

MAX_MEMBERS = 10_000
"""Member files are numbered with four digits."""


class _Info(BaseModel):
    """The entries that are used as numbers. The rest pass through."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    NumMembers: int = Field(ge=1, le=MAX_MEMBERS)
    ErrorType: str = "none"
    ErrorConfLevel: float = Field(ONE_SIGMA, lt=100)
    AlphaS_MZ: float = np.nan
    AlphaS_Qs: list[PositiveFloat] = []
    AlphaS_Vals: list[PositiveFloat] = []
    QMax: float = 0
    ForcePositive: int = 0
    OrderQCD: int | None = None
    MCharm: float | None = None
    MBottom: float | None = None
    MTop: float | None = None
    ThresholdCharm: float | None = None
    ThresholdBottom: float | None = None
    ThresholdTop: float | None = None
    MZ: float | None = Field(None, gt=0)


_HELD = {
    *("NumMembers", "ErrorType", "ErrorConfLevel", "Flavors", "XMin", "XMax", "QMin", "QMax"),
    *("AlphaS_MZ", "AlphaS_Qs", "AlphaS_Vals"),
}


@dataclass(frozen=True, eq=False)
class _Member:
    info: _Info
    axes: list[tuple[tuple[float, ...], ...]]
    """The x nodes, Q nodes and ids of each subgrid."""
    values: np.ndarray
    """[x, q, flavour]."""


def set_files(source: str | Path, *, central_only: bool = False) -> list[Path]:
    """Return the `.info` file and then the member files that `load_set` reads."""
    path, number = find_set(source)
    return [path, *_member_files(path, _read_info(path), number, central_only)]


def load_set(source: str | Path, *, central_only: bool = False) -> Ensemble:
    """Read a set, given its name, its folder or a run folder. `SET/3` is one member."""
    path, number = find_set(source)
    info = _read_info(path)
    files = _member_files(path, info, number, central_only)
    first = _read_member(files[0], info)
    values = np.empty((*first.values.shape[:2], len(files), first.values.shape[2]))

    def read(index: int) -> _Info:
        member = _read_member(files[index], info) if index else first
        if member.axes != first.axes or member.info.AlphaS_Qs != first.info.AlphaS_Qs:
            raise PartonfitError(
                f"{files[index]} has other nodes than {files[0].name}. Fetch or "
                f"write the set again, or read one member, as {path.stem}/{index}."
            )
        values[:, :, index] = member.values
        return member.info

    with ThreadPoolExecutor(cores()) as pool:
        members = list(pool.map(read, range(len(files))))
    x, _, pids = first.axes[0]
    q = np.concatenate([nodes for _, nodes, _ in first.axes])
    return Ensemble(
        name=path.stem if number is None else f"{path.stem}/{number}",
        grid=Grid(np.array(x), q, tuple(int(pid) or 21 for pid in pids), values),
        coupling=Coupling(
            mz=np.array([member.AlphaS_MZ for member in members]),
            q=np.array(first.info.AlphaS_Qs),
            values=np.array([member.AlphaS_Vals for member in members]),
        ),
        rule=_rule(path, info) if len(files) > 1 else ErrorRule("none"),
        info=info.model_dump(exclude=_HELD, exclude_none=True),
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn any fault of the file into one message that names it."""
    try:
        yield
    except (OSError, ValueError, YAMLError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        if isinstance(error, ValidationError):
            reason = "; ".join(f"{e['loc'][0]}: {e['msg']}" for e in error.errors()[:3])
        raise PartonfitError(
            f"Cannot read {path}: {reason.rstrip('.')}. Fetch or write the set again."
        ) from None


def _entries(text: bytes) -> dict[str, Any]:
    yaml = YAML(typ="safe")
    yaml.allow_duplicate_keys = True
    entries = next(yaml.load_all(text.decode(errors="replace")), None)
    if not isinstance(entries, dict):
        raise ValueError("it does not start with `Key: value` lines")
    return {str(key): value for key, value in entries.items() if value is not None}


def _validated(entries: dict[str, Any]) -> _Info:
    info = _Info(**entries)
    if len(info.AlphaS_Qs) != len(info.AlphaS_Vals):
        raise ValueError("AlphaS_Qs and AlphaS_Vals differ in length")
    steps = np.diff(info.AlphaS_Qs)
    if info.AlphaS_Qs and not (len(steps) and steps.min() >= 0 and steps.max() > 0):
        raise ValueError("AlphaS_Qs does not ascend")
    return info


def _read_info(path: Path) -> _Info:
    with _reading(path):
        return _validated(_entries(path.read_bytes()))


def _member_files(path: Path, info: _Info, number: int | None, central_only: bool) -> list[Path]:
    if number is not None and number >= info.NumMembers:
        raise PartonfitError(f"{path.stem} has members 0 to {info.NumMembers - 1}, not {number}.")
    numbers = [number or 0] if central_only or number is not None else range(info.NumMembers)
    return [path.with_name(f"{path.stem}_{n:04d}.dat") for n in numbers]


def _rule(path: Path, info: _Info) -> ErrorRule:
    """Read types such as `hessian+as`, where each variation adds two members, or n with `:n`."""
    core, *variations = re.split(r"[+*]", info.ErrorType.lower())
    if core not in get_args(Kind):
        return ErrorRule("none")
    sizes = [part.partition(":")[2] for part in variations]
    extra = sum(int(size) if size.isdecimal() else 2 for size in sizes)
    if core == "hessian" and (info.NumMembers - extra) % 2 == 0:
        raise PartonfitError(
            f"{path} has ErrorType hessian, which needs member 0 and then pairs, but NumMembers "
            f"is {info.NumMembers}. Correct one of the two."
        )
    stated = core != "replicas" and info.ErrorConfLevel > 0
    return ErrorRule(cast(Kind, core), info.ErrorConfLevel if stated else ONE_SIGMA, extra)


def _read_member(path: Path, info: _Info) -> _Member:
    with _reading(path):
        head, *blocks = path.read_bytes().rsplit(b"\n---")  # Four times as fast as split.
        if len(blocks) < 2 or blocks.pop().strip():
            raise ValueError("it is cut short")
        if b"AlphaS_" in head:
            info = _validated(info.model_dump(exclude_unset=True) | _entries(head))
        axes, parts = zip(*map(_read_subgrid, blocks), strict=True)
        if any((x, pids) != (axes[0][0], axes[0][2]) for x, _, pids in axes):
            raise ValueError("its subgrids differ in their x nodes or flavours")
        if (np.diff(np.concatenate([q for _, q, _ in axes])) < 0).any():
            raise ValueError("its subgrids overlap in Q")
        if axes[-1][1][-1] < info.QMax / 2:
            raise ValueError(f"it is cut short, well below the set's QMax of {info.QMax:g} GeV")
        return _Member(info, list(axes), np.concatenate(parts, axis=1))


_AXES = re.compile(rb"(?:\s*#.*)*\s*(.+)" * 3)


def _read_subgrid(block: bytes) -> tuple[tuple[tuple[float, ...], ...], np.ndarray]:
    if not (lines := _AXES.match(block)):
        raise ValueError("a subgrid lacks its lines of x, Q and flavours")
    x, q, pids = axes = tuple(tuple(map(float, line.split())) for line in lines.groups())
    if not np.isfinite([*x, *q, *pids]).all() or len(set(map(int, pids))) < len(pids):
        raise ValueError("a subgrid repeats a flavour, or has a node that is not finite")
    if not all(len(nodes) > 1 and (np.diff([0, *nodes]) > 0).all() for nodes in (x, q)):
        raise ValueError("a subgrid's x or Q nodes are not positive and ascending")
    values = parse_rows(block[lines.end() :])
    if values.size != len(x) * len(q) * len(pids):
        raise ValueError(f"a subgrid has {values.size} values, not {len(x) * len(q) * len(pids)}")
    if not np.isfinite(values).all():
        raise ValueError("a value is not finite")
    return axes, values.reshape(len(x), len(q), len(pids))
