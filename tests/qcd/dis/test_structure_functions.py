"""Properties that structure functions must have, whatever computes them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.integrate import quad

from partonfit.errors import PartonfitError
from partonfit.qcd.dis.kernels import GRID, kernels
from partonfit.qcd.dis.observable import Observable, Points
from partonfit.qcd.flavours import PIDS
from partonfit.qcd.settings import TheorySettings

SIZES = {21: 2.0, 2: 1.0, 1: 0.5, 3: 0.2, -1: 0.15, -2: 0.1, -3: 0.2}
FONLL = TheorySettings(scheme="fonll")


def shape(x):
    return x**0.6 * (1 - x) ** 3.5


def value(observable, x, q2, settings, y=0.5):
    xf = np.outer([SIZES.get(pid, 0) for pid in PIDS], shape(GRID.nodes))
    points = Points(*np.broadcast_arrays(np.atleast_1d(x), float(q2), y))
    return sum((w * xf).sum((1, 2)) for w in kernels(observable, points, settings, GRID).values())


@pytest.mark.parametrize(("x", "q2"), [(0.02, 2), (0.3, 4), (0.65, 8), (0.75, 30)])
def test_target_mass_of_xf3_against_direct_quadrature(x, q2):
    settings = TheorySettings(order="LO", scheme="massless", ckm=(1, 0, 0, 0, 0, 0, 0, 0, 0))
    observable = Observable(kind="xF3", current="CC", beam="neutrino")

    def f3(z):
        return 2 * (SIZES[1] - SIZES[-2]) * shape(z) / z

    mu = 0.938**2 / q2
    tau = 1 + 4 * mu * x**2
    xi = 2 * x / (1 + tau**0.5)
    integral, _ = quad(lambda z: f3(z) / z, xi, 1)
    expected = x**2 * f3(xi) / (xi * tau) + 2 * mu * x**3 * integral / tau**1.5
    assert value(observable, x, q2, settings) == pytest.approx(expected, rel=5e-5)


@pytest.mark.parametrize(("kind", "series"), [("F2", (1, 0, 0)), ("xF3", (1, -1, -3.25))])
def test_adler_and_gross_llewellyn_smith_sum_rules(kind, series):
    """The first has no corrections; the second has 1 − a − (55/12 − nf/3) a², with a = αs/π."""
    settings = TheorySettings(
        scheme="massless", tmc=False, alphas=0.25, qref=4, ckm=(1, 0, 0, 0, 0, 0, 0, 0, 0)
    )
    nodes, weights = np.polynomial.legendre.leggauss(200)
    span = -np.log(GRID.nodes[0]) / 2
    x = np.exp(span * (nodes - 1))
    sign = 1 if kind == "xF3" else -1

    def moment(order):
        theory = settings.model_copy(update={"order": order})
        nu, nubar = (
            value(Observable(kind=kind, current="CC", beam=beam), x, 16, theory)
            for beam in ("neutrino", "antineutrino")
        )
        return (nubar + sign * nu) @ weights

    expected = np.polynomial.polynomial.polyval(0.25 / np.pi, series)
    assert moment("NNLO") / moment("LO") == pytest.approx(expected, abs=1e-3)


@given(st.floats(1e-4, 0.8), st.floats(2, 1e4), st.floats(0, 1))
def test_a_nucleus_is_its_protons_and_neutrons(x, q2, fraction):
    proton, neutron, nucleus = (
        value(Observable(kind="neutrino", current="CC", beam="neutrino", target=t), x, q2, FONLL)
        for t in ("proton", "neutron", (56 * fraction, 56))
    )
    assert nucleus == pytest.approx(fraction * proton + (1 - fraction) * neutron, rel=1e-10)


@given(st.floats(1e-4, 0.8), st.floats(2, 1e4))
def test_flavours_add_up_in_charged_currents(x, q2):
    total, *parts = (
        value(Observable(kind="reduced", current="CC", flavour=flavour), x, q2, FONLL)
        for flavour in ("total", "light", "charm", "bottom")
    )
    assert total == pytest.approx(sum(parts), rel=1e-10)


@pytest.mark.parametrize(
    "observable",
    [Observable(), Observable(kind="reduced", current="CC")],
)
def test_masses_stop_mattering_far_above_them(observable):
    x = np.array([0.1, 0.3, 0.6])
    massless = value(observable, x, 3e4, TheorySettings(scheme="massless"))
    np.testing.assert_allclose(value(observable, x, 3e4, FONLL), massless, rtol=1e-3)


def test_no_bottom_pair_below_its_threshold():
    threshold = 10 / (10 + 4 * FONLL.mb**2)
    bottom = Observable(flavour="bottom", tmc=False)
    below, above = value(bottom, threshold * np.array([1.001, 0.5]), 10, FONLL)
    assert below == 0 < above


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"target": (3, 2)}, "Z ≤ A"),
        ({"current": "CC", "beam": "averaged"}, "one beam"),
        ({"current": "CC", "flavour": "up"}, "total, light"),
        ({"current": "photon", "beam": "neutrino"}, "do not couple"),
        ({"kind": "dimuon"}, "needs current CC"),
    ],
)
def test_senseless_observables_are_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        Observable(**fields)


@pytest.mark.parametrize(
    ("x", "q2", "settings", "message"),
    [
        (1.2, 10, FONLL, "x = 1.2"),
        (np.nan, 10, FONLL, "x = nan"),
        (1e-8, 10, FONLL, "below the x grid"),
        (0.1, 1e8, FONLL, "FONLL needs"),
        (0.1, 0.05, FONLL, "not perturbative"),
        (0.1, 10, TheorySettings(scheme="fonll", max_nf=3), "max_nf"),
    ],
)
def test_points_out_of_reach_are_refused(x, q2, settings, message):
    with pytest.raises(PartonfitError, match=message):
        value(Observable(), x, q2, settings)
