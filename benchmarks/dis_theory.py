"""The built-in DIS theory against yadism and against NNPDF's published predictions.

    PARTONFIT_REFERENCE=... python benchmarks/dis_theory.py speed|accuracy|published

yadism compiles on its first run, which is not counted. Set NUMBA_CACHE_DIR to keep that work.
"""

import argparse
import csv
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from partonfit.data import DatasetSpec, covariance, load_data
from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.dis.observable import Observable, Points
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import FIT_GRID, XGrid, lambert_grid
from partonfit.theory.sources.builtin import dis as builtin
from partonfit.theory.sources.builtin.catalogue import OPERANDS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import yadism_oracle

REFERENCE = Path(os.environ["PARTONFIT_REFERENCE"])
FONLL = TheorySettings(scheme="fonll")
TAILS = (
    ("HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED", 0.025, 350, 0.14),
    ("HERA_NC_318GEV_EAVG_CHARM-SIGMARED", 0.003, 12, 0.04),
    ("HERA_NC_300GEV_EP-SIGMARED", 0.4, 3e4, 0.83),
    ("HERA_NC_318GEV_EP-SIGMARED", 0.005, 35, 0.07),
    ("NUTEV_CC_NOTFIXED_FE_NB-SIGMARED", 0.072, 3.675, 0.35),
    ("BCDMS_NC_NOTFIXED_P_EM-F2", 0.75, 230, 0.59),
)
"""The (x, Q², y) at which the published predictions differ most from ours."""


def baseline():
    """Return the DIS data of NNPDF4.0, and its DIS positivity and integrability sets."""
    card = YAML(typ="safe").load(REFERENCE / "cards" / "nnpdf40.yaml")
    constraints = card["positivity"]["posdatasets"] + card["integrability"]["integdatasets"]
    data = [DatasetSpec(**entry) for entry in card["dataset_inputs"]]
    others = [DatasetSpec(dataset=entry["dataset"]) for entry in constraints]
    return [load_data([s for s in specs if s.dataset in OPERANDS]) for specs in (data, others)]


def nnpdf40():
    """Return x -> xf[member, evolution basis, x] at Q0."""
    pdf = load_set(REFERENCE / "lhapdf" / "NNPDF40_nnlo_as_01180", central_only=True)
    return lambda x: pdf.evolution_basis(x, FONLL.q0)


def ask_yadism(cases, settings, grid):
    """Return yadism's predictions and seconds, with NNPDF4.0 evolved on `grid`."""
    evolution, initial = Evolution(settings, grid), nnpdf40()(grid.nodes)
    return yadism_oracle.predictions(
        cases, settings, grid, lambda x, q, nf: evolution.evolve(initial, q, nf)[0], one_shape=False
    )


def observables(measurements):
    """Yield each dataset's name, observables and points."""
    for measurement in measurements:
        for operand in OPERANDS[measurement.name]:
            if isinstance(operand, Observable):
                yield measurement.name, operand, builtin.points_of(measurement, operand)


def speed():
    data, constraints = baseline()
    ndata = sum(m.ndata for m in data)
    seconds = []
    with tempfile.TemporaryDirectory() as empty:
        os.environ["PARTONFIT_CACHE"] = empty
        for label, alphas in (("empty cache", 0.118), ("another αs", 0.12), ("warm cache", 0.118)):
            start = time.perf_counter()
            builtin.tables([*data, *constraints], FONLL.model_copy(update={"alphas": alphas}))
            seconds.append(time.perf_counter() - start)
            print(f"{ndata} points and the constraints, {label}: {seconds[-1]:.2f} s")
        every = [(o, p.select([i])) for _, o, p in observables(data) for i in range(len(p.x))]
        sample = [every[i] for i in np.random.default_rng(1).choice(len(every), 6)]
        plain = FONLL.model_copy(update={"tmc": False})
        ask_yadism([(Observable(), Points(*np.array([[0.7], [30.0], [0.0]])))], plain, FIT_GRID)
        _, theirs = ask_yadism(sample, plain, FIT_GRID)
    ours, theirs = seconds[1] / ndata, theirs / len(sample)
    print(f"Per point: {1e3 * ours:.1f} ms with new settings, target mass and evolution;")
    print(f"yadism {theirs:.1f} s without them. Ratio: {theirs / ours:.0f}")


def accuracy():
    """Compare each observable at its largest x and at a random point; then special points."""
    data, constraints = baseline()
    random, cases = np.random.default_rng(1), {}
    for name, observable, points in observables([*data, *constraints]):
        points = points.select((points.x > 1e-4) & (points.x < (0.5 if "POS" in name else 1)))
        sample = points.select([points.x.argmax(), random.integers(len(points.x))])
        label = f"{name} ({observable.target})"
        cases[observable] = (label, observable.model_copy(update={"tmc": False}), sample)
    corrected = {
        "F2 with target mass": Observable(),
        "FL with target mass": Observable(kind="FL"),
        "CC F2 with target mass": Observable(current="CC", beam="neutrino", target="lead"),
    }
    where = Points(*np.array([[0.65], [26.0], [0.0]]))
    rows = [*cases.values(), *((label, o, where) for label, o in corrected.items())]
    for name, x, q2, y in TAILS:
        tail = OPERANDS[name][0].model_copy(update={"tmc": False})
        rows.append((f"{name} (tail)", tail, Points(*np.array([[x], [q2], [y]]))))
    grid, xf = XGrid(lambert_grid(50, 1e-4, 10).nodes, 5), nnpdf40()
    for settings in (
        *(TheorySettings(order=order, scheme="massless") for order in ("LO", "NLO", "NNLO")),
        FONLL,
    ):
        print(f"\n{settings.order} {settings.scheme}: difference from yadism in %")
        values, _ = ask_yadism([row[1:] for row in rows], settings, grid)
        worst = 0.0
        for (label, observable, points), theirs in zip(rows, values, strict=True):
            kernel = builtin.kernel(observable, points, settings)
            ours = kernel.contract(xf(kernel.x))[0]
            percent = 100 * (ours - theirs) / np.where(theirs, theirs, 1)
            worst = max(worst, *np.abs(percent))
            cells = zip(percent, points.x, points.q2, strict=True)
            print(f"{label:46}", *(f"{d:7.3f} at ({x:.3g}, {q2:.5g})" for d, x, q2 in cells))
        print(f"Worst: {worst:.3f}%", flush=True)


def published():
    def rows(name):
        with (REFERENCE / "expected" / name).open() as file:
            return list(csv.DictReader(file))

    expected = {
        (row["dataset"], int(row["index"])): float(row[column])
        for name, column in (
            ("predictions.csv", "prediction"),
            ("published_chorus.csv", "theory_400"),
        )
        for row in rows(name)
    }
    chi2 = {row["dataset"]: float(row["chi2_per_point"]) for row in rows("published_chi2.csv")}
    (data, _), xf, every, residuals = baseline(), nnpdf40(), [], []
    print("| dataset | points | χ²/N | published | median, % | worst, % |")
    for m, table in zip(data, builtin.tables(data, FONLL), strict=True):
        ours = table.predict(xf)[0]
        residuals.append(r := m.central - ours)
        cells = [m.name, m.ndata, f"{r @ np.linalg.solve(covariance([m]), r) / m.ndata:.3f}"]
        cells += [f"{chi2[m.name]:.3f}", "", ""]
        if (m.name, m.index[0]) in expected:
            every.append(100 * np.abs(ours / [expected[m.name, i] for i in m.index] - 1))
            cells[-2:] = f"{np.median(every[-1]):.2f}", f"{every[-1].max():.1f}"
        print("|", " | ".join(map(str, cells)), "|")
    r, percent = np.concatenate(residuals), np.concatenate(every)
    print(f"χ²/N = {r @ np.linalg.solve(covariance(data), r) / len(r):.3f} over {len(r)} points")
    print(f"Median difference {np.median(percent):.2f}% over {len(percent)} points")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, accuracy, published)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?", default="speed")
    parts[parser.parse_args().part]()
