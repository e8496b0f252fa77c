"""Reports: of several fits and sets side by side, and of one fit again."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from partonfit.api.sources import N3FIT_CARD, PdfSource, open_set, run_of
from partonfit.cards import CARD_FILE, Card, CardSource, load_card, stored_card
from partonfit.errors import PartonfitError, PartonfitWarning, warn
from partonfit.report.comparison import CommonData, Compared, write_comparison
from partonfit.report.page import FigureFormat
from partonfit.report.quality_views import Predicted
from partonfit.report.run import write_report
from partonfit.runs.archive import pack_measurements
from partonfit.runs.folder import check_free, claim, locked
from partonfit.runs.layout import CHECKPOINTS, REPORT, SAVED
from partonfit.runs.problem import load_problem
from partonfit.runs.result import Run, load_run
from partonfit.runs.written import Written
from partonfit.support.cache import digest

MAX_SETS = 7
"""As many as the palette has colours."""


def redraw_report(run: Run | str | Path, *, figures: FigureFormat | None = None) -> Path:
    """Write a run's report again. With `figures`, save every figure in that format and in SVG."""
    run = run if isinstance(run, Run) else load_run(run)
    with locked(run.folder):
        return write_report(run, figures)


def compare(
    sets: Sequence[PdfSource],
    out: str | Path,
    *,
    card: CardSource | None = None,
    figures: FigureFormat | None = None,
    overwrite: bool = False,
) -> Path:
    """Write one report over run folders, LHAPDF sets and n3fit folders, and return its path.

    The first is the reference. All are held against the data of `card`, or else of the first run.
    With `figures`, every figure is also saved in that format and in SVG.
    """
    folder = Path(out)
    if isinstance(sets, str | Path) or not 1 <= len(sets) <= MAX_SETS:
        raise PartonfitError(f"Give a list of 1 to {MAX_SETS} sets to compare.")
    check_free(folder)
    if Written(folder).files(CARD_FILE, *SAVED) or (folder / CHECKPOINTS).is_dir():
        raise PartonfitError(f"{folder} holds a run, a part or a study. Name a new folder with -o.")
    checked = None if card is None else load_card(card)
    compared = _distinct([_open(s) for s in sets])
    data = _card_data(checked, compared) if checked else _run_data(compared)
    inputs = {"sets": digest([entry.ensemble.name for entry in compared]), "card": digest(checked)}
    with claim(folder, inputs, overwrite=overwrite) as work:
        work.commit()
        work.written.discard(*REPORT)
        return write_comparison(folder, compared, data, figures)


def _open(source: PdfSource) -> Compared:
    if run := run_of(source):
        return Compared(open_set(run), _card(run.folder / CARD_FILE), run)
    ensemble = open_set(source)
    has_runcard = isinstance(source, str | Path) and Path(source, N3FIT_CARD).is_file()
    return Compared(ensemble, _card(Path(str(source), N3FIT_CARD)) if has_runcard else None)


def _card(path: Path) -> Card | None:
    """Read the card of a finished fit. Its PDFs can be compared even if we could not repeat it."""
    try:
        with warnings.catch_warnings(action="ignore", category=PartonfitWarning):
            return stored_card(path)
    except PartonfitError as error:
        warn(f"The comparison leaves out the card of {path}: {error}")
        return None


def _distinct(compared: list[Compared]) -> list[Compared]:
    """Number the sets that share a name."""
    counts = Counter(entry.ensemble.name for entry in compared)
    return [
        replace(entry, ensemble=replace(entry.ensemble, name=f"{name} ({number})"))
        if counts[name := entry.ensemble.name] > 1
        else entry
        for number, entry in enumerate(compared, 1)
    ]


def _card_data(card: Card, compared: Sequence[Compared]) -> CommonData:
    problem = load_problem(card, to_fit=False)
    ensembles = [entry.ensemble for entry in compared]
    theories = [Predicted(e.name, e.rule, problem.predict(e)) for e in ensembles]
    likelihood = problem.as_fitted(ensembles[0])
    origin = f"The card's data, with the {problem.label}; t0 from {card.t0 or ensembles[0].name}."
    return CommonData(origin, likelihood, theories, card.data)


def _run_data(compared: Sequence[Compared]) -> CommonData | None:
    """Take the first run's data. Runs of the same data keep their own theory's predictions."""
    runs = {entry: entry.run for entry in compared if entry.run}
    if not runs:
        return None
    first, run = next(iter(runs.items()))
    marks = {entry: digest(pack_measurements(own.measurements)) for entry, own in runs.items()}
    values = {entry: own.predictions for entry, own in runs.items() if marks[entry] == marks[first]}
    origin = f"The data and t0 of {first.ensemble.name}. Each fit of them keeps its own theory"
    if others := [entry for entry in compared if entry not in values]:
        try:
            problem = load_problem(run.card, to_fit=False)
            if problem.likelihood.ndata != run.summary["ndata"]:
                raise PartonfitError("its card no longer gives the points that it fitted.")
        except PartonfitError as error:
            warn(f"The comparison leaves out the data of {first.ensemble.name}: {error}")
            return None
        values |= {entry: problem.predict(entry.ensemble) for entry in others}
        origin += f"; other sets take the {problem.label}"
    theories = [Predicted(c.ensemble.name, c.ensemble.rule, values[c]) for c in compared]
    return CommonData(f"{origin}.", run.likelihood(t0=True), theories, run.card.data)
