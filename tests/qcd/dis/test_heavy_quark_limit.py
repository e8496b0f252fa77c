"""FONLL's mass terms against sum rules, a dispersion relation and their own massless limit."""

import itertools

import numpy as np
import pytest
from scipy.integrate import quad

from partonfit.qcd.coupling import alphas
from partonfit.qcd.dis.kernels import GRID, kernels
from partonfit.qcd.dis.observable import STRUCTURE_FUNCTIONS, Observable, Points
from partonfit.qcd.dis.sampling import LOG_XI, samples
from partonfit.qcd.flavours import PIDS, TO_EVOLUTION
from partonfit.qcd.quadrature import gauss
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.sources.builtin import dis

FONLL = TheorySettings(scheme="fonll", tmc=False)
X = np.array([1e-5, 1e-3, 0.02, 0.1, 0.3, 0.65])
OBSERVABLES = [
    Observable(kind=kind, current=current, beam=beam, flavour=flavour)
    for current, beam, flavours in (
        ("NC", "electron", ("total", "light", "up", "down", "strange", "charm", "bottom")),
        ("NC", "neutrino", ("total", "charm", "bottom")),  # Most of this coupling is axial.
        ("photon", "electron", ("total", "charm", "bottom")),
        ("CC", "neutrino", ("total", "charm", "bottom")),
        ("CC", "electron", ("total", "charm", "bottom")),
    )
    for kind, flavour in itertools.product(STRUCTURE_FUNCTIONS, flavours)
    if (kind, current) != ("xF3", "photon")
]


def label(observable):
    return "-".join([observable.kind, observable.current, observable.beam, observable.flavour])


def changed(settings, **keys):
    return settings.model_copy(update=keys)


def toy(x):
    """Return xf[parton, x], in which every quark differs from its antiquark."""
    sizes = {21: 2, 1: 0.5, 2: 1, 3: 0.2, 4: 0.1, 5: 0.08}
    size = [sizes.get(abs(pid), 0) * (0.4 if pid < 0 else 1) for pid in PIDS]
    return np.outer(size, x**-0.15 * (1 - x) ** 3.5)


def pieces(observable, x, q2, settings, xf=toy):
    """Return the part [x] of the observable that each flavour number contributes."""
    points = Points(*np.broadcast_arrays(x, float(q2), 0.0))
    weights = kernels(observable, points, settings, GRID)
    return {nf: (w * xf(GRID.nodes)).sum(axis=(1, 2)) for nf, w in weights.items()}


def evolved(observable, x, q2, settings):
    """Return the observable [x], for valence quarks, a sea and a gluon at Q0."""
    kernel = dis.kernel(observable, Points(*np.broadcast_arrays(x, float(q2), 0.0)), settings)
    x = kernel.x
    sea, valence = 0.15 * x**-0.1 * (1 - x) ** 7, 2.5 * x**0.8 * (1 - x) ** 3
    partons = {21: 1.7 * x**-0.1 * (1 - x) ** 5, 2: sea + 2 * valence, 1: sea + valence * (1 - x)}
    partons |= {-2: sea, -1: sea, 3: sea / 2, -3: sea / 2}
    xf = np.array([partons.get(pid, 0 * x) for pid in PIDS])
    return kernel.contract((TO_EVOLUTION @ xf)[None])[0]


@pytest.mark.parametrize(("kind", "tolerance"), [("F2", 1e-3), ("xF3", 1e-3), ("FL", 1e-2)])
@pytest.mark.parametrize("flavour", ["total", "light"])
@pytest.mark.parametrize(("order", "q2"), [("NNLO", 3e4), ("N3LO", 1e6)])
def test_fonll_is_massless_far_above_the_masses(order, q2, kind, tolerance, flavour):
    """At NNLO that is the top of HERA's range. The N3LO mass terms have more logarithms."""
    observable = Observable(kind=kind, flavour=flavour)
    fonll, massless = (
        evolved(observable, X, q2, TheorySettings(order=order, scheme=scheme))
        for scheme in ("fonll", "massless")
    )
    np.testing.assert_allclose(fonll, massless, rtol=tolerance)


@pytest.mark.parametrize(("order", "xir"), [("LO", 1), ("NNLO", 1), ("NNLO", 2)])
@pytest.mark.parametrize("observable", OBSERVABLES, ids=label)
def test_every_mass_term_vanishes_as_a_power(observable, order, xir):
    """Each is within a few m²/Q² of the massless F₂, times a logarithm, up to Q² = 10⁵ m²."""
    settings = changed(FONLL, order=order, xir=xir)
    for nf, mass in ((3, FONLL.mc), (4, FONLL.mb)):
        for xi in (1e3, 1e4, 5e4) if nf == 4 else (1e3, 1e4, 1e5):
            q2 = xi * mass**2
            size = pieces(changed(observable, kind="F2"), X, q2, settings)[5]
            assert np.all(np.abs(pieces(observable, X, q2, settings)[nf]) < 20 / xi * size)


@pytest.mark.parametrize("variant", [0, -1])
@pytest.mark.parametrize("observable", [o for o in OBSERVABLES if o.beam == "neutrino"], ids=label)
def test_the_n3lo_mass_terms_vanish_as_a_power_too(observable, variant):
    settings = changed(FONLL, order="N3LO", n3lo_massive=variant)
    for nf, mass, xi in ((3, FONLL.mc, 1e3), (3, FONLL.mc, 7e5), (4, FONLL.mb, 6e4)):
        q2 = xi * mass**2
        size = pieces(changed(observable, kind="F2"), X, q2, settings)[5]
        bound = 0.3 * np.log(xi) ** 3 / xi * size
        assert np.all(np.abs(pieces(observable, X, q2, settings)[nf]) < bound)


@pytest.mark.parametrize("order", ["NLO", "N3LO"])
@pytest.mark.parametrize("observable", [o for o in OBSERVABLES if o.current == "CC"], ids=label)
def test_charged_mass_terms_vanish_at_other_orders_too(observable, order):
    settings = changed(FONLL, order=order)
    size = pieces(changed(observable, kind="F2"), X, 1e6, settings)[5]
    parts = pieces(observable, X, 1e6, settings)
    assert np.all(np.abs(parts[3] + parts[4]) < 20 * FONLL.mb**2 / 1e6 * size)


@pytest.mark.parametrize("kind", STRUCTURE_FUNCTIONS)
@pytest.mark.parametrize("flavour", ["light", "charm"])
def test_fonll_b_keeps_an_nnlo_constant_and_no_logarithm(kind, flavour):
    """A neutrino's couplings grow alike with Q², so the Born term takes that growth out."""
    observable = Observable(kind=kind, beam="neutrino", flavour=flavour)
    settings = changed(FONLL, order="NLO", charm="perturbative", q0=1.0)

    def coefficient(q2):
        born = pieces(changed(observable, kind="F2"), X, q2, changed(settings, order="LO"))[5]
        a = alphas(settings, np.sqrt(q2), 3) / (4 * np.pi)
        return pieces(observable, X, q2, settings)[3] / (a**2 * born)

    low, high = coefficient(3e5), coefficient(1.2e6)
    assert np.abs(high - low).max() <= 0.01 * np.abs(high).max()


@pytest.mark.parametrize("kind", STRUCTURE_FUNCTIONS)
@pytest.mark.parametrize("flavour", ["light", "charm"])
@pytest.mark.parametrize("kb", [1, 3])
def test_no_step_where_bottom_becomes_active(kind, flavour, kb):
    """The limit must equal the matching of PDFs and αs. A tiny αs leaves the O(αs²) step alone."""
    settings = changed(FONLL, alphas=0.002, kb=kb)
    observable = Observable(kind=kind, beam="neutrino", flavour=flavour)
    q2, x = (kb * FONLL.mb) ** 2, X[2:]
    below, above = (evolved(observable, x, q2 * side, settings) for side in (1 - 1e-11, 1 + 1e-11))
    size = evolved(Observable(beam="neutrino"), x, q2, settings)
    assert np.all(np.abs(above - below) < 0.5 * (0.002 / (4 * np.pi)) ** 2 * size)


def bottom_loops_in_the_first_moment(kind, xi):
    """Return their coefficient of (αs/π)², relative to the Born term, on an up quark."""
    settings = changed(FONLL, max_nf=4, charm="perturbative", q0=1.0)  # Bottom stays massive.
    observable, q2 = Observable(kind=kind, flavour="up"), xi * FONLL.mb**2
    logs, weights = gauss(np.log(GRID.nodes), 6)

    def moment(**keys):
        def up(x):
            return np.outer(np.equal(PIDS, 2), x * (1 - x) ** 4)

        return pieces(observable, np.exp(logs), q2, changed(settings, **keys), up)[4] @ weights

    loops = moment() - moment(scheme="massless")
    born = moment(scheme="massless", order="LO")
    return loops / born / (alphas(settings, np.sqrt(q2), 4) / np.pi) ** 2


@pytest.mark.parametrize("xi", [0.2, 1.3, 8, 60, 2000])
def test_heavy_loops_leave_the_adler_sum_rule_alone(xi):
    assert bottom_loops_in_the_first_moment("F2", xi) == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize("xi", [0.2, 1.3, 8, 60, 2000])
def test_heavy_loops_in_the_gross_llewellyn_smith_sum_rule(xi):
    """The closed form is that of Blümlein, Falcioni and De Freitas, Nucl. Phys. B910, 568."""
    root = np.sqrt(1 + 4 / xi)
    log = np.log((root + 1) / (root - 1))
    closed_form = (
        (6 * xi**2 + 2735 * xi + 11724) / (5040 * xi)
        - root / xi * (3 * xi**3 + 106 * xi**2 + 1054 * xi + 4812) / 5040 * log
        - 5 / (12 * xi**2) * log**2
        + (3 * xi**2 + 112 * xi + 1260) / 5040 * np.log(xi)
    )
    # Theirs is in units of CF TR, and in terms of a coupling in which the heavy quark is active.
    expected = 2 / 3 * closed_form - np.log(xi) / 6
    assert bottom_loops_in_the_first_moment("xF3", xi) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("node", range(0, len(LOG_XI), 6))
def test_the_form_factor_obeys_its_dispersion_relation(node):
    """A heavy loop is a gluon of mass² εQ², weighted with the spectral density of the pair."""
    xi = np.exp(LOG_XI[node])

    def massive_gluon(epsilon):
        def integrand(log_z):
            z = np.exp(log_z)
            return z * (1 - z) ** 2 * np.log(z / epsilon) / (z - epsilon)

        return -2 * quad(integrand, -60, 0)[0]

    def integrand(log):
        rho = np.exp(-log)  # 4m² over the gluon's squared mass.
        return (1 + rho / 2) * np.sqrt(1 - rho) * massive_gluon(4 / (xi * rho))

    cf, tr = 4 / 3, 1 / 2
    expected = 8 / 3 * cf * tr * quad(integrand, 0, 40)[0]
    np.testing.assert_allclose(samples("heavy", "FormFactor", 2)[2, node], expected, rtol=1e-4)


@pytest.mark.parametrize("kind", STRUCTURE_FUNCTIONS)
def test_no_step_where_real_pairs_end(kind):
    q2 = 100
    x = q2 / (q2 + 4 * FONLL.mb**2) * np.array([1 - 1e-8, 1 + 1e-8])
    inside, outside = sum(pieces(Observable(kind=kind, flavour="up"), x, q2, FONLL).values())
    assert inside == pytest.approx(outside, rel=1e-6)
