"""Impact and sensitivity, against the closed forms of a linear model."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import toy_runs
from toy_grids import write_grid
from toy_pdfs import toy

import partonfit
from partonfit import PartonfitError, PartonfitWarning
from partonfit.cli import main
from partonfit.data import covariance
from partonfit.methods.descent.splits import split_for
from partonfit.methods.settings import ReplicaSettings
from partonfit.models.base import Parameters
from partonfit.runs.fitter import build_model
from partonfit.runs.problem import load_problem

# The toy set is not much like a proton.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.* does not match the", "ignore:The predictions for"
)
X = np.array([1e-3, 0.01, 0.05, 0.1, 0.2, 0.4])
DATASETS = {
    "P_LOW": (10, "proton"),
    "P_HIGH": (900, "proton"),
    "D_LOW": (20, "deuteron"),
    "NEW": (200, "deuteron"),
}


class Linear:
    """A model of three parameters with its data, and the exact posterior of any of those."""

    def __init__(self, folder):
        self.folder, pdf = folder, partonfit.write_set(toy(8), folder / "toy")
        self.specs = {
            name: {
                "dataset": name,
                "path": folder / f"{name}.csv",
                "observable": {"target": target},
            }
            for name, (_, target) in DATASETS.items()
        }
        self.card = {
            "extends": None,
            "theory": {"scheme": "massless", "order": "NLO"},
            "t0": str(pdf),
            "data": list(self.specs.values()),
            "model": {"kind": "linear", "pdf": str(pdf), "components": 3},
        }
        self._write(np.ones(24))
        likelihood = load_problem(card := partonfit.load_card(self.card)).likelihood
        self.model, steps = build_model(card, likelihood), Parameters(np.eye(4, 3, -1))
        self.origin, *rest = likelihood.predict(self.model.tabulate(likelihood.x)(steps))
        self.design = (rest - self.origin).T
        self._write(self.origin * (1 + 0.004 * np.random.default_rng(0).standard_normal(24)))
        self.data = load_problem(card).likelihood.data
        self.card["data"] = self.card["data"][:-1]
        self.addition = {"add": [self.specs["NEW"]]}

    def _write(self, values):
        for (name, (q2, _)), own in zip(DATASETS.items(), values.reshape(4, 6), strict=True):
            rows = np.column_stack([X, np.full(6, q2), own, 0.004 * own, 0.003 * own])
            header = "x,Q2,value,stat," + ("corr a" if name in ("NEW", "D_LOW") else "shared P")
            np.savetxt(self.folder / f"{name}.csv", rows, delimiter=",", header=header)

    def posterior(self, names):
        points, data = self.data.points(names), self.data.select(names)
        weighted = np.linalg.solve(covariance(data.measurements), self.design[points])
        matrix = np.linalg.inv(self.design[points].T @ weighted)
        return matrix @ weighted.T @ (data.central - self.origin[points]), matrix

    def gluon(self, names, tolerance=1):
        """Return the mean and the error at Q0."""
        best, matrix = self.posterior(names)
        origin, *rest = self.model.tabulate(X)(Parameters(np.eye(4, 3, -1)))[:, 2]
        slopes = rest - origin
        return origin + best @ slopes, tolerance * np.sqrt(np.diag(slopes.T @ matrix @ slopes))

    def fit(self, name, **method):
        return toy_runs.fit(self.card | {"method": method}, self.folder / name)


@pytest.fixture(scope="module")
def linear(tmp_path_factory):
    return Linear(tmp_path_factory.mktemp("linear"))


@pytest.fixture(scope="module")
def hessian(linear):
    return linear.fit("hessian", kind="hessian", tolerance=3, starts=1)


def assert_gluon(ensemble, expected, precision):
    values, (mean, error) = ensemble.xf(X, 1.65, "g"), expected
    np.testing.assert_allclose((ensemble.central(values) - mean) / error, 0, atol=precision)
    np.testing.assert_allclose(ensemble.error(values), error, rtol=precision)


@pytest.mark.parametrize("method", ["refit", "profile"])
def test_a_hessian_fit_with_a_tolerance_gets_the_exact_answer(linear, hessian, tmp_path, method):
    grid = write_grid(tmp_path / "higgs.pineappl.lz4")
    result = partonfit.impact(
        hessian, linear.addition, tmp_path / "new", method=method, predict=[grid]
    )
    assert_gluon(partonfit.load_set(result.set_folder), linear.gluon(DATASETS, 3), 3e-3)
    (old, matrix), (new, _) = linear.posterior(list(DATASETS)[:-1]), linear.posterior(DATASETS)
    cost = (new - old) @ np.linalg.solve(matrix, new - old)
    assert result.summary["old_chi2_increase"] == pytest.approx(cost, abs=0.01)
    after = partonfit.predict_grid(grid, result.set_folder)
    np.testing.assert_allclose(result.predictions["error_after"], after.pdf_error, rtol=1e-3)
    assert (result.pdfs["error_ratio"][result.pdfs["error_before"] > 1e-6] < 1.003).all()
    assert "higgs" in (tmp_path / "new/tables/predictions.csv").read_text()


def test_reweighting_with_a_tolerance_gets_the_exact_answer(linear, hessian):
    card = linear.card | {"data": linear.addition["add"]}
    found = partonfit.reweight(prior := partonfit.to_replicas(hessian, 4000), card)
    values, (mean, error) = prior.xf(X, 1.65, "g")[1:], linear.gluon(DATASETS, 3)
    centre, noise = found.weights @ values, 3 / np.sqrt(found.effective_replicas)
    np.testing.assert_allclose((centre - mean) / error, 0, atol=noise)
    np.testing.assert_allclose(np.sqrt(found.weights @ (values - centre) ** 2), error, rtol=noise)


def test_replicas_keep_their_noise(linear, tmp_path):
    base = linear.fit("replicas", kind="replicas", n=6, vetoes={"sigma": None})
    idle = {"add": [linear.specs["NEW"] | {"weight": 1e-12}]}
    assert len(partonfit.impact(base, idle, tmp_path / "new", n=3).change.before) == 4
    result = partonfit.impact(base, idle, tmp_path / "new")
    before, after = (e.xf(X, 10, "g") for e in (result.change.before, result.change.after))
    np.testing.assert_allclose((after - before) / before.std(axis=0), 0, atol=2e-3)
    assert partonfit.load_run(tmp_path / "new").summary["impact"]["paired_replicas"] == 6
    with pytest.raises(PartonfitError, match="other inputs"):
        partonfit.impact(base, linear.addition, tmp_path / "new")

    precise = {"add": [linear.specs["NEW"] | {"weight": 1e3}], "theory": linear.card["theory"]}
    assert partonfit.impact(base.set_folder, precise | idle, tmp_path / "a").method == "reweight"
    with pytest.warns(PartonfitWarning, match="profiled instead"):
        assert partonfit.impact(base.set_folder, precise, tmp_path / "b").method == "profile"


def test_a_run_of_another_release_is_fitted_again(linear, hessian, tmp_path):
    versions = {"versions": {"partonfit": "0.0.1"}}
    with pytest.warns(PartonfitWarning, match="fitted again too"):
        old = partonfit.Run(hessian.folder, hessian.summary | versions)
        result = partonfit.impact(old, linear.addition, tmp_path / "new")
    assert_gluon(result.change.before, linear.gluon(list(DATASETS)[:-1], 3), 3e-3)


def test_appended_data_leave_the_old_modes_on_their_side(linear):
    settings = ReplicaSettings(split="diagonal", fraction=0.5)
    splits = [split_for(settings, linear.data.select(list(DATASETS)[:n])) for n in (3, 4)]
    moved = [(splits[0].mask(1, k) != splits[1].mask(1, k)[:18]).sum() for k in range(1, 20)]
    assert max(moved) <= 3  # Only so many can be displaced by six new modes.


def test_what_cannot_be_compared_is_refused(linear, hessian, tmp_path):
    cases = {
        "fitted P_LOW already": {"add": [linear.specs["P_LOW"]], "remove": ["P_LOW"]},
        "no dataset that the run lacks": linear.card,
        "other settings": linear.addition | {"theory": {"alphas": 0.12}},
        "P_LOW is no longer as": linear.addition | {"cuts": {"w2min": 30}},
    }
    for message, card in cases.items():
        with pytest.raises(PartonfitError, match=message):
            partonfit.impact(hessian, card, tmp_path / "new")
    with pytest.raises(PartonfitError, match="holds the base itself"):
        partonfit.impact(hessian, linear.addition, hessian.folder, overwrite=True)
    with pytest.raises(PartonfitError, match="Only a run can be refitted"):
        partonfit.impact(hessian.set_folder, linear.addition, tmp_path / "new", method="refit")
    for message, options in {
        "Did you mean w1": {"scan": "w11"},
        "no flavour 'gluon'": {"scan": "gluon,0.1,10"},
        "covers x from": {"scan": "g,0.1,1"},
        "No dataset of the run matches": {"leave_out": "HERA*"},
        "no data are left": {"leave_out": "*"},
    }.items():
        with pytest.raises(PartonfitError, match=message):
            partonfit.sensitivity(hessian, tmp_path / "study", **options)
    assert not any(tmp_path.iterdir())


def test_scans_and_leave_out_fits_of_a_linear_model(linear, hessian, tmp_path):
    grid = write_grid(tmp_path / "jets.pineappl.lz4", (2212,))
    scans = ["g,0.05,30", "w2", f"{grid}:1"]
    study = partonfit.sensitivity(hessian, tmp_path / "s", q=1.65, scan=scans, leave_out="dataset")
    total = study.scans["dataset"] == "TOTAL"
    expected = (3 * study.scans["sigmas"][total]) ** 2
    np.testing.assert_allclose(study.scans["change"][total], expected, rtol=5e-3, atol=1e-3)
    np.testing.assert_allclose(study.slopes["slope"], study.slopes["l2"], rtol=5e-3, atol=0.01)

    old = list(DATASETS)[:-1]
    best, matrix = linear.posterior(old)
    step, own = 3 * matrix[1] / np.sqrt(matrix[1, 1]), linear.data.select(["P_HIGH"])
    ends = own.chi2(linear.origin[6:12] + (best + np.outer([1, -1], step)) @ linear.design[6:12].T)
    row = (study.slopes["scan"] == "w2") & (study.slopes["dataset"] == "P_HIGH")
    assert study.slopes["l2"][row] == pytest.approx((ends[0] - ends[1]) / 2, rel=5e-3)

    pdfs = study.left_out_pdfs
    for name in old:
        rows = (pdfs["group"] == name) & (pdfs["flavour"] == "g") & np.isclose(pdfs["x"], X[3])
        mean, error = linear.gluon([other for other in old if other != name], 3)
        assert pdfs["after"][rows] == pytest.approx(mean[3], abs=3e-3 * error[3])
        assert pdfs["error_after"][rows] == pytest.approx(error[3], rel=3e-3)
    assert (study.left_out["chi2_left_out"] > study.left_out["chi2_fitted"]).all()


@pytest.mark.slow
def test_the_manuals_three_commands(reference, tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/impact.md").read_text("utf-8")
    blocks = dict(reversed(re.findall(r"```(yaml|sh)\n(.*?)```", page, re.S)))
    monkeypatch.chdir(tmp_path)
    Path("dijets.yaml").write_text(blocks["yaml"])
    record = reference / "measurements/hepdata/CMS_2JET_7TEV"
    shutil.make_archive("HEPData-ins1208923-v1-yaml", "gztar", record.parent, record.name)
    files = {
        "dijets.pineappl.lz4": "grids/CMS_2JET_7TEV.pineappl.lz4",
        "nnlo.dat": "theories/theory_40000000/cfactor/CF_QCD_CMS_2JET_7TEV.dat",
        "ttbar.pineappl.lz4": "grids/CMS_TTB_5TEV_TOT.pineappl.lz4",
    }
    for name, source in files.items():
        Path(name).symlink_to(reference / source)
    commands = [shlex.split(line)[1:] for line in blocks["sh"].splitlines()]
    assert len(commands) == 3
    for command in commands:
        with pytest.raises(SystemExit) as stop:
            main(command)
        assert stop.value.code == 0, capsys.readouterr().err
    summary = partonfit.load_run("fits/with-dijets").summary["impact"]
    assert summary["ndata"] == 54 and summary["chi2_after"] < summary["chi2_before"]
    assert "ttbar" in Path("fits/with-dijets/tables/predictions.csv").read_text()


@pytest.mark.slow
def test_a_network_is_refitted_scanned_and_left_without_data(reference, tmp_path):
    names = ["BCDMS_NC_NOTFIXED_P_EM-F2", "BCDMS_NC_NOTFIXED_D_EM-F2", "SLAC_NC_NOTFIXED_P_EM-F2"]
    *old, new = ({"dataset": name, "variant": "legacy_dw"} for name in names)
    card = {
        "extends": None,
        "data": old,
        "theory": {"id": 40000000},
        "t0": "NNPDF40_nnlo_as_01180",
        "sampling": {"faithful": True},
        "method": {"n": 8, "epochs": 1500, "vetoes": {"sigma": None, "integrability": None}},
    }
    run = toy_runs.fit(card, tmp_path / "run")
    idle = {"add": [new | {"weight": 1e-12}]}
    with pytest.warns(PartonfitWarning, match="less than the noise of retraining"):
        weak = partonfit.impact(run, idle, tmp_path / "weak")
    assert np.nanmax(abs(weak.pdfs["error_ratio"] - 1)) < 1e-6
    assert partonfit.impact(run, {"add": [new]}, tmp_path / "real", n=2).method == "refit"
    pdfs = partonfit.impact(run, idle, tmp_path / "idle", method="refit").pdfs
    rows = (pdfs["flavour"] == "u") & (pdfs["x"] > 0.1) & (pdfs["x"] < 0.6)
    # Independent fits of eight replicas would differ by 0.5 and 0.4.
    assert abs(pdfs["shift"][rows]).max() < 0.1 and abs(pdfs["error_ratio"][rows] - 1).max() < 0.1

    study = partonfit.sensitivity(run, scan="u,0.3,5", leave_out="*_D_*", n=4)
    total = study.scans["dataset"] == "TOTAL"
    assert (np.diff(study.scans["value"][total]) > 0).all()
    assert study.left_out["chi2_left_out"] > study.left_out["chi2_fitted"]
