"""Measure the PDF tools on a set of replicas, such as a run folder.

python benchmarks/pdf_tools.py lhapdf SET      # needs PARTONFIT_LHAPDF_PYTHON
python benchmarks/pdf_tools.py hessian SET     # 100 replicas to 50 eigenvectors
python benchmarks/pdf_tools.py compress SET    # to a tenth of the replicas
python benchmarks/pdf_tools.py pages RUN       # its report, and a comparison of five copies
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse  # noqa: F401 (Neither side's imports are timed.)

from partonfit.pdfs.conversions import compress, to_hessian
from partonfit.pdfs.lhapdf import load_set
from partonfit.pdfs.search import find_set
from partonfit.qcd.flavours import PIDS

PEER = """
import json, sys, time, lhapdf, numpy as np
lhapdf.setVerbosity(0)
name, folder, pids = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
x, q = np.load(f"{folder}/points.npy").tolist()
start = time.process_time()
pdfs = lhapdf.mkPDFs(name)
seconds = [time.process_time() - start]
for call in (lambda p: p.xfxQ(x, q), lambda p: p.xfxQ(pids, x, q),
             lambda p: [p.xfxQ(pid, x, q) for pid in pids]):
    start = time.process_time()
    for pdf in pdfs:
        call(pdf)
    seconds.append(time.process_time() - start)
np.save(f"{folder}/values.npy", [pdf.xfxQ(pids, x, q) for pdf in pdfs])
print(json.dumps([seconds[0], min(seconds[1:])]))
"""

LIGHT = [PIDS.index(pid) for pid in (-3, -2, -1, 21, 1, 2, 3, 4)]


def against_lhapdf(source: str) -> None:
    """Load every member and evaluate every flavour at 10⁴ points; LHAPDF by its fastest call.

    Times are CPU seconds, so our second thread earns no credit.
    """
    info, _ = find_set(source)
    for file in info.parent.iterdir():
        file.read_bytes()  # Both start from the operating system's cache.
    rng = np.random.default_rng(1)
    x, q = 10 ** rng.uniform(-8, 0, 10_000), 10 ** rng.uniform(0.3, 4, 10_000)
    start = time.process_time()
    ensemble = load_set(source)
    loaded = time.process_time()
    ours = ensemble.xf(x, q)
    seconds = loaded - start, time.process_time() - loaded

    pids = ensemble.grid.pids
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "points.npy"), [x, q])
        output = subprocess.check_output(
            [os.environ["PARTONFIT_LHAPDF_PYTHON"], "-c", PEER, info.stem, folder, str(list(pids))],
            env=os.environ | {"LHAPDF_DATA_PATH": str(info.parent.parent)},
        )
        theirs = np.load(Path(folder, "values.npy")).swapaxes(1, 2)
    peer = json.loads(output)
    gap = abs(ours[:, [PIDS.index(pid) for pid in pids]] - theirs) / np.maximum(abs(theirs), 1e-6)
    print(f"{len(ensemble)} members, {len(pids)} flavours, {len(x)} points")
    for name, (load, evaluate) in (("partonfit", seconds), ("LHAPDF", peer)):
        print(f"{name:10} load {load:.2f} s, evaluate {evaluate:.2f} s of CPU")
    print(f"{sum(peer) / sum(seconds):.1f} times as fast; largest relative gap {gap.max():.0e}")


def data_region(ensemble, q: float) -> np.ndarray:
    """Return [member, value]: g, u, d, s, their antiquarks and c, at x the tools do not use."""
    x = np.concatenate([np.geomspace(1.1e-4, 0.095, 23), np.linspace(0.11, 0.69, 17)])
    return ensemble.xf(x, q)[:, LIGHT].reshape(len(ensemble), -1)


def hessian(source: str) -> None:
    replicas = load_set(source)
    converted = to_hessian(replicas, 50)
    print(f"{len(replicas) - 1} replicas to 50 eigenvectors: change of the error")
    for q in (replicas.q_min, 3, 10, 100, 1000):
        before, after = (e.error(data_region(e, q)) for e in (replicas, converted))
        change = abs(after / before - 1)
        print(f"Q = {q:<6g} median {np.median(change):.2%}, largest {change.max():.2%}")


def compression(source: str) -> None:
    full = load_set(source)
    size, start = (len(full) - 1) // 10, time.perf_counter()
    small = compress(full, size)
    print(f"{len(full) - 1} replicas to {size} in {time.perf_counter() - start:.1f} s")
    whole, kept = (np.hstack([data_region(e, q)[1:] for q in (2, 50)]) for e in (full, small))
    mean, error, correlation = whole.mean(axis=0), whole.std(axis=0, ddof=1), np.corrcoef(whole.T)

    def misses(sample: np.ndarray) -> list[float]:
        gaps = (
            (sample.mean(axis=0) - mean) / error,
            sample.std(axis=0, ddof=1) / error - 1,
            np.corrcoef(sample.T) - correlation,
        )
        return [np.sqrt(np.mean(gap**2)) for gap in gaps]

    rng = np.random.default_rng(1)
    random = np.array([misses(whole[rng.permutation(len(whole))[:size]]) for _ in range(1000)])
    for name, ours, others in zip(
        ("mean/σ", "error", "correlation"), misses(kept), random.T, strict=True
    ):
        print(
            f"{name:12} rms miss {ours:.4f}; random subsets' median {np.median(others):.4f}; "
            f"better than {np.mean(ours < others):.1%} of them"
        )


def pages(source: str) -> None:
    """Time the two commands whole, start-up and the reading of the sets included.

    The comparison is of five copies of the run. A page stores equal arrays once, so five different
    runs make a larger one.
    """
    with tempfile.TemporaryDirectory() as folder:
        run, both = shutil.copytree(source, Path(folder, "run")), Path(folder, "both")
        for arguments, out in (
            (["report", run], run),
            (["compare", run, *[source] * 4, "-o", both], both),
        ):
            start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
            program = [sys.executable, "-c", "from partonfit.cli import main; main()"]
            subprocess.run([*program, *arguments], check=True, capture_output=True)
            seconds = time.perf_counter() - start
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = usage.ru_utime + usage.ru_stime - before.ru_utime - before.ru_stime
            print(
                f"{arguments[0]:8} {seconds:.1f} s, {cpu:.1f} s of CPU, "
                f"{usage.ru_maxrss / (1e9 if sys.platform == 'darwin' else 1e6):.2f} GB, "
                f"page {(out / 'report.html').stat().st_size / 1e6:.1f} MB"
            )
            _opening(out / "report.html")


def _opening(page: Path) -> None:
    """Time a page in Chromium, from the start of loading until its explorer has answered."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    import browser

    with browser.opened(page) as tab:
        tab.run("document.querySelector('form').dispatchEvent(new Event('input'))")
        tab.settle()
        print(f"{'':8} responds {tab.run('performance.now()') / 1000:.2f} s after opening")


if __name__ == "__main__":
    tools = {"lhapdf": against_lhapdf, "hessian": hessian, "compress": compression, "pages": pages}
    if len(sys.argv) != 3 or sys.argv[1] not in tools:
        sys.exit(__doc__)
    tools[sys.argv[1]](sys.argv[2])
