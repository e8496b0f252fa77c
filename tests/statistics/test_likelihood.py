"""The public likelihood and posterior, and the fast paths that must equal them."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from toy_runs import MODEL, fit

import partonfit
from partonfit.methods.descent.quadratic_chi2 import Layout, Reducer
from partonfit.methods.descent.splits import NoSplit
from partonfit.pdfs.export import export
from partonfit.pdfs.rough import rough_protons
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.statistics.predictor import Coordinates, Predictor

VALUES = {"alphas": 0.1172, "h_proton_0": 0.05, "h_deuteron_1": -0.1}
NAMES = ("SLAC_NC_NOTFIXED_P_EM-F2", "SLAC_NC_NOTFIXED_D_EM-F2", "NMC_NC_NOTFIXED_EM-F2")


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    folder = tmp_path_factory.mktemp("likelihood")
    (folder / "model.py").write_text(MODEL)
    xf = rough_protons(EXPORT_GRID.nodes, 1)
    rough = export(xf, TheorySettings(order="NLO"), ErrorRule("none"), name="rough")
    return {
        "extends": None,
        "data": [{"dataset": name, "variant": "legacy_dw"} for name in NAMES],
        "theory": {"order": "NLO"},
        "t0": str(partonfit.write_set(rough, folder / "rough")),
        "positivity": [{"dataset": "NNPDF_POS_2P24GEV_XDB", "maxlambda": 1e4}],
        "model": {"kind": f"{folder / 'model.py'}:Powers"},
        "method": {"kind": "hessian", "starts": 1},
        "parameters": {
            "alphas": {"sigma": 0.0005},
            "h": {"kind": "higher_twist", "nodes": [0.1, 0.5], "sigma": 0.3},
        },
    }


@pytest.fixture(scope="module")
def like(card):
    return partonfit.likelihood(card)


@pytest.fixture(scope="module")
def run(card, tmp_path_factory):
    return fit(card, tmp_path_factory.mktemp("run") / "fit")


def test_chi2_is_the_t0_value_of_the_command_in_numpy_and_under_jit(card, like):
    xf, total = like.xf_of(card["t0"]), partonfit.chi2(card, card["t0"]).total
    expected = pytest.approx(total.t0_chi2_per_point * total.ndata, rel=1e-10)
    assert like.chi2(xf) == expected and float(jax.jit(like.chi2)(xf)) == expected
    assert (like.residuals(xf) ** 2).sum() == expected


def test_gradients_equal_finite_differences_and_vmap_equals_a_loop(card, like):
    xf = like.xf_of(card["t0"])
    step = xf * np.random.default_rng(0).normal(size=xf.shape)
    step[9] += 1  # This takes d̄ below zero, where the penalty acts.

    def loss(t):
        moved, values = xf + t * step, {name: value * (1 + t) for name, value in VALUES.items()}
        return like.chi2(moved, values) + like.penalty(moved, values)

    assert like.penalty(xf - 0.01 * step) + like.penalty(xf + 0.01 * step) > 0
    points = np.array([-0.01, 0.01])
    slopes = jax.jit(jax.vmap(jax.grad(loss)))(points)
    assert slopes == pytest.approx([(loss(t + 1e-7) - loss(t - 1e-7)) / 2e-7 for t in points], 1e-6)


def test_a_selection_and_other_data_keep_the_covariance(card, like):
    xf = like.xf_of(card["t0"])
    row = partonfit.chi2(card, card["t0"]).rows[1]
    assert like.select(row.dataset).chi2(xf) == pytest.approx(row.ndata * row.t0_chi2_per_point)
    assert like.with_data(like.predict(xf, VALUES)).chi2(xf, VALUES) == pytest.approx(0, abs=1e-12)
    with pytest.raises(partonfit.PartonfitError, match="frees no parameter mc"):
        like.chi2(xf, {"mc": 1.5})


def test_the_trainers_quadratic_form_and_the_predictor_equal_the_likelihood(card):
    like = partonfit.likelihood(card, overrides={"parameters": None})
    coordinates = Coordinates.covering(like.nodes, np.eye(14))
    f, xf = rough_protons(coordinates.x, 2)[1].ravel(), rough_protons(like.x, 2)[1]
    predictions = np.asarray(Predictor.of(like.tables, coordinates)(jnp.asarray(f)))
    assert predictions == pytest.approx(like.predict(xf), rel=1e-7)
    layout, split = Layout(like, coordinates), NoSplit(like.data.blocks, like.ndata)
    form = Reducer(layout, split)(np.stack([like.data.central] * 2), split.used)
    u, e = np.append(f, 1), predictions[layout.points] - form.data[0]
    (precision,), (cross,) = form.precision, form.cross
    chi2 = u @ form.linear[0] @ u + e @ precision[0] @ e
    chi2 += 0 if cross is None else 2 * e @ cross[0] @ u
    assert chi2 == pytest.approx(like.chi2(xf), rel=1e-7)


def test_the_posterior_is_the_likelihood_times_its_normalised_prior(card, like):
    post = partonfit.posterior(card)
    low, high = post.bounds.T
    theta = np.array([1.1, 3.4, 0.65, 0.1183, 0.1, -0.2, 0.0, 0.3])
    xf, values = post.xf(theta), post.parameters(theta)
    gaussians = stats.truncnorm(-5, 5, [0.118, 0, 0, 0, 0], [0.0005, 0.3, 0.3, 0.3, 0.3])
    prior = gaussians.logpdf(theta[3:]).sum() - np.log(high - low)[:3].sum()
    exact = prior - float(like.chi2(xf, values) + like.penalty(xf, values)) / 2
    inside, outside = jax.jit(jax.vmap(post.log_density))(np.array([theta, high + 1])).tolist()
    assert inside == pytest.approx(exact, rel=1e-6) and outside == -np.inf


@pytest.mark.filterwarnings("ignore::partonfit.PartonfitWarning")
def test_members_record_their_parameters_and_predictions_use_them(run, ask_lhapdf):
    stored = partonfit.load_run(run.folder)
    assert list(stored.summary["parameters"]) == list(stored.ensemble.parameters)
    for name, members in stored.parameters.items():
        assert stored.ensemble.parameters[name] == pytest.approx(members)
        assert stored.summary["parameters"][name]["error"] == pytest.approx(
            stored.ensemble.error(members)
        )
    errors = np.concatenate([m.total_error for m in run.measurements])
    again = partonfit.predict(run.folder, run.folder).members
    assert abs((again - run.predictions) / errors).max() < 0.02
    assert ask_lhapdf(run.set_folder, "[p.alphasQ(91.2) for p in pdfs]") == pytest.approx(
        run.parameters["alphas"], abs=1e-5
    )
    with pytest.warns(partonfit.PartonfitWarning, match="have their own"):
        partonfit.predict(run.folder, run.folder, overrides=["parameters.h=null"])
    frozen = partonfit.likelihood(run)
    assert np.array_equal(frozen.data.t0, run.arrays["t0"])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::partonfit.PartonfitWarning")
def test_the_manuals_nuts_program_finds_the_posterior_of_nested_sampling(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/likelihood.md").read_text("utf-8")
    (program,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "nuts" in code)
    assert len(program.splitlines()) < 20
    monkeypatch.chdir(tmp_path)
    exec(program, found := {})
    run = fit("dis-chebyshev", tmp_path / "nested", ["method.kind=nested", "method.steps=6"])
    nuts, nested = found["samples"], run.arrays["posterior_samples"]
    shifts = abs(nuts.mean(axis=0) - nested.mean(axis=0)) / nested.std(axis=0)
    widths = nuts.std(axis=0) / nested.std(axis=0)
    print(f"means differ by {shifts.max():.2f}σ; widths {widths.min():.2f} to {widths.max():.2f}")
    assert shifts.max() < 0.3 and abs(np.log(widths)).max() < 0.2


@pytest.mark.slow
def test_a_networks_posterior_is_the_likelihood_times_the_prior_of_its_weights(card):
    keys = {"model": {"kind": "neural", "hidden": [3], "sum_rules": "NONE"}, "parameters": None}
    post = partonfit.posterior(card | keys | {"method": {"kind": "randomised_map", "width": 2}})
    like, theta = post.likelihood, post.start
    xf, model = np.asarray(post.xf(theta)), post._model
    spread = 2 * np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(model.prior().spread)])
    exact = stats.norm(0, spread).logpdf(theta).sum() - (like.chi2(xf) + like.penalty(xf)) / 2
    assert float(post.log_density(theta)) == pytest.approx(exact, rel=1e-6)
    assert post.ensemble([theta, theta]).at_q0(like.x, like.theory)[0, 2] == pytest.approx(
        xf[2], rel=0.01, abs=0.01
    )
