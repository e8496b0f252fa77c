"""Each replica's training and validation χ² as small quadratic forms.

With u = (f, 1) and e the residuals of the points that are not linear in f,

    χ² = uᵀ G u + 2 eᵀ X u + eᵀ Λ e

exactly, on each side. Thousands of linear points, the mask and the noise all go into G.
"""

from collections.abc import Sequence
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


class Reducer:
    """Makes the `QuadraticChi2` of any replica under one split."""

    def __init__(self, layout: Layout, split: Split) -> None:
        self._layout, self._split = layout, split
        self._columns, self._prepared = [], []
        for i, block in enumerate(split.blocks):
            design = layout.design[block.points]
            columns = np.flatnonzero(design.any(axis=0))
            units = np.eye(len(design))[:, ~layout.is_linear[block.points]]
            self._columns.append(np.append(columns, design.shape[1]))
            self._prepared.append(split.prepare(i, np.hstack([units, design[:, columns]])))

    def __call__(self, data: np.ndarray, mask: np.ndarray) -> QuadraticChi2:
        layout, split = self._layout, self._split
        size = layout.design.shape[1] + 1
        linear = np.zeros((2, size, size))
        precision = [np.zeros((2, len(group), len(group))) for group in layout.groups]
        cross = [np.zeros((2, len(group), size)) for group in layout.groups[: layout.mixed]]
        for i, (block, columns) in enumerate(zip(split.blocks, self._columns, strict=True)):
            known = layout.is_linear[block.points]
            offset = split.prepare(i, -np.where(known, data[:, block.points], 0).T)
            sides = split.sides(i, mask[block.points], np.hstack([self._prepared[i], offset]))
            # Each side keeps the offset of its own data.
            sides = [np.delete(rows, -1 - side, axis=1) for side, rows in enumerate(sides)]
            gram = np.stack([rows.T @ rows for rows in sides])
            nonlinear = block.points[~known]
            n = len(nonlinear)
            linear[:, columns[:, None], columns] += gram[:, n:, n:]
            for g, group in enumerate(layout.groups):
                if n and nonlinear[0] in group:
                    at = (nonlinear[:, None] == group).argmax(axis=1)[:, None]
                    precision[g][:, at, at.T] = gram[:, :n, :n]
                    if g < layout.mixed:
                        cross[g][:, at, columns] = gram[:, :n, n:]
        unmixed = [None] * (len(precision) - len(cross))
        return QuadraticChi2(
            linear, precision, [*cross, *unmixed], data[:, layout.points], split.counts(mask)
        )
