"""What the package raises and warns when the user, not the program, must act."""

import difflib
import warnings
from collections.abc import Iterable


class PartonfitError(Exception):
    """A mistake in the input. The message names the key, file or dataset and the remedy."""


class ClusterError(PartonfitError):
    """The cluster, not the card, is at fault."""


class PartonfitWarning(UserWarning):
    """The result is usable, but may not be what the user meant."""


def warn(message: str) -> None:
    """Issue a filterable `PartonfitWarning`."""
    warnings.warn(message, PartonfitWarning, stacklevel=3)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the known words nearest to `word`, or nothing."""
    folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), folded, n=3)
    return f" Did you mean {' or '.join(folded[name] for name in close)}?" if close else ""
