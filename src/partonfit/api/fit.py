"""From a card to an LHAPDF set and a report."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from partonfit.api.sources import Overrides, default_folder
from partonfit.cards import Card, CardSource, load_card
from partonfit.runs.distributed.executors import Scheduler, connect
from partonfit.runs.result import Run

if TYPE_CHECKING:
    from partonfit.runs.distributed.parts import Part


def _checked(card: CardSource, n: int | None, overrides: Overrides) -> Card:
    checked = load_card(card, overrides)
    return checked if n is None else load_card(checked, {"method.n": n})


def fit(
    card: CardSource = "dis",
    out: str | Path | None = None,
    *,
    n: int | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
    scheduler: Scheduler = None,
) -> Run:
    """Fit a card into the run folder `out`, by default `fits/<the card's name>`.

    `card` is a preset's name, a card file, an n3fit runcard, a run folder or a mapping. `n` sets
    the number of members, and `overrides` any key, as in `{"theory.alphas": 0.12}`. The same call
    resumes an interrupted fit and a larger `n` extends a finished one. Another fit in `out` is
    replaced only with `overwrite`. `scheduler`, the address of a Dask scheduler or a client, has
    its workers fit the replicas.
    """
    checked = _checked(card, n, overrides)

    from partonfit.report.run import write_report
    from partonfit.runs.distributed.replicas import require_replicas
    from partonfit.runs.fitting import run_fit

    if scheduler is not None:
        require_replicas(checked, "--scheduler")
    folder = Path(out or default_folder(card))
    with connect(scheduler) as executor:
        return run_fit(checked, folder, write_report, overwrite=overwrite, executor=executor)


def fit_part(
    card: CardSource,
    replicas: str | range,
    out: str | Path | None = None,
    *,
    n: int | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
) -> "Part":
    """Fit only the `replicas`, such as `"1-50"` or `range(1, 51)`, as one job of an array.

    `out` is by default `fits/<the card's name>-1-50`. `n` is the number of members that `merge`
    will select. The other arguments are those of `fit`.
    """
    checked = _checked(card, n, overrides)

    from partonfit.runs.distributed.parts import replica_range, run_part, span

    numbers = replica_range(replicas)
    folder = Path(out or default_folder(card, f"-{span(numbers)}"))
    return run_part(checked, numbers, folder, overwrite=overwrite)


def merge(
    parts: Iterable[str | Path], out: str | Path, *, n: int | None = None, overwrite: bool = False
) -> Run:
    """Make a run folder from the folders of `fit_part`, with the members that `fit` would give.

    `n` is by default the largest number of members that a part's card asks for.
    """
    from partonfit.report.run import write_report
    from partonfit.runs.distributed.parts import run_merge

    folders = [Path(part) for part in ([parts] if isinstance(parts, str | Path) else parts)]
    return run_merge(folders, Path(out), write_report, n=n, overwrite=overwrite)
