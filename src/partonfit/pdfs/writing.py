"""Write an ensemble as an LHAPDF set, in the `lhagrid1` format."""

import io
import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import MASS_KEYS, THRESHOLD_KEYS, Ensemble
from partonfit.pdfs.info import MAX_MEMBERS, MAX_SET_INDEX
from partonfit.pdfs.interpolation import Coupling, Grid
from partonfit.pdfs.lhapdf import read_info
from partonfit.pdfs.numbers import format_rows
from partonfit.pdfs.search import expanded
from partonfit.support.files import atomic
from partonfit.support.machine import cores

WEIGHTS_COLUMNS = ("replica", "chi2", "weight")


def weights_file(folder: Path) -> Path:
    """Return the file in which a reweighted set lists the weights."""
    return folder / f"{folder.name}_weights.csv"


def _signature(folder: Path) -> str:
    """Return the entry `WrittenBy`. It names the set, since other tools copy `.info` files."""
    return f"partonfit, as {folder.name}"


def _member_file(folder: Path, number: int) -> Path:
    return folder / f"{folder.name}_{number:04d}.dat"


def written_files(folder: Path) -> set[Path]:
    """Return the files of the set that we wrote in `folder`; none if we wrote no set there."""
    path, weights = folder / f"{folder.name}.info", weights_file(folder)
    try:
        info = read_info(path)
    except PartonfitError:
        return set()
    if getattr(info, "WrittenBy", None) != _signature(folder):
        return set()
    files = {path, *(_member_file(folder, number) for number in range(info.NumMembers))}
    if weights.is_file() and weights.read_bytes().startswith(",".join(WEIGHTS_COLUMNS).encode()):
        files.add(weights)
    return {file for file in files if file.is_file()}


def check_target(folder: str | Path, overwrite: bool, inputs: tuple[Path, ...] = ()) -> Path:
    """Return the folder's full path, if a set may be written there.

    It must be new or empty. With `overwrite` it may hold a set that we wrote, unless that is one
    of the `inputs`.
    """
    folder = expanded(folder).resolve()
    if not folder.exists():
        return folder
    if any(source.exists() and folder.samefile(source) for source in inputs):
        raise PartonfitError(f"{folder} holds a set that this one is made from. Name a new folder.")
    present = set(folder.iterdir()) if folder.is_dir() else {folder}
    if others := present - written_files(folder):
        raise PartonfitError(
            f"{folder} holds other files than a set that partonfit wrote, such as "
            f"{min(others).name}. Name a new folder, or remove them yourself."
        )
    if present and not overwrite:
        raise PartonfitError(f"{folder} holds a set. Name a new folder, or pass --overwrite.")
    return folder


def write_set(
    ensemble: Ensemble,
    folder: str | Path,
    *,
    overwrite: bool = False,
    authors: str | None = None,
    set_index: int | None = None,
) -> Path:
    """Write a set named after `folder`, whole or not at all.

    `set_index` is the number by which programs such as MadGraph ask LHAPDF for the set. A set that
    is written under a new name does not keep its old number.
    """
    folder = check_target(folder, overwrite, ensemble.sources)
    if len(ensemble) > MAX_MEMBERS:
        raise PartonfitError(f"An LHAPDF set holds at most {MAX_MEMBERS - 1} members beside 0.")
    if set_index is not None and not 1 <= set_index <= MAX_SET_INDEX:
        raise PartonfitError(f"Give a set index from 1 to {MAX_SET_INDEX}, not {set_index}.")
    info = dict(ensemble.info)
    if ensemble.name != folder.name:
        info.pop("SetIndex", None)
    info |= {key: value for key, value in (("Authors", authors), ("SetIndex", set_index)) if value}
    with atomic(folder) as staged, ThreadPoolExecutor(cores()) as pool:
        staged.mkdir()
        text = _info_text(replace(ensemble, info=info), _signature(folder))
        (staged / f"{folder.name}.info").write_bytes(text)

        def write(number: int) -> None:
            with (staged / _member_file(folder, number).name).open("wb") as file:
                file.writelines(_member_text(ensemble, number))

        list(pool.map(write, range(len(ensemble))))
    return folder


def _grid_entries(grid: Grid) -> dict[str, Any]:
    return {
        "Flavors": list(grid.pids),
        "XMin": float(grid.x[0]),
        "XMax": float(grid.x[-1]),
        "QMin": float(grid.q[0]),
        "QMax": float(grid.q[-1]),
        "Interpolator": grid.interpolator,
        "Extrapolator": grid.extrapolator,
        "ForcePositive": grid.force_positive,
    }


def _coupling_entries(coupling: Coupling, number: int) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    if np.isfinite(coupling.mz[number]):
        entries["AlphaS_MZ"] = round(float(coupling.mz[number]), 10)
    if number in coupling.own:
        coupling, number = coupling.own[number], 0
    if len(coupling.q):
        entries["AlphaS_Type"] = "ipol"
        entries["AlphaS_Qs"] = coupling.q.tolist()
        entries["AlphaS_Vals"] = coupling.values[number].round(10).tolist()
    return entries


def _info_text(ensemble: Ensemble, signature: str) -> bytes:
    rule, authors = ensemble.rule, ensemble.info.get("Authors", "Not stated")
    if rule.kind == "none":
        error_type = "replicas" if len(ensemble) == 1 else rule.variations or "none"
    else:
        error_type = rule.kind + rule.variations
    entries: Mapping[str, Any] = {
        **ensemble.info,
        "SetDesc": DoubleQuotedScalarString(ensemble.description or ensemble.name),
        "Authors": DoubleQuotedScalarString(str(authors)),
        "WrittenBy": DoubleQuotedScalarString(signature),
        "Format": "lhagrid1",
        "NumMembers": len(ensemble),
        "ErrorType": error_type,
        **({"ErrorConfLevel": rule.confidence} if "hessian" in rule.kind else {}),
        **({"ParameterNames": list(ensemble.parameters)} if ensemble.parameters else {}),
        **_grid_entries(ensemble.grid),
        **_coupling_entries(ensemble.coupling, 0),
    }
    yaml = YAML()
    yaml.default_flow_style = None  # LHAPDF reads a list only in brackets.
    yaml.width = 2**30
    text = io.BytesIO()
    yaml.dump(entries, text)
    return text.getvalue()


def _member_text(ensemble: Ensemble, number: int) -> Iterator[bytes]:
    shared, coupling = ensemble.grid, ensemble.coupling
    grid = shared.take([number])
    values = grid.values[:, :, 0]
    if not (abs(values) < 1e99).all():
        raise PartonfitError(f"Member {number} of {ensemble.name} has values that are not finite.")
    kind = "replica" if ensemble.rule.kind == "replicas" else "error"
    central = number == 0 or number >= len(ensemble) - ensemble.rule.extra
    yield f"PdfType: {'central' if central else kind}\nFormat: lhagrid1\n".encode()
    for own, common in (
        (_grid_entries(grid), _grid_entries(shared)),
        (_coupling_entries(coupling, number), _coupling_entries(coupling, 0)),
    ):
        if own != common:
            yield "".join(f"{key}: {json.dumps(value)}\n" for key, value in own.items()).encode()
    if fitted := {name: float(members[number]) for name, members in ensemble.parameters.items()}:
        yield f"ParameterValues: {json.dumps(list(fitted.values()))}\n".encode()
        for name, mass, threshold in zip(("mc", "mb"), MASS_KEYS, THRESHOLD_KEYS, strict=False):
            if name in fitted and (central_mass := ensemble.info.get(mass)):
                scale = ensemble.info.get(threshold, central_mass) / central_mass * fitted[name]
                yield f"{mass}: {fitted[name]}\n{threshold}: {scale}\n".encode()
    yield b"---\n"
    for part in grid.subgrids:
        axes = (grid.x.tolist(), grid.q[part].tolist(), grid.pids)
        yield "\n".join(" ".join(map(repr, axis)) for axis in axes).encode()
        yield format_rows(values[:, part].reshape(-1, len(grid.pids)))
        yield b"\n---\n"
