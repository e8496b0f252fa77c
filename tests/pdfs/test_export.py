import json

import numpy as np
import pytest

from partonfit.errors import PartonfitError
from partonfit.pdfs import statistics
from partonfit.pdfs.checks import check
from partonfit.pdfs.export import export, q_nodes
from partonfit.pdfs.lhapdf import load_set
from partonfit.pdfs.n3fit import exportgrid_files, read_replicas
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.pdfs.writing import write_set
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import PIDS, TO_EVOLUTION
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID

X = EXPORT_GRID.nodes
THEORY = TheorySettings()


@pytest.fixture(scope="module")
def start(nnpdf40):
    return nnpdf40.evolution_basis(X, THEORY.q0)


@pytest.fixture(scope="module")
def exported(start, tmp_path_factory):
    ensemble = export(start, THEORY, ErrorRule(), name="fit", description="A fit")
    return write_set(ensemble, tmp_path_factory.mktemp("sets") / "fit")


def test_the_threshold_ends_one_subgrid_and_starts_the_next(exported):
    ensemble = load_set(exported)
    grid, coupling = ensemble.grid, ensemble.coupling
    below, above = np.flatnonzero(grid.q == 4.92)
    bottom = grid.values[..., grid.pids.index(5)]
    assert not bottom[:, : below + 1].any()
    assert abs(bottom[:100, above]).min() > 1e-4
    assert coupling.q.tolist() == grid.q.tolist()
    assert (coupling.values[:, above] > coupling.values[:, below] + 1e-4).all()


def test_lhapdf_reads_the_coupling_and_no_inactive_quarks(exported, ask_lhapdf):
    alphas, inactive = ask_lhapdf(
        exported,
        "[[p.alphasQ(91.1876) for p in pdfs],"
        " [p.xfxQ(i, 0.013, q) for p in pdfs for i, q in [(5, 4.9), (-5, 2), (6, 900), (22, 10)]]]",
    )
    assert alphas == pytest.approx([0.118] * 3, abs=1e-5)
    assert not any(inactive)


def test_lhapdf_between_the_nodes_agrees_with_direct_evolution(exported, start, ask_lhapdf):
    nodes = np.unique(q_nodes(THEORY)[0])
    q, inside = np.sqrt(nodes[1:] * nodes[:-1]), (X >= 1e-6) & (X <= 0.5)
    pids = (21, 1, 2, 3, -1, -2, -3)
    read = ask_lhapdf(
        exported,
        "[[[pdfs[1].xfxQ(i, a, b) for a in x] for i in pids] for b in q]",
        x=X[inside],
        q=q,
        pids=pids,
    )
    direct = Evolution(THEORY, EXPORT_GRID).evolve(start[1:2], q)[0][..., inside]
    np.testing.assert_allclose(read, direct[:, [PIDS.index(i) for i in pids]], rtol=1e-3)


def test_member_zero_is_the_mean_and_the_set_passes_its_checks(exported):
    ensemble = load_set(exported)
    xf = ensemble.xf([1e-4, 0.3], 50)
    np.testing.assert_allclose(xf[0], xf[1:].mean(axis=0), rtol=1e-7)
    assert [finding for finding in check(ensemble) if not finding.passed] == []


def test_values_at_q0_keep_their_ids(tmp_path, ask_lhapdf):
    given = {2: 0.5, 1: 0.2, 21: 1.0}
    xf = np.outer(TO_EVOLUTION @ [given.get(pid, 0) for pid in PIDS], X < 1)
    ensemble = export(xf[None], THEORY, ErrorRule("none"), name="flat")
    folder = write_set(ensemble, tmp_path / "flat")
    found = ask_lhapdf(folder, "[pdfs[0].xfxQ(i, 0.1, 1.65) for i in pids]", pids=PIDS)
    assert found == pytest.approx([given.get(pid, 0) for pid in PIDS], abs=1e-12)


def test_each_member_evolves_with_its_own_coupling(start, tmp_path, ask_lhapdf):
    alphas = [0.118, 0.116, 0.121]
    ensemble = export(
        start, THEORY, ErrorRule("symmhessian"), name="own", parameters={"alphas": alphas}
    )
    folder = write_set(ensemble, tmp_path / "own")
    assert ask_lhapdf(folder, "[p.alphasQ(91.2) for p in pdfs]") == pytest.approx(alphas, abs=1e-5)
    assert load_set(folder).alphas_mz == pytest.approx(alphas)
    q = ensemble.grid.q[-9]
    direct = Evolution(TheorySettings(alphas=0.121), EXPORT_GRID).evolve(start[2:], [q])
    np.testing.assert_allclose(ensemble.xf(X, q)[2], direct[0, 0], rtol=1e-6, atol=1e-9)


def test_three_to_six_flavours_give_four_subgrids(start):
    theory = TheorySettings(order="NLO", q0=1.0, charm="perturbative", max_nf=6, kb=2)
    ensemble = export(start[:1], theory, ErrorRule("none"), name="six")
    grid = ensemble.grid
    assert [grid.q[part.start] for part in grid.subgrids] == [1.0, 1.51, 9.84, 172.5]
    active = ensemble.xf(0.01, [1.2, 9, 100, 1000])[0] != 0
    assert active.sum(axis=0).tolist() == [7, 9, 11, 13]
    assert all(finding.passed for finding in check(ensemble) if "threshold" in finding.check)


def test_input_on_other_nodes_is_refused(start):
    with pytest.raises(PartonfitError, match="EXPORT_GRID"):
        export(start[..., :50], THEORY, ErrorRule(), name="short")


def test_arc_lengths_and_integrability_match_n3fit(reference):
    folder = reference / "n3fit_dis"
    xf = read_replicas(folder, 1.65)[1:]
    logs = [json.loads(file.with_suffix(".json").read_text()) for file in exportgrid_files(folder)]
    arcs = statistics.arc_lengths(xf @ EXPORT_GRID.matrix(statistics.ARC_X).T)
    np.testing.assert_allclose(arcs, [log["arc_lengths"] for log in logs], rtol=2e-5)
    numbers = statistics.integrability(xf @ EXPORT_GRID.matrix(statistics.INTEGRABILITY_X).T)
    np.testing.assert_allclose(numbers, [log["integrability"] for log in logs], atol=2e-5)
    with pytest.raises(PartonfitError, match=r"replica_1\b.*1.65 GeV.*1 GeV"):
        read_replicas(folder, 1.0)
