"""n3fit's `trial_specs`, as a card's `hyperparameters`, and its trials' keys, as ours."""

from typing import Any

from partonfit.cards.layers import Values

BLOCKS = ("trial_specs", "trial_specs.override")
LEARNING_RATES = {"rmsprop": 0.01, "adam": 0.01, "adadelta": 1.0, "nadam": 0.001}
"""n3fit's default for each optimiser that we have."""

_SPECS = {
    "trial_specs.hyperscan": "hyperparameters.scan",
    "trial_specs.thermalization": "hyperparameters.skip",
    "trial_specs.number_of_trials": "hyperparameters.trials",
}
TRIAL_KEYS = {
    "nodes_per_layer": "model.hidden",
    "activation_per_layer": "model.activation",
    "initializer": "model.initializer",
    "dropout": "model.dropout",
    "optimizer": "method.optimizer.name",
    "learning_rate": "method.optimizer.learning_rate",
    "clipnorm": "method.optimizer.clipnorm",
    "epochs": "method.epochs",
    "stopping_patience": "method.patience",
    "initial": "method.positivity.initial",
}
"""What n3fit takes from a trial, and the card's key for each."""
CONVERTED = {
    **_SPECS,
    **{
        f"trial_specs.override.{theirs}": f"{ours}, listed in hyperparameters.keep"
        for theirs, ours in TRIAL_KEYS.items()
    },
}


def trial_values(trial: Values) -> Values:
    """Return a card's dotted keys for some of the `TRIAL_KEYS`. What is malformed stays."""

    def converted(key: str, value: Any) -> Any:
        if key in ("nodes_per_layer", "activation_per_layer") and isinstance(value, list):
            return value[:-1]  # The last layer is the output.
        return value.lower() if key == "optimizer" and isinstance(value, str) else value

    return {TRIAL_KEYS[key]: converted(key, value) for key, value in trial.items()}


def hyperparameters(keys: Values, problems: list[str], idle: list[str]) -> Values:
    """Return the dotted keys of an ensemble over a scan's trials."""
    if not any(key.startswith("trial_specs.") for key in keys):
        return {}
    given = {key: f"trial_specs.override.{key}" for key in TRIAL_KEYS}
    kept = trial_values({key: keys[full] for key, full in given.items() if full in keys})
    specs = {ours: keys[theirs] for theirs, ours in _SPECS.items() if theirs in keys}
    return specs | kept | {"hyperparameters.keep": list(kept)}
