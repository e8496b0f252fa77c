"""From a card's `theory_errors` to a covariance."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from partonfit.cards import Card
from partonfit.cards.drell_yan import DrellYanSettings
from partonfit.cards.theory_errors import TheoryErrors
from partonfit.data import Measurement
from partonfit.data.names import resolve
from partonfit.errors import PartonfitError, warn
from partonfit.pdfs.ensemble import XfAt
from partonfit.pdfs.lhapdf import set_files
from partonfit.qcd.dis.observable import Observable
from partonfit.statistics.covariance_file import file_modes
from partonfit.statistics.incomplete_order import incomplete_modes, variants
from partonfit.statistics.power_corrections import PowerCorrections, relative_power_modes
from partonfit.statistics.scale_variations import Scales, scale_modes, variations
from partonfit.theory.fktable import FKTable
from partonfit.theory.sources.base import TheorySource

if TYPE_CHECKING:
    from partonfit.theory.sources.builtin.drell_yan_dataset import DrellYanDataset


def _with_present_names(settings: PowerCorrections, own: Collection[str]) -> PowerCorrections:
    """Translate the old names among the excluded datasets, and refuse unknown ones."""
    try:
        names = tuple(name if name in own else resolve(name)[0] for name in settings.exclude)
    except PartonfitError as error:
        raise PartonfitError(f"theory_errors.power_corrections.exclude: {error}") from error
    return settings.model_copy(update={"exclude": names})


class TheoryCovariance:
    """The sources of a card's theory errors, found but not yet computed."""

    def __init__(
        self, card: Card, theory: TheorySource, drell_yan: Mapping[str, "DrellYanDataset"]
    ) -> None:
        """`drell_yan` holds the datasets that get the scale errors of the card's `drell_yan`."""
        self._settings = settings = card.theory_errors or TheoryErrors.model_construct()
        self._theory, self.pdf = theory, settings.pdf
        self._drell_yan, self._drell_yan_points = drell_yan, card.drell_yan.scale_errors
        self._observables = {
            spec.dataset: spec.observable if isinstance(spec.observable, Observable) else None
            for spec in card.data
        }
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

    @property
    def label(self) -> str:
        """Say in a few words what the covariance holds."""
        own = f"{self._drell_yan_points}-point scale variations of the NLO Drell-Yan"
        return ", plus ".join(filter(None, [self._settings.label, own * bool(self._drell_yan)]))

    def _others(self, measurements: Sequence[Measurement]) -> list[Measurement]:
        """List the datasets without scale errors of their own. Only those get the `points`."""
        return [m for m in measurements if m.name not in self._drell_yan]

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        """List the files behind the covariance, for datasets that have no theory of their own."""
        others = self._others(measurements)
        theories = (*self._varied.values(), *self._variants)
        return [*self._files, *(file for each in theories for file in each.files(others))]

    def root(
        self,
        measurements: Sequence[Measurement],
        tables: Callable[[Sequence[Measurement], TheorySource], Sequence[FKTable]],
        xf_at: XfAt,
    ) -> np.ndarray:
        """Return R[point, mode], for the covariance R Rᵀ. The sources' modes stand side by side.

        `tables` gives those of some datasets under a theory. Errors are taken at the PDF `xf_at`.
        """

        others = self._others(measurements)

        def predict(theory: TheorySource) -> np.ndarray:
            found = zip(others, tables(others, theory), strict=True)
            values = {m.name: table.predict(xf_at)[0] for m, table in found}
            values |= {name: own[0] for name, own in self._at_scales([], theory, xf_at).items()}
            return _joined(measurements, values)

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
            varies = _joined(measurements, {m.name: np.ones(m.ndata) for m in others})
            shifts = {key: varies * (predict(t) - central) for key, t in self._varied.items()}
            modes += [scale_modes(each, shifts, measurements) for each in settings.prescriptions]
            if self._variants:
                modes.append(incomplete_modes([predict(each) - central for each in self._variants]))
        if self._drell_yan:
            modes.append(self._drell_yan_modes(measurements, xf_at))
        return np.hstack(modes)

    def _at_scales(
        self, varied: Sequence[Scales], theory: TheorySource, xf_at: XfAt
    ) -> dict[str, np.ndarray]:
        """Return each Drell-Yan dataset's [central and varied scales, point], without its table."""
        scales = [(1, 1), *((xir, xif) for xif, xir in varied)]
        return {
            name: dataset.at_scales(scales, theory.settings, xf_at)[:, 0]
            for name, dataset in self._drell_yan.items()
        }

    def _drell_yan_modes(self, measurements: Sequence[Measurement], xf_at: XfAt) -> np.ndarray:
        assert self._drell_yan_points is not None
        varied = variations(self._drell_yan_points)
        values = self._at_scales(varied, self._theory, xf_at)
        shifts = {
            key: _joined(measurements, {name: v[row] - v[0] for name, v in values.items()})
            for row, key in enumerate(varied, 1)
        }
        modes = scale_modes(self._drell_yan_points, shifts, measurements)
        return modes[:, modes.any(axis=0)]


def _joined(measurements: Sequence[Measurement], values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return [point] over all the datasets, with zeros for those that have no values."""
    return np.concatenate([values.get(m.name, np.zeros(m.ndata)) for m in measurements])


def open_theory_errors(
    card: Card, theory: TheorySource, drell_yan: Mapping[str, "DrellYanDataset"]
) -> TheoryCovariance | None:
    """Return a card's theory errors, if it has any. `drell_yan` holds its built-in Drell-Yan."""
    settings = card.drell_yan
    at_nlo = {name: each for name, each in drell_yan.items() if each.lacks_nnlo(theory.settings)}
    packaged = drell_yan.keys() - {spec.dataset for spec in card.data if spec.has_theory}
    if settings.kfactors and not any(drell_yan[name].has_kfactors for name in packaged):
        raise PartonfitError(
            f"drell_yan.kfactors: {settings.kfactors} has no CF_QCD_<table>.dat for any dataset "
            "that the built-in Drell-Yan predicts. Name another folder, or set it to null."
        )
    if not at_nlo and settings.scale_errors not in (None, DrellYanSettings().scale_errors):
        warn("drell_yan.scale_errors has no effect, as no built-in Drell-Yan lacks an order.")
    covered = at_nlo if settings.scale_errors else {}
    return TheoryCovariance(card, theory, covered) if card.theory_errors or covered else None
