"""N3LO from the card to the χ², the exported set and a theory folder."""

import numpy as np
import pytest
import toy_pdfs
from toy_data import toy
from toy_grids import NLO, write_grid
from toy_studies import SLAC_P

import partonfit
from partonfit import PartonfitError, load_card
from partonfit.cards import FolderTheory
from partonfit.data import Recipe, covariance, load_data
from partonfit.errors import PartonfitWarning
from partonfit.pdfs.checks import check
from partonfit.pdfs.export import export
from partonfit.pdfs.lhapdf import load_set
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import PIDS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.problem import load_problem
from partonfit.runs.theories import open_theory
from partonfit.statistics.incomplete_order import variants
from partonfit.theory.sources.builtin.writing import build_builtin
from partonfit.theory.sources.folders.folder import theory_card
from partonfit.theory.sources.grids.grid import SUFFIX
from partonfit.theory.sources.grids.tables import GridSource

pytestmark = pytest.mark.filterwarnings("ignore:.*does not match the")

N3LO = TheorySettings(order="N3LO", scheme="fonll")
CHARM = "HERA_NC_318GEV_EAVG_CHARM-SIGMARED"
CARD = {
    "extends": None,
    "data": [{"dataset": name, "variant": "legacy"} for name in (CHARM, SLAC_P)],
    "theory": {"order": "N3LO", "scheme": "fonll"},
}


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    return str(partonfit.write_set(toy_pdfs.toy(2), tmp_path_factory.mktemp("sets") / "toy"))


def test_the_preset_is_dis_with_both_errors():
    card, dis = load_card("dis-n3lo"), load_card("dis")
    assert (card.theory, card.data) == (N3LO, dis.data)
    assert (card.theory_errors.points, card.theory_errors.incomplete) == (7, True)


def test_the_variants_are_nnpdfs_sixteen_theories():
    ours = {N3LO.model_copy(update=changes) for changes in variants(True, N3LO)}
    assert ours == {from_nnpdf_card(theory_card(40005000 + n)) for n in range(1, 17)}
    assert variants("splitting", N3LO) + variants("massive", N3LO) == variants(True, N3LO)
    assert variants(True, TheorySettings(order="N3LO")) == variants("splitting", N3LO)


@pytest.mark.parametrize("which", ["massive", pytest.param("splitting", marks=pytest.mark.slow)])
def test_the_chi2_holds_half_the_square_of_each_shift(pdf, which):
    def predict(**theory):
        return partonfit.predict(CARD, pdf, overrides={"theory": theory}).prediction

    card, central = load_card(CARD), predict()
    data = load_data(card.data, card.cuts, open_theory(card.theory).conditions)
    shifts = [predict(**changes) - central for changes in variants(which, N3LO)]
    total = covariance(data, central) + sum(np.outer(shift, shift) for shift in shifts) / 2
    residuals = np.concatenate([m.central for m in data]) - central
    table = partonfit.chi2(CARD | {"theory_errors": {"incomplete": which}}, pdf)
    expected = residuals @ np.linalg.solve(total, residuals) / len(central)
    assert table.total.t0_chi2_per_point == pytest.approx(expected)
    assert expected != pytest.approx(partonfit.chi2(CARD, pdf).total.t0_chi2_per_point)
    assert f"incomplete N3LO {which}" in table.t0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["theory.order=NNLO"], "the theory is NNLO"),
        (["theory.scheme=massless", "theory_errors.incomplete=massive"], "no massive terms"),
        (["theory.n3lo_massive=1"], r"theory\.n3lo_massive picks"),
    ],
)
def test_a_covariance_that_cannot_act_is_refused(overrides, message):
    with pytest.raises(PartonfitError, match=message):
        load_problem(load_card("dis-n3lo", overrides))


def test_nnpdfs_runcard_asks_for_both_errors(reference):
    with pytest.warns(PartonfitWarning, match="no effect here"):
        errors = load_card(reference / "cards/n3lo.yml").theory_errors
    assert (errors.points, errors.incomplete) == (7, True)


def test_an_unknown_theory_is_replaced_before_it_is_changed():
    with pytest.raises(PartonfitError, match=r"no theory 40031000.*Name another theory first"):
        load_card({"theory": {"id": 40031000}}, ["theory.order=N3LO"])


@pytest.mark.parametrize(
    ("names", "points", "incomplete"),
    [(["dis ihou"], None, "massive"), (["3pt hadronic", "fhmruvv ihou"], "3h", "splitting")],
)
def test_n3fits_other_prescriptions(names, points, incomplete):
    runcard = {
        "dataset_inputs": [{"dataset": SLAC_P, "variant": "legacy", "frac": 0.75}],
        "theory": {"theoryid": 40005000},
        "theorycovmatconfig": {"point_prescriptions": names},
    }
    with pytest.warns(PartonfitWarning, match="takes defaults"):
        errors = load_card(runcard).theory_errors
    assert (errors.points, errors.incomplete) == (points, incomplete)


def test_a_folder_takes_its_variants_from_nnpdfs_folders(tmp_path):
    def folder(number):
        (tmp_path / f"theory_{number}" / "fastkernel").mkdir(parents=True)
        return tmp_path / f"theory_{number}"

    theory = open_theory(FolderTheory(path=folder(40005000)))
    for number in (1006, 40005017, 40005018):  # Older functions, and DIS tables that do not vary.
        folder(number)
    for number, changes in [
        (40005006, {"n3lo_splitting": (0, 0, 2, 0, 0, 0, 0)}),
        (40005016, {"n3lo_massive": -1}),
        (40005019, {"xif": 0.5}),
        (40005022, {"xir": 0.5}),
    ]:
        with pytest.raises(PartonfitError, match=f"theory fetch {number}`"):
            theory.varied(**changes)
        assert str(folder(number)) in theory.varied(**changes).label
    assert "before October 2024" in missing_physics(theory_card(1000))[0]


def test_hadronic_grids_stay_at_their_own_order(tmp_path):
    def table(orders, **keys):
        write_grid(tmp_path / f"A{SUFFIX}", orders=orders)
        data = toy("A", [1, 1], 1, recipe=Recipe((("A",),)), **keys)
        return GridSource(tmp_path, N3LO).tables([data])

    nnlo = [*NLO, (NLO[0][0] + 2, *NLO[0][1:])]
    table(nnlo)
    with pytest.warns(PartonfitWarning, match="stop at NLO, but the theory is NNLO for such"):
        table(NLO)
    with pytest.warns(PartonfitWarning, match="stop at NNLO, but the theory is N3LO for such"):
        table(nnlo, process_type="DIS_NC")


def test_dis_grids_cannot_vary_their_massive_terms(reference):
    source = GridSource(reference / "grids", N3LO).varied(n3lo_massive=1)
    with pytest.raises(PartonfitError, match="computed with n3lo_massive = 0"):
        source.tables(load_data(["HERA_CC_318GEV_EM-SIGMARED"]))


def test_a_built_folder_predicts_as_the_built_in_theory(tmp_path, pdf):
    out = build_builtin(theory_card(40005006), tmp_path / "theory", datasets=[CHARM])
    card = CARD | {"data": CARD["data"][:1]}
    built_in = partonfit.predict(card, pdf, overrides=["theory.n3lo_splitting=[0,0,2,0,0,0,0]"])
    folder = partonfit.predict(card | {"theory": {"path": str(out)}}, pdf)
    np.testing.assert_allclose(folder.prediction, built_in.prediction, rtol=1e-6)


def test_lhapdf_reads_an_exported_set_at_n3lo(tmp_path, reference, ask_lhapdf):
    x = EXPORT_GRID.nodes
    start = load_set(reference / "lhapdf/NNPDF40_nnlo_as_01180").evolution_basis(x, N3LO.q0)[:1]
    ensemble = export(start[[0, 0]], N3LO, ErrorRule(), name="fit", description="A fit")
    path = partonfit.write_set(ensemble, tmp_path / "fit")
    assert [finding for finding in check(load_set(path)) if not finding.passed] == []
    q, inside, pids = [1.9, 5.3, 125.0], (x >= 1e-5) & (x <= 0.5), (21, 2, -1)
    order, coupling, read = ask_lhapdf(
        path,
        "[pdfs[0].orderQCD, pdfs[0].alphasQ(91.2),"
        " [[[pdfs[0].xfxQ(i, a, b) for a in x] for i in pids] for b in q]]",
        x=x[inside],
        q=q,
        pids=pids,
    )
    assert (order, coupling) == (3, pytest.approx(0.118, abs=1e-5))
    direct = Evolution(N3LO, EXPORT_GRID).evolve(start, q)[0][..., inside]
    np.testing.assert_allclose(read, direct[:, [PIDS.index(i) for i in pids]], rtol=1e-3)
