"""The splitting functions and matching elements of `ekore`, on the nodes of the Mellin contour."""

import numpy as np
from ekore import harmonics
from ekore.anomalous_dimensions.unpolarized.space_like import as1, as2, as3
from ekore.operator_matrix_elements.unpolarized import space_like as elements

from partonfit.qcd.mellin import NODES
from partonfit.qcd.splitting import LOGS


def splitting() -> dict[str, np.ndarray]:
    """Return the arrays that `partonfit.qcd.splitting` reads, and whose axes it describes."""
    gamma = np.zeros((4, 3, 4, len(NODES), 2, 2), dtype=complex)
    matching = np.zeros((len(LOGS), 2, len(NODES), 5, 5), dtype=complex)
    for k, n in enumerate(NODES):
        # Harmonic sums continue differently from even and odd moments, so each has its cache.
        even, odd = harmonics.cache.reset(), harmonics.cache.reset()
        for nf in range(3, 7):
            g = gamma[nf - 3, :, :, k]
            g[0, 0] = as1.gamma_singlet(n, even, nf)
            g[0, 1:, 0, 0] = as1.gamma_ns(n, even)
            for order, loops in ((1, as2), (2, as3)):
                g[order, 0] = loops.gamma_singlet(n, nf, even)
                g[order, 1, 0, 0] = loops.gamma_nsp(n, nf, even)
                g[order, 2:, 0, 0] = loops.gamma_nsm(n, nf, odd)
            g[2, 3, 0, 0] = as3.gamma_nsv(n, nf, odd)
        for i, log in enumerate(LOGS):  # To two loops these do not depend on nf.
            matching[i, :, k, :3, :3] = elements.A_singlet((2, 0), n, 3, log, False)
            matching[i, :, k, 3:, 3:] = elements.A_non_singlet((2, 0), n, 3, log)
    return {"gamma": gamma, "matching": matching}
