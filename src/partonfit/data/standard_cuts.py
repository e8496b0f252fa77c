"""The standard cuts.

They keep the same points as those of NNPDF 4.1.5, except in eight normalised top-pair
distributions of CMS, from which NNPDF has since dropped a bin too.
"""

import functools
from typing import Any

from partonfit.data.settings import CutRule

_SUM = "A normalised distribution sums to one, so one bin repeats the others."
_SMALL_PT = "At small transverse momentum, fixed order misses large logarithms."
_ELECTROWEAK = "The theory omits electroweak corrections, which matter there."
_UNSTABLE = "The NNLO correction is too large or too noisy there to trust."
_POOR = "NNPDF leaves these bins out, as no fit describes them."
_TWIST = "Power corrections grow at low Q² and low W²."
_THRESHOLD = "Near threshold, fixed order misses large logarithms (arXiv:1507.01006)."
_LOW_SCALE = "The scale is too low for fixed-order jet calculations."
_CHARM = "The scheme lacks charm-mass terms that matter at low Q²."

_DRELL_YAN = "M2 / sqrts**2 <= max_tau and abs(y / (0.5 * log(M2 / sqrts**2))) <= 0.663"

# Datasets, the condition to keep a point, the reason and, where it matters, the order.
_BY_DATASET: list[tuple[str, ...]] = [
    ("DYE605_Z0_38P8GEV_DW_PXSEC DYE866_Z0_800GEV_PXSEC", _DRELL_YAN, _THRESHOLD),
    ("D0_WPWM_1P96TEV_ASY", "abs(central_value) >= 0.03", _UNSTABLE, "NNLO+"),
    (
        " ".join(f"LHCB_{b}_{e}TEV_MUON_Y" for b in ("DY", "WPWM", "Z0") for e in (7, 8)),
        *("y >= 2.25", _UNSTABLE, "NNLO+"),
    ),
    ("LHCB_Z0_13TEV_DIELECTRON-Y LHCB_Z0_13TEV_DIMUON-Y", "y >= 2.2", _UNSTABLE, "NNLO+"),
    ("ATLAS_Z0_7TEV_LOMASS_M", "idat >= 2", "NLO fails at the lowest masses.", "NNLO-"),
    ("ATLAS_Z0_7TEV_49FB_HIMASS", "m_ll <= 200", _ELECTROWEAK),
    ("ATLAS_Z0_8TEV_LOWMASS_M-Y", "sqrt(m_Z2) <= 116", "The high-mass set has the same events."),
    ("CMS_Z0_7TEV_DIMUON_2D", "sqrt(m_Z2) <= 200 and y <= 2.2", _ELECTROWEAK),
    ("CMS_Z0_7TEV_DIMUON_2D", "sqrt(m_Z2) >= 30", "NLO fails at the lowest masses.", "NNLO-"),
    ("CMS_Z0_13TEV_AFB", "m_ll < 86 or m_ll > 96", _ELECTROWEAK),
    ("ATLAS_WJ_8TEV_WP-PT ATLAS_WJ_8TEV_WM-PT ATLAS_Z0J_8TEV_PT-M", "pT >= 30", _SMALL_PT),
    ("ATLAS_Z0J_8TEV_PT-Y ATLAS_Z0J_13TEV_PT_LL", "30 <= pT <= 150", f"{_SMALL_PT} {_ELECTROWEAK}"),
    ("CMS_Z0J_8TEV_PT-Y CMS_Z0J_13TEV_PT-M", "30 <= pT <= 170", f"{_SMALL_PT} {_ELECTROWEAK}"),
    ("CMS_Z0J_8TEV_PT-Y", "abs_y <= 1.6", _POOR),
    ("CMS_Z0J_13TEV_PT-M", "m_ll >= 76", _POOR),
    ("CMS_1JET_8TEV_PTY", "pT >= 74", _LOW_SCALE),
    ("H1_1JET_319GEV_290PB-1_DIF_PTQ2", "pT**2 + Q2 > 100", _LOW_SCALE),
    ("H1_2JET_319GEV_290PB-1_DIF_PTQ2", "pT**2 + Q2 > 100", _LOW_SCALE),
]

# The conditions that drop one bin from each normalised top-pair distribution.
_NORMALISED = {
    "ATLAS_TTBAR_8TEV_LJ": {
        **{"PTT": "pT_t < 450", "YT": "y_t < 2.05"},
        **{"YTTBAR": "y_ttBar < 1.9", "MTTBAR": "m_ttBar < 1350"},
    },
    "ATLAS_TTBAR_8TEV_2L": {"YTTBAR": "y_ttBar < 2", "MTTBAR": "m_ttBar < 1000"},
    "ATLAS_TTBAR_13TEV_HADR": {
        **{"YTTBAR": "y_ttBar < 1.995", "MTTBAR": "m_ttBar < 2130.625"},
        "MTTBAR-YTTBAR": "m_ttBar < 1985 or y_ttBar < 1.645",
    },
    "ATLAS_TTBAR_13TEV_LJ": {
        **{"PTT": "pT_t < 737.5", "YT": "y_t < 2.1"},
        **{"YTTBAR": "y_ttBar < 2.15", "MTTBAR": "m_ttBar < 1750"},
        **{"MTTBAR-PTT": "pT_t < 640 or m_ttBar < 1500", "PTT-YT": "pT_t < 650 or y_t < 2"},
    },
    "CMS_TTBAR_8TEV_LJ": {
        **{"YT": "y_t < 2.01", "YTTBAR": "y_ttBar < 1.82"},
        **{"PTT": "idat != 7", "MTTBAR": "idat != 6"},
    },
    "CMS_TTBAR_8TEV_2L": {
        **{"MTTBAR-YT": "idat != 8", "MTTBAR-YTTBAR": "idat != 15", "PTT-YT": "idat != 15"},
    },
    "CMS_TTBAR_13TEV_2L": {
        **{"PTT": "idat != 4", "YT": "idat != 8", "YTTBAR": "idat != 8", "MTTBAR": "idat != 5"},
    },
    "CMS_TTBAR_13TEV_LJ": {
        **{"PTT": "pT_t < 1250", "YT": "y_t < 2.25"},
        **{"YTTBAR": "y_ttBar < 2.1", "MTTBAR": "m_ttBar < 2900"},
        "MTTBAR-YTTBAR": "m_ttBar < 2250 or y_ttBar < 1.7",
    },
}


@functools.cache
def standard_rules() -> tuple[CutRule, ...]:
    """Return the rules that act unless a card switches them off."""
    dis = "Q2 > q2min and Q2 * (1 - x) / x > w2min"
    charm: dict[str, Any] = {"process_type": "DIS_NC_CHARM", "reason": _CHARM}
    return (
        CutRule(process_type="DIS_ALL", rule=dis, reason=_TWIST),
        CutRule(**charm, scheme="FONLL-A", rule="Q2 > 10 or (Q2 > 4 and x > 0.001)"),
        CutRule(**charm, scheme="FONLL-C", fitted_charm=True, rule="Q2 > 8"),
        CutRule(**charm, scheme="FONLL-E", fitted_charm=True, rule="Q2 > 8"),
        *(
            CutRule(dataset=name, rule=rule, reason=reason, order=order[0] if order else None)
            for names, rule, reason, *order in _BY_DATASET
            for name in names.split()
        ),
        *(
            CutRule(dataset=f"{analysis}_DIF_{observable}-NORM", rule=rule, reason=_SUM)
            for analysis, rules in _NORMALISED.items()
            for observable, rule in rules.items()
        ),
    )
