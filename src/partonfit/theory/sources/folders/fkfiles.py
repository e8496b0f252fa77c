"""Read single FK tables, in PineAPPL's format or the legacy text one."""

import re
from pathlib import Path

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.qcd.flavours import EVOLUTION, EVOLUTION_IDS
from partonfit.support.cache import Arrays, cached
from partonfit.theory.fktable import Kernel
from partonfit.theory.pineappl_files import open_pineappl

_CONJUGATE = np.array([-1.0 if name.startswith("V") else 1.0 for name in EVOLUTION])


def read_pineappl(path: Path) -> tuple[Kernel, float | None]:
    """Return the weights of a PineAPPL FK table, and its Q0, which an empty table lacks."""
    from pineappl.fk_table import FkTable
    from pineappl.pids import PidBasis

    table = open_pineappl(path, FkTable.read, "FK table", "Fetch or build the theory again.")
    beams = table.convolutions
    kinds = [beam.convolution_types for beam in beams]
    if len(beams) > 2 or any(kind.polarized or kind.time_like for kind in kinds):
        raise PartonfitError(f"{path} needs polarised PDFs or fragmentation, which we do not fit.")
    if table.fac0() is None:  # pineko writes such tables for terms that vanish at some order.
        zeros = np.zeros((table.bins(), *(1, 1) * len(beams)))
        return Kernel(np.array([0.1]), np.array([EVOLUTION.index("g")]), zeros), None
    if not set(np.ravel(table.channels())) <= set(EVOLUTION_IDS):
        table.rotate_pid_basis(PidBasis.Evol)

    channels = np.array([[EVOLUTION_IDS.index(pid) for pid in c] for c in table.channels()], int)
    flavours, x = np.unique(channels), np.asarray(table.x_grid())
    order = np.argsort(x)
    x = x[order]
    values = table.table()  # [bin, channel, x] or [bin, channel, x, x]; these multiply f.
    scale = 1 / np.asarray(table.bin_normalizations())
    for _ in beams:
        scale = scale[..., None] / x
    weights = np.zeros((len(values), *(len(flavours), len(x)) * len(beams)))
    nodes = (slice(None), *np.ix_(*[order] * len(beams)))
    antiproton = np.array([beam.pid < 0 for beam in beams])
    for number, channel in enumerate(channels):
        where = [part for i in np.searchsorted(flavours, channel) for part in (i, slice(None))]
        sign = _CONJUGATE[channel][antiproton].prod()
        weights[:, *where] += sign * scale * values[:, number][nodes]
    return Kernel(x, flavours, weights), float(np.sqrt(table.fac0()))


def read_legacy(path: Path) -> tuple[Kernel, float]:
    """Return the weights of an `FK_<name>.dat` text table, and its Q0."""
    try:
        arrays = cached(
            "legacy-fk",
            path,
            lambda: _parse_legacy(path),
            code=["theory/sources/folders/fkfiles.py"],
        )
    except (ValueError, KeyError, IndexError) as error:
        raise PartonfitError(
            f"{path} is not a readable FK table ({error}). Fetch the theory again."
        ) from error
    return Kernel(arrays["x"], arrays["flavours"], arrays["weights"]), float(arrays["q0"])


def _parse_legacy(path: Path) -> Arrays:
    sections: dict[str, list[str]] = {"": []}
    with path.open(encoding="latin-1") as file:
        lines = sections[""]
        for line in file:
            if opening := re.match(r"[_{]([A-Za-z]+)_", line):
                if opening[1] == "FastKernel":
                    break
                lines = sections[opening[1]] = []
            else:
                lines.append(line)
        rows = np.loadtxt(file, ndmin=2)
    options = "".join(sections["GridInfo"] + sections["TheoryInfo"])
    info = dict(re.findall(r"^\*(\w+): *(\S*)", options, re.MULTILINE))
    beams = 1 + int(info["HADRONIC"])
    x = np.loadtxt(sections["xGrid"], ndmin=1)
    active = np.loadtxt(sections["FlavourMap"]).reshape((14,) * beams) != 0
    flavours = np.unique(np.nonzero(active))

    values = rows[:, 1 + beams :].reshape(-1, *active.shape) * active
    bins, *nodes = rows[:, : 1 + beams].astype(int).T
    rank = np.argsort(np.argsort(x))
    weights = np.zeros((int(info["NDATA"]), *(len(flavours), len(x)) * beams))
    where = [part for node in nodes for part in (slice(None), rank[node])]
    weights[bins, *where] = values[:, *np.ix_(*[flavours] * beams)]
    return {
        "x": np.sort(x),
        "flavours": flavours,
        "weights": weights,
        "q0": np.array(float(info["Q0"])),
    }


def read_compound(path: Path) -> tuple[list[str], str]:
    """Return the tables and the operation that a legacy `-COMPOUND.dat` file names."""
    text = path.read_text("latin-1")
    operation = re.search(r"^OP: *(\w+)", text, re.MULTILINE)
    tables = re.findall(r"^FK: *FK_(\S+)\.dat", text, re.MULTILINE)
    if not operation or not tables:
        raise PartonfitError(f"{path} lacks its FK: or OP: lines. Fetch the theory again.")
    return tables, operation[1].upper()
