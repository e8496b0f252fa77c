"""`partonfit distances` and `partonfit iterate`."""

from pathlib import Path
from typing import Annotated

import typer

import partonfit
from partonfit.cli.display import notice, show_table
from partonfit.cli.options import Csv

_Set = Annotated[str, typer.Argument(help="A run folder, or an LHAPDF set's name or folder.")]


def distances(
    first: _Set,
    second: _Set,
    q: Annotated[
        float | None, typer.Option(help="The scale in GeV: by default the lowest of both.")
    ] = None,
    x_min: Annotated[float, typer.Option(help="Lowest x.")] = 1e-3,
    x_max: Annotated[float, typer.Option(help="Highest x.")] = 0.5,
    out: Csv = None,
) -> None:
    """Give the statistical distances between two fits.

    Samples of one distribution lie about 1 apart.
    """
    result = partonfit.distances(first, second, q=q, x_min=x_min, x_max=x_max)
    notice(f"Q = {result.q:g} GeV, x from {x_min:g} to {x_max:g}")
    show_table(result.total._fields, result.rows)
    if out:
        result.to_csv(out)


def iterate(
    run: Annotated[Path, typer.Argument(help="The run folder of a network's fit.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="CARD", help="Write the next fit's card.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Find the next preprocessing ranges from a fit's effective exponents."""
    rows = partonfit.iterate_exponents(run, out, overwrite=overwrite).rows
    show_table(rows[0]._fields, rows)
