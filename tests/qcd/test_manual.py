"""The Python examples of the pages on evolution and DIS."""

import re
from pathlib import Path

import pytest


def run_example(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    names = {}
    exec(example, names)
    return names


def test_the_evolution_example(reference, monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(reference / "lhapdf"))
    names = run_example("evolution.md")
    assert names["xf"].shape == (3, 2, 14, 196)
    assert names["alphas"](names["settings"], 91.2) == pytest.approx(0.117)


def test_the_dis_example():
    names = run_example("dis.md")
    assert names["kernel"].weights.shape == (1, 9, 50)
    assert names["builtin"].tables([], names["settings"]) == []
