"""The words with which a card or a file says how an uncertainty is correlated."""

from dataclasses import dataclass

from partonfit.data.measurement import names_a_type

KINDS = ("stat", "uncorr", "corr", "shared", "skip")
_MARKS = {
    "mult": ("multiplicative", True),
    "add": ("multiplicative", False),
    "signed": ("signed", True),
    "unsigned": ("signed", False),
}


@dataclass(frozen=True)
class Role:
    """How one uncertainty enters the covariance."""

    kind: str
    """One of `KINDS`."""
    shared_as: str = ""
    """The name by which datasets share it; by default, its own."""
    multiplicative: bool | None = None
    """Whether it scales with the value; by default, if it is given in percent."""
    signed: bool | None = None
    """Whether the downward variation carries its sign, where the numbers leave that open."""


def parse_role(text: str) -> Role:
    """Read words such as `corr`, `uncorr mult` or `shared LUMI12 add`, or raise a ValueError."""
    kind, *words = text.split() or [""]
    marks = {}
    while words and words[-1].lower() in _MARKS:
        key, value = _MARKS[words.pop().lower()]
        marks[key] = value
    kind, name = kind.lower(), " ".join(words)
    if kind not in KINDS or (name and kind != "shared") or (name and names_a_type(name)):
        raise ValueError(
            f"{text!r} is not one of stat, uncorr, corr, shared NAME and skip, perhaps followed by "
            "mult or add"
        )
    return Role(kind, name, **marks)
