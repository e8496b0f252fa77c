"""Jobs on a real Dask scheduler, with two worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from toy_runs import MODEL, assert_same_members, fit, stub_report, wait_for
from toy_studies import SMALL

import partonfit
from partonfit import PartonfitError, load_card
from partonfit.cli import main
from partonfit.runs.checkpoints import Checkpoints
from partonfit.runs.distributed import executors, replicas
from partonfit.runs.distributed.executors import connect
from partonfit.runs.distributed.parts import run_merge
from partonfit.studies.closure import run_closure
from partonfit.studies.hyperopt import run_scan
from partonfit.support import machine

pytestmark = pytest.mark.filterwarnings("ignore:toy does not match")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask_cluster(home, workers):
    """Its processes have an empty home and cache, and no search path for sets or theories."""
    from distributed import Client

    ours = ("PARTONFIT", "LHAPDF", "PYTHONPATH", "XDG", "DASK")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
    environment |= {"HOME": str(home), "PARTONFIT_CACHE": str(home / "cache")}
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=home, env=environment))
            stack.callback(process.kill)
            return process

        file = home / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.is_file() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        options = "--nthreads", "1", "--no-nanny", "--local-directory", home
        processes = [start("worker", address, *options) for _ in range(workers)]
        client = stack.enter_context(Client(address, set_as_default=False))
        wait_for(lambda: len(client.nthreads()) == workers, scheduler)
        yield SimpleNamespace(
            address=address, client=client, scheduler=scheduler, workers=processes, home=home
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as running:
        yield running


def test_a_fit_outlives_a_worker_with_the_same_members(
    cluster, network, undisturbed, tmp_path, monkeypatch
):
    pids, save, killed = cluster.client.run(os.getpid), Checkpoints.__setitem__, []

    def save_and_kill(store, name, arrays):
        save(store, name, arrays)
        if name.startswith("replica") and not killed:
            busy = next(pids[at] for at, tasks in cluster.client.processing().items() if tasks)
            killed.extend(worker for worker in cluster.workers if worker.pid == busy)
            killed[0].kill()

    monkeypatch.setattr(Checkpoints, "__setitem__", save_and_kill)
    monkeypatch.setattr(replicas, "_BATCH", (2, 2))
    monkeypatch.delattr("partonfit.methods.descent.trainer.Trainer.train")  # Nothing trains here.
    with connect(cluster.address) as executor:
        fit(network, tmp_path, executor=executor)
    assert killed[0].wait() == -9 and len(cluster.client.nthreads()) == 1
    assert_same_members(tmp_path, undisturbed.folder)
    assert {path.name for path in cluster.home.glob("cache/*")} <= {"compiled"}


def test_a_users_model_reaches_workers_that_cannot_import_it(
    cluster, network, tmp_path, monkeypatch
):
    (tmp_path / "client_only.py").write_text(MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    card = SMALL | {"t0": network.t0, "model": {"kind": "client_only:Powers"}, "method": {"n": 9}}
    with connect(cluster.client) as executor:
        fit(card, tmp_path / "remote", executor=executor)
    assert cluster.client.status == "running"
    assert_same_members(tmp_path / "remote", fit(card, tmp_path / "local").folder)


@pytest.mark.filterwarnings("ignore:alphas (lies at an end|still moved)")
def test_alphas_and_theory_errors_are_the_same_on_workers_and_in_parts(cluster, network, tmp_path):
    card = load_card(network, {"fit_alphas": True, "theory_errors": 3, "method.n": 4})
    local = fit(card, tmp_path / "local")
    assert np.ptp(local.arrays["alphas"]) > 0
    with connect(cluster.address) as executor:
        fit(card, tmp_path / "remote", executor=executor)
    parts = [partonfit.fit_part(card, k, tmp_path / k).folder for k in ("1-2", "3-12")]
    run_merge(parts, tmp_path / "merged", stub_report, n=None, overwrite=False)
    for other in ("remote", "merged"):
        assert_same_members(tmp_path / other, local.folder)


def test_closure_fits_are_the_same_on_workers(cluster, network, tmp_path):
    card = load_card(network, {"method.n": 4, "closure": {"truth": network.t0, "fits": 3}})
    card = load_card(card, {"method.threshold_chi2": 1e6})
    local = run_closure(card, tmp_path / "local", id, overwrite=False)
    with connect(cluster.address) as executor:
        remote = run_closure(card, tmp_path / "remote", id, overwrite=False, executor=executor)
    for a, b in zip(local.fits, remote.fits, strict=True):
        assert np.array_equal(a["xf"], b["xf"])


def test_trials_are_the_same_on_workers(cluster, network, tmp_path):
    space = dict.fromkeys(("layers", "width", "activation", "optimizer")) | {"epochs": [200, 400]}
    card = load_card(
        network, {"hyperopt": {"trials": 2, "folds": 2, "replicas": 3, "space": space}}
    )
    local = run_scan(card, tmp_path / "local", id, workers=1, overwrite=False)
    with connect(cluster.address) as executor:
        remote = run_scan(card, tmp_path / "b", id, workers=1, overwrite=False, executor=executor)
    assert remote.summary["trials"] == local.summary["trials"]


def test_a_task_has_one_core_and_its_faults_come_back(cluster, monkeypatch):
    import operator

    def refuse():
        raise PartonfitError("too few points")

    with connect(cluster.client) as executor:
        assert list(executor.map(operator.call, machine.cores, [()])) == [(0, 1)]
        with pytest.raises(PartonfitError, match=r"^too few points"):
            list(executor.map(operator.call, refuse, [()]))
        monkeypatch.setattr(executors, "version", lambda package: "0.0")
        with pytest.raises(PartonfitError, match=r"A worker has partonfit .*, not 0\.0"):
            list(executor.map(operator.neg, 1, [()]))


@pytest.mark.slow
def test_a_scheduler_that_dies_is_one_error_and_spares_the_folder(network, tmp_path, monkeypatch):
    with dask_cluster(tmp_path, workers=0) as empty:
        send = executors.Cluster._send

        def send_and_kill(*arguments):
            parcel = send(*arguments)
            empty.scheduler.kill()
            return parcel

        monkeypatch.setattr(executors.Cluster, "_send", send_and_kill)
        with (
            pytest.warns(partonfit.PartonfitWarning, match="no workers yet"),
            pytest.raises(PartonfitError, match="same command then resumes"),
        ):
            partonfit.fit(network, tmp_path / "run", scheduler=empty.address)
    with pytest.raises(PartonfitError, match="--overwrite"):
        fit(network, tmp_path / "run", {"seed": 2})


@pytest.mark.parametrize("command", [["fit"], ["closure", "--truth", "model"], ["hyperopt"]])
def test_a_scheduler_that_is_not_there_is_named(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(SystemExit, match="2"):
            main([*command, "--scheduler", address, "-o", str(tmp_path / "out")])
    assert f"No Dask scheduler answers at {address}" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_mistakes_start_no_cluster(tmp_path, monkeypatch):
    with pytest.raises(PartonfitError, match="as an address"):
        partonfit.fit("dis", tmp_path, scheduler="")
    with pytest.raises(PartonfitError, match="the method hessian has none"):
        partonfit.fit("dis-chebyshev", tmp_path, scheduler="")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PartonfitError, match="its extra `cluster`"):
        partonfit.fit("dis", tmp_path, scheduler="")
