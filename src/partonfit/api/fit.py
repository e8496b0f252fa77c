"""From a card to an LHAPDF set and a report."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from partonfit.cards import CardSource, load_card
from partonfit.runs.result import Run

Overrides = Iterable[str] | Mapping[str, Any]


def default_folder(card: CardSource, suffix: str = "") -> Path:
    """Return `fits/<the card's name>`."""
    name = Path(card).stem if isinstance(card, str | Path) else ""
    return Path("fits") / ((name or "fit") + suffix)


def fit(
    card: CardSource = "dis",
    out: str | Path | None = None,
    *,
    n: int | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
) -> Run:
    """Fit a card into the run folder `out`, by default `fits/<the card's name>`.

    `card` is a preset's name, a card file, an n3fit runcard, a run folder or a mapping. `n` sets
    the number of members, and `overrides` any key, as in `{"theory.alphas": 0.12}`. The same call
    resumes an interrupted fit and a larger `n` extends a finished one. Another fit in `out` is
    replaced only with `overwrite`.
    """
    checked = load_card(card, overrides)
    if n is not None:
        checked = load_card(checked, {"method.n": n})

    from partonfit.report.run import write_report
    from partonfit.runs.fitting import run_fit

    return run_fit(checked, Path(out or default_folder(card)), write_report, overwrite=overwrite)
