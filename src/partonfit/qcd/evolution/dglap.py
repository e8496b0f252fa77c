"""DGLAP evolution in Mellin space: from the evolution basis at Q0 to partons at any scale."""

import functools

import numpy as np

from partonfit.qcd.evolution import solutions
from partonfit.qcd.evolution.coupling import alphas, crossings, reexpand, running
from partonfit.qcd.evolution.mellin import NODES
from partonfit.qcd.evolution.series import reciprocal
from partonfit.qcd.evolution.splitting import anomalous_dimensions, matching_elements
from partonfit.qcd.flavours import EVOLUTION, PIDS, TO_PARTONS
from partonfit.qcd.settings import TheorySettings

_PID = np.array(PIDS)
_CONJUGATE = -_PID[:, None] == _PID
_GLUON = (_PID == 21).astype(float)


def live_channels(settings: TheorySettings) -> np.ndarray:
    """Return the positions in `EVOLUTION` that are independent at Q0."""
    count = settings.quarks(settings.initial_nf)
    names = [f"{kind}{n * n - 1}" for kind in "VT" for n in range(2, count + 1)]
    return np.array([EVOLUTION.index(name) for name in ("Sigma", "g", "V", *names)])


def present(settings: TheorySettings, nf: int) -> np.ndarray:
    """Return [parton]: whether each has a PDF when `nf` flavours are active."""
    return (np.abs(_PID) <= settings.quarks(nf)) | (_PID == 21)


def coupling(settings: TheorySettings, q: np.ndarray | float, nf: int) -> np.ndarray:
    """Return the a = αs/4π on which the PDFs at `q` depend."""
    return alphas(settings, settings.xif * q, nf) / (4 * np.pi)


def moments(settings: TheorySettings, a: np.ndarray, nf: int) -> np.ndarray:
    """Return E[a, k, parton, live channel] at the scales where `coupling` is `a`."""
    a0, start = origin(settings, nf)
    sectors = _solve(settings, nf, a0, a)
    if settings.variation == "expanded" and settings.xif != 1:
        sectors = solutions.rescaling(*_series(settings, nf), a, settings.xif) @ sectors
    return _apply(sectors, nf, start)


@functools.lru_cache(maxsize=32)
def origin(settings: TheorySettings, nf: int) -> tuple[float, np.ndarray]:
    """Return the coupling where evolution with `nf` flavours starts, and E[k, parton, live]."""

    def at(q: float, nf: int) -> np.ndarray:
        return alphas(settings, [settings.splitting_xi * q], nf) / (4 * np.pi)

    a0 = at(settings.q0, settings.initial_nf).item()
    start = np.tile(_unfolding(settings).astype(complex), (len(NODES), 1, 1))
    for before, after, threshold in crossings(settings, settings.initial_nf, nf):
        start = _apply(_solve(settings, before, a0, at(threshold, before)), before, start)[0]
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


def _apply(sectors: np.ndarray, nf: int, start: np.ndarray) -> np.ndarray:
    """Apply [a, sector, k, 2, 2] to [k, parton, live]. Inactive quarks stay as they are."""
    active = np.abs(_PID) <= nf
    singlet, valence = active.astype(float), active * np.sign(_PID)
    light = np.diag(singlet)
    mixing = _couplings([singlet, _GLUON])
    total_valence = _couplings([valence])[0, 0]
    plus = (light + light @ _CONJUGATE) / 2 - mixing[0, 0]
    minus = (light - light @ _CONJUGATE) / 2 - total_valence
    projectors = np.array([*mixing.reshape(4, 14, 14), plus, minus, total_valence])
    factors = np.concatenate(
        [sectors[:, 0].reshape(len(sectors), -1, 4), sectors[:, 1:, :, 0, 0].swapaxes(1, 2)], axis=2
    )
    parts = (projectors @ start[:, None]).reshape(len(start), len(projectors), -1)
    evolved = (factors.swapaxes(0, 1) @ parts).swapaxes(0, 1).reshape(-1, *start.shape)
    return evolved + start * (1 - singlet - _GLUON)[:, None]


def _couplings(combinations: list[np.ndarray]) -> np.ndarray:
    """Return [i, j, parton, parton]: the maps that add combination j to combination i alone."""
    rows = np.array(combinations, dtype=float)
    return np.einsum("ip,jq->ijpq", rows / (rows**2).sum(axis=1, keepdims=True), rows)


def _matching(settings: TheorySettings, heavy: int, a: float, *, up: bool) -> np.ndarray:
    """Return [k, parton, parton] across the threshold of quark `heavy`, whose coupling is `a`."""
    log = 2 * np.log(settings.ratios[heavy - 4])
    terms = matching_elements(settings.matching_loops, heavy - 1, log)
    terms = reexpand(terms, 1, heavy, settings.splitting_xi)
    if not up:
        # The inverse is expanded: the exact one has a pole at large N, and so no x-space form.
        terms = reciprocal(terms)
    change = np.tensordot(a ** np.arange(1, len(terms) + 1), terms, 1)

    light, quark = np.abs(_PID) < heavy, np.abs(_PID) == heavy
    maps = np.zeros((6, 6, 14, 14))
    maps[:3, :3] = _couplings([_GLUON, light, quark])
    maps[5, 5] = (np.diag(1.0 * light) - light[:, None] * _CONJUGATE) / 2
    maps[3, 3] = np.diag(light) - maps[1, 1] - maps[5, 5]
    maps[4, 4] = np.diag(quark) - maps[2, 2]
    return np.eye(14) + np.tensordot(change, maps, 2)
