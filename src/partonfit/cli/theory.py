"""`partonfit theory`."""

from pathlib import Path
from typing import Annotated

import typer

import partonfit
from partonfit.cli.display import show_table
from partonfit.cli.options import Force, Mirror, Overrides, Overwrite

app = typer.Typer(help="Theory folders: FK tables and C-factors.", no_args_is_help=True)
_THEORY_HELP = "An NNPDF theory's ID, card or folder, or a partonfit card."


@app.command()
def build(
    theory: Annotated[str, typer.Option(metavar="ID_OR_CARD", help=_THEORY_HELP)],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write.")],
    grids: Annotated[
        Path | None,
        typer.Argument(help="A folder of PineAPPL grids. Without it, the built-in DIS theory."),
    ] = None,
    cfactors: Annotated[
        Path | None, typer.Option(metavar="DIR", help="C-factors to include.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Evolve grids into FK tables."""
    print(partonfit.build_theory(grids, theory, out, cfactors=cfactors, overwrite=overwrite))


@app.command()
def grids(
    card: Annotated[str, typer.Argument(help="A preset or a card with Drell-Yan data.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="A new folder.")],
    overrides: Overrides = None,
) -> None:
    """Write the built-in Drell-Yan of a card's datasets as PineAPPL grids."""
    files = partonfit.write_drell_yan_grids(card, out, overrides=overrides or ())
    print(f"Grids: {len(files)}, in {out}")


@app.command()
def fetch(
    theory_id: Annotated[int, typer.Argument(metavar="ID")],
    url: Mirror = None,
    force: Force = False,
) -> None:
    """Download one of NNPDF's theories."""
    print(partonfit.fetch_theory(theory_id, url=url, force=force))


@app.command()
def show(theory: Annotated[str, typer.Argument(metavar="ID_OR_CARD", help=_THEORY_HELP)]) -> None:
    """Show a theory's settings, and where its tables are."""
    info = partonfit.show_theory(theory)
    show_table(("key", "value"), ((key, str(value)) for key, value in info.card.items()))
    print(f"\nTables: {info.folder or 'none on this machine'}")
    if info.missing:
        print(f"It serves predict and chi2, but not fit, which lacks: {', '.join(info.missing)}")
