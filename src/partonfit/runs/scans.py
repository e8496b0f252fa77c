"""The best trials of a stored scan, ours or n3fit's, as the cards of an ensemble."""

import json
import math
import os
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, get_args

from partonfit.cards import Card, load_card
from partonfit.cards.hyperparameters import TrialKey
from partonfit.cards.n3fit_trials import LEARNING_RATES, TRIAL_KEYS, trial_values
from partonfit.errors import PartonfitError, warn
from partonfit.runs.layout import SUMMARY_FILE
from partonfit.support.files import read_json
from partonfit.theory.sources.folders.folder import nnpdf_folders

MAX_BYTES = 2**30
_N3FIT_FILES = ("nnfit/replica_1/tries.json", "replica_1/tries.json", "tries.json")
_FINISHED = 2
"""The `state` of a trial that n3fit ran to its end."""
_IN_SUMMARY = {
    key: key.removeprefix("model.").removeprefix("method.").removeprefix("optimizer.")
    for key in get_args(TrialKey)
} | {"method.optimizer.name": "optimizer"}
"""Each key's name in the summary of our scans, but for `_` in place of a dot."""


class StoredTrial(NamedTuple):
    name: str
    loss: float
    """Infinite if the trial failed."""
    values: dict[str, Any]
    """By the dotted keys of a card."""


def best_trials(card: Card) -> list[StoredTrial]:
    """Return the trials that the card's `hyperparameters` choose, best first."""
    if (settings := card.hyperparameters) is None:
        return []
    path = _find(settings.scan)
    try:
        stored = list((_ours if path.name == SUMMARY_FILE else _n3fits)(path))
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise PartonfitError(
            f"hyperparameters.scan: {path} is not the record of a scan, or is damaged "
            f"({error!r:.80}). Name the folder of `partonfit hyperopt`, or of `n3fit --hyperopt`."
        ) from error
    sound = [trial for trial in stored[settings.skip :] if math.isfinite(trial.loss)]
    if len(sound) < settings.trials:
        raise PartonfitError(
            f"hyperparameters.trials is {settings.trials}, but {path} has {len(stored)} trials, of "
            f"which {len(sound)} succeeded after the first {settings.skip}. Lower "
            "hyperparameters.skip or hyperparameters.trials, or extend the scan."
        )
    return [
        trial._replace(values={k: v for k, v in trial.values.items() if k not in settings.keep})
        for trial in sorted(sound, key=lambda trial: trial.loss)[: settings.trials]
    ]


def trial_card(card: Card, trial: StoredTrial) -> Card:
    """Return the ordinary card of the replicas that take one trial."""
    try:
        return load_card(card, trial.values | {"hyperparameters": None})
    except PartonfitError as error:
        raise PartonfitError(
            f"The scan's {trial.name} cannot be fitted. To use the card's own value of a key in "
            f"every trial, list it in hyperparameters.keep. {error}"
        ) from error


def check_trials(card: Card) -> None:
    """Refuse a scan that cannot serve, and point out the card's keys that it replaces."""
    trials = best_trials(card)
    for trial in trials:
        trial_card(card, trial)
    usual = Card.model_construct(data=())
    if idle := [
        key
        for key in (trials[0].values if trials else ())
        if reduce(getattr, key.split("."), card) != reduce(getattr, key.split("."), usual)
    ]:
        warn(
            f"The scan's trials replace the card's {', '.join(idle)}. To use the card's own "
            "values, list those keys in hyperparameters.keep."
        )


def _find(scan: str) -> Path:
    """Return the file that lists a scan's trials."""
    places = [
        Path(scan),
        *(folder / scan for folder in nnpdf_folders("hyperscan_path", "hyperscan")),
    ]
    for place in places:
        for path in (place, *(place / name for name in (SUMMARY_FILE, *_N3FIT_FILES))):
            if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name too long)
                if path.stat().st_size > MAX_BYTES:
                    raise PartonfitError(f"{path} is over 1 GB, which is too large for a scan.")
                return path
    tried = " or ".join(map(str, dict.fromkeys(places)))
    raise PartonfitError(
        f"hyperparameters.scan: there is no finished scan at {tried}. Do one of these:\n"
        "  - If it is NNPDF's, get it with `vp-get hyperscan NAME`, and name its folder with "
        "--set hyperparameters.scan=FOLDER.\n"
        "  - Make or finish your own with `partonfit hyperopt CARD -o scan`, and add "
        "--set hyperparameters.scan=scan --set hyperparameters.skip=0.\n"
        "  - Fit the card's one network, with --set hyperparameters=null."
    )


def _ours(path: Path) -> Iterator[StoredTrial]:
    """Yield the sampled trials. The scan's own card and its candidates may differ in more keys."""
    for entry in read_json(path)["trials"]:
        if entry["name"].startswith("trial"):
            values = {key: entry[name.replace(".", "_")] for key, name in _IN_SUMMARY.items()}
            loss = math.inf if entry["failure"] else float(entry["loss"])
            yield StoredTrial(entry["name"], loss, values)


def _n3fits(path: Path) -> Iterator[StoredTrial]:
    """Yield the finished trials, which are those that n3fit's `thermalization` counts."""
    for number, entry in enumerate(json.loads(path.read_bytes())):
        if entry["state"] != _FINISHED:
            continue
        given, result = entry["misc"]["space_vals"], entry["result"]
        rule = given["optimizer"]
        rule = rule if isinstance(rule, dict) else {"optimizer_name": rule}
        name = rule["optimizer_name"]
        flat = given | {
            "optimizer": name,
            "learning_rate": rule.get("learning_rate") or LEARNING_RATES.get(name.lower()),
            "clipnorm": rule.get("clipnorm"),
            "epochs": int(given["epochs"]),
            "initial": given["positivity"].get("initial"),
        }
        loss = float(result["loss"]) if result["status"] == "ok" else math.inf
        yield StoredTrial(f"trial {number}", loss, trial_values({k: flat[k] for k in TRIAL_KEYS}))
