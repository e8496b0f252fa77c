"""The massless terms of O(αs³), against HOPPET and against their own sum rules."""

import hoppet_oracle
import numpy as np
import pytest
from les_houches import toy_pdf
from scipy.interpolate import make_interp_spline

from partonfit.qcd.dis.kernels import GRID, kernels
from partonfit.qcd.dis.observable import STRUCTURE_FUNCTIONS, Observable, Points
from partonfit.qcd.dis.sampling import LONG_T, samples
from partonfit.qcd.flavours import PIDS, TO_PARTONS
from partonfit.qcd.quadrature import gauss
from partonfit.qcd.settings import TheorySettings

MZ, SIN2 = 91.1876, 1 - (80.398 / 91.1876) ** 2
CURRENTS = {
    "EM": ({"current": "photon"}, 1),
    "Wp": ({"current": "CC", "beam": "neutrino"}, 2),
    "Wm": ({"current": "CC", "beam": "antineutrino"}, 2),
}
"""HOPPET's name -> our observable, and its size over HOPPET's."""


def coefficient(observable, x, q, nf, xf):
    """Return the coefficient [x] of (αs/4π)³."""
    theory = {"alphas": 0.2, "qref": q, "max_nf": nf, "tmc": False, "sin2tw": SIN2}
    points, ckm = Points(*np.broadcast_arrays(x, q**2, 0.0)), np.eye(3).ravel()
    high, low = (
        kernels(observable, points, TheorySettings(order=order, ckm=ckm, **theory), GRID)[nf]
        for order in ("N3LO", "NNLO")
    )
    return np.tensordot(high - low, xf, 2) / (0.2 / (4 * np.pi)) ** 3


@pytest.mark.parametrize(
    ("current", "kind"),
    [(c, kind) for c in CURRENTS for kind in STRUCTURE_FUNCTIONS if (c, kind) != ("EM", "xF3")],
)
def test_hoppets_table(reference, current, kind):
    path = reference / "hoppet" / "n3lo_structure_functions_nf4.csv"
    table = np.genfromtxt(path, delimiter=",", names=True, dtype=None)
    rows = table[(table["current"] == current) & (table["function"] == kind)]
    assert len(rows) == 7
    keys, size = CURRENTS[current]
    xf = TO_PARTONS @ toy_pdf(GRID.nodes)
    ours = coefficient(Observable(kind=kind, **keys), rows["x"], 10.0, 4, xf)
    np.testing.assert_allclose(ours, size * rows["a3"], rtol=1e-3)


@pytest.mark.parametrize("nf", [4, 5])
def test_z_exchange_against_hoppet_itself(nf):
    pytest.importorskip("hoppet")
    x, q = np.array([1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.7]), 150.0
    theirs, xf = hoppet_oracle.third_order(x, q, nf), hoppet_oracle.xf(GRID.nodes, PIDS)
    z = q**2 / (q**2 + MZ**2) / (4 * SIN2 * (1 - SIN2))
    for beam, charge, isospin in (("electron", -1, -0.5), ("neutrino", 0, 0.5)):
        v, a = isospin - 2 * charge * SIN2, isospin
        even = {"EM": charge**2, "gZ": charge * v * z, "Z": (v**2 + a**2) * z**2}
        f1, f2 = (sum(c * theirs[f + bosons] for bosons, c in even.items()) for f in ("F1", "F2"))
        f3 = charge * a * z * theirs["F3gZ"] + 2 * v * a * z**2 * theirs["F3Z"]
        for kind, expected in (("F2", f2), ("FL", f2 - 2 * x * f1), ("xF3", x * f3)):
            ours = coefficient(Observable(kind=kind, beam=beam), x, q, nf, xf)
            np.testing.assert_allclose(ours, expected, rtol=1e-3, err_msg=f"{beam} {kind}")


@pytest.mark.parametrize("module", ["f2_cc", "fl_cc", "f3_cc"])
@pytest.mark.parametrize("parity", ["Even", "Odd"])
def test_the_local_terms_derivative_is_minus_the_singular_one(module, parity):
    _, singular, local = samples("light", f"{module}.NonSinglet{parity}", 3)
    inside = np.abs(LONG_T) < 6
    slope = make_interp_spline(LONG_T, local, k=7, axis=1)(LONG_T[inside], 1)
    # The published coefficients have six digits. A fifth in place of a half is off by up to 600.
    np.testing.assert_allclose(slope, -singular[:, inside], rtol=2e-5, atol=0.5)


@pytest.mark.parametrize("nf", [3, 4, 5])
def test_the_gross_llewellyn_smith_sum_rule(nf):
    """Its third term is that of Larin and Vermaseren, Phys. Lett. B259, 345, in powers of αs/π."""
    logs, weights = gauss(np.log(GRID.nodes), 6)
    xf = np.outer(np.equal(PIDS, 2), GRID.nodes * (1 - GRID.nodes) ** 4)
    moment = sum(
        coefficient(Observable(kind="xF3", **CURRENTS[w][0]), np.exp(logs), 10.0, nf, xf) @ weights
        for w in ("Wp", "Wm")
    )
    coupled = nf - nf % 2  # A quark without its partner has no charged current.
    bjorken = 41.4399 - 7.6073 * nf + 0.17747 * nf**2
    # The x grid ends at 2·10⁻⁷, and the terms of ln⁵x below it are worth 0.05.
    assert moment / (2 / 5) / 4**3 == pytest.approx(0.41318 * coupled - bjorken, abs=0.08)
