"""QCD × QED evolution, against EKO, HOPPET and what must be conserved."""

import numpy as np
import pytest
from qed_oracles import ask, with_photon

from partonfit.errors import PartonfitError
from partonfit.qcd.coupling import alphas
from partonfit.qcd.evolution import Evolution, dglap, mellin
from partonfit.qcd.evolution.qed.coupling import alphaqed
from partonfit.qcd.flavours import PARTONS, TO_PARTONS
from partonfit.qcd.quadrature import gauss
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID, FIT_GRID

X = np.array([1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.3, 0.5, 0.7])
PHOTON = PARTONS.index("photon")
EXACT = TheorySettings(qed=True, solution="exact")


def changed(settings, **changes):
    return TheorySettings(**settings.model_dump() | changes)


def evolved(settings, q):
    """Return xf[parton, X]."""
    xf = Evolution(settings, EXPORT_GRID).evolve(with_photon(EXPORT_GRID.nodes)[None], [q])
    return xf[0, 0] @ EXPORT_GRID.matrix(X).T


def moments(settings, q):
    """Return E[k, parton, live channel] with `max_nf` flavours, and those channels."""
    a = dglap.coupling(settings, np.array([q]), settings.max_nf)
    return dglap.moments(settings, a, settings.max_nf)[0], dglap.live_channels(settings)


def test_both_couplings_run_as_in_eko():
    pytest.importorskip("eko")
    scales = [1.65, 3.0, 10.0, 91.2, 1e4]
    strong, electric = ask("eko_couplings", EXACT, scales)
    np.testing.assert_allclose(alphas(EXACT, scales), strong, rtol=2e-5)
    np.testing.assert_allclose(alphaqed(EXACT, scales), electric, rtol=2e-4)
    assert abs(alphas(changed(EXACT, qed=False), 1.65) / strong[0] - 1) > 2e-4


@pytest.mark.parametrize(
    ("nf", "order"), [(4, "NNLO"), pytest.param(5, "NLO", marks=pytest.mark.slow)]
)
def test_moments_agree_with_eko(nf, order):
    pytest.importorskip("eko")
    settings = changed(EXACT, max_nf=nf, nf0=nf, order=order)
    nodes = [0, 12, 24, 36]
    (theirs,) = ask("eko_moments", settings, 100.0, nodes, 100)
    ours, _ = moments(settings, 100.0)
    expected = theirs @ dglap.origin(settings, nf)[1][nodes]
    scale = abs(expected).max(axis=2, keepdims=True)  # So that the photon is tested by itself.
    assert (abs(ours[nodes] - expected) <= 3e-4 * scale + 1e-12).all()


@pytest.mark.slow
@pytest.mark.parametrize(("nf", "order"), [(4, "NNLO"), (5, "NNLO"), (4, "N3LO")])
def test_pdfs_agree_with_eko(nf, order):
    """EKO solves the equations at the nodes of our contour. Its error falls as 1/steps², and is
    extrapolated away, as it would swamp the charm at large x."""
    pytest.importorskip("eko")
    settings = changed(EXACT, max_nf=nf, nf0=nf, order=order)
    nodes = list(range(len(mellin.NODES)))
    coarse, fine = (ask("eko_moments", settings, 100.0, nodes, steps)[0] for steps in (50, 100))
    theirs = (4 * fine - coarse) / 3
    start = TO_PARTONS @ with_photon(EXPORT_GRID.nodes)
    transform = np.einsum("xnk,pn->xpk", mellin.inversion(EXPORT_GRID, X), start)
    expected = np.einsum("qpk,xpk->qx", mellin.split(np.moveaxis(theirs, 0, -1)), transform)
    present = dglap.present(settings, nf)
    worst = abs(evolved(settings, 100.0)[present] / expected[present] - 1).max()
    print(f"largest relative difference from EKO: {worst:.1e}")
    assert worst < 1e-3


def test_the_effect_of_qed_is_that_in_hoppet():
    """HOPPET has no QED terms of order α² or in αs, and its photon also splits into leptons."""
    pytest.importorskip("hoppet")
    settings = changed(EXACT, q0=1.2, charm="perturbative")
    theirs, alpha = ask("hoppet_evolved", settings, list(X), 100.0)
    qcd = changed(settings, qed=False)
    plain, _ = ask("hoppet_evolved", qcd, list(X), 100.0)
    settings = changed(settings, alphaqed=float(alpha))
    ours, without = evolved(settings, 100.0), evolved(qcd, 100.0)
    partons = [PARTONS.index(name) for name in ("u", "d", "g", "ubar", "s", "c", "b")]
    effect = theirs[partons] / plain[partons] - 1
    assert effect[0, -1] < -0.015
    np.testing.assert_allclose(
        ours[partons, :-1] / without[partons, :-1] - 1, effect[:, :-1], atol=1e-3
    )
    lost = 4 * alpha / (4 * np.pi) * 2 * np.log(100 / 1.2)  # To leptons, by a photon of Q0.
    excess = ours[PHOTON] / theirs[PHOTON] - 1
    assert abs(excess[:2]).max() < 1e-3  # Radiated late, and so with little time to split.
    assert (np.diff(excess) > 0).all() and 0.8 * lost < excess[-1] < lost


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"solution": "truncated"},
        {"solution": "truncated", "order": "LO", "max_nf": 6},
        {"solution": "truncated", "xif": 2.0},
        {"xif": 2.0, "variation": "exponentiated", "q0": 1.2, "charm": "perturbative"},
    ],
)
def test_momentum_and_the_numbers_of_quarks_are_conserved(changes):
    logs, weights = gauss(EXPORT_GRID.logs, 4)
    number = weights @ EXPORT_GRID.matrix(np.exp(logs))
    momentum = (weights * np.exp(logs)) @ EXPORT_GRID.matrix(np.exp(logs))
    start = with_photon(EXPORT_GRID.nodes)
    xf = Evolution(changed(EXACT, **changes), EXPORT_GRID).evolve(start[None], [1.6, 10, 1e3])[0]
    before = TO_PARTONS @ start
    np.testing.assert_allclose(xf.sum(axis=1) @ momentum, before.sum(axis=0) @ momentum, atol=1e-4)
    assert xf[-1, PHOTON] @ momentum > 2 * before[PHOTON] @ momentum
    up = (xf[:, PARTONS.index("u")] - xf[:, PARTONS.index("ubar")]) @ number
    np.testing.assert_allclose(up, 2, atol=1e-3)


@pytest.mark.parametrize("solution", ["exact", "truncated"])
def test_without_charge_it_is_qcd(solution):
    faint = changed(EXACT, solution=solution, alphaqed=1e-12)
    ours, plain = evolved(faint, 30.0), evolved(TheorySettings(solution=solution), 30.0)
    np.testing.assert_allclose(ours[1:], plain[1:], rtol=1e-8, atol=1e-14)
    np.testing.assert_allclose(ours[PHOTON], with_photon(X)[0], rtol=1e-4)


def test_both_solutions_are_one_at_leading_order():
    exact = changed(EXACT, order="LO")
    np.testing.assert_allclose(
        evolved(changed(exact, solution="truncated"), 30.0), evolved(exact, 30.0), rtol=1e-7
    )


def test_interpolated_operators_equal_direct_ones():
    evolution = Evolution(TheorySettings(qed=True), FIT_GRID)
    start = with_photon(FIT_GRID.nodes)
    q = [1.6, 2.0, 40.0]
    direct = evolution.evolve(start[None], q)[0]
    interpolated = np.tensordot(evolution.operators(q), start[evolution.channels], 2)
    np.testing.assert_allclose(interpolated, direct, rtol=1e-5, atol=1e-7)


def test_a_landau_pole_is_refused():
    with pytest.raises(PartonfitError, match="Landau pole of α"):
        evolved(changed(EXACT, alphas=0.004), 1e3)
