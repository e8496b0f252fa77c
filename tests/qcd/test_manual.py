"""The Python examples of the pages on evolution and DIS."""

import pytest
from manual import run_python


def test_the_evolution_example(reference, monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(reference / "lhapdf"))
    names = run_python("evolution.md")
    assert names["xf"].shape == (3, 2, 14, 196)
    assert names["alphas"](names["settings"], 91.2) == pytest.approx(0.117)


def test_the_dis_example():
    names = run_python("dis.md")
    assert names["kernel"].weights.shape == (1, 9, 50)
    assert names["builtin"].tables([], names["settings"]) == []
