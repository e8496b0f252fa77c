"""The standard candles of a PDF set: W and Z cross sections at the LHC, and their ratios."""

from typing import NamedTuple

import numpy as np

from partonfit.pdfs.ensemble import Ensemble
from partonfit.qcd.drell_yan.candles import CANDLES
from partonfit.theory.sources.builtin.drell_yan_dataset import DrellYanDataset
from partonfit.theory.sources.grids.predict import SEVEN_POINTS, envelope


class Candle(NamedTuple):
    """Member 0 and its errors. Cross sections are in pb, for one flavour of lepton."""

    value: float
    pdf_error: float
    scale_down: float
    scale_up: float


def candles(pdf: Ensemble) -> dict[str, Candle]:
    """Return the candles at NLO, or at LO for a set of that order; NaN outside the set's range."""
    pto = 0 if pdf.pto == 0 else 1

    def values(members: Ensemble, count: int) -> dict[str, np.ndarray]:
        """Return [scales, member] for each candle, at the first `count` of the seven points."""
        plus, minus, z = (
            DrellYanDataset.of(observable).with_set(SEVEN_POINTS[:count], members, pto)[..., 0]
            for observable in CANDLES
        )
        return {"W+": plus, "W-": minus, "Z": z, "W+/W-": plus / minus, "W/Z": (plus + minus) / z}

    varied = values(pdf.member(0), len(SEVEN_POINTS))
    return {
        name: Candle(*map(float, (own[0, 0], pdf.error(own[0]), *envelope(varied[name][:, 0]))))
        for name, own in values(pdf, 1).items()
    }
