"""Distances between two fits, and the next ranges of a fit's preprocessing."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from partonfit.api.sources import PdfSource, open_set
from partonfit.cards import Card, dump_card, load_card
from partonfit.cards.text import read_mapping
from partonfit.errors import PartonfitError
from partonfit.models.settings import NeuralSettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.result import Run, load_run
from partonfit.runs.written import Written
from partonfit.studies.stability import EXPONENT_X, Distance, distance_table, next_exponents
from partonfit.support.csvfile import write_csv
from partonfit.support.notebook import table_html
from partonfit.support.output import write_output

_X_POINTS = 40
_FEWEST_REPLICAS = 10


@dataclass(frozen=True)
class Distances:
    """Two sets compared at the scale `q`, in GeV."""

    q: float
    rows: tuple[Distance, ...]
    """Each flavour, then `all`."""

    @property
    def total(self) -> Distance:
        """The last row, over all flavours."""
        return self.rows[-1]

    def to_csv(self, path: str | Path) -> None:
        """Write the table as a CSV file."""
        write_csv(Path(path), Distance._fields, self.rows)

    def _repr_html_(self) -> str:
        return table_html(f"Distances at Q = {self.q:g} GeV", Distance._fields, self.rows)


def distances(
    a: PdfSource,
    b: PdfSource,
    *,
    q: float | None = None,
    x_min: float = 1e-3,
    x_max: float = 0.5,
) -> Distances:
    """Give the statistical distances between two sets, at `q` or the lowest scale of both.

    Two samples of one distribution lie about 1 apart, in central values and in variances.
    """
    if not 0 < x_min < x_max < 1:
        raise PartonfitError(f"Give 0 < x_min < x_max < 1, not {x_min:g} and {x_max:g}.")
    first, second = open_set(a), open_set(b)
    q = max(first.q_min, second.q_min) if q is None else q
    if not (rows := distance_table(first, second, np.geomspace(x_min, x_max, _X_POINTS), q)):
        raise PartonfitError(f"Neither {first.name} nor {second.name} has errors. Name whole sets.")
    return Distances(q, tuple(rows))


class ExponentRow(NamedTuple):
    pdf: str
    exponent: str
    old_low: float
    old_high: float
    low: float
    high: float


@dataclass(frozen=True)
class Iteration:
    """The card of the next fit, and how its ranges differ."""

    card: Card
    rows: tuple[ExponentRow, ...]


def iterate_exponents(
    run: Run | str | Path, out: str | Path | None = None, *, overwrite: bool = False
) -> Iteration:
    """Return a network's card with the preprocessing ranges that its effective exponents give.

    With `out`, the card is written there too. `overwrite` replaces a card, but never a run's own.
    """
    if out and not overwrite and Path(out).is_file() and _is_loose_card(Path(out)):
        raise PartonfitError(f"{out} exists. Name a new file, or replace a card with --overwrite.")
    run = run if isinstance(run, Run) else load_run(run)
    network, members = run.card.model, run.summary["members"]
    if not isinstance(network, NeuralSettings):
        raise PartonfitError(f"Only the model neural has ranges of exponents, not {network.kind}.")
    if members < _FEWEST_REPLICAS:
        raise PartonfitError(
            f"{run.folder} has {members} replicas. Extend it to {_FEWEST_REPLICAS} or "
            "more with `partonfit fit -n`."
        )
    xf = run.arrays["xf"][1:] @ EXPORT_GRID.matrix(EXPONENT_X).T
    ranges = next_exponents(xf, network)
    card = load_card(run.card, {"model.exponents": ranges})
    rows = [
        ExponentRow(name, key, *getattr(network.exponents_of(name), key), *getattr(new, key))
        for name, new in ranges.items()
        for key in ("smallx", "largex")
    ]
    if out:
        write_output(
            Path(out), dump_card(card).encode(), _is_loose_card, "a full card outside a run"
        )
    return Iteration(card, tuple(rows))


def _is_loose_card(path: Path) -> bool:
    """Tell whether a file is a card, other than one that a run or a study keeps as its record."""
    path = path.resolve()
    if Written(path.parent).files(path.name):
        return False
    try:
        keys = read_mapping(path).keys()
    except PartonfitError:
        return False
    return {"data", "model", "method"} <= keys <= Card.model_fields.keys()
