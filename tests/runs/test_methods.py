"""Models and methods, from the card on. `pytest -m slow -s` prints the figures of the manual."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from toy_forms import assert_gaussian, exact_posterior, predictions, pseudodata

import partonfit
from partonfit.cards import dump_card, load_card
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.pdfs.export import export
from partonfit.pdfs.n3fit import read_replicas
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.pdfs.writing import write_set
from partonfit.qcd.settings import TheorySettings
from partonfit.runs.fitter import Fitter, build_model
from partonfit.runs.problem import load_problem

MANUAL = (Path(__file__).parents[2] / "docs/models.md").read_text("utf-8")
T0 = "NNPDF40_nnlo_as_01180"
SMALL = {
    "data": ["HERA_NC_318GEV_EP-SIGMARED", "HERA_CC_318GEV_EM-SIGMARED"],
    "theory": {"id": 40000000},
    "positivity": [],
    "integrability": [],
    "t0": T0,
}


@pytest.mark.parametrize(
    ("card", "overrides", "message"),
    [
        ("dis", ["method.kind=hessian"], "763 network weights"),
        ("nnpdf10", ["method.kind=nested"], "185 network weights"),
        ("dis-chebyshev", ["method.kind=analytic"], "linear in their parameters"),
        ("dis", ["model.kind=chebyshev", "method.fraction=0.5"], "least squares.*fraction=null"),
        ("dis", ["model.kind=chebyshev", "method.optimizer.name=genetic"], "least squares"),
        ("dis", ["method.genetic.mutants=10"], "not genetic.*mutants=80"),
        ("dis", ["model.kind=nnpdf10"], "vetoes.integrability"),
        ("dis", ["method.optimizer.name=genetic", "model.dropout=0.1"], "only mutates nodes"),
        ("nnpdf10", ["method.optimizer.learning_rate=0.1"], "follows no gradient"),
        ("dis-chebyshev", ["method.n=10"], "method.n: unknown key"),
        ("dis-chebyshev", ["model.hidden=[3]"], "model.hidden: unknown key"),
        ("dis-chebyshev", ["model.priors.g_eta=[3, 2]"], r"g_eta as \[low, high\]"),
        ("dis", ["model.kind=chebychev"], "model.kind.*chebyshev"),
    ],
)
def test_senseless_cards_are_refused_as_they_load(card, overrides, message):
    with pytest.raises(PartonfitError, match=message):
        load_card(card, overrides)


@pytest.mark.parametrize("kind", ["replicas", "hessian", "nested"])
def test_one_key_changes_the_method_and_nothing_else(kind):
    card = load_card("dis-chebyshev", [f"method.kind={kind}"])
    assert card.method.kind == kind
    assert card.model_copy(update={"method": load_card("dis-chebyshev").method}) == load_card(
        "dis-chebyshev"
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.kind": "chebyshev", "method": {"kind": "nested", "live": 99}}, "at least 488"),
        ({"model.kind": "nnpdf10", "method.vetoes.integrability": None}, "has no charm"),
        ({"model.kind": "absent:Model"}, "there is no absent"),
        ({"model": {"kind": "linear", "pdf": T0}}, "span only 1"),
        (
            {
                "model": {"kind": "linear", "pdf": T0, "components": 1},
                "method.kind": "analytic",
                "add": {"dataset": "NMC_NC_NOTFIXED_EM-F2", "variant": "legacy_dw"},
            },
            "remove NMC_NC_NOTFIXED_EM-F2",
        ),
    ],
)
def test_senseless_problems_are_refused_before_any_work(reference, tmp_path, overrides, message):
    with pytest.raises(PartonfitError, match=message):
        partonfit.fit(SMALL, tmp_path / "run", overrides=overrides)
    assert not (tmp_path / "run").exists()


def test_the_manuals_cards_load(reference):
    for example in re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL):
        assert load_card(partonfit.cards.text.parse(example, "")).model.kind != "neural"


def test_the_manuals_class_runs_and_its_file_is_an_input(reference, tmp_path):
    source = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    (tmp_path / "my_module.py").write_text(source, "utf-8")
    own = "model: {kind: my_module:Powers, fixed: [sea_large, g_large]}\nmethod: {kind: hessian}\n"
    (tmp_path / "base.yaml").write_text(dump_card(load_card(SMALL)), "utf-8")
    (tmp_path / "card.yaml").write_text(f"extends: base.yaml\n{own}", "utf-8")
    run = partonfit.fit(tmp_path / "card.yaml", tmp_path / "run")
    assert run.summary["chi2_per_point"] < 3
    assert (run.summary["members"], partonfit.load_run(run.folder).ensemble.rule.kind) == (
        10,
        "hessian",
    )
    assert load_card(run.folder) == run.card
    (tmp_path / "my_module.py").write_text(source.replace("0.4", "0.5"), "utf-8")
    with pytest.raises(PartonfitError, match=r"other inputs \(model\)"):
        partonfit.fit(tmp_path / "card.yaml", tmp_path / "run")


@pytest.fixture(scope="module")
def linear(reference, tmp_path_factory):
    """The linear DIS data, with the components of n3fit's 30 replicas."""
    folder = tmp_path_factory.mktemp("sets") / "basis"
    replicas = read_replicas(reference / "n3fit_dis", 1.65)
    write_set(export(replicas, TheorySettings(), ErrorRule(), name="basis"), folder)
    model = {"kind": "linear", "pdf": str(folder)}
    changes = {"remove": "NMC_NC_NOTFIXED_EM-F2", "positivity": [], "integrability": [], "t0": T0}
    problem = load_problem(load_card("dis", changes | {"model": model}))
    likelihood = problem.with_covariance(problem.t0(), None)

    def squares(components):
        card = load_card(problem.card, {"model.components": components})
        return LeastSquaresProblem.of(build_model(card, likelihood), likelihood)

    def solve(squares, **method):
        fitter = Fitter(
            load_card(problem.card, {"method": method}), squares.model, squares.likelihood
        )
        return fitter.method.run([fitter.fit({})])[0]

    return squares, solve


@pytest.mark.slow
def test_four_methods_agree_on_a_linear_model_of_real_data(linear):
    squares, solve = linear[0](10), linear[1]
    exact = exact_posterior(squares.model, squares.likelihood)
    analytic, hessian = solve(squares, kind="analytic"), solve(squares, kind="hessian")
    assert analytic.summary["log_evidence"] == pytest.approx(exact.log_z, abs=1e-6)
    assert analytic.arrays["covariance"] == pytest.approx(exact.covariance, abs=1e-7)
    members = hessian.arrays["parameters"]
    assert hessian.rule.covariance(members) == pytest.approx(exact.covariance, abs=1e-7)
    for outcome in (analytic, hessian):
        assert outcome.arrays["best_parameters"] == pytest.approx(exact.mean, abs=1e-4)
    replicas = solve(squares, n=1000, vetoes={"sigma": None}).arrays["parameters"][1:]
    nested = solve(squares, kind="nested", n=1000, steps=2)
    log_z, error = (nested.summary[key] for key in ("log_evidence", "log_evidence_error"))
    print(f"\n{squares.likelihood.ndata} points; χ²/dof of the mean and of the covariance:")
    print("replicas", assert_gaussian(replicas, exact))
    print("nested", assert_gaussian(nested.arrays["parameters"][1:], exact))
    print(f"ln Z = {log_z:.2f} ± {error:.2f}, analytic {exact.log_z:.2f}")
    assert abs(log_z - exact.log_z) < 3 * error


@pytest.mark.slow
def test_the_evidence_finds_the_five_components_behind_pseudodata(linear):
    squares, solve = linear
    family = {n: squares(n) for n in range(3, 9)}
    likelihood = family[5].likelihood
    truth = predictions(family[5].model, likelihood.tables, [2.0, -2, 2, -2, 2])[0]
    fake = pseudodata(likelihood, truth, 1)
    family = {n: member.with_data(fake.data) for n, member in family.items()}
    exact = {n: solve(s, kind="analytic").summary["log_evidence"] for n, s in family.items()}
    sampled = {
        n: solve(family[n], kind="nested", live=256, steps=2).summary["log_evidence"]
        for n in (4, 5, 6)
    }
    for evidences in (exact, sampled):
        print({n: round(log_z - evidences[5], 1) for n, log_z in evidences.items()})
        assert max(evidences, key=evidences.get) == 5


@pytest.mark.slow
def test_lhapdf_finds_our_error_in_a_hessian_run(reference, ask_lhapdf, tmp_path):
    overrides = {"t0": T0, "method.tolerance": "dynamic"}
    with warnings.catch_warnings(action="ignore", category=PartonfitWarning):
        run = partonfit.fit("dis-chebyshev", tmp_path / "run", overrides=overrides)
    assert run.summary["chi2_per_point"] < 1.2
    x = np.array([1e-4, 0.01, 0.3])
    each = "(s.uncertainty([p.xfxQ(21, v, 10.0) for p in pdfs]) for v in x)"
    errors = f"[(u.errsymm_pdf, u.errminus, u.errplus) for u in {each}]"
    theirs = ask_lhapdf(run.folder / "lhapdf/run", errors, x=x)
    gluon = run.ensemble.xf(x, 10.0, "g")
    ours = [run.ensemble.error(gluon), *run.ensemble.rule.asymmetric(gluon)]
    assert np.transpose(theirs) == pytest.approx(np.array(ours), rel=1e-4)


@pytest.mark.slow
def test_the_whole_chebyshev_form_fits_the_global_data(reference, tmp_path):
    factors = reference / "theories/theory_40000000"
    theory = partonfit.build_theory(reference / "grids", 40000000, tmp_path / "t", cfactors=factors)
    changes = {"theory.path": theory, "model.kind": "chebyshev", "method.kind": "hessian"}
    with pytest.warns(PartonfitWarning) as caught:
        run = partonfit.fit(reference / "cards/global.yaml", tmp_path / "run", overrides=changes)
    assert run.summary["free_parameters"] == 61
    assert run.summary["chi2_per_point"] <= 1.30
    assert any("leave directions free" in str(warning.message) for warning in caught)


@pytest.mark.slow
def test_the_2008_analysis_fits_and_its_bands_widen_outside_the_data(tmp_path):
    run = partonfit.fit("nnpdf10", tmp_path / "run", n=12)
    assert run.summary["chi2_per_point"] <= 1.5
    for flavour, middle in (("Sigma", 0.05), ("g", 0.01)):
        xf = run.ensemble.xf(np.array([1e-7, middle, 0.9]), 10.0, flavour)
        small, inside, large = run.ensemble.error(xf) / abs(xf[0])
        assert min(small, large) > 3 * inside
