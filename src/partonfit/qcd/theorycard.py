"""Translation between our settings and NNPDF's theory cards."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from partonfit.errors import PartonfitError
from partonfit.qcd.settings import ORDERS, TheorySettings

NNPDF_KEYS = {
    **{key: key for key in ("alphas", "mc", "mb", "mt")},
    **{key: key.upper() for key in ("q0", "xir", "xif", "mp", "mz", "mw", "sin2tw", "gf", "ckm")},
    **{key: f"{key}Thr" for key in ("kc", "kb", "kt")},
    "qref": "Qref",
}
"""The settings that a card holds as they are, and their keys there."""

_REQUIRED = (*NNPDF_KEYS.values(), "PTO", "FNS", "IC", "ModEv", "TMC")
_OPTIONAL = (
    *("nf0", "nfref", "MaxNfPdf", "MaxNfAs", "ModSV", "QED", "HQ", "SxRes", "DAMP"),
    *("alphaqed", "Qedref"),
    *("n3lo_ad_variation", "n3lo_cf_variation", "use_fhmruvv", "PTO_matching"),
)
_INERT = (
    *("ID", "Comments", "IterEv", "global_nx", "EScaleVar", "XIA", "NfFF"),
    *("Qmc", "Qmb", "Qmt", "SxOrd", "DAMPPOWERc", "DAMPPOWERb"),
)
"""Keys that are numerical, or that act only with physics which `missing_physics` names."""

_FONLL = ("FONLL-A", "FONLL-B", "FONLL-C", "FONLL-E")
"""The variant of FONLL that goes with each order."""


def from_nnpdf_card(card: Mapping[str, Any]) -> TheorySettings:
    """Return the settings nearest to an NNPDF theory card. `missing_physics` lists the rest."""
    name = f"Theory card {card.get('ID', '')}".strip()
    if absent := [key for key in _REQUIRED if key not in card]:
        raise PartonfitError(f"{name} lacks {', '.join(absent)}. Add these keys.")
    for key, allowed in (("PTO", (0, 1, 2, 3)), ("IC", (0, 1)), ("TMC", (0, 1, 2, 3))):
        if card[key] not in allowed:
            raise PartonfitError(f"{name} has {key}: {card[key]}. Use one of {allowed}.")
    try:
        settings = TheorySettings(
            **{ours: card[theirs] for ours, theirs in NNPDF_KEYS.items()},
            order=ORDERS[int(card["PTO"])],
            nf0=card.get("nf0"),
            nfref=card.get("nfref"),
            max_nf=card.get("MaxNfPdf") or 5,
            charm="fitted" if card["IC"] else "perturbative",
            solution="exact" if card["ModEv"] == "EXA" else "truncated",
            variation=card.get("ModSV") or "expanded",
            scheme="fonll" if str(card["FNS"]).startswith("FONLL") else "massless",
            tmc=bool(card["TMC"]),
            **_n3lo_settings(card),
            **({"qed": True, "alphaqed": card.get("alphaqed")} if card.get("QED") else {}),
        )
    except ValidationError as error:
        faults = (
            " ".join([*(f"{NNPDF_KEYS.get(str(key), key)}:" for key in fault["loc"]), fault["msg"]])
            for fault in error.errors()
        )
        raise PartonfitError(f"{name} is not valid. {'; '.join(faults)}.") from None
    # Flavour numbers that only repeat the default are dropped, so that equal theories are equal.
    plain = settings.model_copy(update={"nf0": None, "nfref": None})
    same = (plain.initial_nf, plain.reference_nf) == (settings.initial_nf, settings.reference_nf)
    return plain if same else settings


def _n3lo_settings(card: Mapping[str, Any]) -> dict[str, Any]:
    """Return the choices that only an N3LO card makes."""
    if card["PTO"] != 3:
        return {}
    ours = {
        "n3lo_splitting": card.get("use_fhmruvv") is not False and card.get("n3lo_ad_variation"),
        "n3lo_massive": card["FNS"] != "ZM-VFNS" and card.get("n3lo_cf_variation"),
    }
    chosen = {key: value for key, value in ours.items() if value}
    return chosen | {"n3lo_matching": card.get("PTO_matching") != [2, 0]}


def missing_physics(card: Mapping[str, Any], *, dis: bool = False) -> list[str]:
    """Name what a card asks for and our evolution, or with `dis` our DIS theory, lacks."""
    pto, scheme, max_nf = card["PTO"], card["FNS"], card.get("MaxNfPdf") or 5
    lacks = {
        "NNPDF's older N3LO splitting functions (use_fhmruvv: false)": (
            pto == 3 and card.get("use_fhmruvv") is False
        ),
        "the N3LO splitting functions of before October 2024": card.get("ID") in range(1000, 1027),
        f"the matching of order PTO_matching: {card.get('PTO_matching')}": (
            card.get("PTO_matching") not in (None, [pto, 0], [min(pto, 2), 0])
        ),
        f"QED at the order QED: {card.get('QED')}": card.get("QED") not in (None, 0, 2),
        "α given at another scale than αs (Qedref)": (
            card.get("QED") and card.get("Qedref") not in (None, card["Qref"])
        ),
        "running (MSbar) masses": card.get("HQ") not in (None, "POLE"),
        # A card's comment is the only place that says so.
        "polarised PDFs": re.search(r"\bpolari[sz]ed", str(card.get("Comments")), re.IGNORECASE),
        "small-x resummation": card.get("SxRes"),
        f"the solution ModEv: {card['ModEv']}": card["ModEv"] not in ("EXA", "TRN"),
        "MaxNfAs other than MaxNfPdf": card.get("MaxNfAs") not in (None, max_nf),
        f"the scheme FNS: {scheme}": scheme not in ("ZM-VFNS", *_FONLL),
    }
    if dis:
        lacks |= {
            f"{scheme} at {ORDERS[pto]}": scheme in _FONLL and scheme != _FONLL[pto],
            "FONLL damping": card.get("DAMP") and scheme != "ZM-VFNS",
            f"target-mass corrections of kind TMC: {card['TMC']}": card["TMC"] > 1,
        }
    known = (*_REQUIRED, *_OPTIONAL, *_INERT)
    lacks |= {
        f"the key {key}": value is not None for key, value in card.items() if key not in known
    }
    return [physics for physics, asked in lacks.items() if asked]


def to_nnpdf_card(settings: TheorySettings) -> dict[str, Any]:
    """Return a card that NNPDF's tools accept once it is given an `ID`."""
    values = settings.model_dump(mode="json")
    n3lo = {
        "use_fhmruvv": True,
        "n3lo_ad_variation": values["n3lo_splitting"],
        "n3lo_cf_variation": settings.n3lo_massive,
    }
    return {
        "Comments": f"{settings.order} theory built by partonfit",
        "PTO": settings.pto,
        "FNS": _FONLL[settings.pto] if settings.scheme == "fonll" else "ZM-VFNS",
        "IC": int(settings.charm == "fitted"),
        "ModEv": "EXA" if settings.solution == "exact" else "TRN",
        "ModSV": None if settings.xif == 1 else settings.variation,
        "TMC": int(settings.tmc),
        "nf0": settings.initial_nf,
        "nfref": settings.reference_nf,
        "MaxNfPdf": settings.max_nf,
        **{theirs: values[ours] for ours, theirs in NNPDF_KEYS.items()},
        **{f"Q{mass}": values[mass] for mass in ("mc", "mb", "mt")},
        **(n3lo if settings.order == "N3LO" else {}),
        # This key is EKO's. NNPDF's own cards always match at the theory's order.
        **({} if settings.n3lo_matching else {"PTO_matching": [2, 0]}),
        "QED": 2 * settings.qed,
        "alphaqed": settings.alphaqed,  # Required, though nothing uses it without QED.
    }
