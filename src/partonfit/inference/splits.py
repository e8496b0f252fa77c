"""The division of the data into a training and a validation side."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from partonfit.data import Block, Measurement
from partonfit.inference.settings import ReplicaSettings


def generator(seed: int, replica: int, purpose: str) -> np.random.Generator:
    """Return random numbers that depend on the arguments and on nothing else."""
    return np.random.default_rng([seed, replica, zlib.crc32(purpose.encode())])


def _shuffled(rng: np.random.Generator, chosen: int, size: int) -> np.ndarray:
    return rng.permutation(size) < chosen


class Split(ABC):
    """Draws masks, true for training, and whitens each side of a block of the covariance."""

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

    def counts(self, mask: np.ndarray) -> np.ndarray:
        """Return the number of points on each side."""
        return np.array([(mask & self.used).sum(), (~mask & self.used).sum()])

    def chi2(self, mask: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Return the training and the validation χ² of residuals[point]."""
        total = np.zeros(2)
        for i, block in enumerate(self.blocks):
            prepared = self.prepare(i, residuals[block.points, None])
            total += [(rows**2).sum() for rows in self.sides(i, mask[block.points], prepared)]
        return total


class ModeSplit(Split):
    """Divides the eigenmodes of the correlation matrix, so the sides are uncorrelated.

    In a mask, the modes of a block take the places of its points, in ascending order.
    """

    def __init__(self, blocks: Sequence[Block], ndata: int, fraction: float) -> None:
        super().__init__(blocks, ndata)
        self._fraction = fraction
        self._rotations = []
        for block in blocks:
            errors = np.sqrt(np.diag(block.covariance))
            values, vectors = np.linalg.eigh(block.covariance / np.outer(errors, errors))
            self._rotations.append(vectors.T / np.outer(np.sqrt(values), errors))

    def mask(self, seed: int, replica: int) -> np.ndarray:
        mask, size = self.used.copy(), int(self.used.sum())
        mask[self.used] = _shuffled(
            generator(seed, replica, "modes"), int(self._fraction * size), size
        )
        return mask

    def prepare(self, block: int, matrix: np.ndarray) -> np.ndarray:
        return self._rotations[block] @ matrix

    def sides(self, block: int, mask: np.ndarray, prepared: np.ndarray) -> list[np.ndarray]:
        return [prepared[mask], prepared[~mask]]


class PointSplit(Split):
    """Divides each dataset's points. Each side inverts its own part of the covariance."""

    def __init__(
        self, blocks: Sequence[Block], measurements: Sequence[Measurement], fraction: float
    ) -> None:
        super().__init__(blocks, sum(m.ndata for m in measurements))
        self._datasets = [(m.name, m.ndata, m.frac or fraction) for m in measurements]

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
            solve_triangular(
                np.linalg.cholesky(covariance[side][:, side]),
                prepared[side],
                lower=True,
                check_finite=False,
            )
            for side in (mask, ~mask)
        ]


class NoSplit(Split):
    """Trains on everything."""

    def mask(self, seed: int, replica: int) -> np.ndarray:
        return self.used

    def prepare(self, block: int, matrix: np.ndarray) -> np.ndarray:
        factor = self.blocks[block].cholesky
        return solve_triangular(factor, matrix, lower=True, check_finite=False)

    def sides(self, block: int, mask: np.ndarray, prepared: np.ndarray) -> list[np.ndarray]:
        return [prepared, prepared[:0]]


def split_for(
    settings: ReplicaSettings, measurements: Sequence[Measurement], blocks: Sequence[Block]
) -> Split:
    """Return the split that the card asks for."""
    if settings.split == "points":
        return PointSplit(blocks, measurements, settings.fraction)
    ndata = sum(m.ndata for m in measurements)
    if settings.fraction == 1:
        return NoSplit(blocks, ndata)
    return ModeSplit(blocks, ndata, settings.fraction)
