"""We replace or delete only files that we wrote, and mend those that were damaged."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from toy_pdfs import toy
from toy_runs import assert_same_members, fit

import partonfit
from partonfit import PartonfitError, load_card, load_run, write_set
from partonfit.cli import main
from partonfit.report.page import Section, Table, write_page
from partonfit.runs.fitting import run_fit
from partonfit.runs.folder import claim

pytestmark = pytest.mark.filterwarnings("ignore:toy does not match")
OTHER_JOB = {"card": "a" * 64, "version": "1"}
MINE = [
    "notes.txt",
    "best.yaml",
    "failed.txt",
    ".next-steps/plan.txt",
    "figures/mine.svg",
    "tables/mine.csv",
    "checkpoints/mine.npz",
    "lhapdf/README",
    "lhapdf/run/README",
]


def short_report(run):
    table = Table(f"members_{run.summary['members']}", "", ["members"], [[run.summary["members"]]])
    write_page(run.folder, f"Fit {run.ensemble.name}", [Section("All", [table])])


def refit(card, folder, overrides=(), *, overwrite=False):
    return run_fit(load_card(card, overrides), folder, short_report, overwrite=overwrite)


@pytest.fixture(scope="module")
def card(network):
    return load_card(network, {"method.n": 3})


@pytest.fixture(scope="module")
def original(card, tmp_path_factory):
    return refit(card, tmp_path_factory.mktemp("original") / "run").folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def unlist(folder):
    """Make a folder as the first release wrote it."""
    for name in ("written.json", "checkpoints/.names"):
        (folder / name).unlink()


def add(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("change", [{"method.n": 4}, {"method.n": 2, "seed": 2}])
def test_a_users_files_outlive_extension_and_replacement(change, listed, card, run):
    if not listed:
        unlist(run)
    add(run, MINE)
    other = contents(write_set(toy(), run / "lhapdf/another"))
    new = refit(card, run, change, overwrite="seed" in change)
    assert all((run / name).read_text() == "mine" for name in MINE)
    assert contents(run / "lhapdf/another") == other
    n = change["method.n"]
    assert len(load_run(run).ensemble) == len(list(new.set_folder.glob("*.dat"))) == n + 1
    assert {path.name for path in run.glob("tables/*")} == {"mine.csv", f"members_{n}.csv"}
    assert len(list(run.glob("checkpoints/replica_*"))) == n
    assert not (run / "set-aside").exists()


@pytest.mark.parametrize("listed", [True, False])
def test_a_renamed_run_knows_its_own_set(listed, card, run):
    if not listed:
        unlist(run)
    write_set(toy(), run / "lhapdf/another")
    moved = run.rename(run.with_name("moved"))
    assert load_run(moved).ensemble.name == "run"
    refit(card, moved, {"method.n": 4})
    assert {path.name for path in moved.glob("lhapdf/*")} == {"another", "moved"}


def test_a_users_file_in_the_way_stops_the_report(card, run):
    add(run, ["tables/members_4.csv"])
    with pytest.raises(PartonfitError, match=r"members_4\.csv is in the way"):
        refit(card, run, {"method.n": 4})
    assert (run / "tables/members_4.csv").read_text() == "mine"
    (run / "tables/members_4.csv").unlink()
    assert (refit(card, run, {"method.n": 4}).folder / "report.html").is_file()


@pytest.mark.parametrize("text", ["{}", "[1]", "no JSON", '{"card": "visa", "version": 2}'])
def test_a_users_folder_with_an_inputs_file_is_no_run(text, card, tmp_path):
    add(tmp_path, ["figures/mine.svg", "tables/mine.csv", "summary.json"])
    (tmp_path / "inputs.json").write_text(text)
    before = contents(tmp_path)
    with pytest.raises(PartonfitError, match="holds other files"):
        fit(card, tmp_path, overwrite=True)
    with pytest.raises(PartonfitError, match="holds other files"):
        partonfit.compare([toy()], tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_comparison_never_replaces_a_part(card, tmp_path):
    before = contents(partonfit.fit_part(card, "1-2", tmp_path).folder)
    with pytest.raises(PartonfitError, match="a part"):
        partonfit.compare([toy()], tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_fit_never_replaces_its_own_t0_set(card, run):
    before = contents(run)
    with pytest.raises(PartonfitError, match="t0 is the set in"):
        fit(card, run, {"t0": str(run)}, overwrite=True)
    assert contents(run) == before


PRODUCTS = ["fit.npz", "data.npz", "lhapdf/run/run_0002.dat", "summary.json"]
LISTED_ONLY = ["card.yaml", "inputs.json", "report.html", "tables/members_3.csv"]


@pytest.mark.parametrize("lost", [True, False])
@pytest.mark.parametrize(
    ("name", "listed"),
    [*((name, True) for name in PRODUCTS + LISTED_ONLY), *((name, False) for name in PRODUCTS)],
)
def test_the_same_fit_mends_any_file(name, listed, lost, card, run, original, recwarn):
    if not listed:
        unlist(run)
    whole, trained = (run / name).read_bytes(), contents(run / "checkpoints")
    times = [path.stat().st_mtime_ns for path in trained]
    if lost:
        (run / name).unlink()
    else:
        (run / name).write_bytes(whole[: len(whole) // 2])
    refit(card, run)
    assert_same_members(run, original)
    assert name == "summary.json" or (run / name).read_bytes() == whole
    assert [path.stat().st_mtime_ns for path in trained] == times
    if listed and not lost:
        assert (run / "set-aside/1" / name).read_bytes() == whole[: len(whole) // 2]
        assert any("is kept as" in str(warning.message) for warning in recwarn)


@pytest.mark.parametrize("listed", [True, False])
def test_a_sound_fit_is_left_alone(listed, card, run):
    if not listed:
        unlist(run)
    before = contents(run)
    refit(card, run)
    assert contents(run) == before


def test_a_list_cannot_reach_outside_its_folder(card, run):
    outside = Path(shutil.copy(run / "fit.npz", run.parent / "thesis.npz"))
    ((key, hashes),) = json.loads((run / "written.json").read_text()).items()
    hashes["tables/../../thesis.npz"] = hashes["fit.npz"]
    (run / "written.json").write_text(json.dumps({key: hashes}))
    refit(card, run, {"method.n": 4})
    assert outside.is_file()


def test_a_run_of_the_first_release_is_replaced_whole_and_no_more(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored/format-1.tar.xz", tmp_path)
    add(run := tmp_path / "run", MINE)
    with claim(run, OTHER_JOB, overwrite=True) as store:
        store.commit()
    left = {path.relative_to(run).as_posix() for path in contents(run)}
    assert left == {*MINE, "card.yaml", "inputs.json", "written.json"}


def test_a_summary_without_any_one_key_is_one_message(run):
    summary = json.loads((run / "summary.json").read_text())
    needed = ["format", "members", "ndata", "chi2_per_point", "t0", "theory", "seconds"]
    for key in needed:
        (run / "summary.json").write_text(
            json.dumps({k: v for k, v in summary.items() if k != key})
        )
        with pytest.raises(PartonfitError, match=rf"summary\.json is damaged: it lacks {key}"):
            load_run(run)
    for text in ("[]", "{", json.dumps(summary | {"members": "three"})):
        (run / "summary.json").write_text(text)
        with pytest.raises(SystemExit, match="2"):
            main(["report", str(run)])


def test_arrays_without_a_key_name_their_file(run):
    np.savez(run / "fit.npz", other=np.zeros(1))
    with pytest.raises(PartonfitError, match=r"fit\.npz is damaged: it lacks predictions"):
        load_run(run).predictions.sum()


def test_iterate_replaces_a_card_when_asked_and_nothing_else(undisturbed, tmp_path):
    run, out = shutil.copytree(undisturbed.folder, tmp_path / "run"), tmp_path / "next.yaml"
    add(tmp_path, ["model.py"])
    before = contents(tmp_path)
    for target in (run / "fit.npz", run / "card.yaml", tmp_path / "model.py"):
        with pytest.raises(PartonfitError, match="exists, and is not a full card"):
            partonfit.iterate_exponents(run, target, overwrite=True)
    assert contents(tmp_path) == before
    partonfit.iterate_exponents(run, out)
    with pytest.raises(PartonfitError, match="--overwrite"):
        partonfit.iterate_exponents(run, out)
    assert partonfit.iterate_exponents(run, out, overwrite=True).card == load_card(out)
