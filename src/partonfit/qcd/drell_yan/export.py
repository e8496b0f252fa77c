"""Write a grid as a PineAPPL file, for other programs."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from partonfit.qcd.drell_yan.bins import EVERYWHERE, Bin, Interval
from partonfit.qcd.drell_yan.grid import DrellYanGrid
from partonfit.qcd.drell_yan.weights import NODES
from partonfit.qcd.flavours import PIDS

_ORDERS = {(0, 2, 0, 0, 0): (1, 0, 0), (1, 2, 0, 0, 0): (0, 1, 0), (1, 2, 0, 1, 0): (0, 0, 1)}
"""The powers of αs, α and three scale logarithms -> the arguments of `Weights.combined`."""
_FAR = 20.0
"""Stands for an infinite rapidity."""


def write_pineappl(grid: DrellYanGrid, path: Path) -> None:
    """Write LO, NLO and the scale logarithm. The channels hold a proton's partons for any beams."""
    from pineappl import boc, convolutions, interpolation, pids
    from pineappl.grid import Grid
    from pineappl.subgrid import ImportSubgridV1

    bins, factors = grid.cross_section.bins, grid.cross_section.factors
    variables = [v for v in ("y", "eta") if any(getattr(b, v) != (EVERYWHERE,) for b in bins)]
    limits = [[bin.mass, *(_limits(bin, name) for name in variables)] for bin in bins]
    channels = {
        (mirrored, index): [([PIDS[p], PIDS[q]], pairs[p, q]) for p, q in np.argwhere(pairs)]
        for mirrored, luminosity in grid.luminosities.items()
        for index in np.ndindex(luminosity.shape[:3])
        if (pairs := luminosity[index]).any()
    }
    proton = convolutions.Conv(convolutions.ConvType(polarized=False, time_like=False), 2212)
    scale = boc.ScaleFuncForm.Scale(0)
    result = Grid(
        pid_basis=pids.PidBasis.Pdg,
        channels=[boc.Channel(entries) for entries in channels.values()],
        orders=[boc.Order(*powers) for powers in _ORDERS],
        bins=boc.BinsWithFillLimits.from_limits_and_normalizations(limits, 1 / np.array(factors)),
        convolutions=[proton, proton],
        interpolations=[interpolation.Interp(0.1, 1.0)] * 3,  # Unused: subgrids bring their nodes.
        kinematics=[boc.Kinematics.Scale(0), boc.Kinematics.X(0), boc.Kinematics.X(1)],
        scale_funcs=boc.Scales(scale, scale, boc.ScaleFuncForm.NoScale(0)),
    )
    for number, (bin, weights) in enumerate(zip(bins, grid.weights, strict=True)):
        x1, x2 = (NODES[-count:] for count in weights.born.shape[-2:])
        nodes = [[bin.scale**2], x1.tolist(), x2.tolist()]
        for order, (powers, terms) in enumerate(_ORDERS.items()):
            # The format multiplies f rather than xf, and αs rather than αs/2π.
            values = weights.combined(*terms) * np.outer(x1, x2) / (2 * np.pi) ** powers[0]
            for channel, (mirrored, index) in enumerate(channels):
                if mirrored == bin.mirrored and index[1] < values.shape[1] and values[index].any():
                    subgrid = ImportSubgridV1(values[index][None], nodes)
                    result.set_subgrid(order, number, channel, subgrid.into())
    labels = {f"x{number}_label": name for number, name in enumerate(["mass", *variables], 1)}
    labels["description"] = (
        f"{grid.cross_section.boson} at NLO, by partonfit {version('partonfit')}"
    )
    for key, value in labels.items():
        result.set_metadata(key, value)
    result.write_lz4(path)


def _limits(bin: Bin, name: str) -> Interval:
    """Return the range of a rapidity, or of its absolute value if the bin holds both signs."""
    low, high = getattr(bin, name)[-1]
    return max(low, 0.0 if low == -high else -_FAR), min(high, _FAR)
