"""The division of the data into a training and a validation side."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from partonfit.data import Block, Measurement, Sampler, SamplingSettings
from partonfit.errors import warn
from partonfit.methods.base import generator
from partonfit.methods.settings import ReplicaSettings
from partonfit.statistics.combined_data import CombinedData

MAX_EIGENMODES = 5000
"""The eigenmodes of a larger block of correlated points would take longer than its fit."""


def _shuffled(rng: np.random.Generator, chosen: int, size: int) -> np.ndarray:
    return rng.permutation(size) < chosen


def _whitened(factor: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return solve_triangular(factor, matrix, lower=True, check_finite=False)


def _noise_factor(fraction: np.ndarray | float) -> np.ndarray:
    """Return the factor λ on the noise of replicas that train on a share t of the data.

    In a linear fit they scatter with (1 + λ²)/t − 1 times the variance of their mean about the
    truth, which is 1 for λ² = 2t − 1.
    """
    if np.any((fraction > 0) & (fraction < 0.5)):
        warn(
            "Replicas that train on less than half of the data scatter too widely even without "
            "noise. For faithful bands, raise method.fraction and each dataset's frac."
        )
    return np.sqrt(np.maximum(2 * fraction - 1, 0))


class Split(ABC):
    """Draws masks, true for training, and whitens each side of a block of the covariance."""

    masks = True
    """Whether replicas have masks of their own."""

    def __init__(self, blocks: Sequence[Block], ndata: int) -> None:
        """Points that are in none of `blocks` belong to neither side."""
        self.blocks = blocks
        self.used = np.isin(np.arange(ndata), np.concatenate([b.points for b in blocks]))

    @abstractmethod
    def mask(self, seed: int, replica: int) -> np.ndarray:
        """Return [point]."""

    @abstractmethod
    def prepare(self, block: int, matrix: np.ndarray) -> np.ndarray:
        """Do the part of the whitening of [block's point, column] that all masks share."""

    @abstractmethod
    def sides(self, block: int, mask: np.ndarray, prepared: np.ndarray) -> list[np.ndarray]:
        """Return the whitened rows of the training side and of the validation side."""

    def sampler(self, data: CombinedData, settings: SamplingSettings) -> Sampler:
        """Return the source of the pseudodata that suit this split."""
        faithful = settings.faithful and settings.noise
        return data.sampler(settings, **(self.faithful_noise() if faithful else {}))

    def faithful_noise(self) -> dict[str, Any]:
        """Return the factors on the noise that leave room for the scatter of the split itself."""
        return {}

    def targets(self, replica: np.ndarray, central: np.ndarray) -> np.ndarray:
        """Return the data [side, point], from a replica's pseudodata and the data without noise."""
        return np.stack([replica, replica])

    def counts(self, mask: np.ndarray) -> np.ndarray:
        """Return the number of points on each side."""
        return np.array([(mask & self.used).sum(), (~mask & self.used).sum()])

    def chi2(self, mask: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Return the training and the validation χ² of residuals[side, point]."""
        total = np.zeros(2)
        for i, block in enumerate(self.blocks):
            sides = self.sides(i, mask[block.points], self.prepare(i, residuals[:, block.points].T))
            total += [(rows[:, side] ** 2).sum() for side, rows in enumerate(sides)]
        return total


class ModeSplit(Split):
    """Divides the eigenmodes of the correlation matrix, so the sides are uncorrelated.

    In a mask, the modes of a block take the places of its points, in ascending order. A block of
    more than `MAX_EIGENMODES` points takes the modes of its Cholesky factor, which are as
    independent.
    """

    def __init__(self, blocks: Sequence[Block], ndata: int, fraction: float) -> None:
        super().__init__(blocks, ndata)
        self._fraction = fraction
        self._rotations = {}
        for i, block in enumerate(blocks):
            if len(block.points) <= MAX_EIGENMODES:
                errors = np.sqrt(np.diag(block.covariance))
                values, vectors = np.linalg.eigh(block.covariance / np.outer(errors, errors))
                self._rotations[i] = vectors.T / np.outer(np.sqrt(values), errors)

    def faithful_noise(self) -> dict[str, Any]:
        return dict.fromkeys(("uncorrelated", "correlated"), _noise_factor(self._fraction))

    def mask(self, seed: int, replica: int) -> np.ndarray:
        """Each mode draws its own lot, so it nearly always keeps its side when data are appended
        or left out."""
        lots = np.where(self.used, generator(seed, replica, "modes").random(len(self.used)), np.inf)
        return lots.argsort().argsort() < int(self._fraction * self.used.sum())

    def prepare(self, block: int, matrix: np.ndarray) -> np.ndarray:
        if block in self._rotations:
            return self._rotations[block] @ matrix
        return _whitened(self.blocks[block].cholesky, matrix)

    def sides(self, block: int, mask: np.ndarray, prepared: np.ndarray) -> list[np.ndarray]:
        return [prepared[mask], prepared[~mask]]


class PointSplit(Split):
    """Divides each dataset's points. Each side inverts its own part of the covariance."""

    def __init__(
        self, blocks: Sequence[Block], measurements: Sequence[Measurement], fraction: float
    ) -> None:
        super().__init__(blocks, sum(m.ndata for m in measurements))
        self._datasets = [
            (m.name, m.ndata, fraction if m.frac is None else m.frac) for m in measurements
        ]

    def faithful_noise(self) -> dict[str, Any]:
        """Any share of the points sees the whole of a correlated shift, so that keeps its size."""
        _, sizes, fractions = zip(*self._datasets, strict=True)
        return {"uncorrelated": _noise_factor(np.repeat(fractions, sizes))}

    def mask(self, seed: int, replica: int) -> np.ndarray:
        masks = []
        for name, size, fraction in self._datasets:
            rng = generator(seed, replica, name)
            masks.append(_shuffled(rng, int(fraction * size) or rng.random() < fraction, size))
        return np.concatenate(masks)

    def prepare(self, block: int, matrix: np.ndarray) -> np.ndarray:
        return matrix

    def sides(self, block: int, mask: np.ndarray, prepared: np.ndarray) -> list[np.ndarray]:
        covariance = self.blocks[block].covariance
        return [
            _whitened(np.linalg.cholesky(covariance[side][:, side]), prepared[side])
            for side in (mask, ~mask)
        ]


class NoSplit(Split):
    """Trains on everything."""

    masks = False

    def mask(self, seed: int, replica: int) -> np.ndarray:
        return self.used

    def prepare(self, block: int, matrix: np.ndarray) -> np.ndarray:
        return _whitened(self.blocks[block].cholesky, matrix)

    def sides(self, block: int, mask: np.ndarray, prepared: np.ndarray) -> list[np.ndarray]:
        return [prepared, prepared[:0]]


class MirrorSplit(NoSplit):
    """Trains on all the data D plus the replica's noise z, and validates on D − z.

    D scatters about the truth with the covariance of z, so the two sides are independent.
    """

    def targets(self, replica: np.ndarray, central: np.ndarray) -> np.ndarray:
        return np.stack([replica, 2 * central - replica])

    def sides(self, block: int, mask: np.ndarray, prepared: np.ndarray) -> list[np.ndarray]:
        return [prepared, prepared]

    def counts(self, mask: np.ndarray) -> np.ndarray:
        return np.full(2, self.used.sum())


def split_for(
    settings: ReplicaSettings, data: CombinedData, datasets: Sequence[str] | None = None
) -> Split:
    """Return the split of `resolved` settings, for all the data or some `datasets` of them."""
    assert settings.fraction is not None
    if datasets is None:
        blocks = data.blocks
    else:
        points = data.points(datasets)
        blocks = [replace(b, points=points[b.points]) for b in data.select(datasets).blocks]
    if settings.split == "points":
        return PointSplit(blocks, data.measurements, settings.fraction)
    if settings.split == "mirror":
        return MirrorSplit(blocks, data.ndata)
    if settings.fraction == 1:
        return NoSplit(blocks, data.ndata)
    return ModeSplit(blocks, data.ndata, settings.fraction)
