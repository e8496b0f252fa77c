"""Working in an output folder: one job at a time, resumable, and never over other work."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from partonfit.cards import Card
from partonfit.errors import ClusterError, PartonfitError
from partonfit.pdfs.search import find_set
from partonfit.runs.checkpoints import Checkpoints
from partonfit.runs.layout import (
    CHECKPOINTS,
    FAILURE_FILE,
    INPUTS_FILE,
    LOCK_FILE,
    REPORT_FILE,
    RESULTS,
    SAVED,
    SETS,
    SUMMARY_FILE,
)
from partonfit.runs.unlisted import stored_inputs
from partonfit.runs.written import Written
from partonfit.support.cache import digest
from partonfit.support.files import SCRATCH, json_text, scratch_beside

_NEXT = re.compile(r"\.next-[0-9a-f]{16}")
"""The folder of the checkpoints of a job that will replace another."""


@dataclass
class RunFolder(Checkpoints):
    """A job's checkpoints. While it replaces another job, they lie apart and that one is intact."""

    inputs: Mapping[str, str]
    overwrite: bool

    @property
    def replacing(self) -> bool:
        return self.folder.name != CHECKPOINTS

    @property
    def written(self) -> Written:
        """Every file of the job but its checkpoints is written and removed through this."""
        return Written(self.folder.parent)

    def commit(self) -> None:
        """Remove the job that this one replaces, if any. Call it before writing a result.

        After an interruption at any step, the same job finds its checkpoints and no other does.
        """
        if not self.replacing:
            return
        kept = Checkpoints(self.folder.with_name(CHECKPOINTS))
        self.written.discard(*RESULTS, FAILURE_FILE)
        kept.clear()
        self.written.write_text(INPUTS_FILE, json_text(self.inputs))
        if self.folder.exists():
            # They are copied, since the user's files may remain among the old checkpoints.
            shutil.copytree(self.folder, kept.folder, dirs_exist_ok=True)
            with scratch_beside(self.folder) as doomed:
                self.folder.rename(doomed / CHECKPOINTS)
        self.folder = kept.folder


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """Name the inputs whose hashes differ."""
    return ", ".join(key for key in {**old, **new} if old.get(key) != new.get(key))


def check_free(folder: Path) -> None:
    """Refuse a path that cannot be written, or a folder that is neither empty nor a job's."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise PartonfitError(f"{nearest} is a file. Name a folder with -o.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PartonfitError(f"{nearest} is not writable. Name another folder with -o.")
    others = [p for p in folder.glob("*") if p.name != LOCK_FILE and not SCRATCH.fullmatch(p.name)]
    if others and not (Written(folder).listed() or stored_inputs(folder)):
        raise PartonfitError(f"{folder} holds other files than a run's. Name a new folder with -o.")


def check_spares_inputs(card: Card, folder: Path) -> None:
    """Refuse a card that reads the very set which a job in `folder` would replace."""
    own = {path.resolve() for path in Written(folder).files(SETS)}
    named = {
        "t0": card.t0,
        "model.pdf": getattr(card.model, "pdf", None),
        "theory_errors.pdf": getattr(card.theory_errors, "pdf", None),
        "closure.truth": getattr(card.closure, "truth", None),
    }
    for key, source in named.items():
        if own and isinstance(source, str) and find_set(source)[0].resolve() in own:
            raise PartonfitError(
                f"The card's {key} is the set in {folder}, which this job would replace. Name a "
                "new folder with -o."
            )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep every other job out of `folder`."""
    lock = FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise PartonfitError(
            f"Another run is using {folder}. Wait for it, or name a new folder with -o."
        ) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(folder: Path, inputs: Mapping[str, str], *, overwrite: bool) -> Iterator[RunFolder]:
    """Lock `folder` for the job whose `inputs` have these hashes, and yield its checkpoints.

    Work from other inputs is refused, unless it ended in a fault of its card. With `overwrite` it
    is replaced, as is a finished job, but its checkpoints and results stay until `commit`.
    """
    check_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        store = RunFolder(_workplace(folder, inputs, overwrite), inputs, overwrite)
        for path in [*folder.glob(".*/"), *folder.glob("*/.*/")]:
            if path != store.folder and (
                SCRATCH.fullmatch(path.name) or _NEXT.fullmatch(path.name)
            ):
                shutil.rmtree(path, ignore_errors=True)
        if not store.replacing:
            if store.written.files(FAILURE_FILE):
                store.written.discard(FAILURE_FILE)
            if stored_inputs(folder) is None:
                store.written.write_text(INPUTS_FILE, json_text(inputs))
        try:
            yield store
        except PartonfitError as error:
            spared = store.replacing or (folder / SUMMARY_FILE).exists()
            if not (spared or isinstance(error, ClusterError)):
                with suppress(PartonfitError):  # The user has a file of that name.
                    store.written.write_text(FAILURE_FILE, f"{error}\n")
            raise


def _workplace(folder: Path, inputs: Mapping[str, str], overwrite: bool) -> Path:
    """Return the folder for a job's checkpoints."""
    apart = folder / f".next-{digest(inputs)[:16]}"
    if changed := _changed(folder, inputs):
        if overwrite or Written(folder).files(FAILURE_FILE):
            return apart
        raise PartonfitError(
            f"{folder} holds a run from other inputs ({changed}). Name a new folder with -o, "
            "or replace that run with --overwrite."
        )
    needed = [folder / SUMMARY_FILE, folder / REPORT_FILE, *Written(folder).files(*SAVED)]
    finished = all(path.is_file() for path in needed)
    return apart if (overwrite if finished else apart.is_dir()) else folder / CHECKPOINTS


def _changed(folder: Path, inputs: Mapping[str, str]) -> str:
    """Say how the inputs of the job in `folder` differ from these, if there is one."""
    if (stored := stored_inputs(folder)) is not None:
        return differences(stored, inputs)
    # The list of our files still knows the hash of a record that is lost or damaged.
    hashes = Written(folder).hashes()
    same = hashes.get(INPUTS_FILE) == hashlib.sha256(json_text(inputs).encode()).hexdigest()
    return "" if same or not hashes else f"its {INPUTS_FILE} is lost or damaged"
