"""Evolve grids' weights from their bins' scales back to Q0."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.special import comb

from partonfit.qcd.coupling import alphas
from partonfit.qcd.drell_yan.grid import DrellYanGrid
from partonfit.qcd.drell_yan.weights import DEGREE, NODES, Weights
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import TO_EVOLUTION, TO_PARTONS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import XGrid, covering

_ROUNDING = 1e-12
"""Parts of an operator this much smaller than its largest are what is left of exact zeros."""
_SMOOTH_BELOW = 0.03
_CUBIC = 4
_MOST_EXTRAPOLATED = 0.005
"""A fit's time grows with the square of a bin's nodes. So at small x, where xf is smooth, the
lowest are replaced by a cubic through the next. This bounds the error, over xf's 4th difference."""


def evolution_for(grids: Sequence[DrellYanGrid], settings: TheorySettings) -> Evolution:
    """Return an evolution whose nodes end in those of every grid."""
    return _evolution(settings, XGrid(covering(min(grid.x[0] for grid in grids)).nodes, DEGREE))


@functools.lru_cache(maxsize=2)
def _evolution(settings: TheorySettings, nodes: XGrid) -> Evolution:
    return Evolution(settings, nodes)


def evolved(grids: Sequence[DrellYanGrid], evolution: Evolution) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes x, and the weights [bin, channel, x, channel, x] of xf at Q0.

    The grids' bins follow each other. The cross section is at NLO, or at LO in a theory of that
    order. As for any table, `xif` varies the evolution alone.
    """
    size = max(_needed(weights, evolution) for grid in grids for weights in grid.weights)
    ends = np.cumsum([len(grid) for grid in grids])
    result = np.zeros((ends[-1], *(len(evolution.channels), size) * 2))
    for grid, part in zip(grids, np.split(result, ends), strict=False):
        _fill(part, grid, evolution)
    return evolution.grid.nodes[-size:], result


def _fill(result: np.ndarray, grid: DrellYanGrid, evolution: Evolution) -> None:
    settings, channels, nodes = evolution.settings, len(evolution.channels), evolution.grid
    for (scale, mirrored), numbers in grid.groups.items():
        coupling = (settings.pto > 0) * alphas(settings, settings.xir * scale) / (2 * np.pi)
        # In the evolution basis, each PDF at the scale comes from only a few at Q0.
        operator = np.tensordot(TO_EVOLUTION, evolution.operators([scale])[0], 1)
        strength = np.abs(operator).max(axis=(1, 3))
        linked = strength > _ROUNDING * strength.max()
        live = linked.any(axis=1)
        blocks = np.ascontiguousarray(operator[live].swapaxes(1, 2))
        links = np.argwhere(linked[live]).tolist()
        luminosity = TO_PARTONS[:, live].T @ grid.luminosities[mirrored] @ TO_PARTONS[:, live]
        for number in numbers:
            weights = grid.weights[number].combined(1, coupling)
            weights *= grid.cross_section.factors[number]
            rows, columns = weights.shape[-2:]
            needed = _needed(grid.weights[number], evolution)
            first, second = (min(_reach(evolution, count), needed) for count in (rows, columns))
            left, right = (
                _shortened(blocks[:, :, -count:, -_reach(evolution, count) :], nodes, kept)
                for count, kept in ((rows, first), (columns, second))
            )
            # The three steps give [p, q, x₁, x₂], [p, x₁, channel, x] and the bin's table.
            joined = np.tensordot(luminosity[:, : weights.shape[1]], weights, ((0, 1, 2),) * 2)
            half = np.zeros((channels, len(blocks), rows, second))
            for q, channel in links:
                half[channel] += joined[:, q] @ right[q, channel]
            by_first = half.transpose(1, 2, 0, 3).reshape(len(blocks), rows, -1)
            table = np.zeros((channels, first, by_first.shape[2]))
            for p, channel in links:
                table[channel] += left[p, channel].T @ by_first[p]
            result[number, :, -first:, :, -second:] = table.reshape(channels, first, channels, -1)


def _reach(evolution: Evolution, count: int) -> int:
    """Count the nodes at Q0 on which the last `count` nodes at another scale depend."""
    nodes = evolution.grid
    return len(nodes) - int(nodes.stencils[len(nodes) - count, 0])


def _needed(weights: Weights, evolution: Evolution) -> int:
    """Count the nodes at Q0 that a bin keeps. The theory's settings do not change that."""
    count = max(weights.born.shape[-2:])
    rough = NODES**-0.2 * (1 - NODES) ** 4
    terms = weights.combined(1, 0.02)[:, 0].sum(axis=(0, 1))
    terms *= np.outer(*(rough[-size:] for size in terms.shape))
    shares = np.zeros(count)
    for marginal in (terms.sum(axis=0), terms.sum(axis=1)):
        shares[-len(marginal) :] += abs(marginal / terms.sum())
    # errors[k]: of extrapolating to all the nodes below node k.
    steps = np.subtract.outer(np.arange(count), np.arange(count))
    errors = comb(steps + _CUBIC - 1, _CUBIC) @ shares
    allowed = np.count_nonzero((errors < _MOST_EXTRAPOLATED) & (NODES[-count:] < _SMOOTH_BELOW))
    return count + 1 - int(allowed) if allowed else _reach(evolution, count)


def _shortened(operator: np.ndarray, nodes: XGrid, kept: int) -> np.ndarray:
    """Return [..., kept] from [..., node] on the last nodes: xf at the others is extrapolated."""
    logs = nodes.logs[-operator.shape[-1] :] - nodes.logs[-kept]
    cubic = np.vander(logs[:-kept], _CUBIC) @ np.linalg.inv(np.vander(logs[-kept:][:_CUBIC]))
    result = operator[..., -kept:].copy()
    result[..., :_CUBIC] += operator[..., :-kept] @ cubic
    return result
