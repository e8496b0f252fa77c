"""`partonfit hyperopt`."""

from typing import Annotated

import typer

import partonfit
from partonfit.cli.display import show_table
from partonfit.cli.options import Card, Figures, Folder, HeldOut, Overrides, Overwrite, Scheduler

_SHOWN = 5


def hyperopt(
    card: Card = "dis",
    trials: Annotated[int | None, typer.Option(help="Settings to sample: by default 50.")] = None,
    folds: Annotated[int | None, typer.Option(help="Automatic folds: by default 4.")] = None,
    replicas: Annotated[
        int | None, typer.Option("--replicas", "-n", help="Replicas for each fold: by default 16.")
    ] = None,
    held_out: HeldOut = None,
    workers: Annotated[int, typer.Option(help="Trials to run at once.")] = 2,
    out: Folder = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
    figures: Figures = None,
) -> None:
    """Scan the network and its training by k-folds, and write the best card.

    The same command resumes an interrupted scan, and more --trials extend a finished one.
    """
    scan = partonfit.hyperopt(
        card,
        out,
        trials=trials,
        folds=folds,
        replicas=replicas,
        held_out=held_out or (),
        workers=workers,
        overrides=overrides or (),
        overwrite=overwrite,
        scheduler=scheduler,
        figures=figures,
    )
    show_table(
        ("rank", "trial", scan.summary["loss"], "hidden", "optimizer", "failure"),
        (
            (
                rank,
                t.name,
                str(t.loss),
                *(str(t.settings[k]) for k in ("hidden", "optimizer")),
                t.failure,
            )
            for rank, t in enumerate(scan.ranking, 1)
            if rank <= _SHOWN or not t.sampled
        ),
    )
    print()
    if scan.held_out:
        default, best = scan.held_out
        print(f"Held out: {best.loss} for the winner, {default.loss} for the default")
    print(f"Card:     {scan.folder / 'best.yaml'}")
    print(f"Report:   {scan.folder / 'report.html'}")
