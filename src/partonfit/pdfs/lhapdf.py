"""LHAPDF sets on disk, in the `lhagrid1` format."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from partonfit.errors import PartonfitError
from partonfit.files import atomic
from partonfit.machine import cores
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.interpolation import Coupling, Grid
from partonfit.pdfs.numbers import format_rows, parse_rows
from partonfit.pdfs.search import find_set
from partonfit.pdfs.uncertainty import ONE_SIGMA, ErrorRule, Kind

MAX_MEMBERS = 10_000
"""Member files are numbered with four digits."""


class _Info(BaseModel):
    """The entries that are used as numbers. The rest pass through."""

    model_config = ConfigDict(extra="allow")

    NumMembers: int = Field(ge=1, le=MAX_MEMBERS)
    ErrorType: str = "none"
    ErrorConfLevel: float = Field(ONE_SIGMA, lt=100)
    AlphaS_MZ: float = np.nan
    AlphaS_Qs: list[float] = []
    AlphaS_Vals: list[float] = []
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
            info = _validated(info.model_dump() | _entries(head))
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
    if not all(len(nodes) > 1 and (np.diff([0, *nodes]) > 0).all() for nodes in (x, q)):
        raise ValueError("a subgrid's x or Q nodes are not positive and ascending")
    values = parse_rows(block[lines.end() :])
    if values.size != len(x) * len(q) * len(pids):
        raise ValueError(f"a subgrid has {values.size} values, not {len(x) * len(q) * len(pids)}")
    if not np.isfinite(values).all():
        raise ValueError("a value is not finite")
    return axes, values.reshape(len(x), len(q), len(pids))


def check_target(folder: Path, overwrite: bool) -> None:
    """Refuse to write a set over anything but, with `overwrite`, an earlier set of that name."""
    own = re.compile(re.escape(folder.resolve().name) + r"(\.info|_\d{4}\.dat|_weights\.csv)")
    names = [path.name for path in folder.glob("*")]
    if folder.is_file() or not all(map(own.fullmatch, names)):
        raise PartonfitError(f"{folder} holds other files than a set's. Name a new folder.")
    if names and not overwrite:
        raise PartonfitError(f"{folder} holds a set. Name a new folder, or pass --overwrite.")


def write_set(ensemble: Ensemble, folder: str | Path, *, overwrite: bool = False) -> Path:
    """Write a set named after `folder`, whole or not at all."""
    folder = Path(folder).expanduser().resolve()
    check_target(folder, overwrite)
    if len(ensemble) > MAX_MEMBERS:
        raise PartonfitError(f"An LHAPDF set holds at most {MAX_MEMBERS - 1} members beside 0.")
    with atomic(folder) as staged, ThreadPoolExecutor(cores()) as pool:
        staged.mkdir()
        (staged / f"{folder.name}.info").write_bytes(_info_text(ensemble))

        def write(number: int) -> None:
            with (staged / f"{folder.name}_{number:04d}.dat").open("wb") as file:
                file.writelines(_member_text(ensemble, number))

        list(pool.map(write, range(len(ensemble))))
    return folder


def _coupling_entries(coupling: Coupling, number: int) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    if np.isfinite(coupling.mz[number]):
        entries["AlphaS_MZ"] = round(float(coupling.mz[number]), 10)
    if len(coupling.q):
        entries["AlphaS_Qs"] = coupling.q.tolist()
        entries["AlphaS_Vals"] = coupling.values[number].round(10).tolist()
    return entries


def _info_text(ensemble: Ensemble) -> bytes:
    grid, rule = ensemble.grid, ensemble.rule
    entries: Mapping[str, Any] = {
        **ensemble.info,
        "SetDesc": DoubleQuotedScalarString(ensemble.description or ensemble.name),
        "Format": "lhagrid1",
        "NumMembers": len(ensemble),
        "Flavors": list(grid.pids),
        "ErrorType": ("replicas" if rule.kind == "none" and len(ensemble) == 1 else rule.kind)
        + (f"+parameters:{rule.extra}" if rule.extra else ""),
        **({"ErrorConfLevel": rule.confidence} if "hessian" in rule.kind else {}),
        "XMin": float(grid.x[0]),
        "XMax": float(grid.x[-1]),
        "QMin": float(grid.q[0]),
        "QMax": float(grid.q[-1]),
        **_coupling_entries(ensemble.coupling, 0),
    }
    yaml = YAML()
    yaml.default_flow_style = None  # LHAPDF reads a list only in brackets.
    yaml.width = 2**30
    text = io.BytesIO()
    yaml.dump(entries, text)
    return text.getvalue()


def _member_text(ensemble: Ensemble, number: int) -> Iterator[bytes]:
    grid, coupling = ensemble.grid, ensemble.coupling
    values = np.ascontiguousarray(grid.values[:, :, number])
    if not (abs(values) < 1e99).all():
        raise PartonfitError(f"Member {number} of {ensemble.name} has values that are not finite.")
    kind = "replica" if ensemble.rule.kind == "replicas" else "error"
    central = number == 0 or number >= len(ensemble) - ensemble.rule.extra
    yield f"PdfType: {'central' if central else kind}\nFormat: lhagrid1\n".encode()
    if (own := _coupling_entries(coupling, number)) != _coupling_entries(coupling, 0):
        yield "".join(f"{key}: {json.dumps(value)}\n" for key, value in own.items()).encode()
    yield b"---\n"
    for part in grid.subgrids:
        axes = (grid.x.tolist(), grid.q[part].tolist(), grid.pids)
        yield "\n".join(" ".join(map(repr, axis)) for axis in axes).encode()
        yield format_rows(values[:, part].reshape(-1, len(grid.pids)))
        yield b"\n---\n"
