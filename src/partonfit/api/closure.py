"""Closure tests."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from partonfit.api.sources import Overrides, default_folder
from partonfit.cards import CardSource, load_card
from partonfit.runs.distributed.executors import Scheduler, connect
from partonfit.studies.cards import study_card

if TYPE_CHECKING:
    from partonfit.report.page import FigureFormat
    from partonfit.studies.closure import Closure


def closure(
    card: CardSource = "dis",
    out: str | Path | None = None,
    *,
    truth: str | Path | Mapping[str, Any] | None = None,
    level: int | None = None,
    fits: int | None = None,
    n: int | None = None,
    held_out: Iterable[str | Path] = (),
    overrides: Overrides = (),
    overwrite: bool = False,
    scheduler: Scheduler = None,
    figures: "FigureFormat | None" = None,
) -> "Closure":
    """Fit pseudodata from a known truth, and measure whether the errors hold it.

    `truth` is a PDF set or member, "model" for the card's fixed form at its starting values, or
    `{"parameters": {...}}`. Each of `held_out` is a dataset, or a card whose datasets are taken
    where this card lacks them. These arguments change the card's `closure` block. The same call
    resumes an interrupted study in `out`, by default `fits/<the card's name>-closure`, and more
    `fits` extend a finished one. `scheduler`, the address of a Dask
    scheduler or a client, has its workers run the fits.
    With `figures`, every figure is also saved in that format and in SVG.
    """
    keys = {"truth": {} if truth == "model" else truth, "level": level, "fits": fits}
    checked = study_card(card, overrides, "closure", keys, held_out)
    if n is not None:
        checked = load_card(checked, {"method.n": n})

    from partonfit.report.closure import write_report
    from partonfit.studies.closure import run_closure

    folder = Path(out or default_folder(card, "-closure"))
    report = partial(write_report, figure_format=figures)
    with connect(scheduler) as executor:
        return run_closure(checked, folder, report, overwrite=overwrite, executor=executor)
