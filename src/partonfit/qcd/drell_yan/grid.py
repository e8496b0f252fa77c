"""A cross section with its weights, which can be convolved with PDFs at any scales."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from partonfit.qcd.drell_yan.cross_section import CrossSection
from partonfit.qcd.drell_yan.electroweak import Electroweak
from partonfit.qcd.drell_yan.store import weights_of
from partonfit.qcd.drell_yan.weights import NODES, Weights
from partonfit.qcd.settings import TheorySettings


@dataclass(frozen=True, eq=False)
class DrellYanGrid:
    """The weights of each bin of a cross section."""

    cross_section: CrossSection
    weights: Sequence[Weights]
    ckm: Sequence[float]

    @classmethod
    def compute(cls, cross_section: CrossSection, settings: TheorySettings) -> Self:
        """Integrate a cross section, with a theory's electroweak inputs and quarks."""
        weights = weights_of(cross_section.bins, Electroweak.of(settings))
        quarks = tuple(quark for quark in cross_section.quarks if quark <= settings.max_nf)
        return cls(replace(cross_section, quarks=quarks), weights, settings.ckm)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def x(self) -> np.ndarray:
        """The nodes at which PDFs are needed."""
        return NODES[-max(max(weights.born.shape[-2:]) for weights in self.weights) :]

    @functools.cached_property
    def luminosities(self) -> dict[bool, np.ndarray]:
        """[quark type, parity, channel, parton, parton], for bins that are mirrored or not."""
        parities = max(weights.born.shape[1] for weights in self.weights)
        return {
            mirrored: self.cross_section.luminosities(self.ckm, mirrored=mirrored)[:, :parities]
            for mirrored in sorted({bin.mirrored for bin in self.cross_section.bins})
        }

    @functools.cached_property
    def groups(self) -> dict[tuple[float, bool], list[int]]:
        """The positions of the bins that share a scale, and are all mirrored or not."""
        result = defaultdict(list)
        for number, bin in enumerate(self.cross_section.bins):
            result[bin.scale, bin.mirrored].append(number)
        return dict(result)

    def convolve(
        self,
        xf: Callable[[np.ndarray, np.ndarray], np.ndarray],
        alphas: Callable[[np.ndarray], np.ndarray],
        *,
        pto: int = 1,
        scales: Sequence[tuple[float, float]] = ((1, 1),),
    ) -> np.ndarray:
        """Return predictions[(xir, xif), member, bin], at LO if `pto` is 0 and else at NLO.

        `xf(x, q)` gives [member, parton, point], and `alphas(q)` gives [member, point].
        """
        x, q = np.meshgrid(self.x, [scale for scale, _ in self.groups])
        orders = {
            xif: self._orders(xf(x.ravel(), xif * q.ravel()).reshape(-1, 14, *x.shape), xif)
            for xif in {xif for _, xif in scales}
        }
        at_bins = np.array([bin.scale for bin in self.cross_section.bins])
        result = [
            orders[xif][0] + (pto > 0) * alphas(xir * at_bins) / (2 * np.pi) * orders[xif][1]
            for xir, xif in scales
        ]
        return np.array(result) * self.cross_section.factors

    def _orders(self, xf: np.ndarray, xif: float) -> np.ndarray:
        """Return [order, member, bin]: the factors of 1 and of αs/2π."""
        result = np.empty((2, len(xf), len(self)))
        for ((_, mirrored), numbers), pdfs in zip(
            self.groups.items(), np.moveaxis(xf, 2, 0), strict=True
        ):
            pdfs = pdfs[:, None, None, None]
            products = pdfs.swapaxes(-1, -2) @ self.luminosities[mirrored] @ pdfs
            for number in numbers:
                weights = self.weights[number]
                _, parities, rows, columns = weights.born.shape
                used = products[:, :, :parities, :, -rows:, -columns:].reshape(len(xf), -1)
                orders = weights.combined(1, 0), weights.combined(0, 1, 2 * np.log(xif))
                result[:, :, number] = np.reshape(orders, (2, -1)) @ used.T
        return result
