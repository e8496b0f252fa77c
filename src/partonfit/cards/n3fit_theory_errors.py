"""n3fit's `theorycovmatconfig`, as a card's `theory_errors`."""

from typing import Any

from partonfit.cards.layers import Values
from partonfit.statistics.scale_variations import PRESCRIPTIONS

BLOCK = "theorycovmatconfig"
_USES = [f"{BLOCK}.use_thcovmat_in_{use}" for use in ("fitting", "sampling")]
_SCALE_VARIATIONS = {
    "3pt hadronic" if points == "3h" else f"{points} point": points for points in PRESCRIPTIONS
}
_INCOMPLETE = {"fhmruvv ihou": "splitting", "dis ihou": "massive"}
_POWER = "power corrections"
_POWER_KEYS = [f"{BLOCK}.pc_{key}" for key in ("parameters", "included_procs", "excluded_datasets")]
_FUNCTIONS = {
    "f2p": ("DIS NC", "proton"),
    "f2d": ("DIS NC", "deuteron"),
    "dis_cc": ("DIS CC", "charged_current"),
    "Hj": ("JETS", "jets"),
    **{f"H2j_{y}": ("DIJET", f"dijets_{y}") for y in ("ystar", "yb", "ymax")},
}
"""Each entry of `pc_parameters`: the process that it acts on, and our name for it."""

CONVERTED = {
    f"{BLOCK}.point_prescriptions": "theory_errors.points, .incomplete and .power_corrections",
    f"{BLOCK}.point_prescription": "the same",
    f"{BLOCK}.pdf": "theory_errors.pdf",
    "pdf": "the same, if the block names none",
    f"{BLOCK}.pc_parameters": "the functions of theory_errors.power_corrections",
    f"{BLOCK}.pc_included_procs": "which of those functions are kept",
    f"{BLOCK}.pc_excluded_datasets": "theory_errors.power_corrections.exclude",
    f"{BLOCK}.user_covmat_path": "theory_errors.file",
    f"{BLOCK}.mult_factor": "theory_errors.file_factor",
    **dict.fromkeys(_USES, "nothing: the two must agree, and false means no covariance"),
}
NOTICED = tuple(
    f"{BLOCK}.{key}"
    for key in ("use_scalevar_uncertainties", "use_user_uncertainties", "theoryids")
)


def _function(entry: Any) -> Any:
    """Rename `yshift`. What is malformed stays, for the card to refuse."""
    if not isinstance(entry, dict):
        return entry
    return {"errors" if key == "yshift" else key: value for key, value in entry.items()}


def _power_corrections(keys: Values, problems: list[str], idle: list[str]) -> Values | None:
    given, processes, excluded = (keys.get(key) for key in _POWER_KEYS)
    if not (isinstance(given, dict) and isinstance(processes, list)):
        problems.append(
            f"{BLOCK}: power corrections need the block pc_parameters and the list "
            "pc_included_procs."
        )
        return None
    with_functions = list(dict.fromkeys(process for process, _ in _FUNCTIONS.values()))
    for key, names, known in (
        (_POWER_KEYS[0], given, list(_FUNCTIONS)),
        (_POWER_KEYS[1], processes, with_functions),
    ):
        if unknown := [name for name in names if name not in known]:
            problems.append(f"{key}: give some of {', '.join(known)}, not {unknown[0]}.")
    used = [name for name in _FUNCTIONS if name in given and _FUNCTIONS[name][0] in processes]
    if "H2j_yb" in used:  # The function of y* and y_b then serves all dijets.
        used = [name for name in used if name != "H2j_ymax"]
    idle += [f"{_POWER_KEYS[0]}.{name}" for name in given if name not in used]
    functions = {_FUNCTIONS[name][1]: _function(given[name]) for name in used}
    return functions | {"exclude": excluded or []}


def theory_errors(keys: Values, problems: list[str], idle: list[str]) -> Values:
    """Return the dotted keys of the covariance that n3fit would add."""
    own = [key for key in keys if key.startswith(f"{BLOCK}.")]
    uses = {str(keys.get(key, True)).lower() for key in _USES}
    if not own or uses == {"false"}:
        idle += [BLOCK] * bool(own) + ["pdf"] * ("pdf" in keys)
        return {}
    if uses != {"true"}:
        problems.append(f"{BLOCK}: use the covariance in both fitting and sampling.")
    named = keys.get(f"{BLOCK}.point_prescriptions") or keys.get(f"{BLOCK}.point_prescription", [])
    named = [str(name) for name in (named if isinstance(named, list) else [named])]
    known = [*_SCALE_VARIATIONS, *_INCOMPLETE, _POWER]
    if unknown := [name for name in named if name not in known]:
        problems.append(
            f"{BLOCK}.point_prescriptions: partonfit supports {', '.join(map(repr, known))}, "
            f"not {', '.join(map(repr, unknown))}."
        )
        return {}
    if not named and f"{BLOCK}.user_covmat_path" not in keys:
        problems.append(f"{BLOCK}: give point_prescriptions, user_covmat_path or both.")
        return {}
    points = [_SCALE_VARIATIONS[name] for name in named if name in _SCALE_VARIATIONS]
    kinds = [kind for name, kind in _INCOMPLETE.items() if name in named]
    block = {
        "points": points[0] if len(points) == 1 else points or None,
        "incomplete": kinds[0] if len(kinds) == 1 else bool(kinds),
        "file": keys.get(f"{BLOCK}.user_covmat_path"),
        "file_factor": keys.get(f"{BLOCK}.mult_factor", 1.0),
    }
    sets = [key for key in (f"{BLOCK}.pdf", "pdf") if key in keys]
    if named and sets:
        block["pdf"] = keys[sets.pop(0)]
    idle += sets
    if _POWER in named:
        block["power_corrections"] = _power_corrections(keys, problems, idle)
    else:
        idle += [key for key in _POWER_KEYS if key in keys]
    return {"theory_errors": block}
