"""`partonfit compare` and `partonfit report`."""

from pathlib import Path
from typing import Annotated

import typer

import partonfit
from partonfit.cli.options import Figures, Overwrite


def compare(
    sets: Annotated[
        list[str],
        typer.Argument(
            metavar="FIT_OR_SET...",
            help="Run folders, LHAPDF sets or n3fit folders. The first is the reference.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write.")],
    card: Annotated[
        str | None,
        typer.Option("--card", metavar="CARD", help="The data to use; else the first run's."),
    ] = None,
    figures: Figures = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one report over several fits and sets."""
    print(partonfit.compare(sets, out, card=card, figures=figures, overwrite=overwrite))


def report(
    run: Annotated[Path, typer.Argument(help="A run folder.")], figures: Figures = None
) -> None:
    """Write a run's report again, for example to save its figures as PDF."""
    print(partonfit.redraw_report(run, figures=figures))
