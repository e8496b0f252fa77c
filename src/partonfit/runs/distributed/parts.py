"""Job arrays: each job fits a range of replicas into a part, and the parts merge into a run."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from partonfit.cards import CARD_FILE, Card, dump_card, load_card
from partonfit.errors import PartonfitError
from partonfit.methods.base import Store
from partonfit.runs.checkpoints import Checkpoints
from partonfit.runs.distributed.replicas import missing, require_replicas
from partonfit.runs.fitter import Fitter
from partonfit.runs.fitting import conclude, prepare
from partonfit.runs.folder import claim, differences
from partonfit.runs.layout import CHECKPOINTS
from partonfit.runs.result import Run
from partonfit.runs.unlisted import stored_inputs
from partonfit.support.machine import serial_blas

MAX_NUMBER = 99_999
_RANGE = "replicas"
_PILOTS = {"t0": "t0 predictions", "calibration": "results of its pilot fits"}
_SAME = 1e-6
"""Rounding on another type of processor stays below this. A pilot fit there does not."""


@dataclass(frozen=True)
class Part:
    """A folder of replicas that are fitted, but not yet selected."""

    folder: Path
    replicas: range

    @property
    def store(self) -> Checkpoints:
        return Checkpoints(self.folder / CHECKPOINTS)


def replica_range(given: str | range) -> range:
    """Read `FIRST-LAST` or one number, or check a range."""
    numbers = given
    if isinstance(given, str) and (ends := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", given)):
        numbers = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    allowed = range(1, MAX_NUMBER + 1)
    if isinstance(numbers, range) and numbers and numbers == allowed[numbers[0] - 1 : numbers[-1]]:
        return numbers
    raise PartonfitError(
        f"Give the replicas as FIRST-LAST, such as 1-50, between 1 and {MAX_NUMBER}, not {given}."
    )


def span(numbers: Sequence[int]) -> str:
    """Write consecutive numbers as `FIRST-LAST`."""
    return f"{numbers[0]}-{numbers[-1]}"


def run_part(card: Card, numbers: range, folder: Path, *, overwrite: bool) -> Part:
    """Fit the numbered replicas, or finish what an earlier call began."""
    require_replicas(card, "--replicas")
    fit = prepare(card, folder)
    inputs = fit.hashes | {_RANGE: span(numbers)}
    with claim(folder, inputs, overwrite=overwrite) as store, serial_blas():
        if not store.replacing:
            store.written.write_text(CARD_FILE, dump_card(card))
        fit.fitter(store).solve(numbers, store)
        store.commit()
        store.written.write_text(CARD_FILE, dump_card(card))
    return Part(folder, numbers)


def _open_parts(folders: Sequence[Path]) -> tuple[list[Part], dict[str, str]]:
    """Return whole parts that fit together, in their order, and the inputs that they share."""
    if not folders:
        raise PartonfitError("Name the parts to merge.")
    parts, records = [], []
    for folder in folders:
        record = stored_inputs(folder) or {}
        if _RANGE not in record:
            raise PartonfitError(f"{folder} is not a part. `partonfit fit --replicas` makes one.")
        parts.append(part := Part(folder, replica_range(record.pop(_RANGE))))
        records.append(record)
        if changed := differences(records[0], record):
            raise PartonfitError(
                f"{folders[0]} and {folder} come from different inputs ({changed}). Merge only "
                "parts of one card, with the same data, tables, t0 set and model."
            )
        if lacking := missing(part.replicas, part.store):
            raise PartonfitError(
                f"{folder} lacks {len(lacking)} of the replicas {span(part.replicas)}. Let its "
                "job finish, or run its command again."
            )
    parts.sort(key=lambda part: part.replicas.start)
    for a, b in pairwise(parts):
        if b.replicas.start < a.replicas.stop:
            raise PartonfitError(
                f"{a.folder} ({span(a.replicas)}) and {b.folder} ({span(b.replicas)}) overlap. "
                "Leave one out."
            )
    return parts, records[0]


def _adopt(part: Part, store: Checkpoints) -> None:
    """Copy a part's checkpoints, if its pilot fits agree with those of the others."""
    if part.store.get("t0") is None:
        raise PartonfitError(f"{part.folder} has lost its t0 predictions. Run its command again.")
    for name, meaning in _PILOTS.items():
        own, first = part.store.get(name), store.get(name)
        if own and first and not all(np.allclose(own[k], first[k], _SAME, 0) for k in first):
            raise PartonfitError(
                f"{part.folder} found other {meaning} than the rest, as happens on another type "
                "of processor. Fit it again on the same type."
            )
    for name in part.store.names():
        if store.get(name) is None and (arrays := part.store.get(name)):
            store[name] = arrays


def _shortfall(parts: list[Part], numbers: Sequence[int], n: int) -> PartonfitError:
    """Say which ranges to run. The last has a margin, since its replicas may be vetoed too."""
    runs = [[k for _, k in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    if runs[-1][-1] > parts[-1].replicas[-1]:
        runs[-1].append(runs[-1][-1] + 2 + len(runs[-1]) // 10)
    card = shlex.quote(str(parts[0].folder))
    commands = "".join(
        f"  partonfit fit {card} --replicas {span(run)} -o "
        f"{shlex.quote(str(parts[0].folder.parent / f'part-{span(run)}'))}\n"
        for run in runs
    )
    cause = "Vetoes leave the parts" if numbers[0] > n else "The parts are"
    return PartonfitError(
        f"{cause} short of {n} members. Run\n{commands}"
        "and merge again with the result, or ask for fewer members with -n."
    )


def run_merge(
    folders: Sequence[Path],
    folder: Path,
    report: Callable[[Run], object],
    *,
    n: int | None,
    overwrite: bool,
) -> Run:
    """Select the members among the parts' replicas, as one fit would have. Nothing is trained."""
    parts, inputs = _open_parts(folders)
    if any(folder.resolve() == part.folder.resolve() for part in parts):
        raise PartonfitError(f"{folder} is one of the parts. Name a new folder with -o.")
    cards = (load_card(part.folder / CARD_FILE) for part in parts)
    card = max(cards, key=lambda card: getattr(card.method, "n", 0))
    fit = prepare(card if n is None else load_card(card, {"method.n": n}), folder)
    if changed := differences(inputs, fit.hashes):
        raise PartonfitError(
            f"The parts were fitted from other inputs than are here now ({changed}). Restore "
            "those, or fit the parts again."
        )

    def refuse(fitter: Fitter, store: Store, numbers: Sequence[int]) -> None:
        raise _shortfall(parts, numbers, getattr(fitter.card.method, "n", 0))

    with claim(folder, fit.hashes, overwrite=overwrite) as store:
        for part in parts:
            _adopt(part, store)
        return conclude(fit, folder, store, report, refuse)
