"""Remake `partonfit/qcd/arrays/lux.npz`: the measured terms of the LuxQED formula.

It takes a minute. They come from `fiatlux` (S. Carrazza, arXiv:1712.07053), and rest on:

- the A1 collaboration's fit of the world's elastic form factors (arXiv:1307.6227);
- the CLAS collaboration's F₂ in the resonance region (hep-ph/0301204);
- the HERMES collaboration's fit GD11-P at low Q² (JHEP 05 (2011) 126);
- the E143 collaboration's fit R1998 of σ_L/σ_T (hep-ex/9808028).
"""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml
from fiatlux import FiatLux
from scipy.special import expit

from partonfit.qcd.photon.lux import PROTON_MASS, Q2_MIN, SCALE
from partonfit.qcd.tabulated import FOLDER

_X = expit(np.r_[np.arange(-21.0, -6), np.arange(-6, -2, 0.5), np.arange(-2, 4.1, 0.25)])
_FERMIONS = ((0.000511, 1), (0.10566, 1), (0.11, 2), (1.5, 4 / 3), (1.777, 1), (4.9, 1 / 3))
"""Thresholds of α, in GeV, each with its sum of squared charges. That of u, d and s is an effective
mass, which takes α from 1/137.036 at zero to its MSbar value at the Z mass, 1/128."""


def lux(x: np.ndarray = _X) -> dict[str, np.ndarray]:
    """Return x, and there α(μ)·xγ(x, μ) with the structure functions of the PDFs set to zero."""

    def nothing(x: float, q: float) -> float:
        return 0.0

    formula = fiatlux(nothing, nothing, nothing)
    photon = np.array([formula.EvaluatePhoton(each, SCALE**2).total for each in x])
    return {"x": x, "measured": alpha(SCALE) * photon}


def alpha(q: float) -> float:
    """Return α at one loop, from its value at zero."""
    logs = sum(charges * math.log(q / mass) for mass, charges in _FERMIONS if q > mass)
    return 1 / (137.036 - 2 / (3 * math.pi) * logs)


def fiatlux(
    *functions: Callable[[float, float], float],
    coupling: Callable[[float], float] = alpha,
    precision: float = 1e-5,
) -> FiatLux:
    """Return the formula for F₂, F_L and F₂ at leading order, each a function of x and Q."""
    card = {
        "qed_running": True,
        "q2_max": 1e8,
        "eps_base": precision,
        "eps_rel": 0.1,
        "mproton": PROTON_MASS,
        "mum_proton": 2.792847,
        "elastic_param": "A1_world_pol_spline",
        "inelastic_param": "LHAPDF_Hermes_ALLM_CLAS",
        "lhapdf_transition_q2": Q2_MIN,
        "use_mu2_as_upper_limit": False,
        "q2min_inel_override": 0.0,
        "q2max_inel_override": 1e300,
        "verbose": False,
        **dict.fromkeys(("elastic_electric_rescale", "elastic_magnetic_rescale"), 1),
        **dict.fromkeys(("rescale_r", "rescale_non_resonance", "rescale_resonance"), 1),
        **dict.fromkeys(("rescale_r_twist4", "allm_limits"), 0),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fiatlux.yaml"
        path.write_text(yaml.safe_dump(card))
        formula = FiatLux(str(path))
    formula.PlugAlphaQED(coupling, SCALE)
    formula.InsertInelasticSplitQ([4.92, 1e100])
    formula.PlugStructureFunctions(*functions)
    return formula


if __name__ == "__main__":
    np.savez_compressed(FOLDER / "lux.npz", **lux())
