"""`fit`, `predict`, `chi2`, `data` and `theory`, as a user runs them."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from toy_pdfs import toy
from toy_studies import NETWORK, SMALL

import partonfit
from partonfit.cli import main

pytestmark = pytest.mark.filterwarnings("always::partonfit.errors.PartonfitWarning")
NNPDF40 = "NNPDF40_nnlo_as_01180"


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code, *capsys.readouterr()


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return partonfit.fit(NETWORK, tmp_path_factory.mktemp("fits") / "small fit", n=4)


def test_the_run_folder_is_whole_and_free_of_pickles(fitted):
    folder = fitted.folder
    summary = json.loads((folder / "summary.json").read_text())
    assert (summary["format"], summary["members"], summary["t0"]) == (2, 4, "iterated")
    assert summary["ndata"] == sum(m.ndata for m in partonfit.load_run(folder).measurements)
    assert summary["replica_epochs"] == fitted.arrays["replica_epochs"].sum() > 0
    assert 0 < summary["seconds"]["training"] <= summary["seconds"]["total"]
    assert len(list((folder / "lhapdf" / "small fit").glob("*.dat"))) == 5
    assert "χ²" in (folder / "report.html").read_text()
    for file in folder.rglob("*.npz"):
        with np.load(file, allow_pickle=False) as arrays:
            assert all(array.dtype != object for array in arrays.values())


def test_chi2_of_the_exported_set_is_that_of_the_summary(fitted):
    total = partonfit.chi2(fitted.folder, fitted.folder).total
    assert total.chi2_per_point == pytest.approx(fitted.summary["chi2_per_point"], rel=1e-4)
    predictions = partonfit.predict(fitted.folder, fitted.folder)
    np.testing.assert_allclose(predictions.members, fitted.predictions, rtol=1e-4)
    np.testing.assert_allclose(
        predictions.pdf_error, fitted.predictions[1:].std(axis=0, ddof=1), rtol=1e-2
    )


def test_the_iterated_t0_is_close_to_the_data(fitted):
    likelihood = fitted.likelihood(t0=True)
    assert likelihood.chi2(likelihood.t0) / likelihood.ndata < 1.3


def test_the_saved_card_repeats_the_fit(fitted, tmp_path, capsys):
    status, out, _ = run(capsys, "fit", fitted.folder / "card.yaml", "-o", tmp_path / "again")
    assert status == 0
    assert "built-in DIS theory" in out
    assert "leave open the gluon" in out and "dis-dy" in out
    assert np.array_equal(partonfit.load_run(tmp_path / "again").arrays["xf"], fitted.arrays["xf"])


def test_nothing_is_overwritten_unasked(fitted, tmp_path, capsys):
    before = (fitted.folder / "summary.json").read_bytes()
    status, _, error = run(capsys, "fit", fitted.folder, "--set", "seed=2", "-o", fitted.folder)
    assert status == 2
    assert "--overwrite" in error
    assert (fitted.folder / "summary.json").read_bytes() == before
    (tmp_path / "thesis.tex").write_text("mine")
    assert run(capsys, "fit", fitted.folder, "-o", tmp_path, "--overwrite")[0] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_predict_and_chi2_match_validphys(reference, tmp_path, capsys):
    card = reference / "cards/dis.yaml"
    status, _, notes = run(capsys, "chi2", card, "--pdf", NNPDF40, "-o", tmp_path / "chi2.csv")
    assert status == 0
    assert "theory_40000000" in notes
    expected = {row["dataset"]: row for row in rows(reference / "expected/chi2.csv")}
    ours = rows(tmp_path / "chi2.csv")
    assert (len(ours), ours[-1]["dataset"]) == (18, "TOTAL")
    for row in ours:
        wanted = expected[row["dataset"].replace("TOTAL", "TOTAL_dis")]
        assert list(row) == list(wanted)
        for key in list(row)[1:]:
            assert float(row[key]) == pytest.approx(float(wanted[key]), rel=1e-5)

    assert run(capsys, "predict", card, "--pdf", NNPDF40, "-o", tmp_path / "p.csv")[0] == 0
    ours = rows(tmp_path / "p.csv")
    assert list(ours[0]) == ["dataset", "index", "data", "prediction", "pdf_error"]
    assert len(ours) == 2257
    for row, wanted in zip(ours, rows(reference / "expected/predictions.csv"), strict=False):
        assert (row["dataset"], row["index"]) == (wanted["dataset"], wanted["index"])
        assert float(row["prediction"]) == pytest.approx(float(wanted["prediction"]), rel=1e-5)


def test_a_warning_is_printed_once_and_no_input_is_written_over(tmp_path, capsys):
    pdf = partonfit.write_set(toy(OrderQCD=2), tmp_path / "toy")
    table, card, out = (tmp_path / name for name in ("mine.csv", "card.yaml", "out.csv"))
    table.write_text("x,Q2,value,stat\n0.1,20,0.4,0.02\n")
    mine = {"dataset": "MINE", "path": str(table), "observable": {"kind": "F2"}}
    card.write_text(json.dumps(SMALL | {"data": [mine]}))
    for _ in range(2):
        status, _, notes = run(capsys, "chi2", card, "--pdf", pdf, "-o", out)
        assert (status, notes.count("does not match")) == (0, 1)
        assert "Evolution: the theory's, from toy at 1.65 GeV" in notes

    before = {path: path.read_bytes() for path in (table, card, pdf / "toy.info", out)}
    for path in before:
        for command in (["predict", card, "--pdf", pdf], ["distances", pdf, pdf]):
            status, _, error = run(capsys, *command, "-o", path)
            assert status == 2 and f"{path} exists" in error
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_weight_enters_the_fit_but_not_the_experimental_chi2(fitted, tmp_path):
    card = partonfit.load_card(fitted.card, {"data": SMALL["data"][:1], "t0": str(fitted.folder)})
    heavy = partonfit.load_card(card, {"data": [SMALL["data"][0] | {"weight": 4}]})
    plain, weighted = (partonfit.chi2(each, fitted.folder).total for each in (card, heavy))
    assert weighted.chi2_per_point == pytest.approx(plain.chi2_per_point)
    assert weighted.t0_chi2_per_point == pytest.approx(4 * plain.t0_chi2_per_point)

    labels = {"authors": "A. Student", "set_index": 9100000, "method.tolerance": 2}
    form = {"model": {"kind": "linear", "pdf": str(fitted.folder), "components": 1}}
    run = partonfit.fit(heavy, tmp_path, overrides=form | {"method.kind": "hessian"} | labels)
    expected = partonfit.chi2(card, run.folder).total.chi2_per_point
    assert run.summary["chi2_per_point"] == pytest.approx(expected, rel=1e-3)
    (row, *_) = rows(next(tmp_path.glob("tables/*dataset*.csv")))
    assert float(row["χ²/N"]) == pytest.approx(expected, rel=1e-3)
    info = partonfit.load_set(run.set_folder).info
    assert (info["Authors"], info["SetIndex"], info["Tolerance"]) == ("A. Student", 9100000, 2)


def test_a_theory_beyond_our_evolution_predicts_but_does_not_fit(reference, tmp_path, capsys):
    folder = tmp_path / "qed"
    folder.mkdir()
    (folder / "fastkernel").symlink_to(reference / "theories/theory_40000000/fastkernel")
    card = dict(partonfit.show_theory(40000000).card) | {"QED": 1, "alphas": 0.12}
    (folder / "theory.yaml").write_text(json.dumps(card))
    (tmp_path / "card.yaml").write_text(
        "data: [{dataset: SLAC_NC_NOTFIXED_P_EM-F2, variant: legacy}]\ntheory: {path: qed}"
    )
    status, out, notes = run(capsys, "chi2", tmp_path / "card.yaml", "--pdf", NNPDF40)
    assert status == 0
    assert "TOTAL" in out
    assert "does not match" in notes
    status, _, error = run(capsys, "fit", tmp_path / "card.yaml", "-o", tmp_path / "run")
    assert status == 2
    assert "QED" in error
    assert not (tmp_path / "run").exists()


def test_the_global_preset_lists_all_its_missing_tables(reference, tmp_path, capsys):
    status, _, error = run(capsys, "fit", "global", "-o", tmp_path / "run")
    assert status == 2
    for needed in (
        "CHORUS_CC_NOTFIXED_PB_NU",
        "LHCB_Z0_13TEV",
        "POS_2P24GEV_DYU",
        "theory fetch 40000000",
    ):
        assert needed in error


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["fit", "dsi"], "dis"),
        (["fit", "--set", "method.epoch=5"], "epochs"),
        (["fit", "-n", "0"], "method.n"),
        (["chi2", "dis", "--pdf", "NoSuchSet"], "pdf fetch NoSuchSet"),
        (["data", "show", "HERA_NC_318GEV_EP-SIGMA"], "EP-SIGMARED"),
        (["theory", "show", "123456789"], "123456789"),
    ],
)
def test_a_mistake_gets_one_message(arguments, named, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, error = run(capsys, *arguments)
    assert (status, out, error.count("error: ")) == (2, "", 1)
    assert named in error
    assert not list(tmp_path.iterdir())


def test_data_and_theories_can_be_browsed(capsys):
    assert "BCDMS_NC_NOTFIXED_P_EM-F2" in run(capsys, "data", "list", "bcdms")[1]
    shown = run(capsys, "data", "show", "SLAC_NC_NOTFIXED_P_EM-F2", "--variant", "legacy")[1]
    assert "Points: 211" in shown
    assert "FONLL-C" in run(capsys, "theory", "show", "40000000")[1]


def test_help_imports_nothing_heavy():
    code = "import sys, partonfit.cli; print(*{'jax', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_every_public_name_resolves():
    assert all(callable(getattr(partonfit, name)) for name in partonfit.__all__)
