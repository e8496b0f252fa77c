"""Which data pull on what."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partonfit.runs.result import Run, load_run

if TYPE_CHECKING:
    from partonfit.report.page import FigureFormat
    from partonfit.studies.sensitivity import Sensitivity


def sensitivity(
    run: Run | str | Path,
    out: str | Path | None = None,
    *,
    q: float = 100,
    scan: Sequence[str] = (),
    leave_out: Sequence[str] = (),
    n: int | None = None,
    overwrite: bool = False,
    figures: "FigureFormat | None" = None,
) -> "Sensitivity":
    """Find each dataset's L2 sensitivity to the PDFs at `q` GeV, and write a page to `out`.

    Each of `scan` adds a Lagrange scan: of `"g,0.01,100"` (flavour, x, Q), of a parameter such as
    `"alphas"`, or of `"GRID:BIN"`. Each of `leave_out` adds fits without groups of data: every
    `"experiment"`, `"process"` or `"dataset"`, or those that match patterns such as `"NMC*,SLAC*"`.
    `n` is the number of replicas in each further fit of a network.
    """
    from partonfit.report.sensitivity import write_report
    from partonfit.studies.sensitivity import run_sensitivity

    run = run if isinstance(run, Run) else load_run(run)
    beside = run.folder.resolve()
    return run_sensitivity(
        run,
        Path(out or beside.with_name(f"{beside.name}-sensitivity")),
        partial(write_report, figure_format=figures),
        q=q,
        scans=[scan] if isinstance(scan, str) else scan,
        leave_out=[leave_out] if isinstance(leave_out, str) else leave_out,
        n=n,
        overwrite=overwrite,
    )
