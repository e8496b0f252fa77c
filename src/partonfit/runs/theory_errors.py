"""From a card's `theory_errors` to a covariance."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from partonfit.cards import Card
from partonfit.data import Measurement
from partonfit.pdfs.lhapdf import set_files
from partonfit.runs.theories import Theory
from partonfit.statistics.scale_variations import scale_modes, variations


class TheoryCovariance:
    """The sources of a card's theory errors, found but not yet computed."""

    def __init__(self, card: Card, theory: Theory) -> None:
        assert card.theory_errors is not None
        self._theory, self.pdf = theory, card.theory_errors.pdf
        self._pdf_files = set_files(self.pdf, central_only=True) if self.pdf else []
        central = theory.settings
        self._varied = [
            theory.varied(xif=central.xif * f, xir=central.xir * r)
            for f, r in variations(card.theory_errors.points)
        ]

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        """List the files behind the covariance, for datasets that have no theory of their own."""
        return [*self._pdf_files, *(f for each in self._varied for f in each.stored(measurements))]

    def root(
        self, measurements: Sequence[Measurement], predict: Callable[[Theory], np.ndarray]
    ) -> np.ndarray:
        """Return R[point, mode], for the covariance R Rᵀ.

        `predict(theory)` gives [point] under that theory, for the PDF at which errors are taken.
        """
        shifts = np.array([predict(each) for each in self._varied]) - predict(self._theory)
        return scale_modes(shifts, measurements)
