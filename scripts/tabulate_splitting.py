"""The splitting functions and matching elements of `ekore`, on the nodes of the Mellin contour."""

import itertools

import numpy as np
from ekore import harmonics
from ekore.anomalous_dimensions.unpolarized.space_like import as1, as2, as3
from ekore.anomalous_dimensions.unpolarized.space_like.as4 import fhmruvv
from ekore.operator_matrix_elements.unpolarized import space_like as elements
from ekore.operator_matrix_elements.unpolarized.space_like.as3.aqqNS import A_qqNS

from partonfit.qcd.evolution.mellin import NODES
from partonfit.qcd.evolution.splitting import LOGS


def splitting() -> dict[str, np.ndarray]:
    """Return the arrays that `qcd/evolution/splitting.py` reads, and whose axes it describes."""
    gamma = np.zeros((4, 3, 4, len(NODES), 2, 2), dtype=complex)
    matching = np.zeros((len(LOGS[2]), 2, len(NODES), 6, 6), dtype=complex)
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
        for i, log in enumerate(LOGS[2]):  # To two loops these do not depend on nf.
            matching[i, :, k, :3, :3] = elements.A_singlet((2, 0), n, 3, log, False)
            matching[i, :, k, 3:5, 3:5] = elements.A_non_singlet((2, 0), n, 3, log)
    matching[..., 5, 5] = matching[..., 3, 3]
    return {"gamma": gamma, "matching": matching}


def splitting_n3lo() -> dict[str, np.ndarray]:
    """Return γ[nf, approximation, sector, k, 2, 2] and A[light flavours, log, k, 6, 6] at N3LO."""
    gamma = np.zeros((3, 3, 4, len(NODES), 2, 2), dtype=complex)
    matching = np.zeros((2, len(LOGS[3]), len(NODES), 6, 6), dtype=complex)
    for k, n in enumerate(NODES):
        even, odd = harmonics.cache.reset(), harmonics.cache.reset()
        for nf, variant in itertools.product((3, 4, 5), range(3)):
            g = gamma[nf - 3, variant, :, k]
            g[0] = fhmruvv.gamma_singlet(n, nf, even, [variant] * 7)
            g[1, 0, 0] = fhmruvv.gamma_nsp(n, nf, even, variant)
            g[2, 0, 0] = fhmruvv.gamma_nsm(n, nf, odd, variant)
            g[3, 0, 0] = fhmruvv.gamma_nsv(n, nf, odd, variant)
        for nf, (i, log) in itertools.product((3, 4), enumerate(LOGS[3])):
            a = matching[nf - 3, i, k]
            a[:3, :3] = elements.as3.A_singlet(n, even, nf, log)
            # ekore's own `A_ns` has the odd continuation alone, which is wrong for q + q̄.
            a[3, 3], a[5, 5] = A_qqNS(n, even, nf, log, 1), A_qqNS(n, odd, nf, log, -1)
    return {"gamma": gamma, "matching": matching}
