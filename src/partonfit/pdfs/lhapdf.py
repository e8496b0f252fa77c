"""Read LHAPDF sets, in the `lhagrid1` format."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydantic import ValidationError
from yaml import YAMLError

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import MASS_KEYS, THRESHOLD_KEYS, Ensemble
from partonfit.pdfs.info import MAX_BYTES, Info, entries
from partonfit.pdfs.interpolation import Coupling, Grid, sided
from partonfit.pdfs.members import parse_member
from partonfit.pdfs.running import alphas_table
from partonfit.pdfs.search import find_set
from partonfit.pdfs.uncertainty import ONE_SIGMA, ErrorRule, Kind
from partonfit.support.machine import cores

_HELD = {
    *("NumMembers", "ErrorType", "ErrorConfLevel", "Flavors", "XMin", "XMax", "QMin", "QMax"),
    *("Interpolator", "Extrapolator", "ForcePositive", "PdfType", "WrittenBy"),
    *("ParameterNames", "ParameterValues"),
    *("AlphaS_Type", "AlphaS_MZ", "AlphaS_Qs", "AlphaS_Vals"),
}
"""The entries that an `Ensemble` holds in fields of its own, or that describe only the files."""


def set_files(source: str | Path, *, central_only: bool = False) -> list[Path]:
    """Return the `.info` file and then the member files that `load_set` reads."""
    path, number = find_set(source)
    return [path, *_member_files(path, read_info(path), number, central_only)]


def load_set(source: str | Path, *, central_only: bool = False) -> Ensemble:
    """Read a set, given its name, its folder or a run folder. `SET/3` is one member."""
    path, number = find_set(source)
    info = read_info(path)
    files = _member_files(path, info, number, central_only)
    rule = _rule(path, info) if len(files) > 1 else ErrorRule("none")
    stated, first, first_coupling = _read_member(files[0], info)
    values = _room(path, first, len(files))
    own: dict[int, Grid] = {}

    names = [str(name) for name in np.atleast_1d(stated.get("ParameterNames", []))]
    fitted = np.empty((len(names), len(files)))

    def read(index: int) -> Coupling:
        header, grid, coupling = (
            _read_member(files[index], info) if index else (stated, first, first_coupling)
        )
        with _reading(files[index]):
            if len(found := header.get("ParameterValues", [])) != len(names):
                raise ValueError("its ParameterValues do not match the set's ParameterNames")
            fitted[:, index] = found
        if not grid.same_layout(first):
            _refuse_if_shorter((files[0], first), (files[index], grid))
            own[index] = grid
        values[:, :, index] = (grid.on_nodes_of(first) if index in own else grid.values)[:, :, 0]
        return coupling

    with ThreadPoolExecutor(cores()) as pool:
        couplings = list(pool.map(read, range(len(files))))
    return Ensemble(
        name=path.stem if number is None else f"{path.stem}/{number}",
        grid=replace(first, values=values, own=own),
        coupling=_joined(couplings),
        rule=rule,
        info={key: value for key, value in stated.items() if key not in _HELD},
        sources=(path.parent.resolve(),),
        parameters=dict(zip(names, fitted, strict=True)),
    )


def read_info(path: Path) -> Info:
    """Read a set's `.info` file."""
    with _reading(path), path.open("rb") as file:
        return Info.model_validate(entries(file.read(MAX_BYTES + 1)))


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


def _member_files(path: Path, info: Info, number: int | None, central_only: bool) -> list[Path]:
    if number is not None and number >= info.NumMembers:
        raise PartonfitError(f"{path.stem} has members 0 to {info.NumMembers - 1}, not {number}.")
    numbers = [number or 0] if central_only or number is not None else range(info.NumMembers)
    return [path.with_name(f"{path.stem}_{n:04d}.dat") for n in numbers]


def _room(path: Path, first: Grid, members: int) -> np.ndarray:
    """Return an empty array for the values of all the members."""
    try:
        return np.empty((len(first.x), len(first.q), members, len(first.pids)))
    except MemoryError:
        raise PartonfitError(
            f"The {members} members of {path.stem} need {members * first.values.nbytes / 1e9:.1f} "
            f"GB, more memory than there is. Read one member, as {path.stem}/0."
        ) from None


def _rule(path: Path, info: Info) -> ErrorRule:
    """Read a type such as `hessian+as`. A set whose type gives no error still gives its values."""
    core, plus, terms = info.ErrorType.partition("+")
    kind, level = core.lower(), info.ErrorConfLevel or 0

    def refused(fault: str) -> ErrorRule:
        message = f"{path} gives no error: {fault}. Correct it, or name one member: {path.stem}/0."
        return ErrorRule("none", variations=info.ErrorType, refusal=message)

    if kind not in ("replicas", "hessian", "symmhessian"):
        stated = f"is {info.ErrorType}" if info.ErrorType else "is absent"
        return refused(f"its ErrorType {stated}, but must be replicas, hessian or symmhessian")
    if kind == "replicas" or level <= 0:
        level = ONE_SIGMA
    elif not 1 < level < 100:
        raise PartonfitError(
            f"{path} has ErrorConfLevel: {level:g}, which is ambiguous. Give the confidence level "
            "in percent, above 1 and below 100, such as 68 or 90."
        )
    rule = ErrorRule(cast(Kind, kind), level, plus + terms)
    count = info.NumMembers - 1 - rule.extra
    if count < 1 or (kind == "hessian" and count % 2):
        needed = "pairs of members" if kind == "hessian" else "members"
        return refused(
            f"its ErrorType {info.ErrorType} needs member 0, then {needed} for the PDF error, then "
            f"{rule.extra} for parameters, but NumMembers is {info.NumMembers}"
        )
    return rule


def _read_member(path: Path, info: Info) -> tuple[dict[str, Any], Grid, Coupling]:
    """Return the member's entries, which its header may override, its grid and its αs."""
    with _reading(path):
        file = parse_member(path.read_bytes())
        merged = Info.model_validate(info.model_dump(exclude_unset=True) | entries(file.header))
        stated = merged.model_dump(exclude_none=True)
        # A file that was cut after a whole subgrid ends at a threshold.
        thresholds = [stated.get(key, 0) for key in (*MASS_KEYS, *THRESHOLD_KEYS)]
        if file.q[-1] < merged.QMax / 2 and np.isclose(file.q[-1], thresholds, rtol=1e-3).any():
            raise ValueError(f"it is cut short, well below the set's QMax of {merged.QMax:g} GeV")
        q, alphas = alphas_table(stated)
    rules = merged.Interpolator, merged.Extrapolator, merged.ForcePositive
    grid = Grid(file.x, file.q, file.pids, file.values[:, :, None], *rules)
    return stated, grid, Coupling(np.array([stated.get("AlphaS_MZ", np.nan)]), q, alphas[None])


def _refuse_if_shorter(*two: tuple[Path, Grid]) -> None:
    """Refuse the one of two members that lacks the last subgrids of the other."""
    (path, short), (other, long) = sorted(two, key=lambda member: len(member[1].q))
    if any(np.array_equal(short.q, long.q[: part.stop]) for part in long.subgrids[:-1]):
        with _reading(path):
            raise ValueError(f"it is cut short, as it lacks the last subgrid of {other.name}")


def _joined(members: Sequence[Coupling]) -> Coupling:
    """Return the members' couplings as one. It has no table unless each of them has one."""
    mz, q = np.concatenate([member.mz for member in members]), members[0].q
    if not all(len(member.q) for member in members):
        return Coupling(mz, np.empty(0), np.empty((len(members), 0)))
    own = {n: member for n, member in enumerate(members) if not np.array_equal(member.q, q)}
    values = [m.evaluate(sided(q)) if n in own else m.values for n, m in enumerate(members)]
    return Coupling(mz, q, np.concatenate(values), own)
