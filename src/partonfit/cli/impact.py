"""`partonfit impact` and `partonfit sensitivity`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import partonfit
from partonfit.cli.display import show_table
from partonfit.cli.options import Figures, Folder, Overrides, Overwrite, Scheduler
from partonfit.cli.pdf import Tolerance


def _show(table: dict[str, Any]) -> None:
    from partonfit.support.csvfile import rows_of  # It imports NumPy, which --help must not.

    if table:
        show_table(list(table), rows_of(table))
        print()


def impact(
    base: Annotated[
        str, typer.Argument(metavar="RUN_OR_SET", help="A run folder, or an LHAPDF set.")
    ],
    card: Annotated[str, typer.Argument(help="A card that lists the new data under `add`.")],
    out: Folder = None,
    predict: Annotated[
        list[Path] | None,
        typer.Option(metavar="GRID", help="Compare this PineAPPL grid too. May be repeated."),
    ] = None,
    method: Annotated[
        Literal["refit", "profile", "reweight"] | None,
        typer.Option(help="By default a run is refitted, and a set profiled or reweighted."),
    ] = None,
    n: Annotated[int | None, typer.Option("-n", help="Refit only so many replicas.")] = None,
    tolerance: Tolerance = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    figures: Figures = None,
) -> None:
    """Show what new data change in a fit or a set, and write the new set.

    The same command resumes an interrupted refit, and adds further --predict to a finished one.
    """
    result = partonfit.impact(
        base,
        card,
        out,
        method=method,
        predict=predict or (),
        n=n,
        tolerance=tolerance,
        overrides=overrides or (),
        overwrite=overwrite,
        scheduler=scheduler,
        figures=figures,
    )
    for table in (result.largest_changes, result.parameters, result.predictions):
        _show({key: column for key, column in table.items() if not key.endswith("_noise")})
    print(*result.verdict, sep="\n")
    print(f"Set:    {result.set_folder}\nReport: {result.folder / 'report.html'}")


def sensitivity(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    out: Folder = None,
    q: Annotated[float, typer.Option(help="The scale of the PDFs, in GeV.")] = 100,
    scan: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT",
            help="Scan χ² in FLAVOUR,X,Q, in a parameter, or in GRID:BIN. May be repeated.",
        ),
    ] = None,
    leave_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GROUP",
            help="Fit without each `experiment`, `process` or `dataset` in turn, or without the "
            "datasets that match patterns such as 'NMC*,SLAC*'. May be repeated.",
        ),
    ] = None,
    n: Annotated[
        int | None, typer.Option("-n", help="Replicas of each further fit of a network.")
    ] = None,
    overwrite: Overwrite = False,
    figures: Figures = None,
) -> None:
    """Show which data pull on which PDFs: L2 sensitivities, Lagrange scans and leave-out fits."""
    result = partonfit.sensitivity(
        run,
        out,
        q=q,
        scan=scan or (),
        leave_out=leave_out or (),
        n=n,
        overwrite=overwrite,
        figures=figures,
    )
    for table in (result.strongest_pulls, result.slopes, result.left_out):
        _show(table)
    print(f"Report: {result.folder / 'report.html'}")
