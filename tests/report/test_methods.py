import csv
from xml.etree import ElementTree

import browser
import numpy as np
import pytest
from matplotlib.path import Path

from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report.page import Section, write_page
from partonfit.report.parameter_views import contours, parameter_blocks

NAMES = np.array(["a", "$b$", "c"])
COMMON = {
    "parameter_names": NAMES,
    "parameter_ranges": np.tile([-5.0, 5], (3, 1)),
    "best_parameters": np.zeros(3),
}


def drawn(folder, *arguments):
    write_page(folder, "", [Section("Method", parameter_blocks(*arguments))], figure_format="svg")
    assert browser.sound_figures(folder) == {path.stem for path in folder.glob("figures/*")}
    tables = {}
    for path in folder.glob("tables/*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            tables[path.stem] = list(csv.DictReader(file))
    return tables, {
        path.stem: [node.text for node in ElementTree.parse(path).iterfind(".//{*}text")]
        for path in folder.glob("figures/*.svg")
    }


def test_a_hessian_fit_shows_its_eigenvectors_and_tolerances(tmp_path):
    steps = np.diag([1.0, 2, 3])
    arrays = COMMON | {
        "parameters": np.vstack([np.zeros(3), *(sign * s for s in steps for sign in (1, -1))]),
        "eigenvalues": np.array([-1e-3, 10, 1e4]),
        "eigenvectors": np.array([[0, 0.6, 0.8], [0, -0.8, 0.6], [1, 0, 0]]),
        "tolerances": np.array([[1.0, 2], [3, 4], [5, 6]]),
        "limits": np.array([["NMC", "HERA"]] * 3),
        "flat": np.array([True, False, False]),
    }
    summary = {"tolerance": "dynamic", "flat_directions": [], "active_constraints": {"F2C": 2}}
    tables, figures = drawn(tmp_path, arrays, summary, ErrorRule("hessian"))
    first = list(tables["eigenvectors"][0].values())
    assert first == ["1", "-0.001", "c (64%), $b$ (36%)", "1.0", "2.0", "NMC", "HERA", "yes"]
    assert [row["value"] for row in tables["method"]] == ["F2C: 2", "dynamic", "none"]
    assert [float(row["error"]) for row in tables["parameters"]] == pytest.approx([1, 2, 3])
    assert "$b$" in figures["eigenvectors"]


def test_a_bayesian_fit_shows_its_corner_plot_and_evidence(tmp_path):
    samples = np.random.default_rng(0).normal([1, 2, 3], 0.1, (2000, 3))
    volume = np.linspace(0, -20, 50)
    curve = np.stack([volume, -np.exp(volume / 2 + 7), np.exp(-((volume + 12) ** 2))], axis=1)
    arrays = COMMON | {
        "parameters": samples[:5],
        "posterior_samples": samples,
        "nested_curve": curve,
    }
    tables, figures = drawn(tmp_path, arrays, {"log_evidence": -12.5}, ErrorRule())
    assert tables["method"] == [{"quantity": "ln Z, the evidence", "value": "-12.5"}]
    assert [float(row["error"]) for row in tables["parameters"]] == pytest.approx(
        [0.1] * 3, rel=0.05
    )
    assert figures["corner"].count("$b$") == 3
    assert "nested-sampling" in figures


def test_the_contours_hold_68_and_95_percent():
    pairs = np.random.default_rng(1).multivariate_normal([3, 0], [[4, 1.9], [1.9, 1]], 8000)
    held = {"68%": 0, "95%": 0}
    for polygon in contours(pairs[:4000]):
        held[polygon.label] += (
            Path(np.c_[polygon.x, polygon.y]).contains_points(pairs[4000:]).mean()
        )
    assert held == pytest.approx({"68%": 0.68, "95%": 0.95}, abs=0.03)
