"""PineAPPL grids as arrays: weights of xf at the hard scales, by bin, order and channel."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from partonfit.data.foreign import unconverted_grid
from partonfit.data.names import parse_yaml
from partonfit.errors import PartonfitError
from partonfit.qcd.flavours import PIDS
from partonfit.theory.pineappl_files import open_pineappl

SUFFIX = ".pineappl.lz4"
_PROTON = 2212

Nodes = tuple[float, ...]


class Order(NamedTuple):
    """Powers of the couplings, and of the logarithms of the squared scale ratios."""

    alphas: int
    alpha: int
    log_xir: int
    log_xif: int

    @property
    def central(self) -> bool:
        return self.log_xir == self.log_xif == 0

    def logs(self, xir: float, xif: float) -> float:
        return (2 * np.log(xir)) ** self.log_xir * (2 * np.log(xif)) ** self.log_xif


class GridBlock(NamedTuple):
    """The terms of one bin that share their nodes."""

    q: np.ndarray
    """[scale]: the factorisation scale in GeV."""
    q_renormalisation: np.ndarray
    """[scale]: it differs from `q` only in a flexible-scale grid."""
    x: tuple[np.ndarray, ...]
    """The nodes of each hadron."""
    orders: np.ndarray
    """[term]: positions in `Grid.orders`."""
    channels: np.ndarray
    """[term]: positions in `Grid.channels`."""
    weights: np.ndarray
    """[term, scale, x] or [term, scale, x, x]. They multiply xf, and give the bin's density."""


@dataclass(frozen=True, eq=False)
class PartonicGrid:
    """A grid of one or two protons or antiprotons."""

    path: Path
    raw: Any
    """PineAPPL's own object."""

    @property
    def bins(self) -> int:
        return self.raw.bins()

    @property
    def hadrons(self) -> int:
        return len(self.raw.convolutions)

    @cached_property
    def limits(self) -> np.ndarray:
        """[bin, variable, 2]: the lower and upper edges."""
        return np.array(self.raw.bin_limits())

    @cached_property
    def normalisations(self) -> np.ndarray:
        """[bin]: the widths by which a cross section is divided."""
        return np.array(self.raw.bin_normalizations())

    @cached_property
    def filled(self) -> np.ndarray:
        """[bin]: whether it holds any weight."""
        terms = list(np.ndindex(len(self.orders), len(self.channels)))

        def holds(number: int) -> bool:
            subgrids = (self.raw.subgrid(order, number, channel) for order, channel in terms)
            return any(not s.is_empty() and s.to_array(s.shape).any() for s in subgrids)

        return np.array([holds(number) for number in range(self.bins)])

    @cached_property
    def metadata(self) -> dict[str, str]:
        return self.raw.metadata

    @cached_property
    def dis_card(self) -> dict[str, Any]:
        """The theory card of a DIS grid from yadism. It is empty for any other grid."""
        if "yadism_version" not in self.metadata:
            return {}
        # Some versions wrote JSON and others a Python dictionary. YAML reads both.
        return parse_yaml(self.metadata.get("theory", "{}"), self.path)

    @cached_property
    def orders(self) -> list[Order]:
        return [Order(*order.as_tuple()[:4]) for order in self.raw.orders()]

    @cached_property
    def channels(self) -> np.ndarray:
        """[channel, parton] or [channel, parton, parton], with antiprotons made protons."""
        signs = [np.sign(hadron.pid) for hadron in self.raw.convolutions]
        result = np.zeros((len(self.raw.channels()), *[14] * self.hadrons))
        for row, channel in zip(result, self.raw.channels(), strict=True):
            for pids, factor in channel:
                row[*map(self._parton, pids, signs)] += factor
        return result

    def _parton(self, pid: int, sign: int) -> int:
        if pid not in (0, *PIDS):
            raise PartonfitError(f"{self.path} needs a PDF for the particle {pid}. We have none.")
        return PIDS.index(sign * pid if 0 < abs(pid) <= 6 else pid or 21)

    def qcd_orders(self, pto: int) -> list[int]:
        """Return the positions of the pure QCD orders up to `pto`, with their logarithms."""
        from pineappl.boc import Order

        if self.dis_card:
            # Structure functions count from αs⁰ even if they start later, as F_L does.
            top = pto + (pto == 1 and self.dis_card.get("FNS") == "FONLL-B")
            return [i for i, order in enumerate(self.orders) if order.alphas <= top]
        return np.flatnonzero(Order.create_mask(self.raw.orders(), pto + 1, 0, True)).tolist()

    def electroweak_orders(self, pto: int) -> list[int]:
        """Return the positions of what QED adds: other leading orders and, from NLO on, NLO EW."""
        from pineappl.boc import Order

        if self.dis_card:
            return []
        mask = Order.create_mask(self.raw.orders(), pto + 1, min(pto + 1, 2), True)
        return sorted(set(np.flatnonzero(mask).tolist()) - set(self.qcd_orders(pto)))

    @property
    def pto(self) -> int:
        """The highest order in QCD that the grid holds: 0 is LO."""
        powers = [self.orders[i].alphas for i in self.qcd_orders(9)] or [0]
        return self.dis_card.get("PTO", max(powers) - min(powers))

    def blocks(self, orders: list[int]) -> Iterator[list[GridBlock]]:
        """Yield each bin's blocks, for some positions in `self.orders`."""
        for number, width in enumerate(self.normalisations):
            terms = defaultdict(list)
            for order in orders:
                for channel in range(len(self.channels)):
                    subgrid = self.raw.subgrid(order, number, channel)
                    if not subgrid.is_empty():
                        nodes = tuple(map(tuple, subgrid.node_values))
                        terms[nodes].append((order, channel, subgrid.to_array(subgrid.shape)))
            yield [self._block(nodes, found, width) for nodes, found in terms.items()]

    def _block(self, nodes: tuple[Nodes, ...], terms: list[tuple], width: float) -> GridBlock:
        """Put every combination of a flexible-scale grid's scales on the one axis of scales."""
        orders, channels, weights = map(np.array, zip(*terms, strict=True))
        scales, fractions = list(product(*nodes[: -self.hadrons])), nodes[-self.hadrons :]
        weights = weights.reshape(len(weights), len(scales), *map(len, fractions))
        used = [np.unique(i) for i in np.nonzero(weights.any(axis=0))]
        x = [np.array(values)[i] for values, i in zip(fractions, used[1:], strict=True)]
        weights = weights[np.ix_(np.arange(len(weights)), *used)] / width
        for values in np.ix_(*x):
            weights /= values
        squares = [self._squared_scales(scales[i]) for i in used[0]]
        q, q_renormalisation = np.sqrt(np.reshape(squares, (-1, 2))).T
        return GridBlock(q, q_renormalisation, tuple(x), orders, channels, weights)

    @cached_property
    def _squared_scales(self) -> Callable[[Nodes], Nodes]:
        """A node's scales -> μF² and μR²."""
        if len(self.raw.kinematics) == self.hadrons + 1:
            return lambda node: node * 2
        return cache(partial(_flexible_scales, self.raw))


def _flexible_scales(raw: Any, node: Nodes) -> Nodes:
    """Return μF² and μR² at one node. PineAPPL does not show its formulas, but applies them to a
    grid that has this node alone."""
    from pineappl.boc import BinsWithFillLimits
    from pineappl.boc import Channel as RawChannel
    from pineappl.boc import Order as RawOrder
    from pineappl.grid import Grid as RawGrid
    from pineappl.subgrid import ImportSubgridV1

    hadrons = len(raw.convolutions)
    single = RawGrid(
        raw.pid_basis,
        [RawChannel([([21] * hadrons, 1.0)])],
        [RawOrder(1, 0, 0, 0, 0)],
        BinsWithFillLimits.from_fill_limits([0.0, 1.0]),
        raw.convolutions,
        raw.interpolations,
        raw.kinematics,
        raw.scales,
    )
    values = [[value] for value in (*node, *[0.5] * hadrons)]
    single.set_subgrid(0, 0, 0, ImportSubgridV1(np.ones([1] * len(values)), values).into())
    found = single.evolve_info([True])
    return float(found.fac1[0]), float(found.ren1[0])


def grid_name(path: Path) -> str:
    """Return the name by which datasets refer to a grid or its table."""
    return path.name.removesuffix(".lz4").removesuffix(".pineappl")


def find_grids(folder: Path) -> dict[str, Path]:
    """Return a folder's grids by name, or the one grid that `folder` is."""
    if folder.is_file():
        return {grid_name(folder): folder}
    paths = [*folder.glob("*.pineappl"), *folder.glob(f"*{SUFFIX}")]
    if not paths:
        raise PartonfitError(f"{folder} is not a folder of grids: it has no *{SUFFIX} files.")
    return {grid_name(path): path for path in sorted(paths)}


def read_grid(path: Path) -> PartonicGrid:
    """Open a grid, and refuse it if a proton's PDFs cannot predict it."""
    from pineappl.boc import Kinematics
    from pineappl.grid import Grid as RawGrid
    from pineappl.pids import PidBasis

    if not path.is_file():
        raise PartonfitError(f"There is no grid {path}.")
    if what := unconverted_grid(path):
        raise PartonfitError(f"{path} is {what}")
    raw = open_pineappl(path, RawGrid.read, "PineAPPL grid", "Replace it.")
    kinds = [hadron.convolution_types for hadron in raw.convolutions]
    if len(kinds) > 2 or any(kind.polarized or kind.time_like for kind in kinds):
        raise PartonfitError(f"{path} needs polarised PDFs or fragmentation, which we lack.")
    if others := {hadron.pid for hadron in raw.convolutions} - {_PROTON, -_PROTON}:
        raise PartonfitError(
            f"{path} needs the PDFs of the hadron {others.pop()}. Use a grid that writes its "
            "target in terms of the proton's PDFs."
        )
    axes = [type(axis) for axis in raw.kinematics]
    if axes != [Kinematics.Scale] * (len(axes) - len(kinds)) + [Kinematics.X] * len(kinds):
        raise PartonfitError(f"{path} must list its scales before its momentum fractions.")
    raw.rotate_pid_basis(PidBasis.Pdg)
    return PartonicGrid(path, raw)
