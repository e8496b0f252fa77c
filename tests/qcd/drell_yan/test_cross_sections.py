"""The calculation against textbook formulas, a Monte Carlo with four-vectors, and symmetries."""

import drell_yan_oracle as oracle
import numpy as np
import pytest
from drell_yan_oracle import pt, rapidity
from hypothesis import given, settings
from hypothesis import strategies as st

from partonfit.qcd.drell_yan.electroweak import Electroweak
from partonfit.qcd.drell_yan.grid import DrellYanGrid
from partonfit.qcd.drell_yan.integration import RESOLUTIONS, integrate
from partonfit.qcd.drell_yan.observable import DrellYan
from partonfit.qcd.settings import TheorySettings

THEORY = TheorySettings()
EW = Electroweak.of(THEORY)
INPUTS = EW, THEORY.ckm


def orders(grid, xif=1):
    """Return [LO and NLO, bin] for the toy proton."""
    arguments = oracle.toy_xf, oracle.toy_alphas
    return np.array([grid.convolve(*arguments, pto=n, scales=[(1, xif)])[0, 0] for n in (0, 1)])


def predict(xif=1, **keys):
    (cross_section,) = DrellYan.model_validate(keys).operands()
    return orders(DrellYanGrid.compute(cross_section, THEORY), xif)


@pytest.mark.parametrize(
    ("boson", "sqrts", "mass", "scale", "xif"),
    [
        ("Z", 13000, 91, 91, 1),
        ("Z", 38.8, 7, 7, 2),
        ("Z", 7000, 400, 150, 1),
        ("W+", 8000, 80, 80, 0.5),
        ("W-", 1960, 70, 80, 1),
    ],
)
def test_without_cuts_it_is_the_closed_form(boson, sqrts, mass, scale, xif):
    ours = predict(xif, boson=boson, sqrts=sqrts, bins={"mass": mass}, scale=scale)[:, 0]
    assert ours == pytest.approx(oracle.closed_form(boson, sqrts, mass, xif * scale, *INPUTS), 3e-4)


def transverse_mass(a, b):
    return np.sqrt(2 * np.abs(pt(a) * pt(b) - a[1] * b[1] - a[2] * b[2]))


def within(values, low, high):
    return (low < values) & (values < high)


@pytest.mark.parametrize(
    ("boson", "cuts", "bins", "passes"),
    [
        (
            *("W+", {"pt": 25, "missing_pt": 30, "mt": 65}, {"eta": [1, 2.5]}),
            lambda nu, e: (
                (pt(e) > 25) & (transverse_mass(nu, e) > 65) & within(rapidity(e), 1, 2.5)
            ),
        ),
        ("W-", {"pt": 20}, {"eta": [2, 4]}, lambda e, _: (pt(e) > 20) & within(rapidity(e), 2, 4)),
        (
            *("Z", {"pt": 20, "abs_eta": 2.4}, {"eta": [1.5, 2.4]}),
            lambda a, b: (pt(a) > 20) & within(rapidity(a), 1.5, 2.4) & (abs(rapidity(b)) < 2.4),
        ),
    ],
)
def test_leading_order_with_cuts_is_that_of_a_monte_carlo(boson, cuts, bins, passes):
    cuts = cuts | {"mass": (50, 85)}
    ours = predict(boson=boson, sqrts=8000, cuts=cuts, bins=bins, per_width=False)[0, 0]
    assert ours == pytest.approx(oracle.born(boson, 8000, (50, 85), (-1, 5), passes, *INPUTS), 2e-3)


@pytest.mark.parametrize(
    ("boson", "cuts", "bins", "passes"),
    [
        (
            *("W+", {"pt": 60, "missing_pt": 15}, {"eta": [0.5, 2]}),
            lambda nu, e: (pt(e) > 60) & (pt(nu) > 15) & within(rapidity(e), 0.5, 2),
        ),
        (
            *("Z", {"pt": (60, 15)}, {"y": [-1, 2]}),
            lambda a, b: (
                (np.maximum(pt(a), pt(b)) > 60)
                & (np.minimum(pt(a), pt(b)) > 15)
                & within(rapidity(a + b), -1, 2)
            ),
        ),
    ],
)
def test_cuts_that_need_a_recoil_give_the_cross_section_with_a_jet(boson, cuts, bins, passes):
    cuts = cuts | {"mass": (70, 95)}
    lo, nlo = predict(boson=boson, sqrts=8000, cuts=cuts, bins=bins, per_width=False)[:, 0]
    assert lo == 0
    assert nlo == pytest.approx(oracle.with_a_jet(boson, 8000, (70, 95), passes, *INPUTS), 5e-3)


def test_the_result_does_not_depend_on_the_nodes():
    cuts = {"pt": 25, "abs_eta": 2.5, "mass": (66, 116)}
    (table,) = DrellYan(boson="Z", sqrts=7000, cuts=cuts, bins={"abs_y": [2, 2.4]}).operands()
    usual, finest = (
        orders(DrellYanGrid(table, [integrate(table.bins[0], EW, resolution)], THEORY.ckm))
        for resolution in (None, RESOLUTIONS[-1])
    )
    assert usual == pytest.approx(finest, 2e-4)


def test_all_directions_of_the_lepton_add_up_to_the_cross_section_without_cuts():
    keys = {"boson": "W-", "sqrts": 1960, "cuts": {"mass": (75, 85)}, "per_width": False}
    parts = predict(bins={"eta": [-15, 0.7, 15]}, **keys)
    assert parts.sum(axis=1) == pytest.approx(predict(**keys)[:, 0], 2e-4)


def test_a_point_is_the_limit_of_a_narrow_bin():
    keys = {"boson": "Z", "sqrts": 38.8, "beams": ("proton", "iron")}
    narrow = predict(bins={"mass": [7.99, 8.01], "y": [0.39, 0.41]}, **keys)
    assert narrow == pytest.approx(predict(bins={"mass": 8, "y": 0.4}, **keys), 1e-3)


def test_charge_and_parity_together_are_a_symmetry_of_the_tevatron():
    keys = {"sqrts": 1960, "beams": ("proton", "antiproton"), "cuts": {"pt": 25, "mass": (70, 90)}}
    plus = predict(boson="W+", bins={"eta": [0.5, 1]}, **keys)
    assert plus == pytest.approx(predict(boson="W-", bins={"eta": [-1, -0.5]}, **keys), 1e-4)
    both = predict(boson="W", bins={"abs_eta": [0.5, 1]}, **keys)
    minus = predict(boson="W-", bins={"eta": [0.5, 1]}, **keys)
    assert both == pytest.approx(2 * (plus + minus), 1e-4)
    assert (plus > 1.05 * minus).all()


def test_a_nucleus_is_its_protons_and_neutrons():
    def on(target):
        return predict(boson="Z", sqrts=38.8, beams=("proton", target), bins={"mass": 6, "y": 0.5})

    assert on((26, 56)) == pytest.approx((26 * on("proton") + 30 * on("neutron")) / 56)
    assert (on("neutron") > 1.02 * on("proton")).all()  # The toy has more d̄ than ū.


@settings(max_examples=4)
@given(st.floats(10, 30), st.floats(0.1, 1.9), st.floats(70, 110))
def test_bins_add_up(least_pt, y, mass):
    keys = {"boson": "Z", "sqrts": 5020, "scale": 91, "per_width": False}
    keys["cuts"] = {"pt": least_pt, "abs_eta": 2.5}
    parts = predict(bins={"mass": [66, mass, 116], "abs_y": [0, y, 2]}, **keys)
    whole = predict(bins={"mass": [66, 116], "y": [-2, 2]}, **keys)
    assert parts.sum(axis=1) == pytest.approx(whole[:, 0], 3e-4)
