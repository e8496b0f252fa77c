"""The splitting functions of orders α, α·αs and α², between the partons.

They are those of de Florian, Sborlini and Rodrigo (arXiv:1512.00612, 1606.02887). Leptons have no
PDFs, so the photon does not split into them, and the partons keep all the momentum.
"""

import functools

import numpy as np

from partonfit.qcd.evolution.sectors import CONJUGATE, GLUON, PID
from partonfit.qcd.flavours import squared_charges
from partonfit.qcd.tabulated import tabulated

_CF, _TR, _NC = 4 / 3, 1 / 2, 3
_PHOTON = (PID == 22).astype(float)


@functools.cache
def anomalous_dimensions(nf: int) -> np.ndarray:
    """Return γ[order, k, parton, parton], where df/d ln Q² = −(e·γ₀ + e·a·γ₁ + e²·γ₂) f.

    Here e = α/4π and a = αs/4π. `scripts/tabulate_qed.py` describes the functions of N.
    """
    e2 = squared_charges(nf)
    e4, outer = e2**2, np.outer
    second, fourth = e2.sum() / 2, e4.sum() / 2
    photon_photon, gluon_photon = outer(_PHOTON, _PHOTON), outer(GLUON, _PHOTON)
    plus, minus = (np.eye(14) + CONJUGATE) / 2, (np.eye(14) - CONJUGATE) / 2
    gluon_for_photon = _TR / (_CF * _NC)  # The ratio of their colour factors.
    orders = (
        {
            "one": 4 / 3 * _NC * second * photon_photon,
            "qq0": np.diag(e2),
            "qa0": outer(e2, _PHOTON),
            "aq0": outer(_PHOTON, e2),
        },
        {
            "one": 4 * second * (_CF * _NC * photon_photon + _TR * outer(GLUON, GLUON)),
            "plus1": e2 * plus,
            "minus1": e2 * minus,
            "qa1": outer(e2, _PHOTON + gluon_for_photon * GLUON),
            "aq1": outer(_PHOTON + GLUON, e2),
            "ga1": second * (gluon_photon + gluon_for_photon * gluon_photon.T),
        },
        {
            "one": 4 * _NC * fourth * photon_photon,
            "plus1": e4 * plus / (2 * _CF),
            "minus1": e4 * minus / (2 * _CF),
            "qa1": outer(e4, _PHOTON) / _CF,
            "aq1": outer(_PHOTON, e4) / _CF,
            "ga1": fourth * photon_photon / _CF,
            "qq_loop": _NC * second * np.diag(e2),
            "aq_loop": _NC * second * outer(_PHOTON, e2),
            "pure_singlet": outer(e2, e2),
        },
    )
    return np.array(
        [
            sum(tabulated("splitting_qed", name)[:, None, None] * maps for name, maps in o.items())
            for o in orders
        ]
    )
