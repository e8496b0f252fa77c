"""n3fit's `closuretest`, `kfold` and `hyperscan_config`, as a card's `closure` and `hyperopt`."""

import typing
from typing import Any

from partonfit.cards.layers import Values
from partonfit.cards.studies import OptimizerSpace

BLOCKS = (
    *("closuretest", "kfold", "hyperscan_config"),
    *(f"hyperscan_config.{part}" for part in ("stopping", "positivity", "architecture")),
)
_NETWORK, _STOPPING = "hyperscan_config.architecture", "hyperscan_config.stopping"
_CLOSURE = {
    "closuretest.fakepdf": "closure.truth",
    "closuretest.faketheoryid": "closure.theory.id",
    "closuretest.filterseed": "closure.seed",
}
_HYPEROPT = {
    "kfold.loss_type": "hyperopt.loss",
    "kfold.threshold": "hyperopt.threshold",
    "kfold.reduce_proportion": "hyperopt.keep",
    f"{_NETWORK}.n_layers": "hyperopt.space.layers",
    f"{_NETWORK}.activations": "hyperopt.space.activation",
    f"{_NETWORK}.initializers": "hyperopt.space.initializer",
}
_RANGES = {
    f"{_NETWORK}.{{}}_units": "hyperopt.space.width",
    f"{_STOPPING}.{{}}_epochs": "hyperopt.space.epochs",
    f"{_STOPPING}.{{}}_patience": "hyperopt.space.patience",
    "hyperscan_config.positivity.{}_initial": "hyperopt.space.positivity_initial",
    "hyperscan_config.positivity.{}_multiplier": "hyperopt.space.positivity_multiplier",
}
CONVERTED = {
    "closuretest.fakedata": "closure, if it is true",
    "closuretest.fakenoise": "closure.level, with genrep",
    **_CLOSURE,
    "kfold.partitions": "hyperopt.folds",
    "kfold.fold_statistic": "hyperopt.fold_statistic",
    "kfold.replica_statistic": "nothing: it must be average",
    **_HYPEROPT,
    **{key.format(end): ours for key, ours in _RANGES.items() for end in ("min", "max")},
    f"{_NETWORK}.max_drop": "hyperopt.space.dropout",
    "hyperscan_config.optimizer": "hyperopt.space.optimizer",
}
NOTICED = (
    *("kfold.target", "kfold.penalties", "kfold.verbosity", f"{_NETWORK}.layer_types"),
    *(f"closuretest.{key}" for key in ("errorsize", "rancutprob", "rancutmethod", "rancuttrnval")),
    "closuretest.printpdf4gen",
)
REFUSED = {
    "kfold.penalties_in_loss": "penalties in the loss of a scan",
    "closuretest.inconsistent_fakedata": "rescaled systematics (see closure.inconsistent)",
    "inconsistent_data_settings": "rescaled systematics (see closure.inconsistent)",
}


def closure(keys: Values, problems: list[str], idle: list[str]) -> Values:
    """Return the dotted keys of one closure fit, as n3fit would run it."""
    if not keys.get("closuretest.fakedata"):
        idle += ["closuretest"] * any(key.startswith("closuretest.") for key in keys)
        return {}
    shifted, replicas = keys.get("closuretest.fakenoise"), keys.get("genrep", True)
    if replicas and not shifted:
        problems.append(
            "closuretest.fakenoise: no level has the replicas' noise without the experiments'. "
            "Set genrep to false for level 0, or fakenoise to true for level 2."
        )
    level = bool(shifted) + bool(replicas)
    fixed = {"closure.level": level, "closure.fits": 1, "sampling.noise": True}
    return fixed | {ours: keys[key] for key, ours in _CLOSURE.items() if key in keys}


def hyperopt(keys: Values, problems: list[str], idle: list[str]) -> Values:
    """Return the dotted keys of a scan, with n3fit's defaults."""
    if not any(key.startswith(("kfold.", "hyperscan_config.")) for key in keys):
        return {}
    statistic = keys.get("kfold.fold_statistic", "average")
    if keys.get("kfold.replica_statistic", "average") not in ("average", "average_best"):
        problems.append("kfold.replica_statistic: partonfit supports only average.")
    dotted: Values = {
        "hyperopt.loss": "chi2",
        "hyperopt.chi2_limit": 1.2,
        "hyperopt.fold_statistic": "average" if statistic == "average_best" else statistic,
    }
    if "kfold.partitions" in keys:
        dotted["hyperopt.folds"] = keys["kfold.partitions"]
    if any(key.startswith("hyperscan_config.") for key in keys):
        dotted |= {ours: None for ours in CONVERTED.values() if ours.startswith("hyperopt.space")}
    for key, ours in _RANGES.items():
        if (ends := [keys.get(key.format(end)) for end in ("min", "max")]) != [None, None]:
            dotted[ours] = ends
    if drop := keys.get(f"{_NETWORK}.max_drop"):
        dotted["hyperopt.space.dropout"] = [0, drop]
    if "hyperscan_config.optimizer" in keys:
        dotted["hyperopt.space.optimizer"] = _optimizers(keys["hyperscan_config.optimizer"], idle)
    return dotted | {ours: keys[key] for key, ours in _HYPEROPT.items() if key in keys}


def _optimizers(entries: Any, idle: list[str]) -> Any:
    """Leave out the rules that we lack. What is malformed stays, for the card to refuse."""
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        return entries
    known = typing.get_args(OptimizerSpace.model_fields["name"].annotation)
    spaces = []
    for entry in entries:
        if (name := str(entry.get("optimizer_name"))).lower() not in known:
            idle.append(f"the optimizer {name} of hyperscan_config")
            continue
        ranges = {key: _ends(value) for key, value in entry.items() if key != "optimizer_name"}
        spaces.append({"name": name.lower()} | ranges)
    return spaces or None


def _ends(value: Any) -> list[Any]:
    return [value.get("min"), value.get("max")] if isinstance(value, dict) else [value, value]
