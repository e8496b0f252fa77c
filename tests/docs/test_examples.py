"""The manual's examples. All commands are parsed and all cards are loaded; fits are shrunk.

The tests of their own topics run the Python of the pages in `ELSEWHERE`.
"""

import ast
import inspect
import json
import re
from contextlib import chdir
from pathlib import Path

import matplotlib
import nbclient
import nbformat
import numpy as np
import pytest
import typer
from manual import PAGES, ROOT, blocks, commands, run_python

import partonfit
from partonfit.api.sources import default_folder
from partonfit.cli import app, main

SMALL = {
    "data": [
        "HERA_NC_300GEV_EP-SIGMARED",
        {"dataset": "BCDMS_NC_NOTFIXED_D_EM-F2", "variant": "legacy_dw"},
    ],
    "positivity": [],
    "integrability": [],
    "method.n": 4,
    "method.epochs": 400,
    "method.threshold_chi2": 1000,
    "method.vetoes": {"sigma": None, "integrability": None},
}
HERE = {
    "closure",
    "data",
    "drell-yan",
    "grids",
    "hyperopt",
    "likelihood",
    "pdfs",
    "qed",
    "run-folder",
}
ELSEWHERE = {"dis", "evolution", "models", "tutorial"}
ONLY_READ = {"cluster", "impact"}  # They need a batch system, or the files of a measurement.


def command(arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 0, arguments


def parsed(arguments):
    """Return the options of a command as the command line reads them, without running it."""
    found, rest = typer.main.get_command(app), list(arguments)
    while hasattr(found, "commands"):
        found = found.commands[rest.pop(0)]
    return found.make_context("partonfit", rest).params


def test_every_command_is_understood(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = [arguments for page in PAGES for arguments in commands(page)]
    assert len(shown) > 40
    for options in map(parsed, shown):
        if options.get("card") in partonfit.presets():
            partonfit.load_card(options["card"], options.get("overrides") or ())


def test_the_reference_lists_every_command():
    pages = PAGES["commands.md"].read_text("utf-8") + PAGES["pdfs.md"].read_text("utf-8")
    for name, found in typer.main.get_command(app).commands.items():
        for last in getattr(found, "commands", [name]):
            assert re.search(rf"^\|[^|]*`({name} )?{last}\b", pages, re.MULTILINE), (name, last)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")])
def test_every_card_loads(page, tmp_path):
    for text in blocks(page, "yaml"):
        if text.partition(":")[0] in partonfit.DatasetSpec.model_fields:
            continue  # A dataset's keys, shown without their card.
        for name in re.findall(r"(?:path|grid|kfactors): ([\w-]+\.[\w.]+)", text):
            (tmp_path / name).touch()
        (tmp_path / "card.yaml").write_text(text, "utf-8")
        partonfit.load_card(tmp_path / "card.yaml")


def test_every_page_with_python_is_tested():
    assert {
        Path(page).stem for page in PAGES if blocks(page, "python")
    } == HERE | ELSEWHERE | ONLY_READ


@pytest.fixture(scope="module")
def first_fit(tmp_path_factory):
    """Follow the first page with small fits, and stay in its folder."""
    fit = partonfit.fit

    def small_fit(card, out=None, *, n=None, overrides=(), **options):
        whole = partonfit.load_card(card, overrides)
        return fit(whole, out or default_folder(card), overrides=SMALL, **options)

    matplotlib.use("agg")
    with chdir(tmp_path_factory.mktemp("manual")), pytest.MonkeyPatch.context() as patch:
        patch.setattr(partonfit, "fit", small_fit)
        for arguments in commands("first-fit.md"):
            command(arguments)
        yield


def test_the_first_fit_and_its_folder(first_fit):
    assert Path("fits/dis-dy/lhapdf/dis-dy/dis-dy.info").is_file()
    assert "as116" in Path("comparison/report.html").read_text("utf-8")
    run = run_python("run-folder.md")["run"]
    for title, found in (("file", {p.name for p in run.folder.iterdir()}), ("key", run.summary)):
        text = PAGES["run-folder.md"].read_text("utf-8")
        table = re.search(rf"^\| {title}.*?\n(.*?)\n\n", text, re.DOTALL | re.MULTILINE)[1]
        cells = "".join(row.split("|")[1] for row in table.splitlines())
        assert set(re.findall(r"`([\w.]+)[^`]*`", cells)) <= set(found)


def test_chi2_and_predict(first_fit, capsys):
    for arguments in commands("commands.md"):
        command(arguments)
    assert "TOTAL" in capsys.readouterr().out
    assert len(Path("predictions.csv").read_text("utf-8").splitlines()) == 1 + 3089


def test_evaluating_a_set(first_fit):
    names = run_python("pdfs.md")
    assert names["gluon"].shape == (5, len(names["x"]))


def test_predicting_drell_yan(first_fit):
    assert run_python("drell-yan.md")["result"].prediction > 0


def test_loading_data():
    names = run_python("data.md")
    assert names["matrix"].shape == (len(names["pseudodata"]),) * 2


def test_predicting_a_grid(reference, monkeypatch):
    monkeypatch.chdir(reference / "grids")
    assert run_python("grids.md")["values"].shape == (7, 3, 1)


@pytest.mark.parametrize("page", sorted(ONLY_READ))
def test_programs_that_are_not_run_fit_the_signatures(page):
    for program in blocks(f"{page}.md", "python"):
        (call,) = (
            node
            for node in ast.walk(ast.parse(program))
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("partonfit.")
        )
        keywords = {keyword.arg: None for keyword in call.keywords}
        inspect.signature(getattr(partonfit, call.func.attr)).bind(*call.args, **keywords)


def test_the_notebook_is_stored_without_outputs():
    cells = json.loads((ROOT / "docs/notebook.ipynb").read_text("utf-8"))["cells"]
    assert not any(cell.get("outputs") for cell in cells)


@pytest.mark.slow
def test_the_notebook_fits_plots_and_predicts(tmp_path):
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert [sum(kind in data for data in shown) for kind in ("image/png", "text/html")] == [2, 4]
    assert partonfit.load_run(tmp_path / "fits/notebook").summary["t0_chi2_per_point"] < 1.4


@pytest.mark.slow
def test_the_likelihood(reference):
    exec(blocks("likelihood.md", "python")[0], names := {})
    assert names["slope"].shape == names["xf"].shape and np.isfinite(names["slope"]).all()


@pytest.mark.slow
def test_a_fit_with_qed(first_fit):
    command(commands("qed.md")[0])
    assert run_python("qed.md")["pdf"].xf(0.1, 100.0, "photon")[0] > 0


@pytest.mark.slow
def test_a_closure_test(reference, first_fit, monkeypatch):
    closure = partonfit.closure

    def small_closure(*arguments, truth, **options):
        return closure(*arguments, truth=truth, fits=4, overrides=SMALL)

    monkeypatch.setattr(partonfit, "closure", small_closure)
    assert run_python("closure.md")["study"].summary["bias_variance_ratio"] > 0


@pytest.mark.slow
def test_a_scan(first_fit, monkeypatch):
    hyperopt = partonfit.hyperopt
    space = dict.fromkeys(("layers", "width", "activation", "optimizer")) | {"epochs": [200, 400]}

    def small_scan(*arguments, **options):
        return hyperopt(
            *arguments, trials=1, folds=2, replicas=4, overrides=SMALL | {"hyperopt.space": space}
        )

    monkeypatch.setattr(partonfit, "hyperopt", small_scan)
    run_python("hyperopt.md")
    assert Path("scan/best.yaml").is_file()
