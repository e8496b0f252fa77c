"""One Drell-Yan dataset's theory: its FK table, and its predictions at other scales."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from partonfit.pdfs.ensemble import Ensemble, XfAt
from partonfit.qcd.coupling import alphas
from partonfit.qcd.drell_yan.cross_section import CrossSection
from partonfit.qcd.drell_yan.evolve import evolution_for, evolved
from partonfit.qcd.drell_yan.grid import DrellYanGrid
from partonfit.qcd.drell_yan.observable import DrellYan
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.fktable import OPERATIONS, FKTable, Kernel
from partonfit.theory.sources.grids.predict import over_members

Scales = Sequence[tuple[float, float]]
"""Factors (xir, xif) on the renormalisation and the factorisation scale."""


@dataclass(frozen=True)
class DrellYanDataset:
    """The cross sections behind a dataset's kept points, with every factor in."""

    operands: tuple[tuple[CrossSection, ...], ...]
    """Those of one operand follow each other along the points."""
    operation: str = "NULL"
    has_kfactors: bool = False

    @classmethod
    def of(
        cls,
        observable: DrellYan,
        rows: np.ndarray | None = None,
        factors: np.ndarray | float = 1.0,
        *,
        has_kfactors: bool = False,
    ) -> Self:
        """Take some `rows` of an observable, times `factors`. An asymmetry can have none."""
        first, *others = observable.operands()
        rows = np.arange(len(first.bins)) if rows is None else rows
        others = [other if len(other.bins) == 1 else other.select(rows) for other in others]
        operands = tuple((each,) for each in (first.select(rows, factors), *others))
        return cls(operands, observable.operation, has_kfactors)

    def pto(self, settings: TheorySettings) -> int:
        """Return the order of the cross section within a theory: 1 is NLO."""
        return min(settings.pto, 2 if self.has_kfactors else 1)

    def lacks_nnlo(self, settings: TheorySettings) -> bool:
        return self.pto(settings) < 2 <= settings.pto

    def _grids(self, settings: TheorySettings) -> list[list[DrellYanGrid]]:
        return [[DrellYanGrid.compute(each, settings) for each in own] for own in self.operands]

    def _combined(self, values: list[list[np.ndarray]]) -> np.ndarray:
        return OPERATIONS[self.operation](*(np.concatenate(own, axis=-1) for own in values))

    def table(self, settings: TheorySettings) -> FKTable:
        kernels = []
        for grids in self._grids(settings):
            evolution = evolution_for(grids, settings)
            x, weights = evolved(grids, evolution)
            kernels.append(Kernel(x, np.asarray(evolution.channels), weights))
        return FKTable(tuple(kernels), self.operation)

    def at_scales(self, scales: Scales, settings: TheorySettings, xf_at: XfAt) -> np.ndarray:
        """Return predictions[(xir, xif), member, point] for PDFs at Q0, evolved by the theory.

        Unlike the theory's own `xif`, these scales are those of the NLO cross section.
        """
        operands = self._grids(settings)
        evolution = evolution_for([grid for own in operands for grid in own], settings)
        initial = xf_at(evolution.grid.nodes)

        def xf(x: np.ndarray, q: np.ndarray) -> np.ndarray:
            distinct, position = np.unique(q, return_inverse=True)
            node = np.searchsorted(evolution.grid.nodes, x)
            return np.moveaxis(evolution.evolve(initial, distinct)[:, position, :, node], 0, -1)

        def coupling(q: np.ndarray) -> np.ndarray:
            return np.asarray(alphas(settings, settings.xir * q))[None]

        convolve = functools.partial(DrellYanGrid.convolve, xf=xf, alphas=coupling, scales=scales)
        return self._combined([list(map(convolve, own)) for own in operands])

    def with_set(self, scales: Scales, pdf: Ensemble, pto: int = 1) -> np.ndarray:
        """Return predictions[(xir, xif), member, point], with the set's own evolution and αs.

        The electroweak inputs are the default theory's. Where the set's range ends, it is NaN.
        """
        quarks = max(abs(pid) for pid in pdf.grid.pids if abs(pid) <= 5)
        settings = TheorySettings().model_copy(update={"max_nf": quarks})

        def convolve(grid: DrellYanGrid) -> np.ndarray:
            return over_members(functools.partial(grid.convolve, pto=pto, scales=scales), pdf)

        return self._combined([list(map(convolve, own)) for own in self._grids(settings)])
