"""The folder of a study: locked, resumable, and whole once it has a summary."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partonfit.cards import CARD_FILE, Card, dump_card
from partonfit.files import remove, write_json, write_text
from partonfit.runs.folder import REPORT_FILE, SUMMARY_FILE, Claim, claim
from partonfit.runs.result import FORMAT
from partonfit.runs.saving import PRODUCTS, versions

BEST_FILE = "best.yaml"
_RESULTS = (SUMMARY_FILE, REPORT_FILE, BEST_FILE, "tables", "figures")


@dataclass(frozen=True)
class Work:
    """A study in progress."""

    folder: Path
    card: Card
    store: Claim
    hashes: Mapping[str, str]
    began: float

    def clear(self) -> None:
        """Remove the results of an earlier call, once the new ones are known."""
        self.store.settle()
        for name in _RESULTS:
            remove(self.folder / name)
        write_text(self.folder / CARD_FILE, dump_card(self.card))

    def finish(self, summary: dict[str, Any]) -> None:
        """Complete the summary, and write it."""
        seconds = {"total": time.perf_counter() - self.began}
        summary.update(format=FORMAT, seconds=seconds, versions=versions(), hashes=self.hashes)
        write_json(self.folder / SUMMARY_FILE, _without_nan(summary))


def _without_nan(value: Any) -> Any:
    """JSON has null for a number that is not finite."""
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def study_folder(
    folder: Path, card: Card, hashes: Mapping[str, str], began: float, *, overwrite: bool
) -> Iterator[Work]:
    """Claim `folder` for the study whose inputs have these `hashes`."""
    with claim(folder, hashes, (*PRODUCTS, BEST_FILE), overwrite=overwrite) as store:
        if not (store.replacing or (folder / SUMMARY_FILE).is_file()):
            write_text(folder / CARD_FILE, dump_card(card))
        yield Work(folder, card, store, hashes, began)
