"""A fit with QED, from its card to its set."""

import numpy as np
import pytest
from toy_runs import fit

import partonfit
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.models.sumrules import NODES, WEIGHTS
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.photon import lux
from partonfit.qcd.photon.at_q0 import GRID, PHOTON


@pytest.fixture(scope="module")
def run(network, tmp_path_factory):
    with pytest.warns(PartonfitWarning, match="the set has no photon"):  # It is the t0 set.
        return fit(network, tmp_path_factory.mktemp("qed"), {"theory.qed": True, "method.n": 3})


def test_each_exported_member_has_its_own_luxqed_photon_and_unit_momentum(run):
    pdf, theory = partonfit.load_set(run.set_folder), run.card.theory
    weights = lux.perturbative_part(Evolution(theory, GRID))
    start = pdf.evolution_basis(GRID.nodes, theory.q0)
    formula = lux.measured_part(theory, GRID.nodes) + np.tensordot(start, weights, ((1, 2), (1, 2)))
    inside = (GRID.nodes > 1e-3) & (GRID.nodes < 0.6)
    photon = pdf.evolution_basis(GRID.nodes[inside], lux.SCALE)[:, PHOTON]
    np.testing.assert_allclose(photon, formula[:, inside], rtol=1e-3)
    assert np.ptp(photon, axis=0).max() > 1e-4
    for q in (theory.q0, lux.SCALE):
        momenta = pdf.evolution_basis(NODES, q)[:, :3] @ WEIGHTS
        np.testing.assert_allclose(momenta.sum(axis=1), 1, atol=3e-4)
        assert (momenta[:, PHOTON] > 1e-3).all()


def test_lhapdf_reads_the_photon(run, ask_lhapdf):
    theirs = ask_lhapdf(run.set_folder, "[pdf.xfxQ(22, 0.01, 100) for pdf in pdfs]")
    ours = run.ensemble.evolution_basis(np.array([0.01]), 100)[:, PHOTON, 0]
    np.testing.assert_allclose(theirs, ours, rtol=1e-5)


def test_a_set_with_a_photon_is_pointed_out_to_a_theory_without(run, network):
    with pytest.warns(PartonfitWarning, match="the set has a photon"):
        partonfit.chi2(network, run.folder, overrides={"t0": None})


def test_alphaqed_needs_qed():
    with pytest.raises(PartonfitError, match="alphaqed cannot act without QED"):
        partonfit.load_card("dis", {"theory.alphaqed": 0.0078})
