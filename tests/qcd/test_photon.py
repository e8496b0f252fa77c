"""The LuxQED photon, against NNPDF3.1luxQED and fiatlux."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from les_houches import toy_pdf
from scipy.interpolate import RectBivariateSpline

from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.dis.kernels import kernels
from partonfit.qcd.dis.observable import Observable, Points
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.evolution.qed.coupling import alphaqed
from partonfit.qcd.flavours import squared_charges
from partonfit.qcd.photon import lux
from partonfit.qcd.photon.at_q0 import GRID, PHOTON, Photon
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.tabulated import tabulated
from partonfit.qcd.xgrid import EXPORT_GRID

QED = TheorySettings(qed=True)


@pytest.fixture
def script(monkeypatch):
    """The script that made the measured terms."""
    pytest.importorskip("fiatlux")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return importlib.import_module("tabulate_lux")


def completed(settings, xf_at):
    """Return xf[1, evolution basis, x] on `EXPORT_GRID`, with our photon in place of its own."""
    xf = xf_at(EXPORT_GRID.nodes)
    xf[:, PHOTON] = Photon.of(settings)(xf_at(GRID.nodes), EXPORT_GRID.nodes)
    return xf


@pytest.mark.parametrize("scheme", ["massless", pytest.param("fonll", marks=pytest.mark.slow)])
def test_the_photon_of_nnpdf31luxqed_follows_from_its_quarks_and_gluon(reference, tmp_path, scheme):
    folder = tmp_path / "lux"
    folder.mkdir()
    shutil.copy(next((reference / "luxqed").glob("*.dat")), folder / "lux_0000.dat")
    (folder / "lux.info").write_text("Format: lhagrid1\nNumMembers: 1\nErrorType: replicas\n")
    theirs, settings = load_set(folder), TheorySettings(qed=True, scheme=scheme)
    xf = completed(settings, lambda x: theirs.evolution_basis(x, settings.q0))
    ours = Evolution(settings, EXPORT_GRID).evolve(xf, [100.0])[0, 0, PHOTON]
    x = np.geomspace(1e-3, 0.5, 40)
    ratio = EXPORT_GRID.matrix(x) @ ours / theirs.evolution_basis(x, 100.0)[0, PHOTON]
    print(f"ours over theirs: {ratio.min():.4f} to {ratio.max():.4f}")
    np.testing.assert_allclose(ratio, 1, atol=0.02)


@pytest.mark.slow
def test_the_evolved_photon_is_what_fiatlux_makes_of_the_same_structure_functions(script):
    xf = completed(QED, lambda x: toy_pdf(x)[None])
    evolution = Evolution(QED, EXPORT_GRID)
    x, q = GRID.nodes[20:].clip(max=1 - 1e-9), np.geomspace(3, 3e3, 30)
    partons = evolution.evolve(xf, q)[0] @ EXPORT_GRID.matrix(GRID.nodes).T
    points = Points(np.tile(x, len(q)), np.repeat(q**2, len(x)), np.zeros(len(x) * len(q)))

    def function(values):
        spline = RectBivariateSpline(np.log(q), np.log(x), values.reshape(len(q), len(x)))
        return lambda x, q: spline(np.log(q), np.log(x)).item()

    functions = []
    for kind in ("F2", "FL"):
        weights = sum(kernels(Observable(kind=kind, current="photon"), points, QED, GRID).values())
        functions.append(function((weights * partons.repeat(len(x), axis=0)).sum(axis=(1, 2))))
    functions.append(function((squared_charges(5) @ partons)[:, 20:]))
    own = alphaqed(QED, q)

    def coupling(scale):
        return float(np.interp(np.log(scale), np.log(q), own))

    def nothing(x, q):
        return 0.0

    whole = script.fiatlux(*functions, coupling=coupling, precision=1e-4)
    measured = script.fiatlux(nothing, nothing, nothing, coupling=coupling, precision=1e-4)
    targets = np.array([1e-3, 0.1, 0.5])
    theirs = lux.measured_part(QED, targets) + [
        whole.EvaluatePhoton(each, 1e4).total - measured.EvaluatePhoton(each, 1e4).total
        for each in targets
    ]
    ours = EXPORT_GRID.matrix(targets) @ evolution.evolve(xf, [lux.SCALE])[0, 0, PHOTON]
    print(f"ours over fiatlux: {ours / theirs}")
    np.testing.assert_allclose(ours, theirs, rtol=2e-3)


@pytest.mark.slow
def test_the_measured_terms_are_those_of_fiatlux_between_their_nodes_too(script):
    x = np.array([tabulated("lux", "x")[12], 0.333])
    ours = lux.measured_part(QED, x) * alphaqed(QED, lux.SCALE)
    np.testing.assert_allclose(ours, script.lux(x)["measured"], rtol=5e-4)


def test_the_photon_is_the_limit_of_the_iteration():
    """The formula, applied to all the PDFs with the photon, returns that photon."""
    xf = toy_pdf(GRID.nodes)
    xf[PHOTON] = Photon.of(QED)(xf[None], GRID.nodes)[0]
    evolution = Evolution(QED, GRID)
    formula = lux.measured_part(QED, GRID.nodes) + np.tensordot(
        lux.perturbative_part(evolution), xf, 2
    )
    evolved = evolution.evolve(xf[None], [lux.SCALE])[0, 0, PHOTON]
    np.testing.assert_allclose(evolved, formula, rtol=1e-7, atol=1e-12)


def test_a_realistic_photon_is_positive_and_ends_at_one():
    x = EXPORT_GRID.nodes
    photon = completed(QED, lambda x: toy_pdf(x)[None])[0, PHOTON]
    assert (photon[(x > 1e-5) & (x < 0.85)] > 0).all()
    assert photon[-1] == 0
    assert 0.0015 < np.trapezoid(photon, x) < 0.003
