"""Small PineAPPL grids, filled with random events."""

import numpy as np
from pineappl import boc, convolutions, grid, interpolation, pids

NLO = ((1, 2, 0, 0), (2, 2, 0, 0), (2, 2, 1, 0), (2, 2, 0, 1), (1, 3, 0, 0))
"""Powers of αs, α and the two logarithms: NLO in QCD, and an electroweak correction."""


def write_grid(
    path,
    beams=(2212, 2212),
    orders=NLO,
    scales=(10, 90),
    seed=0,
    polarised=False,
    dis_card=None,
    flexible=None,
):
    """Write a grid with one bin at about each scale, and uneven widths. None leaves a bin empty.

    `flexible` gives it two scales, and holds the forms of μR and μF in them.
    """
    count, rng = len(beams), np.random.default_rng(seed)
    channels = [[([2, -1], 1.0), ([4, 3], 0.5)], [([21, 1], 1.0)], [([5, 21], 2.0)]]
    forms, axes = flexible or [boc.ScaleFuncForm.Scale(0)] * 2, 2 if flexible else 1
    edges = np.arange(len(scales) + 1.0) ** 2
    kind = convolutions.ConvType(polarized=polarised, time_like=False)
    result = grid.Grid(
        pid_basis=pids.PidBasis.Pdg,
        channels=[boc.Channel([(ids[:count], f) for ids, f in channel]) for channel in channels],
        orders=[boc.Order(*order, 0) for order in orders],
        bins=boc.BinsWithFillLimits.from_fill_limits(edges.tolist()),
        convolutions=[convolutions.Conv(kind, pid) for pid in beams],
        interpolations=[
            interpolation.Interp(0.07, 1e4, 200, 1, map=interpolation.MappingMethod.ApplGridH0)
            if axis < axes
            else interpolation.Interp(1e-4, 1.0, 25 + axis)
            for axis in range(count + axes)
        ],
        kinematics=[*map(boc.Kinematics.Scale, range(axes)), *map(boc.Kinematics.X, range(count))],
        scale_funcs=boc.Scales(*forms, boc.ScaleFuncForm.NoScale(0)),
    )
    for order, number, channel, _ in np.ndindex(len(orders), len(scales), len(channels), 3):
        if scales[number] is None:
            continue
        point = [scales[number] ** 2 * rng.uniform(0.9, 1.1), *rng.uniform(0.01, 0.3, count)]
        point[1:1] = [rng.uniform(20, 30)] * (axes - 1)
        result.fill(order, edges[number] + 0.5, channel, point, rng.uniform())
    if dis_card:
        result.set_metadata("yadism_version", "0.13")
        result.set_metadata("theory", repr(dis_card))
    path.parent.mkdir(exist_ok=True)
    result.write_lz4(path)
    return path
