"""Nothing is lost, and nothing is mixed."""

import errno
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits
from toy_pdfs import toy
from toy_runs import assert_same_members, fit, start, wait_for
from toy_studies import NETWORK, SMALL

from partonfit import PartonfitError, dump_card, load_card, load_run, write_set
from partonfit.cli import main
from partonfit.data.names import package_folder
from partonfit.methods.descent.trainer import Trainer
from partonfit.runs import fitting, inputs, saving, written
from partonfit.runs.checkpoints import Checkpoints
from partonfit.runs.folder import claim
from partonfit.support import machine

pytestmark = pytest.mark.filterwarnings("ignore:toy does not match")


@pytest.fixture
def finished(undisturbed, tmp_path):
    return shutil.copytree(undisturbed.folder, tmp_path / "run")


@pytest.fixture
def card_file(network, tmp_path):
    (tmp_path / "card.yaml").write_text(dump_card(network))
    return tmp_path / "card.yaml"


def saved(run):
    return len(list(run.glob("checkpoints/replica_*.npz")))


def contents(run):
    files = (path for path in run.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "/." not in f"/{path.relative_to(run)}"}


def fail(*arguments, **options):
    raise OSError(errno.EIO, "broken")


@pytest.mark.slow
def test_ten_random_kills_change_no_member(card_file, tmp_path):
    """One falls before training, six during it, and three in the export and the report."""
    rng, run, longer = random.Random(1), tmp_path / "run", {"method.n": 150}
    card_file.write_text(dump_card(load_card(card_file, longer | {"method.vetoes.sigma": 4})))
    moments = [lambda: (run / "inputs.json").exists()]
    counts = [20 * i + rng.randrange(20) for i in range(6)]
    moments += [lambda k=k: saved(run) > k for k in counts]
    moments += [
        lambda name=name: any(run.glob(name))
        for name in (".partial-*/fit.npz", "summary.json", ".partial-*/tables")
    ]
    for moment in moments:
        with start("fit", card_file, "-o", run) as process:
            wait_for(moment, process)
            time.sleep(rng.uniform(0, 0.05))
            process.kill()
            assert process.wait() == -9
        print(f"Killed with {saved(run)} replicas:", *sorted(path.name for path in run.iterdir()))
    with start("fit", card_file, "-o", run) as process:
        assert process.wait() == 0
    assert_same_members(run, fit(card_file, tmp_path / "whole").folder)
    assert (run / "report.html").is_file() and not list(run.rglob(".partial-*"))


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_signal_is_one_line_and_the_fit_resumes(number, card_file, undisturbed, tmp_path):
    run = tmp_path / "run"
    heeding = "signal.signal(signal.SIGINT, signal.default_int_handler)"  # Shells may ignore it.
    with start("fit", card_file, "-n", 9999, "-o", run, first=heeding) as process:
        wait_for(lambda: saved(run), process)
        process.send_signal(number)
        lines = process.communicate()[1].splitlines()
    assert process.returncode == -number
    assert [line for line in lines if not line.startswith(("warning: toy", "Fitting"))] == [
        "Interrupted. The same command resumes a fit or a study."
    ]
    assert_same_members(fit(card_file, run).folder, undisturbed.folder)


@pytest.mark.parametrize(("room", "file"), [(4000, "replica_"), (100_000, "fit.npz")])
def test_a_full_disk_is_one_message(room, file, card_file, undisturbed, tmp_path, capsys):
    run, limits = tmp_path / "run", resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(SystemExit, match="2"):
            main(["fit", str(card_file), "-o", str(run)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (message,) = capsys.readouterr().err.splitlines()
    assert file in message and "Make room" in message
    assert not list(run.rglob(".partial-*"))
    assert_same_members(fit(card_file, run).folder, undisturbed.folder)


def test_a_larger_n_extends_and_a_smaller_is_refused(network, undisturbed, tmp_path):
    fit(network, tmp_path, {"method.n": 5})
    first = (tmp_path / "checkpoints/replica_00001.npz").stat().st_mtime_ns
    assert_same_members(fit(network, tmp_path).folder, undisturbed.folder)
    assert (tmp_path / "checkpoints/replica_00001.npz").stat().st_mtime_ns == first
    with pytest.raises(PartonfitError, match="holds 24 members"):
        fit(network, tmp_path, {"method.n": 5})


@pytest.mark.filterwarnings("ignore::partonfit.errors.PartonfitWarning")
@pytest.mark.parametrize(
    "method",
    [
        {"kind": "analytic"},
        {},
        pytest.param({"kind": "nested", "live": 32}, marks=pytest.mark.slow),
    ],
)
def test_every_method_with_members_extends(method, network, tmp_path):
    model = {"kind": "linear", "pdf": network.t0, "components": 2}
    model["priors"] = {"w1": [-1e3, 1e3], "w2": [-1e3, 1e3]}
    card = SMALL | {"t0": network.t0, "model": model, "method": method}
    few = fit(card, tmp_path, {"method.n": 3}).arrays["xf"]
    more = fit(card, tmp_path, {"method.n": 5}).arrays["xf"]
    assert len(more) == 6 and np.array_equal(more[1:4], few[1:])


def test_a_failed_export_or_report_trains_nothing_again(
    network, finished, undisturbed, monkeypatch
):
    monkeypatch.delattr(Trainer, "train")
    shutil.rmtree(finished / "lhapdf")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="broken"):
        patch.setattr(saving, "write_set", fail)
        fit(network, finished)
    with pytest.raises(OSError, match="broken"):
        fitting.run_fit(network, finished, fail, overwrite=True)
    monkeypatch.delattr(fitting, "_fit")
    assert (fit(network, finished, overwrite=True).folder / "report.html").is_file()
    assert_same_members(finished, undisturbed.folder)


def test_two_runs_do_not_share_a_folder(network, tmp_path):
    with (
        claim(tmp_path, {}, overwrite=False),
        pytest.raises(PartonfitError, match="Another run"),
    ):
        fit(network, tmp_path, overwrite=True)


def test_changed_inputs_never_mix_with_old_replicas(network, tmp_path, monkeypatch):
    table, t0, run = tmp_path / "mine.csv", tmp_path / "toy", tmp_path / "run"
    table.write_text("x,Q2,value,stat\n0.1,20,0.4,0.02\n")
    mine = {"dataset": "MINE", "path": str(table), "observable": {"kind": "F2"}}
    card = load_card(network, {"add": [mine], "t0": str(shutil.copytree(network.t0, t0))})
    with claim(run, fitting.prepare(card, run).hashes, overwrite=False):
        pass

    def assert_refused(named, overrides=()):
        with pytest.raises(PartonfitError, match=rf"other inputs \({named}\)"):
            fit(card, run, overrides)

    assert_refused("card", {"seed": 2})
    assert_refused("model", {"model.hidden": [7]})
    assert_refused("theory", {"theory.alphas": 0.12})
    write_set(toy(OrderQCD=0, seed=1), t0, overwrite=True)
    assert_refused("t0")
    table.write_text(table.read_text().replace("0.4", "0.41"))
    assert_refused("data, t0")
    monkeypatch.setattr(inputs, "version", lambda package: "0.0")
    assert_refused("version, data, t0")


def test_an_edit_of_a_recipe_or_of_a_file_of_kfactors_is_noticed(network, tmp_path):
    folder = shutil.copytree(package_folder() / "commondata/HERA_CC_318GEV", tmp_path / "MINE")
    (factors := tmp_path / "k.dat").write_text("1.1\n" * 42)
    mine = {"dataset": "MINE_EM-SIGMARED", "path": folder, "observable": {}, "kfactors": factors}
    card, metadata = load_card(network, {"data": [mine]}), folder / "metadata.yaml"
    found = [fitting.prepare(card, tmp_path / "run").hashes["theory"]]
    for file, old, new in (
        (factors, "1.1", "1.2"),
        (metadata, "conversion_factor: 1.0", "conversion_factor: 2"),
    ):
        assert old in file.read_text("utf-8")
        file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
        found.append(fitting.prepare(card, tmp_path / "run").hashes["theory"])
    assert len(set(found)) == 3


def test_a_table_replaced_under_its_name_is_noticed(reference, network, tmp_path):
    theory, run = tmp_path / "theory_40000000", tmp_path / "run"
    (theory / "fastkernel").mkdir(parents=True)
    tables = reference / "theories/theory_40000000/fastkernel"
    (proton,), (deuteron,) = tables.glob("SLAC*_P_*"), tables.glob("SLAC*_D_*")
    card = load_card(network, {"theory": {"id": 40000000, "path": str(theory)}})
    card = load_card(card, {"data": NETWORK["data"][:1]})
    shutil.copyfile(proton, theory / "fastkernel" / proton.name)
    with claim(run, fitting.prepare(card, run).hashes, overwrite=False):
        shutil.copyfile(deuteron, theory / "fastkernel" / proton.name)
    with pytest.raises(PartonfitError, match=r"other inputs \(theory\)"):
        fit(card, run)


def test_overwrite_spares_the_old_run_until_the_new_one_is_fitted(network, finished, monkeypatch):
    before = contents(finished)
    with pytest.raises(PartonfitError, match="were vetoed"):
        fit(network, finished, {"method.threshold_chi2": 1e-3}, overwrite=True)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="broken"):
        patch.setattr(saving, "export", fail)
        fit(network, finished, {"seed": 2, "method.n": 3}, overwrite=True)
    assert contents(finished) == before
    monkeypatch.delattr(Trainer, "train")
    fit(network, finished, {"seed": 2, "method.n": 3}, overwrite=True)
    assert load_run(finished).card.seed == 2 and saved(finished) == 3
    assert not list(finished.glob(".next-*"))


@pytest.mark.parametrize("step", range(9))
def test_a_replacement_cut_short_keeps_its_work_and_mixes_none(step, tmp_path, monkeypatch):
    old, new = ({"card": k * 64, "version": "1"} for k in "ab")
    steps = iter(range(99))
    with claim(tmp_path, old, overwrite=False) as store:
        store["a"] = store["b"] = {"value": np.array("old")}

    def failing(function):
        return lambda *given, **named: (fail if next(steps) == step else function)(*given, **named)

    with (
        claim(tmp_path, new, overwrite=True) as store,
        monkeypatch.context() as patch,
    ):
        store["a"] = {"value": np.array("new")}
        moves = (shutil, "move"), (shutil, "copytree"), (Path, "rename")
        for owner, name in ((Path, "unlink"), (written, "write_json"), *moves):
            patch.setattr(owner, name, failing(getattr(owner, name)))
        with pytest.raises(OSError, match="broken"):
            store.commit()
    with claim(tmp_path, new, overwrite=True) as store:
        store.commit()
    kept = Checkpoints(tmp_path / "checkpoints")
    assert kept.names() == ["a"] and kept.get("a")["value"] == "new"


def test_a_vetoed_fit_does_not_block_its_correction(network, undisturbed, tmp_path):
    with pytest.raises(PartonfitError, match="were vetoed"):
        fit(network, tmp_path, {"method.threshold_chi2": 1e-3})
    assert "were vetoed" in (tmp_path / "failed.txt").read_text("utf-8")
    assert_same_members(fit(network, tmp_path).folder, undisturbed.folder)
    with pytest.raises(PartonfitError, match="--overwrite"):
        fit(network, tmp_path, {"seed": 2})


def test_overlapping_blocks_keep_blas_serial_until_the_last_ends():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(3):
        before, first, second = threads(), machine.serial_blas(), machine.serial_blas()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() <= {1}
        assert threads() == before


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_cores_threads_and_the_cache_change_no_member(tmp_path):
    """Two runs fill one empty cache at once; a third, on one core, has its own. t0 is iterated."""
    (card := tmp_path / "card.yaml").write_text(dump_card(load_card(NETWORK)))
    threads = {"PJRT_NPROC": "12", "OPENBLAS_NUM_THREADS": "12"}
    shared = {"env": os.environ | threads | {"PARTONFIT_CACHE": str(tmp_path / "shared")}}
    alone = {"env": os.environ | {"PARTONFIT_CACHE": str(tmp_path / "own")}}
    alone["first"] = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    with start("fit", card, "-o", tmp_path / "a", **shared) as a:
        with start("fit", card, "-o", tmp_path / "b", **shared) as b:
            assert b.wait() == 0
        assert a.wait() == 0
    with start("fit", card, "-o", tmp_path / "c", **alone) as c:
        assert c.wait() == 0
    for other in "bc":
        assert_same_members(tmp_path / "a", tmp_path / other)
