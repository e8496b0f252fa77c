"""The `drell_yan` block of a card."""

from pathlib import Path

from partonfit.statistics.scale_variations import Prescription
from partonfit.support.schema import Settings


class DrellYanSettings(Settings):
    """What stands in for NNLO in the built-in Drell-Yan, which is computed at NLO."""

    kfactors: Path | None = None
    """A folder of NNLO K-factors, `CF_QCD_<table>.dat`. Each dataset that has them there becomes
    NNLO."""
    scale_errors: Prescription | None = 7
    """In a theory beyond NLO, the datasets that stay at NLO get this covariance of their own scale
    variations. `null` leaves it out."""
