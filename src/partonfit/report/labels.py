"""The text in figures.

A label is a plain string, so no name that a user gives is ever read as markup. Indices lie between
characters from Unicode's private area, and a bar is the combining macron after its letter.
"""

import re
import unicodedata
from functools import cache

from partonfit.pdfs.plot import plain, symbol

_LOWER, _RAISE, _END, _BAR = "\ue000", "\ue001", "\ue002", "\u0304"
_RUNS = re.compile(f"([{_LOWER}{_RAISE}])([^{_END}]*){_END}|([A-Za-zα-ω]){_BAR}")

_GROUP = r"\{([^{}]*)\}"
_COMMANDS = {
    **{"ell": "ℓ", "to": "→", "rightarrow": "→", "times": "×", "cdot": "·", "pm": "±", "mp": "∓"},
    **{"sqrt": "√", "star": "*", "ast": "*", "lambda": "λ", "Lambda": "Λ", "log": "log"},
}
_LONGEST_FORMULA = 500


def parton(flavour: str | int) -> str:
    """Return a flavour's symbol, such as ū for `ubar`."""
    return formula(symbol(flavour))


@cache
def formula(tex: str) -> str:
    """Turn simple TeX, with or without dollars, into a label. Fractions get a slash."""
    text = re.sub(r"\\[;,! ]", "~", tex[:_LONGEST_FORMULA].replace("$", ""))
    text = re.sub(r"\\(bar|overline) *(\w)", r"\\bar{\2}", text)
    text = re.sub(r"\\(?!bar|overline|frac)([A-Za-z]+) *", lambda found: _symbol(found[1]), text)
    text = re.sub(r"([_^])([^{\\])", r"\1{\2}", text)
    # Each pass resolves the innermost braces. A numerator waits for its denominator.
    while (
        resolved := re.sub(rf"(\\frac{_GROUP}|\\bar|\\overline|[_^])?{_GROUP}", _group, text)
    ) != text:
        text = resolved
    return re.sub(r"\\frac|[\\{}]", "", text).replace("~", " ").strip()


def _symbol(command: str) -> str:
    try:
        case = "CAPITAL" if command[0].isupper() else "SMALL"
        return _COMMANDS.get(command) or unicodedata.lookup(f"GREEK {case} LETTER {command}")
    except KeyError:
        return ""  # It is one of the many commands for fonts and sizes.


def _group(found: re.Match[str]) -> str:
    command, numerator, inside = found.groups()
    if numerator is not None:
        return f"(1/{inside}) " if numerator == "1" else f"{numerator}/{inside}"
    if command in ("_", "^"):
        flat = re.sub(f"[{_LOWER}{_RAISE}{_END}]", "", inside)
        return f"{_LOWER if command == '_' else _RAISE}{flat}{_END}"
    if command:
        return inside + _BAR
    return found[0] if found.string[: found.start()].endswith(r"\frac") else inside


def readable(label: str) -> str:
    """Return a label for running text, with its indices as in R_s."""
    return label.translate({ord(_LOWER): "_", ord(_RAISE): "^", ord(_END): None})


def mathtext(label: str) -> str:
    """Return a label for matplotlib."""

    def barred(text: str) -> str:
        return re.sub(f"(\\w){_BAR}", r"\\bar{\1}", re.sub(r"[\\{}$_^%#]", "", text))

    def math(found: re.Match[str]) -> str:
        level, index, _ = found.groups()
        inside = (
            f"{'_' if level == _LOWER else '^'}{{{barred(index)}}}" if level else barred(found[0])
        )
        return rf"$\mathdefault{{{inside}}}$"

    return _RUNS.sub(math, plain(label)).replace(r"}$$\mathdefault{^", "^")


def shortened(text: str, length: int = 52) -> str:
    """Return a user's text with its middle left out if it is long."""
    half = length // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"
