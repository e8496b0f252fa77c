"""From the space of a scan to one trial's settings."""

from typing import Any

from optuna import Trial

from partonfit.cards.studies import Space
from partonfit.models.settings import NeuralSettings


def propose(trial: Trial, space: Space, network: NeuralSettings) -> dict[str, Any]:
    """Return the overrides of one trial. `network` is the card's own."""
    chosen = _architecture(trial, space, network)
    if space.optimizer:
        k = trial.suggest_categorical("optimizer", range(len(space.optimizer)))
        chosen["method.optimizer.name"] = space.optimizer[k].name
        for key in ("learning_rate", "clipnorm"):
            if ends := getattr(space.optimizer[k], key):
                # Rules with equal ranges share what the sampler learns about them.
                value = trial.suggest_float(f"{key} {ends}", *ends, log=True)
                chosen[f"method.optimizer.{key}"] = value
    if space.epochs:
        chosen["method.epochs"] = trial.suggest_int("epochs", *space.epochs)
    for key, ends, log in (
        ("method.patience", space.patience, False),
        ("method.positivity.initial", space.positivity_initial, True),
        ("method.positivity.multiplier", space.positivity_multiplier, False),
    ):
        if ends:
            chosen[key] = trial.suggest_float(key, *ends, log=log)
    return {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in chosen.items()}


def _architecture(trial: Trial, space: Space, network: NeuralSettings) -> dict[str, Any]:
    """Where the widths or activations are not varied, a deeper network repeats the card's last."""
    chosen: dict[str, Any] = {}
    depth = len(network.hidden)
    if space.layers:
        depth = trial.suggest_categorical("layers", space.layers)
    if space.width:
        widths = [trial.suggest_int(f"width {i}", *space.width) for i in range(depth)]
    else:
        widths = _stretched(network.hidden, depth)
    if not isinstance(network.activation, str):
        chosen["model.activation"] = _stretched(network.activation, depth) or "tanh"
    for key in ("activation", "initializer", "dropout"):
        if choices := getattr(space, key):
            chosen[f"model.{key}"] = trial.suggest_categorical(key, choices)
    return chosen | {"model.hidden": widths}


def _stretched(values: tuple[Any, ...], length: int) -> list[Any]:
    return [*values, *values[-1:] * length][:length]
