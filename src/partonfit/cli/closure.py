"""`partonfit closure`."""

from typing import Annotated

import typer

import partonfit
from partonfit.cli.display import show_table
from partonfit.cli.options import Card, Figures, Folder, HeldOut, Overrides, Overwrite, Scheduler

_SHOWN = ("bias_variance_ratio", "normalised_bias", "xi_1sigma")


def closure(
    card: Card = "dis",
    truth: Annotated[
        str | None,
        typer.Option(metavar="SET", help="A PDF set or member, or `model` for the card's own."),
    ] = None,
    level: Annotated[
        int | None,
        typer.Option(help="0: no noise; 1: the experiments'; 2, the default: the replicas' too."),
    ] = None,
    fits: Annotated[
        int | None, typer.Option(help="Number of fits: by default 25, or 1 at level 0.")
    ] = None,
    n: Annotated[int | None, typer.Option("-n", help="Number of members of each fit.")] = None,
    held_out: HeldOut = None,
    out: Folder = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    figures: Figures = None,
) -> None:
    """Fit pseudodata from a known truth, and say whether the errors are faithful.

    The same command resumes an interrupted study, and more --fits extend a finished one.
    """
    study = partonfit.closure(
        card,
        out,
        truth=truth,
        level=level,
        fits=fits,
        n=n,
        held_out=held_out or (),
        overrides=overrides or (),
        overwrite=overwrite,
        scheduler=scheduler,
        figures=figures,
    )
    spaces, summary = study.analysis.spaces, study.summary
    show_table(
        ("space", "points", *_SHOWN, "errors"),
        ((k, s.points, *(str(s.values[n]) for n in _SHOWN), s.verdict) for k, s in spaces.items()),
    )
    chi2, true = (spaces["fitted"].values[k] for k in ("chi2_per_point", "truth_chi2_per_point"))
    size = f"{summary['fits']} of {summary['members']} members"
    print(f"\nFits:   {size} at level {summary['level']}, in {summary['seconds']['total']:.0f} s")
    print(f"χ²/N:   {chi2}, and {true} for the truth")
    for name, found in summary["parameters"].items():
        mean = f"{found['mean']:.5g}" + (f" ± {e:.2g}" if (e := found["mean_error"]) else "")
        error = f"each fit's error is {found['error']:.2g}"
        print(f"{name + ':':7} {mean} on average, for a true {found['truth']:g}; {error}")
    print(f"Report: {study.folder / 'report.html'}")
