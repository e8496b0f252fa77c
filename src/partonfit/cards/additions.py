"""A card as new data for a fit that exists."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partonfit.cards import n3fit
from partonfit.cards.blanks import without_blanks
from partonfit.cards.layers import anchored, overrides_layer
from partonfit.cards.loading import CardSource, load_card, presets
from partonfit.cards.schema import Card
from partonfit.cards.text import read_mapping
from partonfit.errors import PartonfitError
from partonfit.theory.custom import Dataset


@dataclass(frozen=True)
class Addition:
    card: Card
    datasets: tuple[Dataset, ...]
    """Those of the card that are new."""
    keys: frozenset[str]
    """The top-level keys that the user set, as opposed to those that the card inherits."""

    @property
    def alone(self) -> Card:
        """The card with no other data than the new."""
        return self.card.model_copy(update={"data": self.datasets})


def _own_layer(source: CardSource) -> dict[str, Any]:
    """Return what a card file or a mapping says itself, with its paths made absolute."""
    if isinstance(source, Mapping):
        return dict(source)
    if isinstance(source, Card) or source in presets():
        return {}
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser can raise)
    if not os.path.isfile(path) or n3fit.is_runcard(layer := read_mapping(path)):  # noqa: PTH113 (it can raise)
        return {}
    return anchored(without_blanks(layer), path.resolve().parent)


def load_addition(
    source: CardSource, overrides: Iterable[str] | Mapping[str, Any], base: Card | None
) -> Addition:
    """Find a card's new data: those that it adds or, without `add`, those that `base` lacks.

    A card without `extends` inherits from `base`, if there is one.
    """
    overrides = overrides if isinstance(overrides, Mapping | str) else list(overrides)
    own, changes = _own_layer(source), overrides_layer(overrides)
    inherits = base is not None and own.keys() & {"add", "data"} and "extends" not in own
    if inherits:
        assert base is not None
        source = own | {"extends": base.model_dump(mode="json")}
    card = load_card(source, overrides)

    lists = [layer["add"] for layer in (own, changes) if layer.get("add")]
    added = sum(len(each) if isinstance(each, list | tuple) else 1 for each in lists)
    old = {spec.dataset for spec in base.data} if base else set()
    offered = card.data[-added:] if added and "data" not in own | changes else card.data
    if (twice := [s.dataset for s in offered if s.dataset in old]) and offered is not card.data:
        raise PartonfitError(f"The run has fitted {', '.join(twice)} already. Add other data.")
    if not (new := tuple(spec for spec in offered if spec.dataset not in old)):
        raise PartonfitError("The card has no dataset that the run lacks. List some under `add`.")
    return Addition(card, new, frozenset(own | changes))
