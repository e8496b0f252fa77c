"""`partonfit fit`."""

from typing import Annotated

import typer

import partonfit
from partonfit.cli.options import Card, Folder, Overrides, Overwrite


def fit(
    card: Card = "dis",
    n: Annotated[int | None, typer.Option("-n", help="Number of members.")] = None,
    out: Folder = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a card, and write an LHAPDF set and a report to fits/CARD.

    The same command resumes an interrupted fit, and a larger -n extends a finished one.
    """
    run = partonfit.fit(card, out, n=n, overrides=overrides or (), overwrite=overwrite)
    summary = run.summary
    print(f"Theory:  {summary['theory']}")
    print(f"Members: {summary['members']}, in {summary['seconds']['total']:.0f} s")
    print(f"χ²/N:    {summary['chi2_per_point']:.3f} on {summary['ndata']} points, without t0")
    print(f"Set:     {next((run.folder / 'lhapdf').iterdir())}")
    print(f"Report:  {run.folder / 'report.html'}")
