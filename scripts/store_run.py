"""Store a small run folder of the present format, which every later release must open.

    python scripts/store_run.py

Its data are invented, and its set is thinned to a few nodes.
"""

import os
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import partonfit
from partonfit.runs.result import FORMAT
from partonfit.runs.written import Written
from partonfit.support.csvfile import write_csv

CARD = {
    "extends": None,
    "data": [{"dataset": "INVENTED", "path": "invented.csv", "observable": {"kind": "F2"}}],
    "theory": {"order": "LO", "tmc": False},
    "integrability": [{"dataset": "NNPDF_INTEG_3GEV_XT3", "maxlambda": 100}],
    "model": {"hidden": [4]},
    "method": {"n": 3, "epochs": 500, "threshold_chi2": 1000, "vetoes": {"integrability": None}},
}

target = Path(__file__).resolve().parents[1] / "tests/runs/stored" / f"format-{FORMAT}.tar.xz"
target.parent.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory() as folder, tarfile.open(target, "x:xz") as archive:
    os.chdir(folder)
    x = np.geomspace(0.001, 0.6, 12)
    rows = np.column_stack([x, 50 + 0 * x, 0.4 * x**-0.15 * (1 - x) ** 2, 5 + 0 * x, 2 + 0 * x])
    write_csv(Path("invented.csv"), ["x", "Q2", "value", "stat %", "corr a %"], rows.tolist())
    run = partonfit.fit(CARD, "run")
    grid = run.ensemble.grid
    nodes = np.r_[: len(grid.x) : 5]
    scales = np.concatenate([np.linspace(s.start, s.stop - 1, 4, dtype=int) for s in grid.subgrids])
    thin = replace(grid, x=grid.x[nodes], q=grid.q[scales], values=grid.values[nodes][:, scales])
    card = (run.folder / "card.yaml").read_text("utf-8").replace(f"{Path.cwd()}/", "")
    with Written(run.folder).replacing("lhapdf", "tables") as staged:
        partonfit.write_set(replace(run.ensemble, grid=thin), staged / "lhapdf/run")
        (staged / "report.html").write_text("")
        (staged / "card.yaml").write_text(card, "utf-8")
    archive.add("run", filter=lambda member: member.replace(uname="", gname="", deep=False))
