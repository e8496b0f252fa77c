"""Whether a set describes the unpolarised proton, which is all that our predictions are for."""

import re
from functools import partial
from typing import TYPE_CHECKING

from partonfit.pdfs.statistics import SUM_RULE_X_MIN, sum_rules

if TYPE_CHECKING:
    from partonfit.pdfs.ensemble import Ensemble

_PROTON = (2212, 1000010010)
"""Its PDG id, and its id as the nucleus of hydrogen."""

_KINDS = {
    "polarised PDFs": r"(?<!un)(?<!un-)polari[sz]ed|helicity|transversity|pdfpol",
    "fragmentation functions": r"fragfn|fragmentation|time-?like",
}
"""The other kinds of set, and the words by which they name themselves."""


def other_particle(ensemble: "Ensemble") -> str | None:
    """Say what a set describes, or return None for the unpolarised proton.

    Polarised sets and some fragmentation functions have the proton's `Particle`, and the older
    ones say what they are only in their description. A proton fit's description may use the same
    words, so they count only if the partons do not carry the proton's momentum.
    """
    info = ensemble.info
    flags = [key for key, value in info.items() if str(value).lower() in ("true", "yes", "1")]
    declared = " ".join([str(info.get("SetType", "")), *flags])
    for kind, words in _KINDS.items():
        if re.search(words, declared, re.IGNORECASE):
            return kind
    if (particle := info.get("Particle", _PROTON[0])) not in _PROTON:
        if nucleus := re.fullmatch(r"100(\d{3})(\d{3})\d", str(particle)):
            return f"the nucleus with Z = {int(nucleus[1])} and A = {int(nucleus[2])}"
        return f"the particle {particle}"
    for kind, words in _KINDS.items():
        if re.search(words, f"{ensemble.name} {ensemble.description}", re.IGNORECASE):
            xf_at = partial(ensemble.member(0).evolution_basis, q=ensemble.q_min)
            momentum = sum_rules(xf_at, max(ensemble.x_min, SUM_RULE_X_MIN))["momentum"]
            if abs(momentum[0] - 1) > 0.05:
                return kind
    return None
