"""A parameter that multiplies predictions by factors from files, such as the top mass."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from partonfit.data import Measurement
from partonfit.data.names import old_names
from partonfit.errors import PartonfitError
from partonfit.theory.cfactors import find_cfactors, read_cfactor
from partonfit.theory.fktable import FKTable
from partonfit.theory.parameters.base import Prior, Response, TheoryParameter
from partonfit.theory.parameters.interpolated import lagrange_weights
from partonfit.theory.parameters.settings import KFactorSettings


class KFactors(TheoryParameter):
    """K = 1 + Σ weight(parameter) (the factors of one label − 1)."""

    def __init__(self, name: str, prior: Prior, settings: KFactorSettings) -> None:
        super().__init__(name, prior)
        self._settings = settings
        self._folder = find_cfactors(settings.folder, settings.folder) or settings.folder
        powers = {1: settings.linear, 2: settings.quadratic}
        self._powers = [power for power, label in powers.items() if label]
        self._labels = [label for label in (*settings.at.values(), *powers.values()) if label]

    def _weights(self, value: Any) -> Any:
        """Return [label]."""
        default, at = self._settings.default, self._settings.at
        if at:
            return lagrange_weights(np.array([default, *at]), value)[1:]
        return value.__array_namespace__().stack([(value - default) ** n for n in self._powers])

    def bind(self, measurement: Measurement, table: FKTable) -> Response | None:
        if not (operands := self._by_operand(measurement, table)):
            return None
        if not all(np.isfinite(factors).all() for factors in operands):
            raise PartonfitError(f"some factors of {measurement.name} are not finite.")

        def respond(predictions: Any, values: Mapping[str, Any]) -> Any:
            weights = self._weights(values[self.name])
            numerator, *denominator = (1 + weights @ (factors - 1) for factors in operands)
            return predictions * numerator / (denominator[0] if denominator else 1)

        return respond

    def _read(self, name: str) -> np.ndarray | None:
        """Return [label, bin] of a grid or a dataset, or None if it has no files."""
        files = [self._folder / f"CF_{label}_{name}.dat" for label in self._labels]
        if not any(present := [file.is_file() for file in files]):
            return None
        if not all(present):
            raise PartonfitError(f"{name} has some factors, but no {files[present.index(False)]}.")
        factors = [read_cfactor(file) for file in files]
        if len({len(each) for each in factors}) > 1:
            raise PartonfitError(f"the files of {name} differ in their numbers of rows.")
        return np.array(factors)

    def _by_operand(self, m: Measurement, table: FKTable) -> list[np.ndarray]:
        """Return factors[label, point] on the predictions, then any on a ratio's denominator."""
        if m.recipe and any(self._read(name) is not None for name in m.recipe.tables):
            if table.operation not in ("NULL", "RATIO"):
                raise PartonfitError(
                    f"{m.name} combines its grids by {table.operation}, so their factors do not "
                    f"multiply its predictions. Give factors for the dataset, as CF_*_{m.name}.dat."
                )
            totals = [len(kernel.weights) < m.ndata for kernel in table.operands]
            return [
                self._of_grids(m, *pair) for pair in zip(m.recipe.operands, totals, strict=True)
            ]
        for name in (m.name, *old_names(m.name, m.variant)):
            if (factors := self._read(name)) is not None:
                if factors.shape[1] != m.size:
                    raise PartonfitError(
                        f"the files of {name} have {factors.shape[1]} rows, but the dataset has "
                        f"{m.size} points before cuts."
                    )
                return [factors[:, m.index]]
        return []

    def _of_grids(self, m: Measurement, names: tuple[str, ...], is_total: bool) -> np.ndarray:
        """Stack the factors of one operand's grids as their tables are, and keep the cuts."""
        assert m.recipe is not None
        pieces = []
        for name in names:
            if (factors := self._read(name)) is None:
                raise PartonfitError(f"{m.name} has factors for some grids, but none for {name}.")
            pieces += [np.full((len(factors), m.recipe.shifts.get(name, 0)), np.nan), factors]
        stacked = np.hstack(pieces)
        if is_total or stacked.shape[1] == 1 == m.ndata:
            return stacked[:, :1]
        if not m.index.max() < stacked.shape[1] <= m.size:
            raise PartonfitError(
                f"the files of {', '.join(names)} have {stacked.shape[1]} rows, but {m.name} has "
                f"{m.size} points before cuts."
            )
        return stacked[:, m.index]
