"""The shipped weights, and the errors for bins that cannot be."""

import drell_yan_oracle as oracle
import numpy as np
import pytest
from pydantic import ValidationError

from partonfit.errors import PartonfitError
from partonfit.qcd.drell_yan import store
from partonfit.qcd.drell_yan.cross_section import CrossSection
from partonfit.qcd.drell_yan.electroweak import Electroweak
from partonfit.qcd.drell_yan.grid import DrellYanGrid
from partonfit.qcd.drell_yan.integration import integrate
from partonfit.qcd.drell_yan.observable import DrellYan
from partonfit.qcd.settings import TheorySettings

THEORY = TheorySettings()
EW = Electroweak.of(THEORY)
Z = {"boson": "Z", "sqrts": 13000, "cuts": {"mass": (66, 116)}}


def test_every_catalogued_bin_is_shipped_and_precise(monkeypatch):
    monkeypatch.setattr(store, "_computed", None)
    assert max(weights.error for weights in store.weights_of(store.shipped_bins(), EW)) < 5e-4
    assert store.SHIPPED.stat().st_size < 15e6


@pytest.mark.parametrize("step", [47, pytest.param(1, marks=pytest.mark.slow)])
def test_shipped_weights_are_those_that_the_code_gives(step):
    for bin in store.shipped_bins()[::step]:
        table = CrossSection("Z" if bin.current == "Z" else "W+", (bin,), (1,))
        shipped, fresh = (
            DrellYanGrid(table, weights, THEORY.ckm).convolve(
                oracle.toy_xf, oracle.toy_alphas, scales=[(1, 1), (2, 2)]
            )
            for weights in (store.weights_of([bin], EW), [integrate(bin, EW)])
        )
        assert shipped == pytest.approx(fresh, 2e-4), bin


def test_other_electroweak_inputs_do_not_get_the_shipped_weights():
    bin = store.shipped_bins()[0]
    stronger = Electroweak.of(THEORY.model_copy(update={"gf": 1.1 * THEORY.gf}))
    usual, other = (store.weights_of([bin], ew)[0].born.sum() for ew in (EW, stronger))
    assert other / usual == pytest.approx(1.1**2, 1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cuts": {}}, "needs a range of mass"),
        ({"cuts": {"mass": (116, 66)}}, "mass must ascend"),
        ({"cuts": {"mass": (66, 116), "mt": 40}}, "has no neutrino"),
        ({"boson": "W", "cuts": {"pt": (25, 20)}}, "one charged lepton"),
        ({"bins": {"mass": (120, 200)}}, "outside the cut on mass"),
        ({"bins": {"y": (0, 1), "abs_y": (0, 1)}}, "y or abs_y, not both"),
        ({"bins": {"abs_eta": (-1, 1)}}, "must not be below 0"),
        ({"bins": {"y": np.arange(99).tolist(), "eta": np.arange(99).tolist()}}, "1 to 2000"),
        ({"asymmetry": True}, "needs the boson W"),
        ({"per_width": ["y"]}, "which has no bins"),
        ({"divided_by": {"bins": {"y": (0, 1, 2)}}}, "has 2 bins, not 1"),
        ({"beams": ("proton", (208, 82))}, "Z ≤ A"),
    ],
)
def test_an_impossible_observable_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        DrellYan.model_validate(Z | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"sqrts": 13},
        {"cuts": {"mass": (66, 116), "pt": 25000}},
        {"cuts": {"mass": (66, 116), "abs_eta": 2.5}, "bins": {"abs_y": (2.5, 2.6)}},
        {"bins": {"y": (6, 7)}},
        {"bins": {"mass": 91, "y": 6}},
        {"boson": "W+", "cuts": {"abs_eta": 2.5}, "bins": {"eta": (3, 4)}},
        {"boson": "W+", "cuts": {"mass": (60, 100), "mt": 101}},
    ],
)
def test_an_empty_bin_is_refused(keys):
    with pytest.raises(PartonfitError, match=r"The bin with mass .* is empty"):
        DrellYanGrid.compute(DrellYan.model_validate(Z | keys).operands()[0], THEORY)
