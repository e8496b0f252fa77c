"""From a card to a run folder."""
