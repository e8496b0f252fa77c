"""Evolve a grid's weights from its own scales and nodes back to Q0."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from partonfit.qcd.coupling import active_flavours, alphas_or_nan, reexpand
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import XGrid, covering
from partonfit.theory.fktable import Kernel
from partonfit.theory.sources.grids.grid import PartonicGrid

_ROUNDING = 1e-13
"""Weights this much smaller than the largest of their bin are what is left of exact zeros."""

_Term = tuple[int, float, np.ndarray]
"""A bin, a scale and the weights [channel, node] or [channel, node, node] there."""


def evolve_grid(grid: PartonicGrid, settings: TheorySettings) -> Kernel:
    """Return a grid's FK table. A bin at a scale where αs is not perturbative holds a NaN."""
    orders = grid.qcd_orders(settings.pto) + grid.electroweak_orders(settings.pto) * settings.qed
    if settings.xir == 1:
        orders = [i for i in orders if grid.orders[i].central]
    orders = [i for i in orders if not grid.orders[i].log_xif]  # The evolution varies this scale.
    nodes = grid.raw.evolve_info([i in orders for i in range(len(grid.orders))]).x1
    # Interpolating f, as NNPDF does, makes these tables interchangeable with the official ones.
    evolution = _evolution(settings, XGrid(covering(np.min(nodes, initial=1)).nodes, power=0))
    # The pieces of a FONLL sum each hold at one flavour number.
    fixed = "FFN" in grid.dis_card.get("FNS", "")
    nf = grid.dis_card["NfFF"] if fixed else None

    lost: set[int] = set()
    factors = functools.cache(functools.partial(_order_factors, grid, orders, settings, nf))
    terms = _terms(grid, orders, evolution.grid, factors, lost)
    weights = (_one_hadron if grid.hadrons == 1 else _two_hadrons)(grid, terms, evolution, nf)
    for values in weights:
        size = np.abs(values)
        values[size < _ROUNDING * size.max()] = 0
    weights.reshape(grid.bins, -1)[sorted(lost), -1] = np.nan
    return Kernel(evolution.grid.nodes, evolution.channels, weights)


@functools.lru_cache(maxsize=2)
def _evolution(settings: TheorySettings, nodes: XGrid) -> Evolution:
    return Evolution(settings, nodes)


def _order_factors(
    grid: PartonicGrid,
    orders: list[int],
    settings: TheorySettings,
    nf: int | None,
    q: float,
    q_renormalisation: float,
) -> np.ndarray | None:
    """Return [order]: couplings times logarithms; None if the scale is too low to have any."""
    xir = settings.xir
    flavours = [
        nf or int(active_flavours(settings, scale)) for scale in (xir * q_renormalisation, q)
    ]
    coupling, evolving = alphas_or_nan(
        settings, [xir * q_renormalisation, settings.xif * q], flavours
    )
    if np.isnan(coupling + evolving):
        return None
    factors = np.array([coupling**order.alphas * order.logs(xir, 1) for order in grid.orders])
    if xir != 1 and orders and all(grid.orders[i].central for i in orders):
        # The running of the coupling fixes the logarithms that the grid does not hold.
        for alpha in {grid.orders[i].alpha for i in orders}:
            own = [i for i in orders if grid.orders[i].alpha == alpha]
            powers = np.array([grid.orders[i].alphas for i in own])
            series = np.arange(powers.min(), powers.max() + 1)
            mixing = reexpand(np.eye(len(series)), series[0], flavours[0], xir)
            varied = (coupling / (4 * np.pi)) ** series @ mixing * (4 * np.pi) ** series
            factors[own] = varied[powers - series[0]]
    return factors


def _terms(
    grid: PartonicGrid,
    orders: list[int],
    nodes: XGrid,
    factors: Callable[[float, float], np.ndarray | None],
    lost: set[int],
) -> Iterator[_Term]:
    """Sum each bin's orders on common nodes. Bins that reach too low a scale go into `lost`."""
    interpolation = functools.cache(nodes.matrix)
    shape = (len(grid.channels), *[len(nodes)] * grid.hadrons)
    for number, blocks in enumerate(grid.blocks(orders)):
        totals: dict[float, np.ndarray] = defaultdict(lambda: np.zeros(shape))
        for block in blocks:
            channels, position = np.unique(block.channels, return_inverse=True)
            *first, last = (interpolation(tuple(x)) for x in block.x)
            scales = zip(block.q.tolist(), block.q_renormalisation.tolist(), strict=True)
            for (q, q_r), weights in zip(scales, block.weights.swapaxes(0, 1), strict=True):
                if (factor := factors(q, q_r)) is None:
                    lost.add(number)
                    continue
                summing = (position == np.arange(len(channels))[:, None]) * factor[block.orders]
                summed = np.tensordot(summing, weights, 1) @ last
                totals[q][channels] += first[0].T @ summed if first else summed
        yield from ((number, q, total) for q, total in totals.items() if total.any())


def _one_hadron(
    grid: PartonicGrid, terms: Iterator[_Term], evolution: Evolution, nf: int | None
) -> np.ndarray:
    """Return [bin, channel, node]."""
    result = np.zeros((grid.bins, 14, len(evolution.grid)))
    if found := [(number, q, grid.channels.T @ weights) for number, q, weights in terms]:
        bins, q, weights = map(np.array, zip(*found, strict=True))
        np.add.at(result, bins, evolution.pull_back(weights, q, nf))
    return np.ascontiguousarray(result[:, evolution.channels])


def _two_hadrons(
    grid: PartonicGrid, terms: Iterator[_Term], evolution: Evolution, nf: int | None
) -> np.ndarray:
    """Return [bin, channel, node, channel, node], contracting only what is not zero."""
    result = np.zeros((grid.bins, *(len(evolution.channels), len(evolution.grid)) * 2))
    operator = functools.lru_cache(maxsize=20)(lambda q: evolution.operators([q], nf)[0])
    for number, q, weights in terms:
        used = weights.any(axis=(1, 2))
        channels, weights = grid.channels[used], weights[used]
        sides = []
        for other in (2, 1):
            partons = np.flatnonzero(channels.any(axis=(0, other)))
            nodes = np.flatnonzero(weights.any(axis=(0, other)))
            channels = channels.take(partons, 3 - other)
            weights = weights.take(nodes, 3 - other)
            # Evolution reads only larger x, and the interpolation's one node below.
            lowest = evolution.grid.stencils[min(nodes[0], len(evolution.grid) - 2), 0]
            sides.append((lowest, operator(q)[partons[:, None], nodes, :, lowest:]))
        (low1, first), (low2, second) = sides
        luminosity = np.tensordot(channels, weights, (0, 0))  # [parton, parton, node, node]
        half = np.tensordot(luminosity, second, ((1, 3), (0, 1)))
        result[number, :, low1:, :, low2:] += np.tensordot(first, half, ((0, 1), (0, 1)))
    return result
