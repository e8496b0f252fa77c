"""Combine single tables, by a dataset's recipe, into the FK table of its kept points."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from partonfit.data import Measurement, Recipe
from partonfit.errors import PartonfitError
from partonfit.theory.cfactors import bin_factors
from partonfit.theory.fktable import OPERATIONS, FKTable, Kernel


def assemble(
    measurement: Measurement,
    recipe: Recipe,
    read: Callable[[str], Kernel],
    cfactors: Callable[[str], Sequence[Path]] = lambda name: (),
) -> FKTable:
    """Return a dataset's table, from each name's uncut table and files of C-factors."""
    if recipe.operation not in OPERATIONS:
        raise PartonfitError(
            f"{measurement.name} has the unknown operation {recipe.operation}. "
            f"Known: {', '.join(OPERATIONS)}."
        )
    operands = []
    for number, names in enumerate(recipe.operands):
        pieces, start = [], 0
        for name in names:
            kernel = read(name)
            start += recipe.shifts.get(name, 0)
            rows = measurement.index - start
            rows = rows[(rows >= 0) & (rows < len(kernel.weights))]
            filled = np.asarray(kernel.weights.any(axis=tuple(range(1, kernel.weights.ndim))))
            factors = bin_factors(cfactors(name), len(filled), rows[filled[rows]])
            if broadcast := is_total(recipe, number, filled & factors.all(axis=0)):
                rows = np.array([0])
                factors = bin_factors(cfactors(name), len(filled), rows)
            unit = np.full(len(rows), recipe.conversion * recipe.normalisations.get(name, 1.0))
            pieces.append(trimmed(kernel, rows, [*factors[:, rows], unit]))
            start += len(kernel.weights)
        if not broadcast and sum(len(piece.weights) for piece in pieces) != measurement.ndata:
            raise PartonfitError(
                f"The tables {', '.join(names)} reach {start} bins, which do not cover the kept "
                f"points of {measurement.name} ({measurement.size} before cuts). They were made "
                "for other data, or a cut must remove the points that they skip."
            )
        operands.append(stacked([p for p in pieces if len(p.weights)], measurement.name))
        _check_finite(operands[-1], measurement)
    return FKTable(tuple(operands), recipe.operation)


def is_total(recipe: Recipe, operand: int, filled: np.ndarray) -> bool:
    """Tell whether an operand, with weight in the bins `filled`, divides every point of a ratio.

    Such a total has one bin, which any number of empty ones may follow.
    """
    is_denominator = recipe.operation == "RATIO" and operand == 1
    return is_denominator and len(recipe.operands[1]) == 1 and not filled[1:].any()


def _check_finite(kernel: Kernel, measurement: Measurement) -> None:
    finite = np.isfinite(kernel.weights.sum(axis=tuple(range(1, kernel.weights.ndim))))
    if not finite.all():
        raise PartonfitError(
            f"{measurement.name} has no finite theory at point {measurement.index[finite.argmin()]}"
            " (from 0), whose scale may be too low. Cut it, or raise cuts.q2min."
        )


def trimmed(kernel: Kernel, rows: np.ndarray, factors: Sequence[np.ndarray] = ()) -> Kernel:
    """Keep some bins, times each of `factors`, on the flavours and nodes where they have weight."""
    weights = kernel.weights if len(rows) == len(kernel.weights) else kernel.weights[rows]
    for factor in factors:
        if (factor != 1).any():
            weights = weights * factor.reshape(-1, *[1] * (weights.ndim - 1))
    used = np.asarray(weights.any(axis=0))
    if kernel.hadronic:
        used = np.asarray(used.any(axis=(0, 1)) | used.any(axis=(2, 3)))
    if not used.any():
        used[0, 0] = True  # A table of zeros keeps one node, so that it can be contracted.
    flavours, nodes = used.any(axis=1), used.any(axis=0)
    for axis, keep in enumerate((flavours, nodes) * (weights.ndim // 2), start=1):
        if not keep.all():
            weights = weights.compress(keep, axis)
    return Kernel(kernel.x[nodes], kernel.flavours[flavours], weights)


def stacked(pieces: Sequence[Kernel], dataset: str) -> Kernel:
    """Join kernels along the bin axis, on the union of their flavours and nodes."""
    if len(pieces) == 1:
        return pieces[0]
    if len({piece.hadronic for piece in pieces}) > 1:
        raise PartonfitError(f"The tables of {dataset} mix one and two hadrons in one operand.")
    beams = 1 + pieces[0].hadronic
    x = np.sort(np.concatenate([piece.x for piece in pieces]))
    x = x[np.diff(np.log(x), prepend=-np.inf) > 1e-10]  # Nodes equal up to rounding are one.
    flavours = np.unique(np.concatenate([piece.flavours for piece in pieces]))
    bins = sum(len(piece.weights) for piece in pieces)
    weights, start = np.zeros((bins, *(len(flavours), len(x)) * beams)), 0
    for piece in pieces:
        axes = np.searchsorted(flavours, piece.flavours), np.searchsorted(x, piece.x, "right") - 1
        end = start + len(piece.weights)
        weights[np.ix_(np.arange(start, end), *axes * beams)] = piece.weights
        start = end
    return Kernel(x, flavours, weights)
