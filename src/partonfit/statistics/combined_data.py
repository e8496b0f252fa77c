"""Measurements with their joint covariance. The χ² is defined here."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg

from partonfit import data
from partonfit.data import Measurement
from partonfit.errors import PartonfitError, suggestion


@dataclass(frozen=True, eq=False)
class CombinedData:
    """The points of all datasets on one axis. Its methods take NumPy and JAX arrays alike."""

    measurements: tuple[Measurement, ...]
    t0: np.ndarray | None = None
    """[point]: the predictions that multiplicative errors scale with, or None for the data."""
    theory_root: np.ndarray | None = None
    """R[point, mode], for a theory covariance R Rᵀ."""

    @cached_property
    def central(self) -> np.ndarray:
        return data.central_values(self.measurements)

    @property
    def ndata(self) -> int:
        return len(self.central)

    @property
    def names(self) -> list[str]:
        return [m.name for m in self.measurements]

    @property
    def theory_covariance(self) -> np.ndarray | None:
        return None if self.theory_root is None else self.theory_root @ self.theory_root.T

    @property
    def experimental(self) -> "CombinedData":
        """The data with the covariance that the experiments state: no t0, theory or weights."""
        return CombinedData(data.unweighted(self.measurements))

    @cached_property
    def blocks(self) -> list[data.Block]:
        """The covariance, as mutually uncorrelated blocks."""
        return data.blocks(self.measurements, self.t0, self.theory_covariance)

    def sampler(self, settings: data.SamplingSettings, **factors: Any) -> data.Sampler:
        """Return the source of pseudodata, with any `factors` on parts of their noise."""
        return data.Sampler(self.measurements, settings, self.t0, self.theory_covariance, **factors)

    def whiten(self, vectors: Any) -> Any:
        """Return L⁻¹ v for v[point] or v[point, column], where the covariance is L Lᵀ."""
        xp, linalg = vectors.__array_namespace__(), scipy.linalg
        if xp is not np:
            from jax.scipy import linalg
        parts = [
            linalg.solve_triangular(b.cholesky, vectors[b.points], lower=True, check_finite=False)
            for b in self.blocks
        ]
        return xp.concatenate(parts)[np.argsort(np.concatenate([b.points for b in self.blocks]))]

    def residuals(self, predictions: Any) -> Any:
        """Return the independent, unit-variance residuals of predictions[..., point]."""
        differences = (predictions - self.central).reshape(-1, self.ndata)
        return self.whiten(differences.T).T.reshape(predictions.shape)

    def chi2(self, predictions: Any) -> Any:
        """Return the χ² [...] of predictions[..., point]."""
        return (self.residuals(predictions) ** 2).sum(axis=-1)

    def points(self, names: Collection[str]) -> np.ndarray:
        """Return the ascending positions of some datasets' points."""
        if strangers := [name for name in names if name not in self.names]:
            raise PartonfitError(
                f"There is no dataset {strangers[0]} among those with points."
                + (suggestion(strangers[0], self.names) or f" They are {', '.join(self.names)}.")
            )
        chosen = [m.name in names for m in self.measurements]
        return np.flatnonzero(np.repeat(chosen, [m.ndata for m in self.measurements]))

    def select(self, names: Collection[str]) -> "CombinedData":
        """Return some datasets alone, in their present order."""
        points = self.points(names)
        return CombinedData(
            tuple(m for m in self.measurements if m.name in names),
            *(None if array is None else array[points] for array in (self.t0, self.theory_root)),
        )

    def with_values(self, values: np.ndarray) -> "CombinedData":
        """Return the same experiments, had they measured values[point]."""
        pairs = zip(self.measurements, data.slices(self.measurements).values(), strict=True)
        changed = replace(self, measurements=tuple(m.with_central(values[s]) for m, s in pairs))
        if self.t0 is not None:  # The covariance does not depend on the values, so share it.
            vars(changed)["blocks"] = self.blocks
        return changed

    def chi2_by_dataset(self, predictions: np.ndarray) -> np.ndarray:
        """Return [dataset, ...]: each dataset's χ² under its own part of the covariance."""
        return np.array([part.chi2(predictions[..., points]) for part, points in self._datasets])

    @cached_property
    def _datasets(self) -> list[tuple["CombinedData", np.ndarray]]:
        return [(self.select([name]), self.points([name])) for name in self.names]
