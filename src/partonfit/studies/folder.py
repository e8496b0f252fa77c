"""The folder of a study: locked, resumable, and whole once it has a summary."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partonfit.cards import CARD_FILE, Card, dump_card
from partonfit.runs.folder import RunFolder, check_spares_inputs, claim
from partonfit.runs.layout import BEST_FILE, RESULTS, SUMMARY_FILE
from partonfit.runs.result import FORMAT
from partonfit.runs.saving import versions
from partonfit.support.files import json_text

__all__ = ["BEST_FILE", "Work", "study_folder"]


@dataclass(frozen=True)
class Work:
    """A study in progress."""

    folder: Path
    card: Card
    store: RunFolder
    hashes: Mapping[str, str]
    began: float

    def clear(self) -> None:
        """Remove the results of an earlier call, once the new ones are known."""
        self.store.commit()
        self.store.written.discard(*RESULTS)
        self.write(CARD_FILE, dump_card(self.card))

    def write(self, name: str, text: str) -> None:
        """Write a file of the study."""
        self.store.written.write_text(name, text)

    def finish(self, summary: dict[str, Any]) -> None:
        """Complete the summary, and write it."""
        seconds = {"total": time.perf_counter() - self.began}
        summary.update(format=FORMAT, seconds=seconds, versions=versions(), hashes=self.hashes)
        self.write(SUMMARY_FILE, json_text(_without_nan(summary)))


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
    check_spares_inputs(card, folder)
    with claim(folder, hashes, overwrite=overwrite) as store:
        if not (store.replacing or (folder / SUMMARY_FILE).is_file()):
            store.written.write_text(CARD_FILE, dump_card(card))
        yield Work(folder, card, store, hashes, began)
