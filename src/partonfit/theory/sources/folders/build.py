"""Write theory folders, in the layout that NNPDF's tools read."""

import functools
import itertools
import shutil
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from partonfit.errors import PartonfitError
from partonfit.qcd.flavours import EVOLUTION_IDS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics, to_nnpdf_card
from partonfit.support.files import atomic
from partonfit.theory.cfactors import find_cfactors
from partonfit.theory.fktable import Kernel
from partonfit.theory.sources.folders.folder import CARD_FILE
from partonfit.theory.sources.folders.replacing import SIGNATURE, keep, users_cfactors, write_record
from partonfit.theory.sources.grids.evolve import evolve_grid
from partonfit.theory.sources.grids.fixed_keys import require_recorded
from partonfit.theory.sources.grids.grid import SUFFIX, PartonicGrid, find_grids, read_grid
from partonfit.theory.threads import on_all_cores

Definition = TheorySettings | Mapping[str, Any]
"""Our settings, or a card in NNPDF's keys."""

Writer = Callable[[Path], None]
"""Writes one table to the file that it is given."""


def build_folder(
    grids: Path,
    theory: Definition,
    out: Path,
    *,
    cfactors: Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Evolve a folder of grids, or one grid, into the theory folder `out`."""
    settings = buildable(theory)
    paths = find_grids(grids)
    if grids.resolve().is_relative_to(out.resolve()):
        raise PartonfitError(f"{out} holds the grids themselves. Name another output folder.")
    writers = {name: functools.partial(build_table, path, settings) for name, path in paths.items()}
    cfactors = find_cfactors(grids, cfactors)
    return write_folder(out, writers, theory, cfactors=cfactors, overwrite=overwrite)


def buildable(theory: Definition, *, dis: bool = False) -> TheorySettings:
    """Return a theory's settings, unless it needs physics that we lack."""
    if isinstance(theory, TheorySettings):
        return theory
    settings = from_nnpdf_card(theory)
    if missing := missing_physics(theory, dis=dis):
        raise PartonfitError(
            f"Theory {theory.get('ID', 'card')} needs what we cannot compute: "
            f"{', '.join(missing)}. Choose another theory, or fetch this one's official tables."
        )
    return settings


def write_folder(
    out: Path,
    writers: Mapping[str, Writer],
    theory: Definition,
    *,
    cfactors: Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the named tables, the card and the C-factors. `out` appears whole or not at all."""
    kept = users_cfactors(out, overwrite)
    with atomic(out.resolve()) as staged:
        (staged / "fastkernel").mkdir(parents=True)
        (staged / "cfactor").mkdir()
        card = to_nnpdf_card(theory) if isinstance(theory, TheorySettings) else dict(theory)
        YAML().dump(card, staged / CARD_FILE)
        for file in cfactors.glob("CF_*.dat") if cfactors else ():
            shutil.copyfile(file, staged / "cfactor" / file.name)
        keep(kept, out, staged)
        jobs = [
            functools.partial(write, staged / "fastkernel" / (name + SUFFIX))
            for name, write in writers.items()
        ]
        on_all_cores("Building FK tables", jobs)
        write_record(staged, kept)
    return out


def build_table(source: Path, settings: TheorySettings, path: Path) -> None:
    """Evolve the grid `source` into the FK table `path`."""
    grid = read_grid(source)
    require_recorded(source.name, grid.dis_card, settings, corrections=False)
    write_table(evolve_grid(grid, settings), settings.q0, path, grid)


def write_table(kernel: Kernel, q0: float, path: Path, source: PartonicGrid | None = None) -> None:
    """Write an FK table. Its bins and labels are those of `source`, or else just numbered."""
    from pineappl import boc, convolutions, interpolation, pids
    from pineappl.fk_table import FkTable
    from pineappl.grid import Grid as RawGrid
    from pineappl.subgrid import ImportSubgridV1

    hadrons, bins = 1 + kernel.hadronic, len(kernel.weights)
    limits = source.raw.bin_limits() if source else [[(i, i + 1)] for i in range(bins)]
    widths = source.normalisations if source else np.ones(bins)
    channels = _channels(kernel)
    proton = convolutions.Conv(convolutions.ConvType(polarized=False, time_like=False), 2212)
    scale = boc.ScaleFuncForm.Scale(0)
    table = RawGrid(
        pid_basis=pids.PidBasis.Evol,
        channels=[
            boc.Channel([([EVOLUTION_IDS[i] for i in kernel.flavours[list(channel)]], 1.0)])
            for channel in channels
        ],
        orders=[boc.Order(0, 0, 0, 0, 0)],
        bins=boc.BinsWithFillLimits.from_limits_and_normalizations(limits, widths),
        convolutions=[proton] * hadrons,
        # Imported subgrids bring their own nodes, so these ranges are never used.
        interpolations=[interpolation.Interp(0.1, 1.0)] * (1 + hadrons),
        kinematics=[boc.Kinematics.Scale(0), *map(boc.Kinematics.X, range(hadrons))],
        scale_funcs=boc.Scales(scale, scale, boc.ScaleFuncForm.NoScale(0)),
    )
    nodes = [[q0**2], *[kernel.x.tolist()] * hadrons]
    per_f = functools.reduce(np.multiply.outer, [kernel.x] * hadrons)  # The format multiplies f.
    for number, channel in enumerate(channels):
        for row, weights in enumerate(_weights(kernel, channel)):
            if weights.any():
                values = weights[None] * per_f * widths[row]
                table.set_subgrid(0, row, number, ImportSubgridV1(values, nodes).into())
    if not kernel.weights.any():
        # A table tells its Q0 only through a weight, and one at x = 1 multiplies zero.
        corner = ImportSubgridV1(np.ones((1,) * len(nodes)), [nodes[0], *[[1.0]] * hadrons])
        table.set_subgrid(0, 0, 0, corner.into())
    labels = {**(source.metadata if source else {}), SIGNATURE: version("partonfit")}
    for key, value in labels.items():
        table.set_metadata(key, value)
    with atomic(path) as staged:
        FkTable(table).write_lz4(staged)


def _weights(kernel: Kernel, channel: tuple[int, ...]) -> np.ndarray:
    """Return [bin, x] or [bin, x, x] for one flavour of each hadron."""
    return kernel.weights[:, *(part for i in channel for part in (i, slice(None)))]


def _channels(kernel: Kernel) -> list[tuple[int, ...]]:
    """List the combinations of positions in `kernel.flavours` that have weight; at least one."""
    every = list(itertools.product(range(len(kernel.flavours)), repeat=1 + kernel.hadronic))
    return [channel for channel in every if _weights(kernel, channel).any()] or every[:1]
