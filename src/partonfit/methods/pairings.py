"""Which models and methods go together, and which keys each pair reads."""

from collections.abc import Iterator
from typing import Any

from partonfit.methods.settings import (
    NNPDF_FRACTION,
    MethodSettings,
    MonteCarloSettings,
    RandomisedMapSettings,
    ReplicaSettings,
)
from partonfit.models.bases import BASES
from partonfit.models.settings import (
    CustomNetworkSettings,
    FiveNetworkSettings,
    FormSettings,
    ModelSettings,
    NeuralSettings,
    weight_count,
)

MAX_ALL_WEIGHTS = 100_000_000
"""Of all the members of a fit, which are held in memory together."""
_FOR_FIXED_FORMS = {"kind", "n", "vetoes.sigma"}
_FOR_DESCENT = {"optimizer.learning_rate", "optimizer.clipnorm"}


def _changed(values: dict[str, Any], defaults: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the dotted keys that differ from their defaults, with those defaults."""
    for key, default in defaults.items():
        if isinstance(default, dict):
            yield from ((f"{key}.{k}", d) for k, d in _changed(values[key], default))
        elif values[key] != default:
            yield key, default


def _weights(model: NeuralSettings | FiveNetworkSettings) -> int:
    copies, outputs = (1, len(BASES[model.basis])) if isinstance(model, NeuralSettings) else (5, 1)
    return copies * weight_count(model.hidden, outputs)


def too_many_weights(members: int, weights: int) -> str | None:
    """Say so if the weights of all members exceed the limit."""
    if members * weights <= MAX_ALL_WEIGHTS:
        return None
    return (
        f"{members} members of {weights:,} weights exceed the limit of {MAX_ALL_WEIGHTS:,} in all. "
        "Lower method.n, or shrink the network"
    )


def objection(model: ModelSettings, method: MethodSettings) -> str | None:
    """Say why the pair makes no sense, or which of its keys would have no effect."""
    if isinstance(method, MonteCarloSettings):
        if isinstance(model, NeuralSettings) and (
            excess := too_many_weights(method.n, _weights(model))
        ):
            return f"{excess} with model.hidden"
        if isinstance(model, FiveNetworkSettings) and method.vetoes.integrability:
            return (
                "the model nnpdf10 ties T8 to the singlet, so its replicas are not integrable. Set "
                "method.vetoes.integrability to null"
            )
        if isinstance(method, RandomisedMapSettings):
            return _idle_under_a_prior(model, method)
        return _idle_keys(model, method)
    if not isinstance(model, FormSettings):
        count = "" if isinstance(model, CustomNetworkSettings) else f"{_weights(model)} "
        return (
            f"the method {method.kind} needs a few parameters that the data fix, but most "
            f"combinations of the {count}network weights change no prediction. Use "
            "the method replicas or randomised_map, or a fixed form such as the model chebyshev"
        )
    if method.kind == "analytic" and model.kind != "linear":
        return (
            f"the method analytic needs PDFs that are linear in their parameters, unlike "
            f"{model.kind}. Use the model linear, or the method nested"
        )
    return None


def _idle_under_a_prior(model: ModelSettings, method: RandomisedMapSettings) -> str | None:
    if isinstance(model, NeuralSettings) and (model.dropout or model.l1 or model.l2):
        return (
            "the method randomised_map regularises a network by its prior alone. Set "
            "model.dropout, model.l1 and model.l2 to 0"
        )
    usual = RandomisedMapSettings().vetoes.integrability
    if isinstance(model, FormSettings) and method.vetoes.integrability != usual:
        return (
            f"no fixed form is vetoed for integrability. Leave method.vetoes.integrability={usual}"
        )
    return None


def _idle_keys(model: ModelSettings, method: ReplicaSettings) -> str | None:
    changed = dict(_changed(method.model_dump(), ReplicaSettings().model_dump()))
    if isinstance(model, FormSettings):
        # Stored cards spell out the split that `auto` stands for.
        usual = {"split": method.split == "diagonal", "fraction": method.fraction == NNPDF_FRACTION}
        idle = [key for key in changed if key not in _FOR_FIXED_FORMS and not usual.get(key)]
        reason = "a fixed form is fitted by least squares, to all points, with a constant penalty"
    elif method.split == "mirror" and (method.fraction not in (None, 1) or method.same_split):
        idle = [key for key in changed if key in ("fraction", "same_split")]
        reason = "the split mirror trains on all points"
    elif method.optimizer.name == "genetic":
        if isinstance(model, CustomNetworkSettings):
            return (
                "the optimizer genetic mutates the nodes of the built-in networks only. Train "
                "your own with another method.optimizer.name"
            )
        if isinstance(model, NeuralSettings) and (
            model.dropout or any(e.trainable for e in (model.exponents or {}).values())
        ):
            return "the optimizer genetic only mutates nodes. Use no dropout or trainable exponents"
        idle = [key for key in changed if key in _FOR_DESCENT]
        reason = "the optimizer genetic follows no gradient"
    else:
        idle = [key for key in changed if key.startswith("genetic.")]
        reason = "the optimizer is not genetic"
    if not idle:
        return None
    defaults = (f"method.{key}={'null' if changed[key] is None else changed[key]}" for key in idle)
    return f"{reason}, so some keys would have no effect. Leave them at {', '.join(defaults)}"
