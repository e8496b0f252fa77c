"""Time a new Drell-Yan dataset of 20 bins with lepton cuts, here and in MadGraph5_aMC@NLO.

    python benchmarks/drell_yan_speed.py [--madgraph PATH/TO/mg5_aMC]

MadGraph runs to a modest precision, with its own PDFs and without filling a grid. Its time is then
scaled, as 1/error², to where every bin is known to 0.1%. Compiling is not counted.
"""

import argparse
import os
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

BINS, LARGEST_Y, PRECISION = 20, 2.4, 1e-3
OBSERVABLE = {
    "boson": "Z",
    "sqrts": 13600,
    "cuts": {"pt": 25, "abs_eta": 2.5, "mass": (66, 116)},
    "bins": {"abs_y": np.linspace(0, LARGEST_Y, BINS + 1).tolist()},
}
PROCESS = """set auto_update 0
set ninja None
set collier None
import model loop_sm-no_b_mass
generate p p > e+ e- [QCD]
output z
"""
RUN = """set nb_core 1
launch NLO
set ebeam 6800
set ptl 25
set etal 2.5
set mll_sf 66
set fixed_ren_scale True
set fixed_fac_scale True
set reweight_scale False
set req_acc_fo {accuracy}
done
"""
ANALYSIS = f"""
      subroutine analysis_begin(n, labels)
      character*(*) labels(*)
      call HwU_inithist(n, labels)
      call HwU_book(1, 'rapidity', {BINS}, 0d0, {LARGEST_Y}d0)
      end
      subroutine analysis_end(unused)
      double precision unused
      call HwU_write_file
      end
      subroutine analysis_fill(p, states, ids, weights, body)
      include 'nexternal.inc'
      integer states(nexternal), ids(nexternal), body
      double precision p(0:4, nexternal), weights(*), q(0:3)
      q = p(0:3, 3) + p(0:3, 4)
      if (q(0)**2 - sum(q(1:3)**2) .gt. 116d0**2) return
      call HwU_fill(1, abs(atanh(q(3) / q(0))), weights)
      end
"""


def ours() -> float:
    from partonfit.qcd.drell_yan.evolve import evolution_for, evolved
    from partonfit.qcd.drell_yan.grid import DrellYanGrid
    from partonfit.qcd.drell_yan.observable import DrellYan
    from partonfit.qcd.settings import TheorySettings

    start, cpu = time.perf_counter(), time.process_time()
    grid = DrellYanGrid.compute(DrellYan(**OBSERVABLE).operands()[0], TheorySettings())
    integration = time.process_time() - cpu
    evolved([grid], evolution_for([grid], TheorySettings()))
    print(
        f"partonfit: {integration:.1f} CPU seconds to integrate, to an estimated "
        f"{max(weights.error for weights in grid.weights):.0e}; "
        f"{time.perf_counter() - start:.1f} s on the clock with the FK table."
    )
    return integration


def madgraph(program: Path, folder: Path) -> float:
    def run(command: Path, script: str) -> float:
        (folder / "script").write_text(script)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run([command, "script"], cwd=folder, check=True, env=os.environ | {"PATH": path})
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    run(program, PROCESS)
    (folder / "z/FixedOrderAnalysis/analysis_HwU_template.f").write_text(ANALYSIS)
    run(folder / "z/bin/aMCatNLO", RUN.format(accuracy=0.003))
    logs = folder.glob("z/Events/run_01/alllogs_*.html")
    seconds = sum(
        float(found) for log in logs for found in re.findall(r"in Total : *(\S+)", log.read_text())
    )
    text = (folder / "z/Events/run_01/MADatNLO.HwU").read_text()
    _, _, values, errors = np.loadtxt(re.findall(r"^ +\+.*", text, re.MULTILINE)).T[:4]
    relative = errors / values
    typical, worst = (seconds * (f(relative) / PRECISION) ** 2 for f in (np.median, np.max))
    print(
        f"MadGraph: {seconds:.0f} CPU seconds for {np.median(relative):.2%} in the median bin and "
        f"{relative.max():.2%} in the worst. For 0.1% those need {typical:.0f} and {worst:.0f}."
    )
    return worst


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--madgraph", type=Path)
    program = parser.parse_args().madgraph
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PARTONFIT_CACHE"] = scratch
        seconds = ours()
        if program:
            print(f"Ratio: {madgraph(program.absolute(), Path(scratch)) / seconds:.0f}")
