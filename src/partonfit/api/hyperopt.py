"""Scans of hyperparameters."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partonfit.api.sources import Overrides, default_folder
from partonfit.cards import CardSource
from partonfit.errors import PartonfitError
from partonfit.runs.distributed.executors import Scheduler, connect
from partonfit.studies.cards import study_card

if TYPE_CHECKING:
    from partonfit.report.page import FigureFormat
    from partonfit.studies.hyperopt import Scan


def hyperopt(
    card: CardSource = "dis",
    out: str | Path | None = None,
    *,
    trials: int | None = None,
    folds: int | Sequence[Sequence[str]] | None = None,
    replicas: int | None = None,
    held_out: Iterable[str | Path] = (),
    workers: int = 2,
    overrides: Overrides = (),
    overwrite: bool = False,
    scheduler: Scheduler = None,
    figures: "FigureFormat | None" = None,
) -> "Scan":
    """Scan a network and its training by k-folds, and write the winner's card as `best.yaml`.

    Each of `held_out` is a dataset, or a card whose datasets are taken where this card lacks them.
    These arguments change the card's `hyperopt` block. `workers` trials run at once, which changes
    no result. The same call resumes an interrupted scan in `out`, by default
    `fits/<the card's name>-hyperopt`, and more `trials` extend a finished one. `scheduler`, the
    address of a Dask scheduler or a client, has its workers run `hyperopt.parallel` trials at once.
    With `figures`, every figure is also saved in that format and in SVG.
    """
    if workers < 1:
        raise PartonfitError(f"A scan needs at least one worker, not {workers}.")
    keys = {"trials": trials, "folds": folds, "replicas": replicas}
    checked = study_card(card, overrides, "hyperopt", keys, held_out)

    from partonfit.report.hyperopt import write_report
    from partonfit.studies.hyperopt import run_scan

    folder = Path(out or default_folder(card, "-hyperopt"))
    report = partial(write_report, figure_format=figures)
    with connect(scheduler) as executor:
        return run_scan(
            checked, folder, report, workers=workers, overwrite=overwrite, executor=executor
        )
