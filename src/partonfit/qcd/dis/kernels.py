"""An observable at many points, as weights of the PDFs at each point's scale."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.qcd.coupling import active_flavours, alphas, reexpand
from partonfit.qcd.dis import terms
from partonfit.qcd.dis.convolution import convolve, interpolation, matrices
from partonfit.qcd.dis.couplings import on_nucleus
from partonfit.qcd.dis.observable import STRUCTURE_FUNCTIONS, Observable, Points, mixture
from partonfit.qcd.dis.sampling import LOG_XI, parameters
from partonfit.qcd.dis.target_mass import corrected
from partonfit.qcd.flavours import PIDS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import FIT_GRID, XGrid

GRID = XGrid(FIT_GRID.nodes, degree=7)
"""The usual nodes. The usual degree, 4, is too low at large x."""


def kernels(
    observable: Observable, points: Points, settings: TheorySettings, grid: XGrid
) -> dict[int, np.ndarray]:
    """Return weights[point, parton, x] of the proton's xf(x, Q) for each flavour number.

    The observable is their sum. A massless point has weights for one flavour number only.
    """
    if settings.scheme == "fonll" and settings.max_nf < 4:
        raise PartonfitError("FONLL needs active charm. Raise max_nf, or set scheme to massless.")
    q2 = points.q2
    active = active_flavours(settings, np.sqrt(q2))
    weights: dict[int, np.ndarray] = {}

    def add(nf: int, where: np.ndarray, piece: np.ndarray) -> None:
        total = weights.setdefault(nf, np.zeros((len(q2), len(PIDS), len(grid))))
        total[where] += on_nucleus(piece, observable.proton_fraction)

    for nf in map(int, np.unique(active)):
        where = active == nf
        some = points.select(where)
        parts = functools.partial(terms.massless, observable, some.q2, nf, settings)
        parameter = np.full(len(some.x), nf)
        add(nf, where, _sum(parts, parameter, nf, settings.pto, observable, some, settings, grid))
    if settings.scheme == "fonll":
        # FONLL-B has the same massive terms as FONLL-C.
        order = 2 if settings.order == "NLO" else settings.pto
        for heavy, mass in ((4, settings.mc), (5, settings.mb)):
            parts = functools.partial(
                terms.mass_correction, observable, q2, heavy, active >= heavy, settings
            )
            log_xi = _log_xi(q2, mass)
            piece = _sum(parts, log_xi, heavy - 1, order, observable, points, settings, grid)
            add(heavy - 1, np.full(len(q2), True), piece)
    return weights


def _log_xi(q2: np.ndarray, mass: float) -> np.ndarray:
    low, high = mass**2 * np.exp(LOG_XI[[0, -1]])
    if np.any((q2 < low) | (q2 > high)):
        raise PartonfitError(
            f"For a quark of {mass:g} GeV, FONLL needs {low:.3g} ≤ Q² ≤ {high:.3g} GeV², but the "
            f"points span {q2.min():g} to {q2.max():g}. Cut them, or set theory.scheme to massless."
        )
    return np.log(q2 / mass**2)


def _sum(
    parts: Callable[[str], Iterator[terms.Term]],
    parameter: np.ndarray,
    nf: int,
    order: int,
    observable: Observable,
    points: Points,
    settings: TheorySettings,
    grid: XGrid,
) -> np.ndarray:
    """Return [point, parton, x]: the terms `parts(function)` up to `order`, in `nf` flavours.

    The coefficient functions' `parameter` [point] is nf, or ln(Q²/m²) if they have a mass.
    """
    factors = mixture(observable, points, settings)
    z, at_z = points.x[:, None], factors[..., None]
    if settings.tmc and observable.tmc:
        z, at_z = corrected(factors, points.x, settings.mp**2 / points.q2)
    powers = _powers(np.sqrt(points.q2), nf, order, settings)

    @functools.cache
    def outputs(kinematics: str) -> np.ndarray:
        """[structure function, point, x_out]"""
        argument = terms.rescaled(kinematics, z, np.exp(parameter)[:, None])
        basis = grid.matrix(argument.ravel()).reshape(*z.shape, len(grid))
        return np.einsum("fpz,pzx->fpx", at_z, basis)

    @functools.cache
    def stencil(nodes: tuple[float, ...]) -> np.ndarray:
        return interpolation(np.array(nodes), parameter, 5)

    partons, rows = [np.zeros((len(z), len(PIDS)))], [np.zeros((len(z), len(grid)))]
    for index, function in enumerate(STRUCTURE_FUNCTIONS):
        for term in parts(function) if at_z[index].any() else ():
            for k, power in enumerate(powers if term.partons.any() else ()):
                table = matrices(term.family, term.name, k, grid)
                if table is not None:
                    partons.append(power[:, None] * term.partons)
                    weights = stencil(tuple(parameters(term.family, k)))
                    rows.append(convolve(table, outputs(term.kinematics)[index], weights))
    return np.stack(partons, axis=2) @ np.stack(rows, axis=1)


def _powers(q: np.ndarray, nf: int, order: int, settings: TheorySettings) -> np.ndarray:
    """Return [k, point]: (αs(Q)/4π)^k, expanded to `order` in the coupling at xir·Q."""
    a = alphas(settings, settings.xir * q, nf) / (4 * np.pi)
    expansion = reexpand(np.eye(order + 1), 0, nf, settings.xir)
    return expansion.T @ a ** np.arange(order + 1)[:, None]
