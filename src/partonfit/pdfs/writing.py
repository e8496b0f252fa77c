"""Write an ensemble as an LHAPDF set, in the `lhagrid1` format."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from partonfit.errors import PartonfitError
from partonfit.files import atomic
from partonfit.machine import cores
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.interpolation import Coupling
from partonfit.pdfs.lhapdf import (
    MAX_MEMBERS,
)
from partonfit.pdfs.numbers import format_rows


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
