"""The card of a study, and its data divided into what is fitted and what is only predicted."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from partonfit.cards import Card, CardSource, Dataset, load_card, presets
from partonfit.cards.layers import nest, overrides_layer
from partonfit.errors import PartonfitError, suggestion, warn
from partonfit.runs.problem import Problem


def study_card(
    source: CardSource,
    overrides: Iterable[str] | Mapping[str, Any],
    block: Literal["closure", "hyperopt"],
    keys: Mapping[str, Any],
    held_out: Iterable[str | Path],
) -> Card:
    """Load a card with its `block` present and changed by the `keys` that are not None."""
    given = {key: value for key, value in keys.items() if value is not None}
    card = load_card(source, nest(block, given, overrides_layer(overrides)))
    if block == "hyperopt" and card.closure:
        raise PartonfitError(
            "hyperopt scans the real data, but the card asks for a closure test. Drop that with "
            "--set closure=null, or run `partonfit closure`."
        )
    if block == "hyperopt" and card.free_parameters:
        raise PartonfitError(
            "hyperopt scans a fixed theory. Add --set fit_alphas=false --set parameters=null."
        )
    if block == "hyperopt" and card.hyperparameters:
        warn("The card's hyperparameters have no effect on a scan, which starts from its network.")
        card = card.model_copy(update={"hyperparameters": None})
    if block == "closure" and card.hyperopt:
        warn("The card's hyperopt block has no effect on a closure test.")
    own = {spec.dataset for spec in card.data}
    entries: list[Dataset | str] = []
    for name in [held_out] if isinstance(held_out, str | Path) else held_out:
        if name not in own and (name in presets() or os.path.exists(name)):  # noqa: PTH110
            entries += [spec for spec in load_card(name).data if spec.dataset not in own]
        else:
            entries.append(str(name))
    return load_card(card, {f"{block}.held_out": entries}) if entries else card


def plain_card(card: Card) -> Card:
    """Return the card of an ordinary fit, without the blocks of studies."""
    return card.model_copy(update={"closure": None, "hyperopt": None})


def whole_card(card: Card, held_out: Sequence[Dataset]) -> Card:
    """Return the plain card of the fitted datasets, followed by the held-out ones.

    A held-out dataset that is only named takes its keys from the card's `data`, if it is there.
    """
    own = {spec.dataset: spec for spec in card.data}
    named = [own.get(s.dataset, s) if s == Dataset(dataset=s.dataset) else s for s in held_out]
    fitted = [spec for name, spec in own.items() if name not in {s.dataset for s in held_out}]
    if not fitted:
        raise PartonfitError("held_out names every dataset of the card. Leave some to fit.")
    return load_card(plain_card(card), {"data": [*fitted, *named]})


def fitted_part(whole: Problem, held_out: Sequence[Dataset]) -> Problem:
    """Return the problem of a `whole_card` without its held-out datasets."""
    if not held_out:
        return whole
    names = {spec.dataset for spec in held_out}
    fitted = tuple(spec for spec in whole.card.data if spec.dataset not in names)
    kept = [name for name in whole.likelihood.data.names if name not in names]
    if len(kept) in (0, len(whole.likelihood.tables)):
        raise PartonfitError(f"The cuts leave no point that is {'held out' if kept else 'fitted'}.")
    card = whole.card.model_copy(update={"data": fitted})
    return replace(whole, card=card, likelihood=whole.likelihood.select(kept))


def require_datasets(names: Iterable[str], problem: Problem, key: str) -> None:
    """Refuse names under the card's `key` that are not among the problem's datasets."""
    known = problem.likelihood.data.names
    if strangers := [name for name in names if name not in known]:
        raise PartonfitError(
            f"{key}: {strangers[0]} is not among the datasets that it may name."
            + (suggestion(strangers[0], known) or f" They are {', '.join(known)}.")
        )
