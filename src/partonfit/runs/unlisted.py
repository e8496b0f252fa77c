"""Which files are ours in a folder without a list of them: an early one, or one that lost it."""

import base64
import hashlib
import html
import re
from pathlib import Path
from typing import Any

from partonfit.cards import CARD_FILE
from partonfit.errors import PartonfitError
from partonfit.runs import layout
from partonfit.support.files import file_hash, read_json

UNSURE = "unsure"
"""The hash of a file that may be the user's. It stays, or is set aside if it is in the way."""

_EMBEDDED = re.compile(r'"data:(?:image/svg\+xml|text/csv);base64,([A-Za-z0-9+/=]*)"')


def stored_inputs(folder: Path) -> dict[str, str] | None:
    """Return the hashes of a folder's inputs, unless that file is missing, damaged or not ours."""
    record = _record(folder / layout.INPUTS_FILE)
    ours = re.fullmatch("[0-9a-f]{64}", str(record.get("card")))
    return dict(record) if ours and record.keys() & {"version", "sets"} else None


def infer_files(folder: Path) -> dict[str, str]:
    """Return the hash of each file that a job wrote in `folder`, by its relative path."""
    summary = _record(folder / layout.SUMMARY_FILE)
    finished = summary.keys() >= {"format", "versions", "hashes"}
    inputs = stored_inputs(folder)
    if not (inputs or finished):
        return {}
    page = folder / layout.REPORT_FILE
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    embedded = {hashlib.sha256(base64.b64decode(d)).hexdigest() for d in _EMBEDDED.findall(text)}

    ours = [folder / layout.INPUTS_FILE]
    began = (folder / layout.CHECKPOINTS).is_dir()
    if began or (folder / layout.LOCK_FILE).is_file():
        ours += [] if "sets" in (inputs or {}) else [folder / CARD_FILE]
        ours += [] if finished else [folder / layout.FAILURE_FILE]
    if finished or embedded:
        ours += [page]
    if finished:
        ours += [folder / layout.SUMMARY_FILE]
    arrays = [folder / n for n in (layout.ARRAYS_FILE, layout.DATA_FILE, layout.CONSTRAINTS_FILE)]
    results = [*arrays, *_set_files(folder, text)]
    if summary.get("study") == "hyperopt":
        ours += [folder / layout.BEST_FILE]
    elif finished and "study" not in summary:
        ours += results
    # The page holds a copy of each of its figures and tables.
    drawn = [*folder.glob(f"{layout.FIGURES}/*"), *folder.glob(f"{layout.TABLES}/*")]
    ours += [path for path in drawn if file_hash(path) in embedded]

    texts = [folder / name for name in (layout.SUMMARY_FILE, layout.BEST_FILE, CARD_FILE)]
    unsure = [*results, *drawn, page, *texts]
    hashes = dict.fromkeys(unsure, UNSURE) | {path: file_hash(path) or UNSURE for path in ours}
    return {p.relative_to(folder).as_posix(): value for p, value in hashes.items() if p.is_file()}


def _set_files(folder: Path, page: str) -> list[Path]:
    """The set has the name that the folder had then, which the report's title gives."""
    sets = {path.name: path for path in folder.glob(f"{layout.SETS}/*/")}
    titles = map(html.unescape, re.findall("<title>Fit (.*)</title>", page))
    alone = list(sets) if len(sets) == 1 and not page else []
    name = next((n for n in (*titles, folder.resolve().name, *alone) if n in sets), None)
    if name is None:
        return []
    own = re.compile(re.escape(name) + r"(\.info|_\d{4}\.dat)")
    return [path for path in sets[name].iterdir() if own.fullmatch(path.name)]


def _record(path: Path) -> dict[str, Any]:
    try:
        return read_json(path)
    except (OSError, PartonfitError):
        return {}
