"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"partonfit {version('partonfit')}")
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
]
Card = Annotated[
    str, typer.Argument(help="A preset's name, a card, an n3fit runcard or a run folder.")
]
Pdf = Annotated[
    str,
    typer.Option(
        "--pdf",
        metavar="SET",
        help="An LHAPDF set's name or folder, or a run folder; SET/3 is one member.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY.PATH=VALUE", help="Change a key of the card. May be repeated."
    ),
]
Folder = Annotated[
    Path | None, typer.Option("--out", "-o", metavar="DIR", help="The folder to write.")
]
Csv = Annotated[
    Path | None, typer.Option("--out", "-o", metavar="FILE.csv", help="Write the table to a file.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace earlier output in that folder.")
]
Figures = Annotated[
    Literal["svg", "pdf", "png"] | None,
    typer.Option(help="Save every figure in figures/, in this format and in SVG."),
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Use the workers of this Dask scheduler."),
]
Mirror = Annotated[
    str | None, typer.Option("--url", metavar="URL", help="Download from this mirror.")
]
Force = Annotated[bool, typer.Option("--force", help="Download again what is already there.")]
HeldOut = Annotated[
    list[str] | None,
    typer.Option(
        "--held-out",
        metavar="DATASET_OR_CARD",
        help="Predict this dataset, or the further ones of this card, unfitted. May be repeated.",
    ),
]
