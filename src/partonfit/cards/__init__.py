"""Cards: their schema, the presets, and the translation of n3fit runcards."""

from partonfit.cards.loading import CARD_FILE, CardSource, load_card, presets, stored_card
from partonfit.cards.schema import Card, FolderTheory, GridTheory, MixedTheory
from partonfit.cards.text import dump_card
from partonfit.theory.custom import Dataset

__all__ = [
    "CARD_FILE",
    "Card",
    "CardSource",
    "Dataset",
    "FolderTheory",
    "GridTheory",
    "MixedTheory",
    "dump_card",
    "load_card",
    "presets",
    "stored_card",
]
