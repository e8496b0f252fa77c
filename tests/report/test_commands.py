"""The tutorial, and the commands that take its fit further."""

import csv
import re
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import browser
import matplotlib
import numpy as np
import pytest
from toy_grids import write_grid
from toy_pdfs import toy

import partonfit
from partonfit.cli import main
from partonfit.data import load_data
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report.comparison import Compared, card_differences
from partonfit.report.page import Table
from partonfit.report.replica_views import replica_blocks
from partonfit.statistics.combined_data import CombinedData

NEW_DATA = {"data": ["HERA_CC_318GEV_EM-SIGMARED"], "positivity": [], "integrability": []}


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    text = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
    names = {"folder": tmp_path_factory.mktemp("tutorial")}
    matplotlib.use("agg")
    with chdir(names["folder"]):
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    return names


@pytest.fixture(scope="module")
def run(tutorial):
    return partonfit.load_run(tutorial["folder"] / "fits/tutorial")


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_tutorial_gives_the_z_cross_section(tutorial):
    pdf, sigma = tutorial["pdf"], tutorial["sigma"]
    # Measured: 1.97 nb into one lepton pair, so 58 nb, of which leading order gives four fifths.
    assert 44 < pdf.central(sigma) < 53
    assert 0.002 < pdf.error(sigma) / pdf.central(sigma) < 0.1
    assert (tutorial["folder"] / "z.pdf").read_bytes().startswith(b"%PDF")


def test_the_tutorial_ends_in_a_prediction_with_cuts(tutorial, run):
    z, candles = tutorial["z"], table(run.folder / "tables/standard-candles.csv")
    total = next(float(row["value"]) for row in candles if row["candle"] == "Z")
    assert 1950 < total < 2200  # 1970 pb are measured at 13 TeV, and 13.6 TeV add 5%.
    assert 0.3 < z.prediction[0] / total < 0.4
    orders = {row["dataset"]: row["order"] for row in table(run.folder / "tables/orders.csv")}
    assert orders == run.summary["orders"] and set(orders.values()) == {"NNLO", "NLO"}
    assert run.caveat is None


def test_the_report_opens_in_a_browser(run):
    names = browser.sound_figures(run.folder)
    assert {"explorer", "overview", *(f"data-{m.name}" for m in run.measurements)} < names
    assert (run.folder / "report.html").stat().st_size < 8e6


def test_the_report_agrees_with_the_chi2_command(run):
    expected = partonfit.chi2(run.card, run.folder).rows[:-1]
    found = table(run.folder / "tables/chi2-by-dataset.csv")
    assert [(row["dataset"], int(row["points"])) for row in found] == [row[:2] for row in expected]
    assert [float(row["χ²/N"]) for row in found] == pytest.approx(
        [r[2] for r in expected], rel=2e-3
    )
    assert len(table(run.folder / "tables/data-and-theory.csv")) == run.summary["ndata"]


def test_the_summary_names_the_worst_dataset(run):
    rows = partonfit.chi2(run.card, run.folder).rows[:-1]
    sigmas = {name: (chi2 - 1) * np.sqrt(n / 2) for name, n, chi2, *_ in rows}
    worst = table(run.folder / "tables/worst-datasets.csv")[0]
    assert worst["dataset"] == max(sigmas, key=sigmas.get)
    assert float(worst["σ from 1"]) == pytest.approx(max(sigmas.values()), abs=0.05)


@pytest.mark.slow
def test_every_figure_is_saved_on_request(run, tmp_path):
    copy = shutil.copytree(run.folder, tmp_path / "run")
    assert command("report", copy, "--figures", "pdf") == 0
    saved = [{path.stem for path in copy.glob(f"figures/*.{kind}")} for kind in ("svg", "pdf")]
    assert saved == [browser.sound_figures(copy) - {"explorer"}] * 2


def test_results_show_themselves_in_a_notebook(run, tmp_path):
    named = replace(run.ensemble, name="<b>$x")
    results = named, partonfit.chi2(run.card, run), partonfit.predict(run.card, run), run
    page = tmp_path / "notebook.html"
    page.write_text('<meta charset="utf-8">' + "".join(r._repr_html_() for r in results), "utf-8")
    with browser.opened(page) as tab:
        text = tab.run("document.body.innerText")
        assert tab.run("document.images[0].naturalWidth") > 0
        frame = "const frame = frames[0].document;"
        tab.run(frame + "frame.querySelector('td a').click()")
        assert tab.run(frame + "frame.querySelector('details[open] figure').id").startswith(
            "figure-data"
        )
        assert not tab.console
    assert "<b>$x" in text and f"({run.summary['ndata']} rows)" in text
    assert f"TOTAL\t{run.summary['ndata']}\t{results[1].total.chi2_per_point:.5g}" in text


def test_vetoed_replicas_are_listed_with_their_reason(run):
    arrays = dict(run.arrays)
    arrays["replica_veto"] = np.array(["", "diverged", *[""] * (len(arrays["replica_veto"]) - 2)])
    (vetoes,) = (block for block in replica_blocks(arrays) if isinstance(block, Table))
    assert [(row[0], row[2]) for row in vetoes.rows] == [(2, "diverged")]


def test_a_run_is_compared_with_sets_of_other_error_types(run, tmp_path):
    assert command("pdf", "hessian", run.folder, "-n", 9, "-o", tmp_path / "tutorial") == 0
    sets = run.folder, tmp_path / "tutorial", run.folder / "3"
    assert command("compare", *sets, "-o", tmp_path / "page") == 0
    fit, hessian, member = table(tmp_path / "page/tables/chi2-by-data.csv")
    assert [row["set"] for row in (fit, hessian, member)] == [
        "tutorial (1)",
        "tutorial (2)",
        "tutorial/3",
    ]
    assert float(fit["χ²/N"]) == pytest.approx(run.summary["chi2_per_point"])
    assert float(hessian["χ²/N"]) == pytest.approx(float(fit["χ²/N"]), rel=1e-3)
    assert float(hessian["φ"]) == pytest.approx(float(fit["φ"]) / np.sqrt(0.9), rel=0.02)
    assert float(member["φ"]) == 0
    assert float(table(tmp_path / "page/tables/distances.csv")[0]["central values"]) < 1e-3
    assert "luminosities-shift" in browser.sound_figures(tmp_path / "page")


def test_compare_never_writes_over_other_work(run, tmp_path):
    (tmp_path / "notes.txt").touch()
    for folder, message in ((run.folder, "holds a run"), (tmp_path, "other files")):
        with pytest.raises(PartonfitError, match=message):
            partonfit.compare([run, run], folder, overwrite=True)
    with pytest.raises(PartonfitError, match="1 to 7"):
        partonfit.compare([run] * 8, tmp_path / "new")


def test_card_differences_name_each_key_and_dataset(run):
    other = partonfit.load_card(
        run.card, {"theory.alphas": 0.12, "remove": ["HERA_CC_318GEV_EM-SIGMARED"]}
    )
    (found,) = card_differences([Compared(toy(name="a"), run.card), Compared(toy(name="b"), other)])
    assert list(found.rows) == [
        ("theory.alphas", "0.118", "0.12"),
        ("data: HERA_CC_318GEV_EM-SIGMARED", '{"variant": "legacy"}', ""),
    ]


def test_an_n3fit_folder_is_evolved(reference, tmp_path):
    folder = shutil.copytree(
        reference / "n3fit_dis", tmp_path / "fit", copy_function=shutil.copyfile
    )
    log = folder / "nnfit/replica_7/n3fit_dis.json"
    log.write_text(log.read_text().replace("POS_PASS", "POS_VETO"))
    ensemble, published = partonfit.open_set(folder), partonfit.open_set("NNPDF40_nnlo_as_01180")
    assert len(ensemble) == 30
    assert ensemble.xf(0.01, 100, "g")[0] == pytest.approx(
        published.xf(0.01, 100, "g")[0], rel=0.03
    )
    card = {"data": ["HERA_CC_318GEV_EP-SIGMARED"], "theory": {"id": 40000000}}
    assert partonfit.chi2(card, folder) == partonfit.chi2(card, ensemble)


def test_a_run_serves_as_a_set(run):
    assert partonfit.chi2(run.card, run).total.chi2_per_point == pytest.approx(
        run.summary["chi2_per_point"], rel=1e-3
    )
    assert all(finding.passed for finding in partonfit.check_set(run))
    with pytest.raises(partonfit.PartonfitError, match="Give a card as a name"):
        partonfit.chi2(run, run)


def test_show_and_check(run, tmp_path, capsys):
    assert command("pdf", "show", run.folder, "--x", 0.01) == 0
    assert f"{run.ensemble.xf(0.01, 100, 'g')[0]:.4g} ±" in capsys.readouterr().out
    assert command("pdf", "check", run.folder) == 0
    assert command("pdf", "check", partonfit.write_set(toy(), tmp_path / "toy")) == 1
    assert re.search("momentum at 100 GeV +FAILED", capsys.readouterr().out)


def test_conversions_write_sets_of_the_size_asked_for(tmp_path, capsys):
    source = partonfit.write_set(toy(20, ErrorRule("hessian", 90)), tmp_path / "hessian")
    assert command("pdf", "replicas", source, "-n", 30, "-o", tmp_path / "many") == 0
    compress = ("pdf", "compress", tmp_path / "many", "-n", 5, "-o", tmp_path / "few")
    assert [command(*compress), command(*compress), command(*compress, "--overwrite")] == [0, 2, 0]
    assert [len(partonfit.load_set(tmp_path / name)) for name in ("many", "few")] == [31, 6]
    assert "--overwrite" in capsys.readouterr().err


def test_reweighting_uses_each_replicas_chi2(run, tmp_path):
    card = partonfit.load_card(run.card, NEW_DATA)
    with pytest.warns(PartonfitWarning) as caught:
        result = partonfit.reweight(run.folder, card)
    assert re.search("count twice.*too few", " ".join(str(w.message) for w in caught))
    data = CombinedData(load_data(card.data))
    members = partonfit.predict(card, run.folder).members
    chi2 = replace(data, t0=members[0]).chi2(members[1:])
    np.testing.assert_allclose(np.log(result.weights / result.weights[0]), (chi2[0] - chi2) / 2)
    written = partonfit.load_set(result.write(tmp_path / "new", 50))
    gluon = run.ensemble.xf(0.1, 10, "g")[1:]
    assert written.xf(0.1, 10, "g")[0] == pytest.approx(
        result.weights @ gluon, abs=gluon.std() / 10
    )
    assert len(table(tmp_path / "new/new_weights.csv")) == 10


def test_a_grid_is_predicted_as_pineappl_does(run, tmp_path):
    from pineappl.grid import Grid

    path, pdf = write_grid(tmp_path / "toy.pineappl.lz4"), run.ensemble
    files = "-o", tmp_path / "bins.csv", "--correlations", tmp_path / "rho.csv"
    assert command("predict", path, "--pdf", run.folder, *files) == 0
    grid = Grid.read(path)

    def pineappl(number, scales):
        member = pdf.member(number)
        xf = lambda pid, x, q2: member.xf(x, q2**0.5, pid)[0]  # noqa: E731
        alphas = lambda q2: member.alphas(q2**0.5)[0]  # noqa: E731
        return grid.convolve(grid.convolutions[:1], [xf], alphas, xi=scales).reshape(2, -1)

    members = np.array([pineappl(number, [(1, 1, 1)])[:, 0] for number in range(len(pdf))])
    ratios = [(r, f, 1) for r in (0.5, 1, 2) for f in (0.5, 1, 2) if 0.5 <= r / f <= 2]
    rows = table(tmp_path / "bins.csv")
    for key, expected in {
        "prediction": members[0],
        "pdf_error": members[1:].std(axis=0, ddof=1),
        "scale_down": members[0] - pineappl(0, ratios).min(axis=1),
        "scale_up": pineappl(0, ratios).max(axis=1) - members[0],
    }.items():
        assert [float(row[key]) for row in rows] == pytest.approx(expected, rel=1e-8, abs=1e-12)
    curve = [r for r in table(tmp_path / "rho.csv") if (r["bin"], r["flavour"]) == ("1", "ubar")]
    xf = pdf.xf([float(row["x"]) for row in curve], 100, -2)
    rho = np.corrcoef(members[1:, 1], xf[1:].T)[0, 1:]
    assert [float(row["correlation"]) for row in curve] == pytest.approx(rho, abs=1e-6)
    assert float(rows[1]["rho_ubar"]) == pytest.approx(max(rho, key=abs), abs=0.005)
    assert command("predict", path, "--pdf", run.folder, "--order", "NNLO") == 2
    assert command("predict", "dis", "--pdf", run.folder, "--order", "LO") == 2
