"""The running electromagnetic coupling e = α/4π, to the orders e², e³ and e²·αs.

All three leptons count at every scale.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError
from partonfit.qcd.coupling import active_flavours, alphas, crossings, running
from partonfit.qcd.flavours import squared_charges
from partonfit.qcd.quadrature import gauss
from partonfit.qcd.settings import TheorySettings

_LEPTONS = 3
_NODES, _WEIGHTS = gauss([0, 1], 12)


def alphaqed(settings: TheorySettings, q: ArrayLike, nf: ArrayLike | None = None) -> np.ndarray:
    """Return α at each scale, with `nf` flavours or else with those active there."""
    flavours = active_flavours(settings, q) if nf is None else nf
    a, flavours = np.broadcast_arrays(alphas(settings, q, flavours) / (4 * np.pi), flavours)
    result = np.empty(a.shape)
    for number in np.unique(flavours).tolist():
        here = flavours == number
        result[here] = 4 * np.pi * at_strong_coupling(settings, a[here], number)
    return result


def at_strong_coupling(settings: TheorySettings, a: np.ndarray, nf: int) -> np.ndarray:
    """Return e at the scales where αs/4π is `a`. It does not jump at a threshold."""
    inverse, start = np.array(4 * np.pi / settings.alphaqed), settings.alphas / (4 * np.pi)
    for before, after, threshold in crossings(settings, settings.reference_nf, nf):
        end, restart = alphas(settings, threshold, [before, after]) / (4 * np.pi)
        inverse = inverse + _change(settings, before, start, end)
        start = restart
    inverse = inverse + _change(settings, nf, start, a)
    if not (inverse > 0).all():
        raise PartonfitError(
            f"QED evolution meets the Landau pole of α with alphas = {settings.alphas:g} and "
            f"alphaqed = {settings.alphaqed:g}. Use values nearer to the measured ones."
        )
    return 1 / inverse


def _change(settings: TheorySettings, nf: int, start: float, end: np.ndarray) -> np.ndarray:
    """Return the change of 1/e while αs/4π runs from `start` to `end`."""
    charges = squared_charges(nf) / 2  # Each flavour has a quark and an antiquark.
    second, fourth = charges.sum(), 2 * (charges**2).sum()
    span = np.log(end / start)
    a = start * np.exp(span[..., None] * _NODES)
    e = settings.alphaqed / (4 * np.pi)  # Its running within the two-loop term is negligible.
    slope = -4 / 3 * (_LEPTONS + 3 * second) - 4 * e * (_LEPTONS + 3 * fourth) - 16 * second * a
    return -span * ((slope / (a * polyval(a, running(settings, nf)))) @ _WEIGHTS)
