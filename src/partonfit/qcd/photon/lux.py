"""The LuxQED photon of Manohar, Nason, Salam and Zanderighi (arXiv:1607.04266, 1708.01256).

    2π α(μ) xγ(x, μ) = ∫ dz/z {∫ dQ²/Q² α²(Q) [(2 − 2z + z² + 2x²M²/Q²) F₂(x/z, Q) − z² F_L(x/z, Q)]
                               − α²(μ) z² F₂(x/z, μ)}

Q² runs from x²M²/(1 − z) to μ²/(1 − z), and the last F₂ is at leading order. Elastic scattering,
the resonances and low Q² are taken from measurements. The rest is linear in the PDFs.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.polynomial import polynomial
from scipy.special import logit

from partonfit.qcd.dis.kernels import kernels
from partonfit.qcd.dis.observable import Observable, Points
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.evolution.qed.coupling import alphaqed
from partonfit.qcd.flavours import EVOLUTION, squared_charges
from partonfit.qcd.quadrature import gauss
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.tabulated import tabulated

SCALE = 100.0
"""μ, in GeV: where the formula is applied."""
Q2_MIN, W2_MIN = 9.0, 4.0
"""Above both of these, in GeV², the structure functions come from the PDFs."""
PROTON_MASS = 0.938272
"""M, in GeV, as in the measured terms."""

_TAIL = np.array([0, 0.5, 1])
"""The ln(Q²/μ²) from which α²F is extrapolated, as a parabola, to the little that lies above μ."""
_NODES, _WEIGHTS = gauss([0, 1], 64)


def measured_part(settings: TheorySettings, x: np.ndarray) -> np.ndarray:
    """Return the part of xγ(x, μ) that no PDF changes."""
    from scipy.interpolate import CubicSpline

    nodes, values = tabulated("lux", "x"), tabulated("lux", "measured")
    curve, inside = CubicSpline(logit(nodes), np.log(values), bc_type="natural"), x < 1
    t = logit(np.where(inside, x, 0.5))
    known = np.clip(t, *logit(nodes[[0, -1]]))  # Beyond the nodes, it continues as a power.
    return inside * np.exp(curve(known) + curve(known, 1) * (t - known)) / alphaqed(settings, SCALE)


def perturbative_part(evolution: Evolution) -> np.ndarray:
    """Return [node, evolution basis, node]: the rest of xγ(x, μ), as weights of xf at Q0."""
    settings, grid = evolution.settings, evolution.grid
    x = grid.nodes[:-1]
    q, measure = _scales(settings)
    on_f2, on_fl = np.stack(list(_weights(evolution, q, measure)), axis=2)  # [x, scale, node]

    arguments = np.tile(np.minimum(grid.nodes, 1 - 1e-9), len(q))
    points = Points(arguments, np.repeat(q**2, len(grid)), np.zeros_like(arguments))
    f2, fl = (
        kernels(Observable(kind=kind, current="photon"), points, settings, grid)
        for kind in ("F2", "FL")
    )
    result = np.zeros((len(grid), len(EVOLUTION), len(grid)))
    for nf in f2:
        both = [
            outer.swapaxes(0, 1) @ inner[nf].reshape(len(q), len(grid), -1)
            for outer, inner in ((on_f2, f2), (on_fl, fl))
        ]
        weights = np.add(*both).reshape(len(q) * len(x), -1, len(grid))
        at_q0 = evolution.pull_back(weights, np.repeat(q, len(x)), nf)
        result[:-1] += at_q0.reshape(len(q), len(x), *at_q0.shape[1:]).sum(axis=0)

    z, dz, basis = _fractions(evolution, SCALE, np.ones_like(x))
    last = -np.einsum("xz,xzn->xn", dz * z**2, basis) * alphaqed(settings, SCALE) ** 2
    born = squared_charges(6)[:, None] * last[:, None]
    result[:-1] += evolution.pull_back(born, np.full(len(x), SCALE))
    return result / (2 * np.pi * alphaqed(settings, SCALE))


def _scales(settings: TheorySettings) -> tuple[np.ndarray, np.ndarray]:
    """Return the Q of a quadrature up to μ, followed by those of `_TAIL`, and its weights."""
    inner = [scale**2 for scale in settings.thresholds if Q2_MIN < scale**2 < SCALE**2]
    pieces = pairwise(np.log([Q2_MIN, *inner, SCALE**2]))
    logs, measure = np.hstack([gauss(ends, 4 + int(ends[1] - ends[0])) for ends in pieces])
    return np.exp(np.concatenate([logs, 2 * np.log(SCALE) + _TAIL]) / 2), measure


def _weights(evolution: Evolution, q: np.ndarray, measure: np.ndarray) -> Iterator[np.ndarray]:
    """Yield, for each scale, the weights [F₂ or F_L, x, node] of the double integral."""
    x = evolution.grid.nodes[:-1]
    tail = polynomial.polyint(np.linalg.inv(polynomial.polyvander(_TAIL, len(_TAIL) - 1)))
    for k, (scale, alpha) in enumerate(zip(q, alphaqed(evolution.settings, q), strict=True)):
        recoil = (x * PROTON_MASS / scale) ** 2
        if k < len(measure):
            z, dz, basis = _fractions(evolution, scale, 1 - recoil)
            dz *= measure[k]
        else:
            z, dz, basis = _fractions(evolution, SCALE, 1 - recoil)
            dz *= polynomial.polyval(-np.log1p(-z), tail[:, k - len(measure)])
        splitting = np.array([2 - 2 * z + z**2 + 2 * recoil[:, None], -(z**2)])
        yield alpha**2 * np.einsum("fxz,xzn->fxn", splitting * dz, basis)


def _fractions(
    evolution: Evolution, q: float, highest: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return z[x, point] with W² above `W2_MIN`, weights for dz/z, and F(x/z) from its nodes."""
    grid = evolution.grid
    x = grid.nodes[:-1, None]
    lowest = x * (1 + (W2_MIN - PROTON_MASS**2) / q**2)
    length = np.maximum(np.log(highest[:, None] / lowest), 0)
    z = highest[:, None] * np.exp(-length * _NODES**2)  # Crowded where ln(1 − z) is singular.
    basis = grid.matrix((x / z).ravel()).reshape(*z.shape, len(grid))
    return z, 2 * length * _NODES * _WEIGHTS, basis
