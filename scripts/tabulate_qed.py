"""The QED splitting functions of `ekore`, on the nodes of the Mellin contour."""

import numpy as np
from eko.constants import CF, NC, ed2, eu2
from ekore import harmonics
from ekore.anomalous_dimensions.unpolarized.space_like import aem1, aem2, as1aem1

from partonfit.qcd.evolution.mellin import NODES


def splitting_qed() -> dict[str, np.ndarray]:
    """Return the functions [k] of which `partonfit.qcd.evolution.qed.splitting` makes its matrices.

    Each is for one quark or antiquark of unit charge. In the names, `a` is the photon and `qa` is
    a quark from a photon; 0 marks the order α, and 1 the order α·αs. The last three are the terms
    of order α² that do not follow from those: with a quark loop, and between two flavours.
    """
    rows = []
    for n in NODES:
        sums = harmonics.cache.reset()
        plus, photon = as1aem1.gamma_nsp(n, sums), as1aem1.gamma_phq(n, sums)
        loop = NC * (eu2 + ed2)  # Of the two flavours that are asked for below.
        rows.append(
            {
                "one": 1 + 0j,
                "qq0": aem1.gamma_ns(n, sums),
                "qa0": aem1.gamma_qph(n, 1) / 2,
                "aq0": aem1.gamma_phq(n),
                "plus1": plus,
                "minus1": as1aem1.gamma_nsm(n, sums),
                "qa1": as1aem1.gamma_qph(n, 1, sums) / 2,
                "aq1": photon,
                "ga1": as1aem1.gamma_gph(n),
                "qq_loop": (aem2.gamma_nspu(n, 2, sums) - eu2 * plus / (2 * CF)) / loop,
                "aq_loop": (aem2.gamma_phu(n, 2, sums) - eu2 * photon / CF) / loop,
                "pure_singlet": aem2.gamma_ps(n, 1) / 2,
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
