"""Each replica's training and validation χ² as small quadratic forms.

With u = (f, 1) and e the residuals of the points that are not linear in f,

    χ² = uᵀ G u + 2 eᵀ X u + eᵀ Λ e

exactly, on each side. Thousands of linear points, the mask and the noise all go into G.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from partonfit.data import slices
from partonfit.methods.descent.splits import Split
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.predictor import Coordinates, design_matrix, is_linear

_GROUP_SIZE = 64
"""Small blocks of non-linear points are joined up to this size, so that there are few arrays."""


class QuadraticChi2(NamedTuple):
    """The first axis of each matrix is the side: training, then validation."""

    linear: np.ndarray
    """G [side, u, u]"""
    precision: list[np.ndarray]
    """Λ [side, point, point] of each group of non-linear points."""
    cross: list[np.ndarray | None]
    """X [side, point, u] of each group, or None if no linear point is correlated with it."""
    data: np.ndarray
    """[side, non-linear point]"""
    counts: np.ndarray
    """[side]"""


class Layout:
    """Sorts the non-linear points into groups that are uncorrelated with each other."""

    def __init__(
        self, likelihood: Likelihood, coordinates: Coordinates, exact: Sequence[int] = ()
    ) -> None:
        """The predictions of the datasets `exact` follow f as coordinates, and count as linear."""
        tables = likelihood.tables
        owner = np.repeat(np.arange(len(tables)), [table.ndata for table in tables])
        own = np.flatnonzero(np.isin(owner, exact))
        units = np.arange(len(owner))[:, None] == own
        self.exact_ratios = [tables[i] for i in sorted(exact)]
        self.design = np.hstack([design_matrix(tables, coordinates), units])
        flat = np.array([is_linear(table) or i in exact for i, table in enumerate(tables)])
        self.is_linear = flat[owner]
        groups: dict[bool, list[list[int]]] = {True: [], False: []}
        placed: set[int] = set()
        for block in likelihood.data.blocks:
            if datasets := [i for i in block.datasets if not flat[i] and i not in placed]:
                placed.update(datasets)  # A large dataset may span several blocks.
                like = groups[len(datasets) < len(block.datasets)]
                if not like or sum(tables[i].ndata for i in like[-1]) >= _GROUP_SIZE:
                    like.append([])
                like[-1] += datasets
        ordered = groups[True] + groups[False]
        spans = list(slices(likelihood.data.measurements).values())
        self.mixed = len(groups[True])
        """The first so many groups are correlated with linear points."""
        self.groups = [np.r_[*(spans[i] for i in group)] for group in ordered]
        self.points = np.concatenate([np.zeros(0, int), *self.groups])
        """The non-linear points, group by group."""
        self.tables = [tables[i] for group in ordered for i in group]
        """Their tables, in that order."""

    def place(self, points: np.ndarray) -> tuple[int, np.ndarray]:
        """Return the group of one block's non-linear points, and their positions in it."""
        for number, group in enumerate(self.groups):
            if len(points) and points[0] in group:
                return number, (points[:, None] == group).argmax(axis=1)
        return 0, points


class Reducer:
    """Makes the `QuadraticChi2` of any replica under one split."""

    def __init__(self, layout: Layout, split: Split) -> None:
        self._layout, self._split = layout, split
        self._columns, self._prepared, self._places = [], [], []
        for i, block in enumerate(split.blocks):
            design = layout.design[block.points]
            columns = np.flatnonzero(design.any(axis=0))
            units = block.points[:, None] == block.points[~layout.is_linear[block.points]]
            self._columns.append(columns)
            self._places.append(layout.place(block.points[~layout.is_linear[block.points]]))
            self._prepared.append(split.prepare(i, np.hstack([units, design[:, columns]])))

    def __call__(self, data: np.ndarray, mask: np.ndarray) -> QuadraticChi2:
        layout, split = self._layout, self._split
        targets = -np.where(layout.is_linear, data, 0).T
        offsets = [split.prepare(i, targets[b.points]) for i, b in enumerate(split.blocks)]
        if split.masks:
            both = self._sides(mask, map(np.hstack, zip(self._prepared, offsets, strict=True)))
            rows = [[side[:, :-2] for side in sides] for sides in both]
            quadratic = self._without_data(rows, mask)
        else:
            both, (rows, quadratic) = self._sides(mask, offsets), self._unmasked
        linear, cross = (
            quadratic.linear.copy(),
            [x if x is None else x.copy() for x in quadratic.cross],
        )
        for i, columns in enumerate(self._columns):
            for side in (0, 1):
                offset = both[i][side][:, side - 2]  # Each side has the offset of its own data.
                of_points, of_f = np.split(offset @ rows[i][side], [len(self._places[i][1])])
                linear[side, -1, columns] += of_f
                linear[side, -1, -1] += offset @ offset
                group, at = self._places[i]
                if len(at) and (mixed := cross[group]) is not None:
                    mixed[side, at, -1] = of_points
        linear[:, :, -1] = linear[:, -1]
        return quadratic._replace(linear=linear, cross=cross, data=data[:, layout.points])

    def _sides(self, mask: np.ndarray, prepared: Iterable[np.ndarray]) -> list[list[np.ndarray]]:
        """Return the whitened rows of each block and side."""
        pairs = enumerate(zip(self._split.blocks, prepared, strict=True))
        return [self._split.sides(i, mask[block.points], matrix) for i, (block, matrix) in pairs]

    @cached_property
    def _unmasked(self) -> tuple[list[list[np.ndarray]], QuadraticChi2]:
        """What all replicas share, if the split draws no masks."""
        rows = self._sides(self._split.used, self._prepared)
        return rows, self._without_data(rows, self._split.used)

    def _without_data(self, rows: list[list[np.ndarray]], mask: np.ndarray) -> QuadraticChi2:
        """Return the form for data that are all zero."""
        layout = self._layout
        size = layout.design.shape[1] + 1
        linear = np.zeros((2, size, size))
        precision = [np.zeros((2, len(group), len(group))) for group in layout.groups]
        cross = [np.zeros((2, len(group), size)) for group in layout.groups[: layout.mixed]]
        for (training, validation), columns, (group, at) in zip(
            rows, self._columns, self._places, strict=True
        ):
            first = training.T @ training
            gram = np.stack([first, first if validation is training else validation.T @ validation])
            n = len(at)
            linear[:, columns[:, None], columns] += gram[:, n:, n:]
            if n:
                precision[group][:, at[:, None], at] = gram[:, :n, :n]
                if group < layout.mixed:
                    cross[group][:, at[:, None], columns] = gram[:, :n, n:]
        unmixed = [None] * (len(precision) - len(cross))
        data, counts = np.zeros((2, len(layout.points))), self._split.counts(mask)
        return QuadraticChi2(linear, precision, [*cross, *unmixed], data, counts)
