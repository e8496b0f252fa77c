"""Scans from a card to a folder. One compiled network serves nearly all of them."""

import json
import pickle

import browser
import numpy as np
import pytest
from toy_studies import HERA_EM, HERA_EP, NETWORK, SLAC_D, SLAC_P, kill_at

import partonfit
from partonfit import PartonfitError, dump_card, load_card
from partonfit.cli import main
from partonfit.studies import hyperopt
from partonfit.studies.folds import score_trial

pytestmark = pytest.mark.filterwarnings("ignore:toy does not match")
RUN_TIME_SPACE = dict.fromkeys(("layers", "width", "activation")) | {
    "optimizer": [{"name": "nadam", "learning_rate": [1e-3, 3e-2]}],
    "epochs": [200, 400],
}


@pytest.fixture(scope="module")
def card(toy_set):
    block = {"trials": 13, "folds": 2, "replicas": 4, "space": RUN_TIME_SPACE, "parallel": 2}
    block["candidates"] = {"<b>short</b>": {"method": {"epochs": 30}}}
    return load_card(NETWORK | {"t0": toy_set, "hyperopt": block})


def run(card, folder, workers=1, **keys):
    card = load_card(card, {"hyperopt": keys})
    return hyperopt.run_scan(card, folder, id, workers=workers, overwrite=False)


@pytest.fixture(scope="module")
def scan(card, tmp_path_factory):
    return run(card, tmp_path_factory.mktemp("scan"))


def test_the_scan_ranks_its_trials_and_ends_with_a_card(scan, card):
    names = [trial.name for trial in scan.trials]
    assert names[:3] == ["default", "candidate <b>short</b>", "trial 1"] and len(names) == 15
    assert scan.ranking.index(scan.trials[1]) > scan.ranking.index(scan.trials[0])
    assert [t.cost for t in scan.ranking] == sorted(t.cost for t in scan.trials)
    assert sorted(name for fold in scan.folds for name in fold) == sorted(
        spec.dataset for spec in card.data
    )
    for trial in scan.trials[2:]:
        assert 200 <= trial.settings["epochs"] <= 400 and trial.card.model == card.model
    best = load_card(scan.folder / "best.yaml")
    assert best == scan.best and best.hyperopt is None and best.data == card.data


def test_a_fit_worse_than_the_default_is_penalised(scan):
    default, short = scan.trials[:2]
    assert default.loss.value == default.scores["logp"].mean()
    excess = short.scores["fitted_chi2"].mean() - default.scores["fitted_chi2"].mean()
    margin = np.sqrt(2 / ((33 + 34 + 39 + 42) / 2))
    penalty = short.loss.value - short.scores["logp"].mean()
    assert penalty == pytest.approx(100 * (excess - margin)) and penalty > 0


def test_a_killed_scan_with_two_workers_ends_the_same(scan, card, tmp_path, capsys):
    path, folder = tmp_path / "card.yaml", tmp_path / "killed"
    path.write_text(dump_card(card))
    kill_at(["hyperopt", path, "--trials", 9], folder, "trial_*.npz")
    with pytest.raises(SystemExit, match="0"):
        main(["hyperopt", str(path), "--workers", "2", "-o", str(folder)])
    assert "best.yaml" in capsys.readouterr().out
    trials = json.loads((folder / "summary.json").read_text())["trials"]
    assert trials == json.loads((scan.folder / "summary.json").read_text())["trials"]
    assert "<b>short" not in (folder / "report.html").read_text("utf-8")
    assert browser.sound_figures(folder) == {"history", "settings"}


def test_another_loss_trains_nothing_again(scan, card, tmp_path, monkeypatch):
    first = run(card, tmp_path, trials=0)
    monkeypatch.delattr(hyperopt, "score_trial")
    again = run(card, tmp_path, trials=0, loss="chi2p")
    assert again.trials[0].loss.value == first.trials[0].scores["chi2p"].mean()


@pytest.mark.parametrize("split", ["diagonal", "points"])
def test_a_fold_never_sees_its_own_data(card, tmp_path, monkeypatch, split):
    calls = []
    monkeypatch.setattr(hyperopt, "score_trial", lambda *a: calls.append(a) or score_trial(*a))
    card = load_card(card, {"method.split": split})
    both = {"datasets": [SLAC_P], "overfit": True}
    scan = run(card, tmp_path, trials=0, folds=[[SLAC_P], both])
    folds, *settings = pickle.loads(pickle.dumps(calls[0]))
    values = folds.likelihood.data.central.copy()
    values[: folds.likelihood.data.measurements[0].ndata] *= 1.5
    spoilt = hyperopt.replace(folds, likelihood=folds.likelihood.with_data(values))
    logp = score_trial(spoilt, *settings)["scores"][0, :, 0]
    assert logp[0] == pytest.approx(scan.trials[0].scores["logp"][0], rel=1e-6)
    assert abs(logp[1] - scan.trials[0].scores["logp"][1]) > 0.01


def test_held_out_data_stay_out_of_the_scan(card, tmp_path):
    scan = partonfit.hyperopt(card, tmp_path, trials=2, held_out=[HERA_EM])
    assert sorted(name for fold in scan.folds for name in fold) == [HERA_EP, SLAC_D, SLAC_P]
    assert np.isfinite([scan.summary["held_out"][k]["logp"] for k in ("default", "best")]).all()
    assert scan.best.data == card.data


def test_every_sampled_setting_is_a_valid_card_within_the_space(card, tmp_path, monkeypatch):
    def fake(folds, network, method):
        miss = abs(np.log(method.optimizer.learning_rate / 1e-3))
        return {"scores": np.full((2, 2, 7), miss), "vetoes": np.array([""]), "epochs": np.array(0)}

    monkeypatch.setattr(hyperopt, "score_trial", fake)
    card = load_card(card, {"hyperopt": None, "model.activation": ["elu"]})
    space = {"dropout": [0, 0.1], "positivity_initial": [1, 9], "activation": None}
    trials = run(card, tmp_path, trials=40, space=space, chi2_limit=None).trials[1:]
    for key, values in {"optimizer": {"nadam", "adam"}, "dropout": {0, 0.1}}.items():
        assert {trial.settings[key] for trial in trials} == values
    assert {trial.settings["activation"] for trial in trials} == {("elu",) * n for n in (1, 2, 3)}
    costs = [trial.cost for trial in trials]
    assert np.median(costs[-15:]) < np.median(costs[:10]) / 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"hyperopt.folds": 5}, "5 folds need as many datasets"),
        ({"hyperopt.folds": [[SLAC_P + "X"]]}, f"Did you mean {SLAC_P}"),
        ({"hyperopt.folds": [[SLAC_P, SLAC_D, HERA_EP, HERA_EM]]}, "holds every dataset"),
        ({"hyperopt.space.epochs": [5, 2]}, r"space\.epochs: give a range"),
        ({"hyperopt.candidates.a": {"model": {"hiden": [1]}}}, "Did you mean hidden"),
        ({"model.kind": "chebyshev", "method.kind": "hessian"}, "needs model.kind neural"),
        ({"closure.truth": "toy"}, "scans the real data"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(card, tmp_path, overrides, message):
    with pytest.raises(PartonfitError, match=message):
        partonfit.hyperopt(card, tmp_path / "out", overrides=overrides)
    assert not (tmp_path / "out").exists()


def test_a_scan_without_a_usable_trial_writes_no_card(card, tmp_path):
    with pytest.raises(PartonfitError, match="trials failed, the best because most replicas"):
        run(load_card(card, {"method.threshold_chi2": 1e-3}), tmp_path, trials=0)
    assert not (tmp_path / "best.yaml").exists()


@pytest.mark.slow
def test_the_winner_of_a_scan_of_architectures_can_be_fitted(card, tmp_path):
    space = {"layers": [1, 2], "width": [4, 8], "activation": ["tanh", "sigmoid"]}
    run(card, tmp_path / "scan", trials=2, space=space)
    fit = partonfit.fit(tmp_path / "scan/best.yaml", tmp_path / "fit")
    assert fit.summary["members"] == 10
