"""`partonfit fit` and `partonfit merge`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import partonfit
from partonfit.cli.options import Card, Folder, Overrides, Overwrite, Scheduler
from partonfit.errors import PartonfitError

if TYPE_CHECKING:
    from partonfit.runs.result import Run

Members = Annotated[int | None, typer.Option("-n", help="Number of members.")]


def fit(
    card: Card = "dis",
    n: Members = None,
    out: Folder = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    replicas: Annotated[
        str | None,
        typer.Option(metavar="FIRST-LAST", help="Fit only these replicas, as a part to merge."),
    ] = None,
) -> None:
    """Fit a card, and write an LHAPDF set and a report to fits/CARD.

    The same command resumes an interrupted fit, and a larger -n extends a finished one.
    """
    shared = {"n": n, "overrides": overrides or (), "overwrite": overwrite}
    if replicas is None:
        _show(partonfit.fit(card, out, scheduler=scheduler, **shared))
    elif scheduler is None:
        print(f"Part: {partonfit.fit_part(card, replicas, out, **shared).folder}")
    else:
        raise PartonfitError("Divide a fit with either --replicas or --scheduler, not both.")


def merge(
    parts: Annotated[list[Path], typer.Argument(help="Folders that `fit --replicas` wrote.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder to write.")],
    n: Members = None,
    overwrite: Overwrite = False,
) -> None:
    """Merge the parts of a job array into the run that one fit would give."""
    _show(partonfit.merge(parts, out, n=n, overwrite=overwrite))


def _show(run: "Run") -> None:
    summary = run.summary
    print(f"Theory:  {summary['theory']}")
    print(f"Members: {summary['members']}, in {summary['seconds']['total']:.0f} s")
    print(f"χ²/N:    {summary['chi2_per_point']:.3f} on {summary['ndata']} points, without t0")
    if covariance := summary["theory_covariance"]:
        print(f"         {summary['t0_chi2_per_point']:.3f} with t0 and {covariance}")
    for name, found in summary["parameters"].items():
        pairs = ((k, *pair) for k, own in found["pdf_correlations"].items() for pair in own.items())
        parton, x, strongest = max(pairs, key=lambda entry: abs(entry[2]))
        print(
            f"{name + ':':8} {run.quoted(name)}, correlated {strongest:+.2f} with {parton} at "
            f"x = {x} and Q0"
        )
    print(f"Set:     {run.set_folder}")
    print(f"Report:  {run.folder / 'report.html'}")
    if run.caveat:
        print(f"\n{textwrap.fill(run.caveat, 100)}")
