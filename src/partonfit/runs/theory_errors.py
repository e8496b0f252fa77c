"""From a card's `theory_errors` to a covariance."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from partonfit.cards import Card
from partonfit.data import Measurement
from partonfit.data.names import resolve
from partonfit.errors import PartonfitError
from partonfit.pdfs.lhapdf import set_files
from partonfit.statistics.covariance_file import file_modes
from partonfit.statistics.incomplete_order import incomplete_modes, variants
from partonfit.statistics.power_corrections import PowerCorrections, relative_power_modes
from partonfit.statistics.scale_variations import scale_modes, variations
from partonfit.theory.sources.base import TheorySource


def _with_present_names(settings: PowerCorrections, own: Collection[str]) -> PowerCorrections:
    """Translate the old names among the excluded datasets, and refuse unknown ones."""
    try:
        names = tuple(name if name in own else resolve(name)[0] for name in settings.exclude)
    except PartonfitError as error:
        raise PartonfitError(f"theory_errors.power_corrections.exclude: {error}") from error
    return settings.model_copy(update={"exclude": names})


class TheoryCovariance:
    """The sources of a card's theory errors, found but not yet computed."""

    def __init__(self, card: Card, theory: TheorySource) -> None:
        assert card.theory_errors is not None
        self._settings = settings = card.theory_errors
        self._theory, self.pdf = theory, settings.pdf
        self._observables = {spec.dataset: spec.observable for spec in card.data}
        self._files = list(set_files(self.pdf, central_only=True)) if self.pdf else []
        if settings.file:
            if not os.path.isfile(settings.file):  # noqa: PTH113 (Path.is_file can raise)
                raise PartonfitError(f"theory_errors.file: there is no file {settings.file}.")
            self._files.append(settings.file)
        power = settings.power_corrections
        self._power = _with_present_names(power, self._observables) if power else None
        scales = dict.fromkeys(s for points in settings.prescriptions for s in variations(points))
        self._varied = {
            (f, r): theory.varied(xif=theory.settings.xif * f, xir=theory.settings.xir * r)
            for f, r in scales
        }
        self._variants = [
            theory.varied(**changes) for changes in variants(settings.incomplete, theory.settings)
        ]

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        """List the files behind the covariance, for datasets that have no theory of their own."""
        theories = (*self._varied.values(), *self._variants)
        return [*self._files, *(file for each in theories for file in each.files(measurements))]

    def root(
        self, measurements: Sequence[Measurement], predict: Callable[[TheorySource], np.ndarray]
    ) -> np.ndarray:
        """Return R[point, mode], for the covariance R Rᵀ. The sources' modes stand side by side.

        `predict(theory)` gives [point] under that theory, for the PDF at which errors are taken.
        """
        settings, modes = self._settings, []
        # The file comes first, so that a mistake in it is found before any table is built.
        if settings.file:
            from_file = file_modes(settings.file, measurements, self._observables)
            modes.append(np.sqrt(settings.file_factor) * from_file)
        if self._power or self._varied or self._variants:
            central = predict(self._theory)
            if self._power:
                relative = relative_power_modes(self._power, measurements, self._observables)
                modes.append(central[:, None] * relative)
            shifts = {scales: predict(each) - central for scales, each in self._varied.items()}
            modes += [scale_modes(each, shifts, measurements) for each in settings.prescriptions]
            if self._variants:
                modes.append(incomplete_modes([predict(each) - central for each in self._variants]))
        return np.hstack(modes)
