"""The names and units of what datasets measure, and of their kinematic variables."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from partonfit.data import Measurement
from partonfit.report.kinematics import RAPIDITIES, SQUARED_MASSES
from partonfit.report.labels import formula, shortened

_CORRECTED = {
    "NMC_NC_NOTFIXED_EM-F2": "F_2^d/F_2^p",
    "*_P_EM-F2": "F_2^p",
    "*_D_EM-F2": "F_2^d",
    "CHORUS_*": "(1/E) d²σ/dxdy (10⁻³⁸ cm²/GeV)",
    "NUTEV_*": "(100π/G_F^2ME) d²σ_c/dxdy",
    "HERA_*_CHARM-SIGMARED": r"reduced σ^{c\bar c}",
    "HERA_*_BOTTOM-SIGMARED": r"reduced σ^{b\bar b}",
    "*_NC_*-SIGMARED": "reduced σ_{NC}",
    "*_CC_*-SIGMARED": "reduced σ_{CC}",
    "DYE*_PDXSECRATIO": "σ_{pd}/2σ_{pp}",
    "DYE866_*_PXSEC": "M³ d²σ/dMdy (nb GeV²)",
    "DYE605_*_PXSEC": "s d²σ/d√τdy (nb GeV²)",
    "CDF_Z0_1P96TEV_ZRAP": "dσ/dy (pb)",
    "*_WPWM_*_ASY": "lepton charge asymmetry",
    "ATLAS_WPWM_7TEV_*ETA": "dσ/d|η| (fb)",
    "CMS_WPWM_8TEV_MUON_Y": "dσ/dη (fb)",
    "LHCB_*_[78]TEV_MUON_Y": "σ in the bin (fb)",
    "ATLAS_Z0_7TEV_*MASS*": "dσ/dM (fb/GeV)",
    "ATLAS_Z0_8TEV_HIMASS_M-Y": "dσ/d|y| (pb)",
    "ATLAS_Z0_8TEV_LOWMASS_M-Y": "d²σ/dMdy (fb/GeV)",
    "ATLAS_Z0J_8TEV_PT-[MY]": "dσ/dp_T (fb/GeV)",
    "CMS_Z0J_8TEV_PT-Y": "d²σ/dp_Td|y| (fb/GeV)",
    "ATLAS_PH_13TEV_XSEC": "dσ/dE_T (fb/GeV)",
    "*_1JET_8TEV_*PTY": "d²σ/dp_Tdy (pb/GeV)",
    "ATLAS_2JET_7TEV_R06_M12Y": "d²σ/dm_{jj}dy* (fb/GeV)",
    "CMS_2JET_7TEV_M12-Y": "d²σ/dm_{jj}dy (pb/GeV)",
    "ATLAS_TTBAR_8TEV_LJ_DIF_YTTBAR-NORM": r"(1/σ) dσ/d|y_{t\bar t}|",
    "CMS_TTBAR_8TEV_2L_DIF_MTTBAR-YT-NORM": r"(1/σ) d²σ/d|y_t|dm_{t\bar t} (1/GeV)",
    "CMS_TTBAR_13TEV_LJ_2016_DIF_YT": "dσ/d|y_t| (pb)",
    "CMS_SINGLETOP_7TEV_TCHANNEL-XSEC": r"σ_t + σ_{\bar t} (pb)",
    "*_SINGLETOP_*_TCHANNEL-XSEC": r"σ_t/σ_{\bar t}",
}
"""Packaged datasets whose metadata name no quantity, a wrong one, or wrong units.

HERA's reduced cross sections are labelled F₂ there, for example. The first match counts.
"""

_VARIABLES = {
    "x": ("x", ""),
    "Q2": ("Q²", "GeV²"),
    "sqrts": ("√s", "GeV"),
    "pT": ("p_T", "GeV"),
    "ET": ("E_T", "GeV"),
    "m_ll": ("M", "GeV"),
    **dict.fromkeys(SQUARED_MASSES, ("M", "GeV")),  # They are shown as their roots.
}
_RAPIDITIES = {"abs_y": "|y|", "eta": "η", "abs_eta": "|η|", "y_t": "y_t", "ystar": "y*"}


def measured_quantity(
    measurement: Measurement, metadata: Mapping[str, Any], *, packaged: bool
) -> str:
    """Return the label of a dataset's values, with their units."""
    if packaged and metadata:
        for pattern, tex in _CORRECTED.items():
            if fnmatchcase(measurement.name, pattern):
                return formula(tex)
    observable = metadata.get("observable") or {}
    label = _typeset((metadata.get("plotting") or {}).get("y_label") or observable.get("label"))
    unit = _typeset(observable.get("units")).strip("[]")
    if unit and label and not re.search(r" [(\[]", label):
        label += f" ({unit})"
    return shortened(label, 70) or "measured value"


def variable_label(name: str, described: Mapping[str, Any]) -> tuple[str, str]:
    """Return a variable's symbol and unit. `described` is its entry in the metadata."""
    if name in _VARIABLES:
        return formula(_VARIABLES[name][0]), _VARIABLES[name][1]
    label = described.get("label")
    symbol = _typeset(label) if label != name else ""
    if name in RAPIDITIES:
        return symbol or formula(_RAPIDITIES.get(name, name)), ""
    return symbol or name, _typeset(described.get("units"))


def _typeset(text: object) -> str:
    """Read a label of the metadata, without the factor by which NNPDF's plots spread their bins."""
    tex = re.sub(r'^r"(.*)"$', r"\1", str(text or ""))
    tex = re.sub(r"10\^\{[^}]*(bin|i)\}+ *", "", tex)
    return formula(tex) if re.search(r"[$\\^]", tex) else tex
