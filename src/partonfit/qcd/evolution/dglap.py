"""DGLAP evolution in Mellin space: from the evolution basis at Q0 to partons at any scale."""

import functools

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from partonfit.qcd.coupling import alphas, crossings, reexpand, running
from partonfit.qcd.evolution import sectors, solutions
from partonfit.qcd.evolution.mellin import NODES
from partonfit.qcd.evolution.qed import correction
from partonfit.qcd.evolution.sectors import CONJUGATE, GLUON, PID
from partonfit.qcd.evolution.splitting import anomalous_dimensions, matching_elements
from partonfit.qcd.flavours import EVOLUTION, TO_PARTONS
from partonfit.qcd.series import reciprocal
from partonfit.qcd.settings import TheorySettings

_QED_STEP = 0.5
"""The QED terms are tabulated out to a multiple of this in ln a, whatever scales are asked for."""


def live_channels(settings: TheorySettings) -> np.ndarray:
    """Return the positions in `EVOLUTION` that are independent at Q0."""
    count = settings.quarks(settings.initial_nf)
    names = [f"{kind}{n * n - 1}" for kind in "VT" for n in range(2, count + 1)]
    names = ["photon"] * settings.qed + ["Sigma", "g", "V", *names]
    return np.array([EVOLUTION.index(name) for name in names])


def present(settings: TheorySettings, nf: int) -> np.ndarray:
    """Return [parton]: whether each has a PDF when `nf` flavours are active."""
    return (np.abs(PID) <= settings.quarks(nf)) | (PID == 21) | (PID == 22) & settings.qed


def coupling(settings: TheorySettings, q: np.ndarray | float, nf: int) -> np.ndarray:
    """Return the a = αs/4π on which the PDFs at `q` depend."""
    return alphas(settings, settings.xif * q, nf) / (4 * np.pi)


def moments(settings: TheorySettings, a: np.ndarray, nf: int) -> np.ndarray:
    """Return E[a, k, parton, live channel] at the scales where `coupling` is `a`."""
    evolved = _evolved(settings, nf, a)
    if settings.variation != "expanded" or settings.xif == 1:
        return evolved
    back = solutions.rescaling(*_series(settings, nf), a, settings.xif)
    back = sectors.apply(back, nf, np.tile(np.eye(14), (len(NODES), 1, 1)))
    return (back + correction.rescaling(settings, nf, a) if settings.qed else back) @ evolved


@functools.lru_cache(maxsize=32)
def origin(settings: TheorySettings, nf: int) -> tuple[float, np.ndarray]:
    """Return the coupling where evolution with `nf` flavours starts, and E[k, parton, live]."""

    def at(q: float, nf: int) -> np.ndarray:
        return alphas(settings, [settings.splitting_xi * q], nf) / (4 * np.pi)

    a0 = at(settings.q0, settings.initial_nf).item()
    start = np.tile(_unfolding(settings).astype(complex), (len(NODES), 1, 1))
    for before, after, threshold in crossings(settings, settings.initial_nf, nf):
        start = _evolved(settings, before, at(threshold, before))[0]
        heavy = max(before, after)
        start = _matching(settings, heavy, at(threshold, heavy).item(), up=after > before) @ start
        start *= present(settings, after)[:, None]
        a0 = at(threshold, after).item()
    return a0, start


def _unfolding(settings: TheorySettings) -> np.ndarray:
    """Return [parton, live channel] at Q0, where the other T are Σ and the other V are V."""
    live = live_channels(settings)
    folded = np.eye(14)
    for i, name in enumerate(EVOLUTION):
        if i not in live and name != "photon":
            folded[i] = folded[EVOLUTION.index("Sigma" if name[0] == "T" else "V")]
    return (TO_PARTONS @ folded)[:, live] * present(settings, settings.initial_nf)[:, None]


def _series(settings: TheorySettings, nf: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms of γ and β."""
    gamma = reexpand(anomalous_dimensions(settings, nf), 1, nf, settings.splitting_xi)
    return gamma, running(settings, nf)


def _solve(settings: TheorySettings, nf: int, a0: float, a: np.ndarray) -> np.ndarray:
    solver = solutions.exact if settings.solution == "exact" else solutions.truncated
    return solver(*_series(settings, nf), a0, a)


def _evolved(settings: TheorySettings, nf: int, a: np.ndarray) -> np.ndarray:
    """Return `moments`, without the last step of the variation `expanded`."""
    a0, start = origin(settings, nf)
    result = sectors.apply(_solve(settings, nf, a0, a), nf, start)
    if settings.qed:
        logs = np.log(a / a0)
        spans = _QED_STEP * np.sign(logs) * np.ceil(abs(logs) / _QED_STEP - 1e-9)
        for span in np.unique(spans[spans != 0]).tolist():
            terms, here = _qed_terms(settings, nf, span), spans == span
            result[here] += np.tensordot(
                chebvander(2 * logs[here] / span - 1, len(terms) - 1), terms, 1
            )
    return result


@functools.lru_cache(maxsize=16)
def _qed_terms(settings: TheorySettings, nf: int, span: float) -> np.ndarray:
    a0, start = origin(settings, nf)

    def between(begin: np.ndarray, end: np.ndarray) -> np.ndarray:
        if settings.solution == "exact":
            first, last = np.split(_solve(settings, nf, a0, np.concatenate([begin, end])), 2)
            return last @ np.linalg.inv(first)
        return solutions.truncated(*_series(settings, nf), begin.reshape(-1, 1, 1, 1, 1), end)

    return correction.chebyshev_terms(settings, nf, between, a0, start, span)


def _matching(settings: TheorySettings, heavy: int, a: float, *, up: bool) -> np.ndarray:
    """Return [k, parton, parton] across the threshold of quark `heavy`, whose coupling is `a`."""
    log = 2 * np.log(settings.ratios[heavy - 4])
    terms = matching_elements(settings.matching_loops, heavy - 1, log)
    terms = reexpand(terms, 1, heavy, settings.splitting_xi)
    if not up:
        # The inverse is expanded: the exact one has a pole at large N, and so no x-space form.
        terms = reciprocal(terms)
    change = np.tensordot(a ** np.arange(1, len(terms) + 1), terms, 1)

    light, quark = np.abs(PID) < heavy, np.abs(PID) == heavy
    maps = np.zeros((6, 6, 14, 14))
    maps[:3, :3] = sectors.couplings([GLUON, light, quark])
    maps[5, 5] = (np.diag(1.0 * light) - light[:, None] * CONJUGATE) / 2
    maps[3, 3] = np.diag(light) - maps[1, 1] - maps[5, 5]
    maps[4, 4] = np.diag(quark) - maps[2, 2]
    return np.eye(14) + np.tensordot(change, maps, 2)
