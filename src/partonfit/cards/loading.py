"""From whatever names a card to the card."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from partonfit.cards import foreign, n3fit
from partonfit.cards.blanks import without_blanks
from partonfit.cards.layers import Values, anchored, apply, overrides_layer
from partonfit.cards.schema import STORED, Card
from partonfit.cards.text import read_mapping
from partonfit.cards.validation import validate
from partonfit.errors import PartonfitError, suggestion, warn
from partonfit.methods.settings import ReplicaSettings
from partonfit.models.settings import FormSettings

CardSource = str | Path | Mapping[str, Any] | Card

CARD_FILE = "card.yaml"
"""The card's name in a run folder."""
MAX_EXTENDS = 20
_PRESETS = Path(__file__).parent / "presets"
_OLD_SAMPLING = {"noise", "t0", "separate_multiplicative", "resample_negative"}


def presets() -> list[str]:
    """List the names of the cards that come with the package."""
    return sorted(path.stem for path in _PRESETS.glob("*.yaml"))


def _locate(source: str | Path, folder: Path) -> Path:
    """Return the file of a preset's name, a card's path or a run folder."""
    if isinstance(source, str) and source in presets():
        return _PRESETS / f"{source}.yaml"
    path = folder / os.path.expanduser(source)  # noqa: PTH111 (Path.expanduser can raise)
    for file in (path, path / CARD_FILE, path / "filter.yml"):
        if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name too long)
            return file.resolve()
    with suppress(OSError):  # The name may be too long for a file.
        foreign.refuse_folder(path)
    raise PartonfitError(
        f"{source} is not a card file, a run folder or a preset ({', '.join(presets())})."
        f"{suggestion(str(source), presets())}"
    )


def _plain(value: Any) -> Any:
    """Turn settings and other containers from Python into what YAML would give."""
    match value:
        case BaseModel():
            return value.model_dump(mode="json")
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return value


def _resolved(source: CardSource, folder: Path, chain: tuple[Path, ...]) -> Values:
    """Return a card's values, with those that it inherits."""
    if isinstance(source, str | Path):
        path = _locate(source, folder)
        chain = (*chain, path)
        if path in chain[:-1] or len(chain) > MAX_EXTENDS:
            raise PartonfitError(
                f"Cards may extend each other {MAX_EXTENDS} deep, and not in a cycle: "
                f"{' extends '.join(map(str, chain))}."
            )
        layer, folder = read_mapping(path), path.parent
    elif not isinstance(layer := _plain(source), dict):
        raise PartonfitError(f"Give a card as a name, a path or a mapping, not as {source!r:.80}.")
    if not layer.keys() & {"extends", "data", "fitting"}:  # A stray key there is only a mistake.
        foreign.refuse_by_keys(source if isinstance(source, str | Path) else "This", layer)
    if n3fit.is_runcard(layer):
        layer = n3fit.translate(layer, _origin(source)) | {"extends": None}
    else:
        layer = without_blanks(_migrated(layer))

    parent = layer.pop("extends", "dis")
    if not isinstance(parent, str | Path | dict | None):
        raise PartonfitError(f"extends, in {_origin(source)}, must name one preset, card or run.")
    base = {} if parent is None else _resolved(parent, folder, chain) | {"description": ""}
    return apply(base, anchored(layer, folder))


def _migrated(layer: Values) -> Values:
    """Keep NNPDF's noise for a card that release 0.1 wrote. Such a card states every key of that
    release and no `extends`, so it would take `sampling.faithful` from the default preset."""
    sampling = layer.get("sampling")
    stated = isinstance(sampling, dict) and sampling.keys() == _OLD_SAMPLING
    if stated and "extends" not in layer and {"closure", "hyperopt"} <= layer.keys():
        return layer | {"sampling": layer["sampling"] | {"faithful": False}}
    return layer


def _origin(source: CardSource) -> str:
    return f"the card {source}" if isinstance(source, str | Path) else "the card"


def stored_card(path: Path) -> Card:
    """Return the card of a finished job, even if the files that it names have moved."""
    return validate(_resolved(path, Path.cwd(), ()), _origin(path), STORED)


def load_card(
    source: CardSource = "dis", overrides: Iterable[str] | Mapping[str, Any] = ()
) -> Card:
    """Return the checked card of a preset, card file, n3fit runcard, run folder or mapping.

    `overrides` are texts such as `"method.n=10"`, or a mapping such as `{"method.n": 10}`.
    """
    layer = anchored(_plain(overrides_layer(overrides)), Path.cwd())
    card = validate(apply(_resolved(source, Path.cwd(), ()), layer), _origin(source))
    _flag_idle_fractions(card)
    return card


def _flag_idle_fractions(card: Card) -> None:
    """Warn of a dataset's `frac` that differs from the share on which the method trains."""
    share, reason = 1.0, "as this model and method fit all points"
    if isinstance(card.method, ReplicaSettings) and not isinstance(card.model, FormSettings):
        used = card.method.resolved(card.sampling)
        if used.split == "points":
            return
        share, reason = used.fraction or share, "unless method.split is points"
    if idle := [spec.dataset for spec in card.data if spec.frac not in (None, share)]:
        warn(f"The frac of {', '.join(idle)} has no effect {reason}.")
