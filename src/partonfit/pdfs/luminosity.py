"""Parton luminosities of a set, within its range."""

from collections.abc import Sequence

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.statistics import luminosities

LHC_SQRTS = 13_600.0
_MAX_MASSES = 1000


def usual_masses(ensembles: Sequence[Ensemble], sqrts: float) -> np.ndarray:
    """Return masses in GeV, from 10 to 0.4 √s, at which all the sets cover every rapidity."""
    if not 0 < sqrts < np.inf:
        raise PartonfitError(f"√s must be a positive number of GeV, not {sqrts:g}.")
    masses = np.geomspace(min(10, sqrts / 10), 0.4 * sqrts, 30)
    masses = masses[np.all([e.covers((masses / sqrts) ** 2, masses) for e in ensembles], axis=0)]
    if not len(masses):
        raise PartonfitError(f"{ensembles[0].name} covers no mass at √s = {sqrts:g} GeV.")
    return masses


def luminosity_members(ensemble: Ensemble, masses: np.ndarray, sqrts: float) -> np.ndarray:
    """Return [member, channel, mass] in GeV⁻², for the `CHANNELS` of two protons."""
    ensemble.require_proton()
    if not (0 < len(masses) <= _MAX_MASSES and ((masses > 0) & (masses < sqrts)).all()):
        raise PartonfitError(f"Give 1 to {_MAX_MASSES} masses between 0 and √s = {sqrts:g} GeV.")
    ensemble.require_inside((masses / sqrts) ** 2, masses)
    return luminosities(ensemble.xf, masses, sqrts)
