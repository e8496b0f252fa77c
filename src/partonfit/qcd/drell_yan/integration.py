"""Integrate a bin: its acceptance first, ever finer until that settles, and then the partons."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from partonfit.errors import PartonfitError
from partonfit.qcd.drell_yan.bins import Bin, widened
from partonfit.qcd.drell_yan.coefficients import (
    BORN,
    CHANNELS,
    PARITIES,
    WHOLE_SPHERE,
    coefficients,
    recoils,
)
from partonfit.qcd.drell_yan.electroweak import Electroweak
from partonfit.qcd.drell_yan.leptons import Acceptance, MassVariable
from partonfit.qcd.drell_yan.panels import Panels
from partonfit.qcd.drell_yan.weights import (
    DEGREE,
    NODES,
    Weights,
    collinear,
    last_nodes,
    shifted,
    stencils,
)
from partonfit.qcd.xgrid import XGrid


class Resolution(NamedTuple):
    """The numbers of nodes in each variable."""

    recoils: int
    azimuths: int
    """In each quadrant."""
    angles: int
    """In θ, between two crossings of cuts."""
    order: int
    """In each panel of mass and of rapidity."""
    z: int


RESOLUTIONS = (
    Resolution(30, 9, 3, 5, 32),
    Resolution(45, 13, 4, 6, 40),
    Resolution(68, 19, 4, 6, 48),
    Resolution(102, 28, 5, 7, 64),
    Resolution(153, 42, 5, 8, 80),
)
TOLERANCE = 1e-4
"""A bin is done when it changes by less than this from one resolution to the next."""

_Z_AT_A_POINT = 64
_ROUNDING = 1e-12
_PANEL = 0.8
"""The widest panel in rapidity."""
_NEGLIGIBLE = 1e-8
"""Masses and rapidities with a smaller share of the cross section are left out."""


@dataclass(frozen=True, eq=False)
class _Sample:
    """The pairs' masses and rapidities at which a bin was evaluated."""

    x: np.ndarray
    """[hadron, pair]: the momentum fractions at leading order."""
    born: np.ndarray
    """[pair, quark type, parity]: the Born cross section, times the Jacobian of the mass."""
    log: np.ndarray
    """[pair]: ln(M²/μ²)."""
    acceptance: np.ndarray
    """[pair, moment, recoil]"""

    @property
    def parities(self) -> tuple[slice, ...]:
        return PARITIES[: 1 + (self.acceptance.shape[1] > PARITIES[0].stop)]

    @property
    def rough_weight(self) -> np.ndarray:
        """[pair]: the Born cross section with PDFs of about the right shape."""
        return self.born[:, 0, 0] * np.prod(self.x**-0.3 * (1 - self.x) ** 5, axis=0)


def _mass_edges(bin: Bin, variable: MassVariable) -> np.ndarray:
    """Return the edges of panels that resolve both the resonance and the PDFs."""
    low, high = widened(bin.mass)
    # The cross section has died out long before these.
    high = min(high, bin.sqrts, max(10 * variable.peak, 30 * low, 60 * max(bin.cuts.pt)))
    values = np.linspace(variable.of(high), variable.of(low), 200)
    count = values / 1.5 - np.log(variable.mass(values))
    steps = np.linspace(count[0], count[-1], math.ceil(np.ptp(count)) + 1)
    return np.asarray(np.interp(steps, count, values))


def _sample(bin: Bin, ew: Electroweak, resolution: Resolution) -> _Sample:
    variable = MassVariable(*ew.resonance(bin.current))
    masses = Panels(_mass_edges(bin, variable), resolution.order)
    mass, reach, boxes = variable.mass(masses.nodes), np.log(bin.sqrts / bin.mass[0]), bin.boxes()
    parts = []
    for y in sorted({box.y for box in boxes if box.y[0] < reach and box.y[1] > -reach}):
        low, high = np.clip(y, -reach, reach)
        edges = np.linspace(low, high, math.ceil((high - low) / _PANEL) + 1)
        rapidities, here = Panels(edges, resolution.order), [box for box in boxes if box.y == y]
        if bin.inclusive:
            weights = len(here) * np.outer(masses.weights, rapidities.weights)
            accepted = np.multiply.outer(weights, WHOLE_SPHERE[:, None])
        else:
            angles = resolution.azimuths, resolution.angles
            acceptance = Acceptance(bin, here, variable, masses, rapidities, *angles)
            accepted = acceptance.moments(recoils(resolution.recoils))
        possible = np.abs(rapidities.nodes) < np.log(bin.sqrts / mass)[:, None]
        size = np.abs(accepted[:, :, 0]).max(axis=2)
        number, node = np.nonzero(possible & (size > _ROUNDING * size.max()))
        parts.append((number, rapidities.nodes[node], accepted[number, node]))
    if not any(len(number) for number, _, _ in parts):
        raise _empty(bin)
    number, rapidity, accepted = map(np.concatenate, zip(*parts, strict=True))
    x = mass[number] / bin.sqrts * np.exp([rapidity, -rapidity])
    born = ew.born(bin.current, mass) * variable.jacobian(masses.nodes)[:, None, None] * bin.density
    return _Sample(x, born[number], 2 * np.log(mass[number] / bin.scale), accepted)


def _point(bin: Bin, ew: Electroweak) -> _Sample:
    """Return the one pair of a bin without cuts that has one mass and one rapidity."""
    mass, y = np.array(bin.mass[:1]), bin.y[0][0]
    x = mass / bin.sqrts * np.exp([[y], [-y]])
    if x.max() >= 1:
        raise _empty(bin)
    born = ew.born(bin.current, mass) * 2 / mass
    return _Sample(x, born, 2 * np.log(mass / bin.scale), WHOLE_SPHERE[None, :, None])


def _empty(bin: Bin) -> PartonfitError:
    return PartonfitError(
        f"The bin with {bin} is empty: no pair of leptons there passes the cuts at √s = "
        f"{bin.sqrts:g} GeV. Correct the bin or the cuts, which are in GeV."
    )


@functools.cache
def _rough_coefficients(z_nodes: int, recoil_nodes: int) -> np.ndarray:
    """Return [moment, recoil, channel]: NLO cross sections for PDFs that are powers of x."""
    z, kernel = coefficients(z_nodes, recoil_nodes)
    alphas, gluon_over_quark = 0.12, 5
    result = kernel @ z**0.7 @ z**0.7 * alphas / (2 * np.pi) * [1, *[gluon_over_quark] * 2]
    result[:, 0, 0] += BORN
    return result


def _estimate(sample: _Sample, z_nodes: int) -> np.ndarray:
    """Return [parity, channel]: a rough cross section, which shows whether the sample converges."""
    moments = np.tensordot(sample.rough_weight, sample.acceptance, 1)
    rough = _rough_coefficients(z_nodes, moments.shape[1])
    return np.array([np.tensordot(moments[part], rough[part], 2) for part in sample.parities])


def _grids(bin: Bin, x: np.ndarray) -> list[XGrid]:
    """Return each hadron's nodes. They stop early, as the lowest sets the cost of a fit."""
    if x.min() < NODES[1]:
        raise PartonfitError(
            f"The bin with {bin} reaches x = {x.min():.1g}, below {NODES[1]:.1g}. "
            "Raise its lowest mass, or limit its rapidity."
        )
    below = np.searchsorted(NODES, x.min(axis=1), "right") - 1
    first = np.maximum(below - DEGREE // 2, below.min() - 1)
    return [last_nodes(max(len(NODES) - start, DEGREE + 1)) for start in first.tolist()]


def _spread(grids: list[XGrid], x: np.ndarray) -> sparse.csc_array:
    """Return the matrix [x₁ node · x₂ node, pair] that moves each pair's weight to the nodes."""
    (nodes1, values1), (nodes2, values2) = map(stencils, grids, x)
    rows = nodes1[:, :, None] * len(grids[1]) + nodes2[:, None]
    values = values1[:, :, None] * values2[:, None]
    starts = np.arange(0, rows.size + 1, rows[0].size)
    shape = (len(grids[0]) * len(grids[1]), len(rows))
    return sparse.csc_array((values.ravel(), rows.ravel(), starts), shape)


def _radiate(
    accepted: np.ndarray, kernel: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Return [quark type, channel, node, node]: the correction of order αs/2π.

    It sums accepted[x₁, x₂, quark type, moment · recoil], kernel[moment, recoil, channel, z₁, z₂]
    and each hadron's [x, z, node].
    """
    types, z = accepted.shape[2], first.shape[1]
    kernel = kernel.reshape(accepted.shape[3], -1)
    result = np.zeros((types, CHANNELS, first.shape[2], second.shape[2]))
    for row, interpolation in zip(accepted, first, strict=True):
        if len(used := np.flatnonzero(row.any(axis=(1, 2)))):
            by_z = (row[used].reshape(-1, len(kernel)) @ kernel).reshape(len(used), -1, z)
            half = (by_z @ second[used]).sum(axis=0)
            result += interpolation.T @ half.reshape(types, CHANNELS, z, -1)
    return result


def _weights(bin: Bin, sample: _Sample, z_nodes: int, error: float) -> Weights:
    share = sample.rough_weight * np.abs(sample.acceptance[:, 0]).max(axis=1)
    keep = np.flatnonzero(share > _NEGLIGIBLE * share.sum())
    x = sample.x[:, keep]
    grids = _grids(bin, x)
    spread, shape = _spread(grids, x), tuple(map(len, grids))
    z, kernel = coefficients(z_nodes, sample.acceptance.shape[2])
    # A single pair radiates from its own x. Many are first moved to the nodes, and radiate there.
    origins = x if len(keep) == 1 else [grid.nodes for grid in grids]
    sides = [shifted(grid, origin, z) for grid, origin in zip(grids, origins, strict=True)]
    borns, corrections = [], []
    for parity, moments in enumerate(sample.parities):
        coupling, accepted = sample.born[keep, :, parity], sample.acceptance[keep, moments]
        leading = coupling * (accepted[:, :, 0] @ BORN[moments])[:, None]
        born, logarithm = (
            (spread @ values).T.reshape(-1, *shape)
            for values in (leading, leading * sample.log[keep, None])
        )
        table = (coupling[:, :, None] * accepted.reshape(len(keep), 1, -1)).reshape(len(keep), -1)
        table = table if len(keep) == 1 else spread @ table
        table = table.reshape(*map(len, origins), len(born), -1)
        borns.append(born)
        corrections.append(_radiate(table, kernel[moments], *sides) + collinear(logarithm))
    return Weights(np.stack(borns, axis=1), np.stack(corrections, axis=1), error)


def integrate(bin: Bin, ew: Electroweak, resolution: Resolution | None = None) -> Weights:
    """Return a bin's weights, at the first resolution that meets `TOLERANCE` or at a given one."""
    if max(bin.mass[0], 2 * max(bin.cuts.pt)) >= bin.sqrts:
        raise _empty(bin)
    if bin.is_point:
        return _weights(bin, _point(bin, ew), resolution.z if resolution else _Z_AT_A_POINT, 0)
    previous, error = None, math.inf
    for step in [resolution] if resolution else RESOLUTIONS:
        sample = _sample(bin, ew, step)
        estimate = _estimate(sample, step.z)
        if previous is not None:
            error = float(np.abs(estimate - previous).sum() / np.abs(estimate[0]).sum())
        if error < TOLERANCE:
            break
        previous = estimate
    return _weights(bin, sample, step.z, error)
