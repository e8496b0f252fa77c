"""A mistake is found before any table is computed, and leaves nothing behind."""

import os

import pytest
from toy_studies import NETWORK, SMALL

import partonfit
from partonfit import PartonfitError, load_card


@pytest.fixture(autouse=True)
def no_tables(monkeypatch, tmp_path):
    monkeypatch.delattr("partonfit.runs.problem.with_tables")
    monkeypatch.chdir(tmp_path)


def table(rows):
    with open("mine.csv", "w") as file:  # noqa: PTH123
        file.write("x,Q2,value,stat,corr a\n" + rows)
    return {"add": [{"dataset": "MINE", "path": "mine.csv", "observable": {"kind": "F2"}}]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0.1,20,0.4,0,0\n", "covariance of MINE is singular"),
        ("0.1,20,0.4,0.1,0.1\n" * 10_001, "largest block has 10001 correlated points, of MINE"),
        ("0.1,20,-5,0.1,0\n", "cannot be drawn positive: MINE"),
    ],
    ids=["singular", "large", "negative"],
)
def test_bad_data(rows, message):
    with pytest.raises(PartonfitError, match=message):
        partonfit.fit(NETWORK, "run", overrides=table(rows) | {"sampling.resample_negative": True})
    assert os.listdir() == ["mine.csv"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("job", "keys", "message"),
    [
        ("fit", {"t0": "NoSuchSet"}, "pdf fetch NoSuchSet"),
        ("fit", {"model": {"kind": "chebyshev", "free": ["uv_etta"]}}, "Did you mean uv_eta"),
        ("fit", {"model": {"kind": "absent.py:Mine"}}, "there is no .*absent.py"),
        ("fit", {"model": {"hidden": [1000] * 20}}, "the limit is 100,000"),
        ("fit", {"model": {"hidden": [300, 300]}, "method": {"n": 5000}}, "100,000,000 in all"),
        ("fit", {"method": {"n": 10_000}}, "9999"),
        ("fit", {"method": {"kind": "nested", "live": 100_000}}, "runs times live"),
        ("closure", {"closure": {"truth": "NoSuchSet"}}, "pdf fetch NoSuchSet"),
        ("hyperopt", {"hyperopt": {"space": {"width": [8, 1000]}}}, "hyperopt.space allows"),
        ("hyperopt", {"hyperopt": {"folds": 20, "replicas": 1000}}, "at most 10,000"),
    ],
)
def test_bad_cards(job, keys, message, tmp_path):
    with pytest.raises(PartonfitError, match=message):
        getattr(partonfit, job)(SMALL | keys, "run")
    assert not list(tmp_path.iterdir())


def test_bad_folders(tmp_path, monkeypatch):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(PartonfitError, match="notes is a file"):
        partonfit.fit(NETWORK, "notes/run")
    card = load_card(NETWORK)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root may write anywhere.
    with pytest.raises(PartonfitError, match="is not writable"):
        partonfit.fit(card, "fits/run")
