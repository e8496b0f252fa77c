"""What every source of FK tables provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partonfit.data import Conditions, Measurement
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics, to_nnpdf_card
from partonfit.theory.fktable import FKTable

if TYPE_CHECKING:
    from partonfit.theory.sources.builtin.drell_yan_dataset import DrellYanDataset


class TheorySource(ABC):
    """Tables at one choice of the theory's settings. Opening a source reads no table."""

    label: str
    """Says where the tables come from."""
    definition: TheorySettings | Mapping[str, Any]
    """Our settings, or a folder's card in NNPDF's keys."""

    @abstractmethod
    def tables(self, measurements: Sequence[Measurement]) -> Sequence[FKTable]:
        """Return each dataset's table, on its kept points and with its C-factors."""

    def has_tables(self, measurement: Measurement) -> bool:
        """Tell whether the source holds a dataset's tables, apart from any C-factors."""
        return True

    def pto(self, measurement: Measurement) -> int:
        """Return the order of a dataset's cross section: 0 is LO. Hadronic ones end at NNLO."""
        pto = int(self.card["PTO"])
        return pto if measurement.process_type.startswith("DIS") else min(pto, 2)

    def drell_yan(self, measurement: Measurement) -> "DrellYanDataset | None":
        """Return a dataset's built-in Drell-Yan theory, if its table comes from that."""
        return None

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        """List the files that those tables are made from."""
        return []

    @abstractmethod
    def at(self, settings: TheorySettings) -> "TheorySource":
        """Return the same source at other settings."""

    def varied(self, **changes: Any) -> "TheorySource":
        """Return the source with some settings changed, such as `alphas` or `xir`."""
        return self.at(self.settings.model_copy(update=changes))

    @cached_property
    def card(self) -> Mapping[str, Any]:
        own = self.definition
        return to_nnpdf_card(own) if isinstance(own, TheorySettings) else own

    @cached_property
    def settings(self) -> TheorySettings:
        own = self.definition
        return own if isinstance(own, TheorySettings) else from_nnpdf_card(own)

    @property
    def conditions(self) -> Conditions:
        """What the cuts depend on."""
        return Conditions.from_card(self.card)

    def require_fittable(self) -> None:
        """Refuse a theory that serves predictions from a given set, but not a fit."""
        if missing := missing_physics(self.card):
            raise PartonfitError(
                f"The {self.label} needs {', '.join(missing)}, which our evolution lacks, so a fit "
                "could not be exported. `predict` and `chi2` work; to fit, use another theory."
            )
        if (settings := self.settings).initial_nf > 4:
            raise PartonfitError(
                f"At q0 = {settings.q0:g} GeV the theory has {settings.initial_nf} flavours, but "
                "no model has a bottom quark, so it would start from zero. Set theory.q0 below "
                f"the bottom threshold, {settings.thresholds[1]:g} GeV, and theory.nf0 to null."
            )
