"""Closure tests from a card to a folder."""

import json

import browser
import numpy as np
import pytest
from toy_data import toy
from toy_studies import HERA_EM, NETWORK, SLAC_D, SLAC_P, SMALL, kill_at

import partonfit
from partonfit import PartonfitError, PartonfitWarning, dump_card, load_card
from partonfit.cli import main
from partonfit.data import Sampler, covariance
from partonfit.methods.descent.solver import DescentSolver
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import closure as report
from partonfit.statistics.combined_data import CombinedData
from partonfit.studies.closure import run_closure
from partonfit.studies.closure_analysis import scaled
from partonfit.studies.pseudodata import draw, ideal

CHEBYSHEV = {"model": {"kind": "chebyshev"}}


def run(card, folder, **keys):
    """Skip the report, which takes longer than these fits."""
    return run_closure(load_card(card, {"closure": keys}), folder, id, overwrite=False)


@pytest.fixture(scope="module")
def linear(toy_set):
    return SMALL | {
        "model": {"kind": "linear", "pdf": toy_set, "components": 4},
        "method": {"kind": "analytic", "n": 40},
        "closure": {"truth": {"parameters": {"w1": 1.5, "w3": -1}}, "fits": 40},
    }


def assert_faithful(study):
    assert study.summary["verdict"] == "faithful"
    for space in study.summary["spaces"].values():
        assert abs(space["bias_variance_ratio"] - 1) < 3 * space["bias_variance_ratio_error"] < 0.4
        assert abs(space["xi_1sigma"] - 0.683) < 3 * space["xi_1sigma_error"] < 0.25


def test_hessian_fits_may_differ_in_their_number_of_pairs():
    rule, fits = ErrorRule("hessian"), [np.array([1, 4, -2, 5, -3]), np.array([7, 9, 5])]
    members = scaled(fits, rule, 0.5)
    assert members[:, 0].tolist() == [1, 7]
    assert [rule.error(fit) for fit in members] == pytest.approx([2.5, 1])


def test_level_0_data_are_the_truth_and_not_t0():
    measured = CombinedData((toy("A", 15, 1, (1.5, "MULT", "CORR")),), t0=np.array([20.0]))
    data = draw(ideal(measured, np.array([10.0]), {}), level=0, seed=1, fits=2)
    assert data.tolist() == [[10], [10]]
    fitted = measured.with_values(data[0])
    assert covariance(fitted.measurements, fitted.t0) == pytest.approx(1 + 2**2)
    assert fitted.chi2(np.array([15.0])) == pytest.approx(5)


def test_level_1_noise_has_the_full_unweighted_covariance_at_the_truth():
    data = (
        toy("A", 5, 1, (0.5, "MULT", "LUMI"), weight=4),
        toy("B", 7, 1, (1, "ADD", "LUMI")),
        toy("C", 7, 1),
    )
    measured = CombinedData(data, theory_root=np.sqrt([[0], [0.5], [0]]))
    source = ideal(measured, np.array([20.0, 10, 3]), {"C": 2})
    drawn = draw(source, level=1, seed=3, fits=6000)
    np.testing.assert_allclose(drawn.mean(axis=0), [20, 10, 3], atol=0.1)
    np.testing.assert_allclose(np.cov(drawn.T), [[5, 2, 0], [2, 2.5, 0], [0, 0, 4]], atol=0.25)
    replicas = [Sampler(source.measurements).draw(3, k)[0] for k in range(6000)]
    assert not set(replicas) & set(drawn[:, 0])


@pytest.mark.parametrize(
    "method",
    [
        {"kind": "analytic"},
        {"kind": "hessian"},
        {"kind": "replicas", "n": 40, "vetoes": {"sigma": None}},
        pytest.param({"kind": "nested", "n": 40, "live": 64}, marks=pytest.mark.slow),
    ],
    ids=lambda method: method["kind"],
)
def test_every_method_is_faithful_for_a_linear_model(linear, tmp_path, method):
    card = load_card(linear, {"method": method})
    study = run(card, tmp_path / "a", held_out=[HERA_EM])
    assert_faithful(study)
    assert list(study.summary["spaces"]) == ["fitted", "held_out", "pdf"]
    assert not study.summary["inconsistent"]
    # Four parameters lower the χ² by four.
    chi2 = study.analysis.chi2 * study.summary["ndata"]
    assert (chi2[:, 1] - chi2[:, 0]).mean() == pytest.approx(4, abs=1.5)
    found = np.array([fit["parameters"][0] for fit in study.fits])
    assert (abs(found.mean(axis=0) - [1.5, 0, -1, 0]) < 4 * found.std(axis=0) / 40**0.5).all()

    np.testing.assert_array_equal(run(linear, tmp_path / "b", fits=2).data, study.data[:2])
    for scale, said in ((0.5, "too small"), (2, "too large")):
        scaled = run(card, tmp_path / "a", held_out=[HERA_EM], band_scale=scale)
        assert f"fitted data, the errors are {said}" in report.statements(scaled)[0]


def test_an_inconsistent_dataset_is_named(linear, tmp_path):
    study = run(linear, tmp_path, inconsistent={SLAC_P: 3})
    assert (study.summary["verdict"], study.summary["inconsistent"]) == ("too small", [SLAC_P])
    assert f"Inconsistent with their stated errors: {SLAC_P}." in " ".join(report.statements(study))


def test_held_out_data_do_not_reach_the_fit(linear, tmp_path):
    a = run(linear, tmp_path / "a", fits=2, held_out=[SLAC_P], inconsistent={SLAC_P: 100})
    b = run(load_card(linear, {"remove": SLAC_P}), tmp_path / "b", fits=2)
    np.testing.assert_allclose(a.fits[1]["parameters"], b.fits[1]["parameters"], rtol=1e-6)


def test_a_dataset_that_the_cuts_empty_does_not_let_held_out_data_in(linear, tmp_path):
    first, *others = SMALL["data"]
    card = linear | {"data": [first | {"cut": "x > 1"}, *others]}
    with pytest.warns(PartonfitWarning, match="leave no point"):
        a = run(card, tmp_path / "a", fits=2, held_out=[HERA_EM])
    b = run(linear | {"data": others}, tmp_path / "b", fits=2, held_out=[HERA_EM])
    assert [a.summary["spaces"][k]["points"] for k in ("fitted", "held_out")] == [34 + 39, 42]
    np.testing.assert_allclose(a.fits[1]["parameters"], b.fits[1]["parameters"], rtol=1e-6)


def test_a_t0_set_far_from_the_truth_is_pointed_out(linear, toy_set, tmp_path):
    with pytest.warns(PartonfitWarning) as caught:
        run(linear | {"t0": toy_set}, tmp_path, fits=1)
    assert "--set t0=null" in str(caught[-1].message)


def test_the_truth_has_its_own_theory(linear, tmp_path):
    same = run(linear, tmp_path / "a", level=0, fits=1)
    other = run(linear, tmp_path / "b", level=0, fits=1, theory={"alphas": 0.13})
    moved = run(load_card(linear, {"theory.alphas": 0.13}), tmp_path / "c", level=0, fits=1)
    np.testing.assert_array_equal(other.data, moved.data)
    assert other.theory.alphas == 0.118
    assert other.summary["chi2_per_point"] > 10 * same.summary["chi2_per_point"]


def test_the_command_survives_a_kill_and_extends(linear, tmp_path, capsys):
    card, folder = tmp_path / "card.yaml", tmp_path / "killed"
    card.write_text(dump_card(load_card(linear)))
    kill_at(["closure", card, "--fits", 30], folder, "fit_0003.npz")
    stored = (folder / "checkpoints/fit_0001.npz").stat().st_mtime_ns
    with pytest.raises(SystemExit, match="0"):
        main(["closure", str(folder), "--fits", "40", "-o", str(folder)])
    assert "faithful" in capsys.readouterr().out
    assert (folder / "checkpoints/fit_0001.npz").stat().st_mtime_ns == stored
    summary, whole = json.loads((folder / "summary.json").read_text()), run(card, tmp_path / "b")
    for name in ("bias_variance_ratio", "xi_1sigma", "xi_1sigma_error", "chi2_per_point"):
        assert summary[name] == whole.summary[name]
    assert "the errors are faithful" in (folder / "report.html").read_text("utf-8")
    assert browser.sound_figures(folder) == {"bands", "distances", "explorer", "pulls", "coverage"}
    with pytest.raises(PartonfitError, match=r"other inputs \(closure\)"):
        run(card, folder, seed=5)


def test_networks_share_batches_without_changing_each_other(tmp_path, monkeypatch):
    together = run(NETWORK, tmp_path / "a", truth=CHEBYSHEV, fits=3)
    monkeypatch.setattr(DescentSolver, "batch", 1)
    apart = run(NETWORK, tmp_path / "b", truth=CHEBYSHEV, fits=3)
    for a, b in zip(together.fits, apart.fits, strict=True):
        np.testing.assert_array_equal(a["predictions"], b["predictions"])

    exact = partonfit.closure(NETWORK, tmp_path / "c", truth=CHEBYSHEV, level=0)
    assert exact.summary["chi2_per_point"] < 0.1 and exact.summary["verdict"] == "undecided"
    assert exact.summary["phi"] < together.summary["phi"]
    assert "NaN" not in (tmp_path / "c/summary.json").read_text()
    pdf = exact.ensemble()
    predicted = partonfit.predict(NETWORK, pdf).members
    np.testing.assert_allclose(predicted, exact.fits[0]["predictions"], rtol=5e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs a truth"),
        ({"truth": "model"}, "neural has no named parameters"),
        ({"truth": CHEBYSHEV | {"parameters": {"g_etta": 1}}}, "Did you mean g_eta"),
        ({"truth": CHEBYSHEV, "level": 3}, "closure.level"),
        ({"truth": CHEBYSHEV, "fits": 2000, "n": 9999}, "limit"),
        ({"truth": CHEBYSHEV, "held_out": [SLAC_D + "X"]}, f"Did you mean {SLAC_D}"),
        ({"truth": CHEBYSHEV, "held_out": [d["dataset"] for d in SMALL["data"]]}, "Leave some"),
        ({"truth": CHEBYSHEV, "overrides": ["closure.inconsistent.NMC=2"]}, "not among"),
        ({"truth": CHEBYSHEV, "overrides": ["sampling.noise=false"]}, "Level 2 needs"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(tmp_path, keys, message):
    with pytest.raises(PartonfitError, match=message):
        partonfit.closure(NETWORK, tmp_path / "out", **keys)
    assert not (tmp_path / "out").exists()


def test_fit_points_to_closure(linear, tmp_path):
    with pytest.raises(PartonfitError, match="partonfit closure"):
        partonfit.fit(linear, tmp_path / "out")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:These n3fit keys")
def test_levels_0_and_1_of_the_reference_fit(reference, tmp_path):
    card = load_card(reference / "cards/dis.yaml", {"method.n": 16})
    zero, one = (
        run(card, tmp_path / str(level), truth="NNPDF40_nnlo_as_01180", level=level, fits=1).summary
        for level in (0, 1)
    )
    assert zero["chi2_per_point"] <= 0.01
    assert -0.03 < one["delta_chi2"] < 0
