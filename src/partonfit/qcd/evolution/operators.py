"""Evolution operators in x space. They act on xf, from the evolution basis at Q0 to partons."""

import functools
import threading
from collections.abc import Iterator

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from partonfit.qcd.coupling import active_flavours
from partonfit.qcd.evolution import dglap, mellin
from partonfit.qcd.flavours import TO_EVOLUTION, TO_PARTONS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import FIT_GRID, XGrid

_PANEL = 0.5
"""Width in ln αs of the panels on which operators are interpolated."""

_KNOTS = chebyshev.chebpts2(9)
_FROM_KNOTS = np.linalg.inv(chebyshev.chebvander(_KNOTS, len(_KNOTS) - 1))
_MEMBERS_AT_ONCE = 256


class Evolution:
    """The evolution of one theory, for PDFs given on `grid` at Q0.

    Scales are in GeV. Where `nf` is None it is the number active at each scale; any other number
    holds at any scale. The variation `settings.xif` is part of every result. Only `channels` of
    the input count, since the absent quarks fix the others. Threads may share one object.
    """

    def __init__(self, settings: TheorySettings, grid: XGrid = FIT_GRID) -> None:
        self.settings = settings
        self.grid = grid
        self.channels = dglap.live_channels(settings)
        self._panel = functools.lru_cache(maxsize=16)(self._tabulate_panel)
        self._lock = threading.Lock()

    def operator(self, q: float, nf: int | None = None, x: ArrayLike | None = None) -> np.ndarray:
        """Return [parton, x, evolution basis, node] at one scale; `x` defaults to the nodes."""
        ((nf, _, a),) = self._by_flavours([q], nf)
        return self._widen(self._operators(a, nf, self._targets(x))[0])

    def evolve(self, xf: np.ndarray, q: ArrayLike, nf: ArrayLike | None = None) -> np.ndarray:
        """Return xf[member, q, parton, node] from xf[member, evolution basis, node] at Q0."""
        if xf.shape[1:] != (14, len(self.grid)):
            raise ValueError(f"xf must be [member, 14, {len(self.grid)}], not {xf.shape}.")
        result = np.zeros((len(xf), np.size(q), 14, len(self.grid)))
        for flavours, scales, a in self._by_flavours(q, nf):
            moments = TO_EVOLUTION @ dglap.moments(self.settings, a, flavours)
            rotation = TO_PARTONS * dglap.present(self.settings, flavours)[:, None]
            for first in range(0, len(xf), _MEMBERS_AT_ONCE):
                members = slice(first, first + _MEMBERS_AT_ONCE)
                result[members, scales] = rotation @ self._convolve(moments, xf[members])
        return result

    def operators(
        self, q: ArrayLike, nf: ArrayLike | None = None, x: ArrayLike | None = None
    ) -> np.ndarray:
        """Return [q, parton, x, channel, node], interpolated in the scale to about 10⁻⁷."""
        targets = self._targets(x)
        result = np.empty((np.size(q), 14, len(targets), len(self.channels), len(self.grid)))
        for scales, basis, panel in self._panels(q, nf, targets):
            result[scales] = np.tensordot(basis, panel, 1)
        return result

    def pull_back(
        self,
        weights: np.ndarray,
        q: ArrayLike,
        nf: ArrayLike | None = None,
        x: ArrayLike | None = None,
    ) -> np.ndarray:
        """Turn weights[point, parton, x] of xf at q[point] into [point, evolution basis, node]."""
        result = np.zeros((len(weights), len(self.channels), len(self.grid)))
        for points, basis, panel in self._panels(q, nf, self._targets(x)):
            at_knots = weights[points].reshape(len(points), -1) @ panel.reshape(
                len(panel), -1, result[0].size
            )
            result[points] = np.einsum("pc,cpi->pi", basis, at_knots).reshape(-1, *result.shape[1:])
        return self._widen(result)

    def _targets(self, x: ArrayLike | None) -> np.ndarray:
        return self.grid.nodes if x is None else np.atleast_1d(x).astype(float)

    def _widen(self, live: np.ndarray) -> np.ndarray:
        """Return [..., evolution basis, node] from [..., channel, node]."""
        result = np.zeros((*live.shape[:-2], 14, len(self.grid)))
        result[..., self.channels, :] = live
        return result

    def _by_flavours(
        self, q: ArrayLike, nf: ArrayLike | None
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each flavour number, the positions of its scales and their couplings."""
        scales = np.atleast_1d(q).astype(float)
        flavours = active_flavours(self.settings, scales) if nf is None else np.asarray(nf)
        flavours = np.broadcast_to(flavours, scales.shape)
        for number in np.unique(flavours).tolist():
            here = np.flatnonzero(flavours == number)
            yield number, here, dglap.coupling(self.settings, scales[here], number)

    def _operators(self, a: np.ndarray, nf: int, x: np.ndarray) -> np.ndarray:
        """Return [a, parton, x, channel, node]."""
        moments = mellin.split(np.moveaxis(dglap.moments(self.settings, a, nf), 1, -1))
        operators = np.tensordot(moments, mellin.inversion(self.grid, x), (3, 2))
        return np.ascontiguousarray(operators.swapaxes(2, 3))

    def _panels(
        self, q: ArrayLike, nf: ArrayLike | None, x: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield positions in `q`, their weights[position, knot] and the operators at the knots.

        Panels are fixed by the theory, so a result does not depend on the other scales asked for.
        """
        for flavours, scales, a in self._by_flavours(q, nf):
            place = np.log(a / dglap.origin(self.settings, flavours)[0]) / _PANEL
            ends = np.ceil(place - 1e-12).astype(int)
            for end in np.unique(ends).tolist():
                here = ends == end
                terms = chebyshev.chebvander(2 * (place[here] - end) + 1, len(_KNOTS) - 1)
                with self._lock:
                    panel = self._panel(flavours, end, tuple(x.tolist()))
                yield scales[here], terms @ _FROM_KNOTS, panel

    def _tabulate_panel(self, nf: int, end: int, x: tuple[float, ...]) -> np.ndarray:
        a = dglap.origin(self.settings, nf)[0] * np.exp(_PANEL * (end + (_KNOTS - 1) / 2))
        return self._operators(a, nf, np.array(x))

    def _convolve(self, moments: np.ndarray, xf: np.ndarray) -> np.ndarray:
        """Return [member, a, evolution basis, node] for moments[a, k, evolution basis, channel].

        In this basis a channel feeds only a few others, and a node only the nodes below it.
        """
        inversion = mellin.inversion(self.grid, self.grid.nodes)
        size = np.abs(moments).max(axis=(0, 1))
        result = np.zeros((14, len(moments), len(self.grid), len(xf)))
        transform = np.empty((len(self.grid), len(xf), inversion.shape[2]))
        for column, channel in enumerate(self.channels):
            values = np.ascontiguousarray(xf[:, channel])
            for node in range(len(self.grid)):
                lowest = max(node - self.grid.degree, 0)
                np.matmul(values[:, lowest:], inversion[node, lowest:], out=transform[node])
            for row in np.flatnonzero(size[:, column] > 1e-13 * size[:, column].max()):
                weights = mellin.split(moments[:, :, row, column])
                result[row] += np.tensordot(weights, transform, (1, 2))
        return result.transpose(3, 1, 0, 2)
