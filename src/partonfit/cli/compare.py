"""`partonfit compare` and `partonfit report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import partonfit
from partonfit.cli.options import Overwrite

Figures = Annotated[
    Literal["svg", "pdf", "png"],
    typer.Option(help="Save every figure in this format, as well as in SVG."),
]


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
    figures: Figures = "svg",
    overwrite: Overwrite = False,
) -> None:
    """Write one report over several fits and sets."""
    print(partonfit.compare(sets, out, card=card, figures=figures, overwrite=overwrite))


def report(
    run: Annotated[Path, typer.Argument(help="A run folder.")], figures: Figures = "svg"
) -> None:
    """Draw a run's report again, for example with figures in PDF."""
    print(partonfit.redraw_report(run, figures=figures))
