"""What the headings of a CSV table mean. docs/data.md describes them."""

import re
from dataclasses import dataclass

from partonfit.data.measurement import names_a_type
from partonfit.errors import PartonfitError, suggestion

_KINEMATICS = {name.lower(): name for name in ("x", "Q2", "y", "sqrts", "eta", "pT", "m")}
_PLAIN = ("value", "stat", "kfactor", *_KINEMATICS.values())
_NAMED = ("uncorr", "corr", "shared", "kin")
_SYSTEMATIC = ("uncorr", "corr", "shared")
COLUMNS = (
    f"A column is one of {', '.join(_PLAIN)}, or {', '.join(_NAMED)} followed by a name. "
    "Bin edges end in low and high, and an uncertainty in percent in %. A column headed "
    "`note` is skipped."
)
_MAX_HEADING = 200

_EDGE = re.compile(r"(.+?)[\s_]*(low|high|min|max)")
_KFACTOR = re.compile(r"k[\s_-]?factor([\s_:]+.+)?", re.I)
SIDE = re.compile(r"\s*([-+−])$|[\s_]+(up|down|plus|minus)$", re.I)
"""The end of the name of one variation of an asymmetric uncertainty."""
_ROLE_AND_NAME = re.compile(r"([^\W_]+)(?:[\s_:]+(.+))?")
_IN_GEV = re.compile(r"\s*[(\[]GeV(\^?2|²)?[)\]]$", re.I)
# The marks that may end the heading of an uncertainty, bare or in brackets.
_PERCENT = re.compile(r"([\s_:(\[]+(in )?(%|per ?cent|pct)[)\]]?|%)$", re.I)
_MULTIPLICATIVE = re.compile(r"[\s_:(\[]+mult(iplicative)?[)\]]?$", re.I)
# What is left of a name must not speak of a unit, or the numbers would be taken as absolute.
_OTHER_UNIT = re.compile(
    r"[%‰]|per ?cent|pct|per ?mil|(^|[\W_])(rel|relative|frac|fraction(al)?|perc|pc|ppm)\W*$", re.I
)
_ADDITIVE = re.compile(r"(^|[\W_])add(itive)?\W*$", re.I)


@dataclass(frozen=True)
class Column:
    """The meaning of one heading."""

    role: str
    """`kin`, `value`, `kfactor`, `stat`, `uncorr`, `corr` or `shared`."""
    name: str = ""
    percent: bool = False
    multiplicative: bool = False


def is_note(heading: str) -> bool:
    return heading.lower().startswith(("note", "remark", "comment"))


def is_heading(cell: str) -> bool:
    """Say whether a cell could stand in a header."""
    try:
        return is_note(cell) or bool(column(cell))
    except PartonfitError:
        return False


def _without_marks(heading: str) -> tuple[str, bool, bool]:
    """Return a heading's stem, and whether it is marked as percent and as multiplicative."""
    stem, mult = _MULTIPLICATIVE.subn("", heading)
    stem, percent = _PERCENT.subn("", stem)
    stem, mult_before_percent = _MULTIPLICATIVE.subn("", stem)
    return stem, bool(percent), bool(percent or mult or mult_before_percent)


def column(heading: str) -> Column:
    """Interpret a heading, or refuse it."""
    if len(heading) > _MAX_HEADING:
        raise PartonfitError(f"the heading {heading[:30]!r}... exceeds {_MAX_HEADING} characters.")
    variable = _IN_GEV.sub("", heading).lower().replace("^2", "2").replace("²", "2")
    if variable in _KINEMATICS:
        return Column("kin", _KINEMATICS[variable])
    if (edge := _EDGE.fullmatch(variable)) and edge[1] in _KINEMATICS:
        return Column("kin", f"{_KINEMATICS[edge[1]]}_{edge[2]}")
    if _KFACTOR.fullmatch(heading):
        return Column("kfactor", heading)

    stem, percent, multiplicative = _without_marks(heading)
    parts = _ROLE_AND_NAME.fullmatch(re.sub(r"^([^\W_]+)([-+−])$", r"\1 \2", stem))
    role, name = (parts[1].lower(), parts[2] or "") if parts else (stem, "")
    if role in _SYSTEMATIC and (name or role != "shared"):
        if _OTHER_UNIT.search(name) or (percent and _ADDITIVE.search(name)):
            raise PartonfitError(
                f"the unit of the column {heading!r} is unclear. An uncertainty is absolute, "
                "unless its heading ends in %: it is then in percent, and multiplicative."
            )
        if role == "shared" and names_a_type(name):
            raise PartonfitError(f"the column {heading!r} needs a name other than {name}.")
        return Column(role, name, percent, multiplicative)
    if role == "stat" and (not name or SIDE.fullmatch(f" {name}")) and percent == multiplicative:
        return Column(role, name, percent, multiplicative)
    if not multiplicative and role == ("kin" if name else "value"):
        return Column(role, name)
    raise PartonfitError(
        f"cannot tell what the column {heading!r} is.{suggestion(role, _PLAIN + _NAMED)} {COLUMNS}"
    )
