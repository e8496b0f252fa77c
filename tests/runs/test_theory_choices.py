"""Mixed sources, theory errors and a fitted αs, from the card to the run folder."""

import json

import numpy as np
import pytest
import toy_pdfs
from toy_studies import HERA_EM, HERA_EP, SLAC_D, SLAC_P, SMALL
from typer.testing import CliRunner

import partonfit
from partonfit import PartonfitError, PartonfitWarning, load_card
from partonfit.cli import app
from partonfit.data import covariance
from partonfit.pdfs.export import export
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.fitter import build_model
from partonfit.runs.inputs import frozen_likelihood, input_hashes
from partonfit.runs.problem import load_problem
from partonfit.theory.sources.builtin.writing import build_builtin
from partonfit.theory.sources.grids.grid import read_grid
from partonfit.theory.sources.grids.predict import convolve

pytestmark = pytest.mark.filterwarnings("ignore:.*does not match the")

NAMES = [SLAC_P, SLAC_D, HERA_EP, HERA_EM]
FORM = {
    "model": {"kind": "chebyshev", "free": ["uv_eta", "dv_eta", "sea_norm", "g_eta"]},
    "method": {"kind": "hessian", "starts": 1},
}


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    return str(partonfit.write_set(toy_pdfs.toy(2), tmp_path_factory.mktemp("sets") / "toy"))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """A folder of the small card's tables, and beside it that at twice both scales."""
    parent = tmp_path_factory.mktemp("theories")
    for name, scale in (("central", 1), ("up", 2)):
        settings = TheorySettings(**SMALL["theory"], xir=scale, xif=scale)
        build_builtin(settings, parent / name, datasets=NAMES[2:])
    return parent


def prediction(card, pdf, **theory):
    return partonfit.predict(card, pdf, overrides={"theory": theory}).prediction


@pytest.mark.parametrize("rest", ["id", "grids"])
def test_dis_is_built_in_and_the_rest_comes_from_tables(reference, rest):
    top, nnpdf = "CMS_TTBAR_7TEV_TOT_X-SEC", "NNPDF40_nnlo_as_01180"
    dis = {"dataset": SLAC_P, "variant": "legacy"}
    hadronic = {"dataset": top, "variant": "legacy_theory", "cfac": ["QCD"]}
    cfactors = str(reference / "theories/theory_40000000")
    source = (
        {"id": 40000000} if rest == "id" else {"grids": reference / "grids", "cfactors": cfactors}
    )
    mixed = partonfit.predict({"data": [hadronic, dis], "theory": {"rest": source}}, nnpdf)
    assert "built-in" in mixed.theory
    np.testing.assert_array_equal(mixed.prediction[1:], prediction({"data": [dis]}, nnpdf))
    rows = (reference / "expected/predictions.csv").read_text().splitlines()
    header, (row,) = rows[0].split(","), [r.split(",") for r in rows if r.startswith(top)]
    assert mixed.prediction[0] == pytest.approx(float(row[header.index("prediction")]), rel=1e-3)


def test_a_folder_with_other_settings_is_not_mixed_in(folders, pdf):
    card = load_card(SMALL, {"theory.rest.path": folders / "central"})
    np.testing.assert_array_equal(prediction(card, pdf), prediction(SMALL, pdf))
    with pytest.raises(
        PartonfitError, match=r"alphas is 0.119 in the card and 0.118 .*; mb is 4.5"
    ):
        prediction(card, pdf, alphas=0.119, mb=4.5)
    assert load_card(card, {"theory.rest.grids": folders}).theory.rest.path is None
    assert load_card(card, {"theory.grids": folders}).theory.order == "LO"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"theory.rest": {"id": 1, "grids": "."}}, "either a theory folder"),
        ({"fit_alphas": [0.12, 0.11]}, "high above low"),
        ({"fit_alphas": [0.01, 0.5]}, "factor of 2"),
        ({"fit_alphas": 0.118}, "true, false or a range"),
        ({"fit_alphas": [0.12, 0.13]}, "starts at theory.alphas = 0.118"),
    ],
)
def test_bad_keys_are_named(overrides, message):
    with pytest.raises(PartonfitError, match=message):
        load_problem(load_card(SMALL, overrides))


def test_chi2_adds_the_covariance_of_separately_varied_predictions(pdf):
    card = load_card(SMALL, {"theory_errors": 3})
    central = prediction(SMALL, pdf)
    up, down = (prediction(SMALL, pdf, xir=k, xif=k) - central for k in (2, 0.5))
    data = load_problem(card).likelihood.data.measurements
    neutral = np.repeat([m.process == "DIS NC" for m in data], [m.ndata for m in data])
    same = (np.outer(up, up) + np.outer(down, down)) / 2
    theory = np.where(neutral[:, None] == neutral, same, np.outer(up + down, up + down) / 4)
    residuals = np.concatenate([m.central for m in data]) - central
    expected = residuals @ np.linalg.solve(covariance(data, central) + theory, residuals)
    table = partonfit.chi2(card, pdf)
    assert table.total.t0_chi2_per_point == pytest.approx(expected / len(central))
    assert table.total.chi2_per_point == partonfit.chi2(SMALL, pdf).total.chi2_per_point
    assert "theory covariance of 3-point scale variations" in table.t0


def test_theory_errors_are_hashed_and_frozen(pdf):
    problems = [load_problem(load_card(SMALL, {"t0": pdf, "theory_errors": k})) for k in (None, 3)]
    model = build_model(problems[0].card, problems[0].likelihood)
    assert input_hashes(problems[0], model) != input_hashes(problems[1], model)
    store = {}
    first = frozen_likelihood(problems[1], store).data.theory_covariance
    store["t0"]["theory_root"] *= 2
    np.testing.assert_allclose(
        frozen_likelihood(problems[1], store).data.theory_covariance, 4 * first
    )


@pytest.mark.slow
def test_without_a_set_the_shifts_come_from_the_quick_fits(reference):
    free, named = (
        load_problem(load_card("dis", {"theory_errors": 3, "t0": t0}))
        for t0 in (None, "NNPDF40_nnlo_as_01180")
    )
    errors = [
        np.diag(frozen_likelihood(p, {}).data.theory_covariance) ** 0.5 for p in (free, named)
    ]
    assert np.median(errors[0] / errors[1]) == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_grids_are_varied_in_alphas_and_in_the_scales(reference):
    """The oracle convolves the grid with PDFs that were evolved at that αs."""
    name, path = "LHCB_Z0_7TEV_DIELECTRON_Y", reference / "grids/LHCB_DY_7TEV_940PB.pineappl.lz4"
    card = load_card({"data": [name], "theory": {"grids": path, "order": "NLO"}})
    problem = load_problem(load_card(card, {"fit_alphas": True}), to_fit=False)
    xf = partonfit.open_set("NNPDF40_nnlo_as_01180/0").evolution_basis(EXPORT_GRID.nodes, 1.65)
    evolved = export(
        np.repeat(xf, 2, axis=0),
        problem.theory.settings,
        ErrorRule("none"),
        name="two",
        parameters={"alphas": np.array([0.118, 0.1243])},
    )
    direct = [partonfit.predict_grid(path, evolved.member(k), order="NLO").members for k in (0, 1)]
    measurement = problem.likelihood.data.measurements[0]
    expected = np.vstack(direct)[:, measurement.index] * measurement.recipe.conversion
    assert abs(expected[1] / expected[0] - 1).max() > 0.02
    np.testing.assert_allclose(problem.predict(evolved), expected, rtol=1e-3)
    tables = [problem.theory.varied(xir=k).tables([measurement])[0] for k in (2, 0.5)]
    found = [table.predict(EXPORT_GRID.interpolant(xf))[0] for table in tables]
    grid, first = read_grid(path), evolved.member(0)
    varied = convolve(grid, first.xf, first.alphas, pto=1, scales=[(2, 1), (0.5, 1)])[:, 0]
    varied = varied[:, measurement.index] * measurement.recipe.conversion
    np.testing.assert_allclose(found, varied, rtol=1e-3)


def test_a_folder_is_varied_by_its_neighbours(folders, pdf):
    built_in = SMALL | {"data": SMALL["data"][2:], "theory_errors": 3}
    fixed = built_in | {"theory": {"path": folders / "central"}}
    with pytest.raises(PartonfitError, match=r"XIF = 0.5 and XIR = 0.5"):
        partonfit.chi2(fixed, pdf)
    build_builtin(
        TheorySettings(**SMALL["theory"], xir=0.5, xif=0.5), folders / "down", datasets=NAMES[2:]
    )
    ours, theirs = (partonfit.chi2(card, pdf).total for card in (built_in, fixed))
    assert theirs.t0_chi2_per_point == pytest.approx(ours.t0_chi2_per_point)
    with pytest.raises(PartonfitError, match=r"The tables in .* hold at one alphas only"):
        load_problem(load_card(fixed, {"fit_alphas": True}))


@pytest.fixture(scope="module")
def run(pdf, tmp_path_factory):
    """A fit of αs, with theory errors, to projected data."""
    folder = tmp_path_factory.mktemp("runs")
    card = SMALL | FORM | {"t0": pdf, "theory_errors": 3, "fit_alphas": [0.08, 0.14]}
    (folder / "card.yaml").write_text(json.dumps(card))
    result = CliRunner().invoke(app, ["fit", str(folder / "card.yaml"), "-o", str(folder / "run")])
    assert result.exit_code == 0, result.output
    return partonfit.load_run(folder / "run"), result.output


def test_a_fit_reports_alphas_and_keeps_its_theory_covariance(run, pdf):
    run, printed = run
    found, ensemble = run.summary["alphas"], run.ensemble
    text = f"{found['value']:.4f} ± {found['error']:.4f}"  # Two digits of the error.
    assert text in printed
    assert text in (run.folder / "report.html").read_text()
    assert found["error"] == pytest.approx(ensemble.error(ensemble.alphas_mz), rel=1e-5)
    correlation = ensemble.correlation(ensemble.xf(0.1, 1.65, "g"), ensemble.alphas_mz)
    assert found["gluon_correlation"]["0.1"] == pytest.approx(correlation, abs=1e-3)
    chi2 = run.likelihood(t0=True).chi2(run.predictions[0])
    assert chi2 == pytest.approx(run.summary["minimum_chi2"], abs=0.01)
    again = partonfit.chi2(run.folder, run.folder).total
    assert again.t0_chi2_per_point == pytest.approx(run.summary["t0_chi2_per_point"], rel=1e-3)


def test_each_member_is_evolved_and_predicted_with_its_own_alphas(run):
    run, _ = run
    alphas = run.arrays["alphas"]
    k = abs(alphas - alphas[0]).argmax()
    np.testing.assert_allclose(run.ensemble.alphas_mz, alphas, atol=1e-9)
    settings = TheorySettings(**SMALL["theory"], alphas=alphas[k])
    alone = export(
        run.arrays["xf"][[k]], settings, partonfit.open_set(f"{run.folder}/0").rule, name="k"
    )
    np.testing.assert_allclose(
        run.ensemble.xf(0.01, 100, "g")[k], alone.xf(0.01, 100, "g"), rtol=1e-6
    )
    exact = prediction(SMALL, f"{run.folder}/{k}", alphas=alphas[k])
    for members in (run.predictions, partonfit.predict(run.folder, run.folder).members):
        np.testing.assert_allclose(members[k], exact, rtol=2e-4)
    with pytest.warns(PartonfitWarning, match="have their own alphas"):
        partonfit.predict(SMALL, run.folder)
    with pytest.raises(PartonfitError, match="outside the card's range"):
        partonfit.predict(SMALL | {"fit_alphas": [0.1179, 0.1181]}, run.folder)
