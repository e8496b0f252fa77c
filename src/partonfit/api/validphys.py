"""Hand a run over to NNPDF's tools."""

from pathlib import Path

from partonfit.runs.result import Run, load_run


def to_validphys(
    run: Run | str | Path, out: str | Path, *, theory: int | None = None, overwrite: bool = False
) -> Path:
    """Write a run of replicas as the folder that n3fit and postfit would leave.

    `theory` is NNPDF's number for the run's theory, unless its card names one.
    """
    from partonfit.runs.n3fit_folder import write_fit_folder

    run = run if isinstance(run, Run) else load_run(run)
    return write_fit_folder(run, Path(out), theory, overwrite=overwrite)
