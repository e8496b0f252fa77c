"""What QED adds to the evolution at a fixed flavour number.

With T the QCD operator and R the QED part of γ/β, the whole operator obeys

    E(a) = T(a, a₀) + ∫ T(a, b) R(b) E(b) d ln b,   from a₀ to a.

If T is the exact solution of QCD, then E is the exact solution of QCD × QED. If T is the truncated
one, E reduces to it for α = 0. Either way momentum is conserved, and the photon is radiated by the
very quarks that the theory has. R is small, so the equation is solved by iteration.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from numpy.polynomial.polynomial import polyval

from partonfit.qcd.coupling import running
from partonfit.qcd.evolution import sectors
from partonfit.qcd.evolution.qed.coupling import at_strong_coupling
from partonfit.qcd.evolution.qed.splitting import anomalous_dimensions
from partonfit.qcd.quadrature import gauss
from partonfit.qcd.settings import TheorySettings

Solver = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(b[pair], a[pair]) -> T(a, b) as [pair, sector, k, 2, 2]."""

_ITERATIONS = 4
"""Each gains a factor of a hundred or so."""


def chebyshev_terms(
    settings: TheorySettings, nf: int, solve: Solver, a0: float, start: np.ndarray, span: float
) -> np.ndarray:
    """Return [term, k, parton, live]: (E − T)·`start`, as a Chebyshev series in ln a.

    Its variable runs from −1 at `a0` to 1 at `a0`·exp(`span`).
    """
    size = 8 + round(6 * abs(span))
    knots = chebyshev.chebpts2(size)
    to_terms = np.linalg.inv(chebyshev.chebvander(knots, size - 1))
    a = a0 * np.exp(span * (knots + 1) / 2)

    # R·E is interpolated between the knots, so each integral is a weighted sum of its values there.
    nodes, weights = gauss([0, 1], size // 2 + 2)
    shares = np.outer((knots + 1) / 2, nodes)  # [knot, node]: ln(b/a0) over the span.
    basis = chebyshev.chebvander(2 * shares - 1, size - 1) @ to_terms
    basis *= np.outer(np.log(a / a0), weights)[..., None]
    qcd = sectors.factors(solve(a0 * np.exp(span * shares).ravel(), np.repeat(a, len(nodes))))
    qcd = np.concatenate([qcd, np.ones_like(qcd[..., :1])], axis=-1)
    kernel = basis.swapaxes(1, 2) @ qcd.reshape(size, len(nodes), -1)
    kernel = kernel.reshape(size, size, len(start), -1).transpose(2, 0, 1, 3)
    kernel = kernel.reshape(len(start), size, -1)  # [k, knot, (source knot, projector)]
    projectors = np.vstack([*sectors.projectors(nf), np.diag(sectors.spectators(nf))])

    rate = _rate(settings, nf, a).swapaxes(0, 1)
    unchanged = sectors.apply(solve(np.full(size, a0), a), nf, start).swapaxes(0, 1)
    change = np.zeros_like(unchanged)
    for _ in range(_ITERATIONS):
        sources = (projectors @ (rate @ (unchanged + change)).view(float)).view(complex)
        change = (kernel @ sources.reshape(len(start), -1, start[0].size)).reshape(change.shape)
    return np.tensordot(to_terms, change, (1, 1))


def rescaling(settings: TheorySettings, nf: int, a: np.ndarray) -> np.ndarray:
    """Return [a, k, parton, parton]: the QED term of the evolution from xif·Q back to Q."""
    size = 2 * np.log(settings.xif) * at_strong_coupling(settings, a, nf)
    return np.multiply.outer(size, anomalous_dimensions(nf)[0])


def _rate(settings: TheorySettings, nf: int, a: np.ndarray) -> np.ndarray:
    """Return R[a, k, parton, parton]."""
    e = at_strong_coupling(settings, a, nf)
    powers = np.array([e, e * a, e**2]) / (a * polyval(a, running(settings, nf)))
    return np.tensordot(powers, anomalous_dimensions(nf), (0, 0))
