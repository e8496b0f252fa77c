"""Ensembles over the best trials of a scan."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from toy_runs import assert_same_members, fit, stub_report
from toy_scans import n3fit_trial, write_scan

import partonfit
from partonfit import load_card
from partonfit.cards.text import read_mapping
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.runs.distributed.parts import run_merge, run_part
from partonfit.runs.scans import best_trials, check_trials, trial_card

pytestmark = pytest.mark.filterwarnings(
    "ignore:The scan's trials replace", "ignore:toy does not match"
)


def over(scan, **keys):
    return {"hyperparameters": {"scan": str(scan), "trials": 2} | keys}


@pytest.fixture(scope="module")
def card(network, tmp_path_factory):
    scan = write_scan(tmp_path_factory.mktemp("scan"), n3fit_trial(2, 5, 0.02), n3fit_trial(1))
    return load_card(network, over(scan) | {"method.n": 4})


@pytest.fixture(scope="module")
def run(card, tmp_path_factory):
    return fit(card, tmp_path_factory.mktemp("mixed"))


def test_replica_k_is_that_of_a_plain_fit_with_trial_k_modulo_their_number(card, run, tmp_path):
    assert run.arrays["replica_member"].tolist() == [1, 2, 3, 4]
    assert run.arrays["replica_trial"].tolist() == [1, 0, 1, 0]
    listed = [(t["name"], t["model.hidden"], t["members"]) for t in run.summary["hyperparameters"]]
    assert listed == [("trial 1", [6], 2), ("trial 0", [5], 2)]
    plain = fit(trial_card(card, best_trials(card)[1]), tmp_path).arrays["xf"]
    np.testing.assert_allclose(run.arrays["xf"][[1, 3]], plain[[1, 3]], rtol=1e-9, atol=1e-12)
    assert not np.allclose(run.arrays["xf"][2], plain[2], rtol=1e-3)


def test_parts_and_an_extended_run_give_the_same_members(card, run, tmp_path):
    for numbers in (range(1, 2), range(2, 5)):
        run_part(card, numbers, tmp_path / f"part{numbers[0]}", overwrite=False)
    parts = sorted(tmp_path.glob("part*"))
    run_merge(parts, tmp_path / "merged", stub_report, n=None, overwrite=False)
    assert_same_members(run.folder, tmp_path / "merged")
    fit(card, tmp_path / "grown", {"method.n": 3})
    assert_same_members(run.folder, fit(card, tmp_path / "grown").folder)


def test_a_run_follows_its_trials_and_not_the_place_of_its_scan(card, run, tmp_path):
    moved = write_scan(tmp_path / "a", n3fit_trial(9, 7), n3fit_trial(1), n3fit_trial(2, 5, 0.02))
    assert fit(card, run.folder, over(moved)).summary["members"] == 4
    other = write_scan(tmp_path / "b", n3fit_trial(1), n3fit_trial(2, 5, 0.03))
    with pytest.raises(PartonfitError, match="hyperparameters"):
        fit(card, run.folder, over(other))


def test_early_unfinished_and_failed_trials_are_left_out(tmp_path):
    scan = write_scan(
        tmp_path,
        n3fit_trial(0.1, state=0),
        n3fit_trial(0.2),
        n3fit_trial(0.3, status="fail"),
        n3fit_trial(float("nan")),
        *(n3fit_trial(loss, width) for loss, width in ((3, 30), (1, 10), (2, 20))),
    )
    card = load_card("dis", over(scan, skip=1, keep=["method.epochs"]) | {"method.epochs": 77})
    cards = [trial_card(card, trial) for trial in best_trials(card)]
    assert [(c.model.hidden, c.method.epochs) for c in cards] == [((10,), 77), ((20,), 77)]
    check_trials(card)
    with pytest.raises(PartonfitError, match="6 trials, of which 3 succeeded after the first 1"):
        best_trials(load_card(card, {"hyperparameters.trials": 4}))
    with pytest.warns(PartonfitWarning, match=r"replace the card's method\.epochs"):
        check_trials(load_card(card, {"hyperparameters.keep": []}))


def test_a_scan_is_found_beside_the_card_and_in_nnpdfs_folder(tmp_path, monkeypatch):
    write_scan(tmp_path / "share/hyperscan/theirs", n3fit_trial(1, 11))
    write_scan(tmp_path / "own", n3fit_trial(1, 12))
    (tmp_path / "profile.yaml").write_text(f"nnpdf_share: {tmp_path / 'share'}")
    monkeypatch.setenv("NNPDF_PROFILE_PATH", str(tmp_path / "profile.yaml"))
    for name, width in (("theirs", 11), ("own", 12)):
        (tmp_path / "card.yaml").write_text(f"hyperparameters: {{scan: {name}, trials: 1}}")
        assert best_trials(load_card(tmp_path / "card.yaml"))[0].values["model.hidden"] == [width]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, r"no finished scan.*vp-get.*partonfit hyperopt.*hyperparameters=null"),
        ('[{"state": 2', "damaged"),
        ('{"a": 1}', "not the record of a scan"),
        (json.dumps([n3fit_trial(1, optimizer="SGD")] * 2), r"trial 0.*keep.*optimizer"),
    ],
)
def test_a_scan_that_cannot_serve_is_refused_before_any_work(tmp_path, text, cause):
    if text:
        (tmp_path / "tries.json").write_text(text)
    with pytest.raises(PartonfitError, match=f"(?s){cause}"):
        partonfit.fit("dis", tmp_path / "run", overrides=over(tmp_path))
    assert not (tmp_path / "run").exists()


def test_only_networks_have_trials():
    with pytest.raises(PartonfitError, match="not chebyshev and hessian"):
        load_card("dis-chebyshev", over("scan"))


@pytest.mark.slow
def test_one_of_our_scans_gives_its_sampled_trials_in_their_rank(network, tmp_path):
    space = dict.fromkeys(("layers", "width", "activation", "epochs", "patience"))
    space["optimizer"] = [{"name": "nadam", "learning_rate": [0.005, 0.02]}]
    block = {"space": space, "replicas": 2, "folds": 2, "threshold": 1e9, "trials": 3}
    scan = partonfit.hyperopt(network, tmp_path, overrides={"hyperopt": block})
    card = load_card(network, over(tmp_path))
    expected = [trial.card for trial in scan.ranking if trial.sampled][:2]
    assert [trial_card(card, trial) for trial in best_trials(card)] == expected


@pytest.mark.filterwarnings("ignore::partonfit.errors.PartonfitWarning")
def test_nnpdfs_runcards_pass_the_card_check(reference):
    runcard = read_mapping(reference / "cards/nnpdf41.yml")
    block = load_card(runcard).hyperparameters
    assert (block.scan, block.skip, block.trials) == ("260204-jcm-hyperopt", 400, 10)
    check = {"epochs": 500, "nodes_per_layer": [7, 9], "optimizer": "Adam"}
    card = load_card(runcard | {"trial_specs": runcard["trial_specs"] | {"override": check}})
    assert (card.method.epochs, card.model.hidden, card.method.optimizer.name) == (
        500,
        (7,),
        "adam",
    )
    assert set(card.hyperparameters.keep) == {
        "method.epochs",
        "model.hidden",
        "method.optimizer.name",
    }
    with pytest.warns(PartonfitWarning, match="additional_errors is not applied"):
        assert load_card(reference / "cards/qed.yml", {"theory.tmc": False}).theory.qed


CHOICE = """
import json, sys
from n3fit.scripts.n3fit_exec import N3FitConfig
from validphys import hyperoptplot
# Version 4.1.5 stores the folds' scores as text and then fails to average them. No rank uses them.
hyperoptplot.evaluate_trial = lambda *arguments: None
best = N3FitConfig.produce_trials(None, json.loads(sys.argv[1]))
open(sys.argv[2], "w").write(json.dumps(best, default=str))
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::partonfit.errors.PartonfitWarning")
def test_a_scan_made_by_n3fit_gives_the_trials_that_n3fit_takes(reference, tmp_path, monkeypatch):
    python = os.environ.get("PARTONFIT_NNPDF_PYTHON")
    if not python or subprocess.run([python, "-c", "import hyperopt, tensorflow"]).returncode:
        pytest.skip("PARTONFIT_NNPDF_PYTHON has no n3fit that can scan")
    servers = ("fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs")
    profile = {f"{name}_urls": [] for name in servers}
    profile |= {"nnpdf_share": str(tmp_path), "theories_path": str(reference / "theories")}
    (tmp_path / "profile.yaml").write_text(json.dumps(profile))
    monkeypatch.setenv("NNPDF_PROFILE_PATH", str(tmp_path / "profile.yaml"))

    runcard = read_mapping(reference / "cards/dis.yaml")
    data = [entry for entry in runcard["dataset_inputs"] if entry["dataset"].startswith("SLAC")]
    runcard |= {"dataset_inputs": data}
    for key, entries in (("positivity", "posdatasets"), ("integrability", "integdatasets")):
        runcard[key] = {entries: runcard[key][entries][:1]}
    rates = {"sampling": "log", "min": 2e-3, "max": 1e-2}
    scan = {
        "hyperscan_config": {
            "stopping": {
                "min_epochs": 20,
                "max_epochs": 40,
                "min_patience": 0.2,
                "max_patience": 0.4,
            },
            "positivity": {"min_initial": 1.0, "max_initial": 100.0},
            "optimizer": [
                {"optimizer_name": name, "learning_rate": rates, "clipnorm": rates}
                for name in ("Nadam", "Adam")
            ],
            "architecture": {
                "n_layers": [1, 2],
                "min_units": 5,
                "max_units": 12,
                "activations": ["tanh", "sigmoid"],
                "initializers": ["glorot_normal"],
            },
        },
        "kfold": {"threshold": 1e30, "partitions": [{"datasets": [e["dataset"]]} for e in data]},
    }
    (folder := tmp_path / "hyperscan").mkdir()
    (folder / "small.yml").write_text(json.dumps(runcard | scan))
    for command in (["vp-setupfit", "small.yml"], ["n3fit", "small.yml", "1", "--hyperopt", "4"]):
        subprocess.run([Path(python).parent / command[0], *command[1:]], cwd=folder, check=True)

    specs = {"hyperscan": "small", "thermalization": 1, "number_of_trials": 2}
    subprocess.run([python, "-c", CHOICE, json.dumps(specs), tmp_path / "best.json"], check=True)
    theirs = json.loads((tmp_path / "best.json").read_text())
    runcard["parameters"] = {"threshold_chi2": 1e6}
    card = load_card(runcard | {"trial_specs": specs})
    for i, trial in enumerate(best_trials(card)):
        own = trial_card(card, trial)
        model, method, rule = own.model, own.method, own.method.optimizer
        assert trial.name == f"trial {theirs['iteration'][i]}"
        assert [*model.hidden, 8] == theirs["nodes_per_layer"][i]
        assert model.activation == theirs["activation_per_layer"][i]
        assert rule.name == theirs["optimizer"][i].lower()
        ours = (
            rule.learning_rate,
            rule.clipnorm,
            method.epochs,
            method.patience,
            method.positivity.initial,
        )
        keys = "learning_rate", "clipnorm", "epochs", "stopping_patience", "initial"
        assert list(ours) == [theirs[key][i] for key in keys]

    longer = {"hyperparameters.keep": ["method.epochs"], "method.epochs": 1000, "method.n": 2}
    run = fit(card, tmp_path / "run", longer | {"method.vetoes.integrability": None})
    assert [trial["name"] for trial in run.summary["hyperparameters"]] == [
        t.name for t in best_trials(card)
    ]
    assert len(partonfit.load_set(run.set_folder)) == 3
