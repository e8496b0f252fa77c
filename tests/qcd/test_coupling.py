import numpy as np
import pytest
from ruamel.yaml import YAML
from scipy.integrate import solve_ivp

from partonfit.errors import PartonfitError
from partonfit.qcd.coupling import active_flavours, alphas, reexpand
from partonfit.qcd.settings import TheorySettings


def test_expanded_coupling_is_that_of_nnpdf40(reference):
    info = YAML().load(reference / "lhapdf/NNPDF40_nnlo_as_01180/NNPDF40_nnlo_as_01180.info")
    found = alphas(TheorySettings(), info["AlphaS_Qs"])
    np.testing.assert_allclose(found, info["AlphaS_Vals"], rtol=1e-7)


def test_exact_coupling_solves_its_equation():
    def slope(_, a):  # Five flavours.
        return -(23 / 3 * a**2 + 116 / 3 * a**3 + 9769 / 54 * a**4)

    for q in (1.0, 10.0, 1e5):
        run = solve_ivp(slope, (0, 2 * np.log(q / 91.2)), [0.118 / 4 / np.pi], rtol=1e-12, atol=0)
        found = alphas(TheorySettings(solution="exact"), q, 5)
        assert found == pytest.approx(4 * np.pi * run.y[0, -1], rel=1e-9)


@pytest.mark.parametrize(("ratio", "expected"), [(0.5, 0.115818), (1, 0.115605), (2, 0.115410)])
def test_les_houches_coupling_across_two_thresholds(ratio, expected):
    settings = TheorySettings(
        **{"alphas": 0.35, "qref": 2**0.5, "nfref": 3, "mc": 2**0.5, "mb": 4.5},
        **{"solution": "exact", "xif": ratio**0.5, "variation": "exponentiated"},
    )
    assert alphas(settings, 100.0) == pytest.approx(expected, abs=1e-6)


def test_coupling_jumps_at_a_threshold_only_at_nnlo():
    nlo, nnlo = (alphas(TheorySettings(order=order), 4.92, [4, 5]) for order in ("NLO", "NNLO"))
    assert nlo[0] == pytest.approx(nlo[1], rel=1e-14)
    assert nnlo[1] / nnlo[0] - 1 == pytest.approx(7 / 24 * (nnlo[0] / np.pi) ** 2, rel=1e-2)


def test_a_threshold_belongs_to_the_larger_flavour_number():
    scales = [1.0, 1.51, 4.92, 9.84, 1e3]
    assert active_flavours(TheorySettings(), scales).tolist() == [3, 4, 5, 5, 5]
    assert active_flavours(TheorySettings(kb=2, max_nf=6), scales).tolist() == [3, 4, 4, 5, 6]


@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize(("order", "size"), [("NNLO", 3), ("N3LO", 4)])
def test_reexpansion_is_right_to_its_last_term(power, order, size):
    def error(coupling):
        settings = TheorySettings(order=order, alphas=coupling, solution="exact")
        a = alphas(settings, [50, 100]) / (4 * np.pi)
        terms, powers = np.array([1.0, 3.0, -20.0, 50.0])[:size], power + np.arange(size)
        return terms @ a[0] ** powers - reexpand(terms, power, 5, 2.0) @ a[1] ** powers

    assert np.log2(error(0.004) / error(0.002)) == pytest.approx(power + size, abs=0.05)


@pytest.mark.parametrize(("order", "loops"), [("NLO", 2), ("NNLO", 3), ("N3LO", 4)])
def test_the_expanded_coupling_is_exact_to_its_order(order, loops):
    def error(coupling):
        q = 91.2 * np.exp(-0.3 / coupling)  # The same αs·ln Q, which the expansion resums.
        ours, exact = (
            alphas(TheorySettings(order=order, alphas=coupling, solution=solution), q, 5)
            for solution in ("truncated", "exact")
        )
        return ours - exact

    assert np.log2(error(0.004) / error(0.002)) == pytest.approx(loops + 1, abs=0.05)


@pytest.mark.parametrize("solution", ["truncated", "exact"])
@pytest.mark.parametrize("q", [0.1, 0.0, -1.0, np.nan])
def test_scales_without_a_coupling_are_refused(solution, q):
    with pytest.raises(PartonfitError, match="not perturbative"):
        alphas(TheorySettings(solution=solution), [10.0, q])
