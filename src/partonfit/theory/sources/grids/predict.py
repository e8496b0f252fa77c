"""Convolve a grid with every member of a PDF set at once."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import Ensemble, leaves_range
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.fktable import FKTable
from partonfit.theory.sources.folders.fkfiles import read_pineappl
from partonfit.theory.sources.grids.grid import GridBlock, PartonicGrid

SEVEN_POINTS = ((1, 1), (2, 2), (0.5, 0.5), (2, 1), (1, 2), (0.5, 1), (1, 0.5))
"""The usual (xir, xif), the central choice first."""

_CHUNK = 128  # Members convolved at a time.


def convolve(
    grid: PartonicGrid,
    xf: Callable[[np.ndarray, np.ndarray], np.ndarray],
    alphas: Callable[[np.ndarray], np.ndarray],
    *,
    pto: int | None = None,
    scales: Sequence[tuple[float, float]] = ((1, 1),),
) -> np.ndarray:
    """Return predictions[(xir, xif), member, bin].

    `xf(x, q)` gives [member, parton, point] and `alphas(q)` gives [member, point]. With `pto`,
    only QCD up to that order counts; without, every order that the grid holds.
    """
    orders = list(range(len(grid.orders))) if pto is None else grid.qcd_orders(pto)
    if all(xir == xif == 1 for xir, xif in scales):
        orders = [i for i in orders if grid.orders[i].central]
    elif not varies_scales(grid):
        raise PartonfitError(f"{grid.path} lacks the logarithms that scale variations need.")
    blocks = [(i, b) for i, found in enumerate(grid.blocks(orders)) for b in found if b.q.size]
    if not blocks:
        raise PartonfitError(f"{grid.path} holds no weights at the order asked for.")

    # Each distinct (x, Q) is asked for once. As a complex number, it is easy to look up.
    points = np.unique(np.concatenate([_points(b, x).ravel() for _, b in blocks for x in b.x]))
    q = np.unique(np.concatenate([block.q_renormalisation for _, block in blocks]))
    couplings = {xir: alphas(xir * q) for xir in {xir for xir, _ in scales}}
    powers = np.array([order.alphas for order in grid.orders])
    logs = np.array([[order.logs(*ratios) for order in grid.orders] for ratios in scales])
    result = np.zeros((len(scales), len(couplings[scales[0][0]]), grid.bins))
    for xif in {xif for _, xif in scales}:
        values = np.ascontiguousarray(xf(points.real, xif * points.imag).transpose(2, 0, 1))
        for number, block in blocks:
            pdfs = [values[np.searchsorted(points, _points(block, x))] for x in block.x]
            terms = _contract(block, grid.channels, pdfs)
            for row in (row for row, ratios in enumerate(scales) if ratios[1] == xif):
                coupling = couplings[scales[row][0]][
                    :, np.searchsorted(q, block.q_renormalisation)
                ].T
                weighted = terms * coupling ** powers[block.orders, None, None]
                result[row, :, number] += logs[row, block.orders] @ weighted.sum(axis=1)
    return result


def convolve_set(
    grid: PartonicGrid, pdf: Ensemble, pto: int | None, scales: Sequence[tuple[float, float]]
) -> np.ndarray:
    """Return predictions[(xir, xif), member, bin], with the set's own evolution and αs."""
    return over_members(partial(convolve, grid, pto=pto, scales=scales), pdf)


def over_members(convolution: Callable[..., np.ndarray], pdf: Ensemble) -> np.ndarray:
    """Return `convolution(xf, alphas)` for a set, with the arguments and axes of `convolve`.

    A prediction that needs the set outside its range is NaN.
    """
    pdf.require_proton()
    left_range = False

    def continued(part: Ensemble, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        nonlocal left_range
        left_range |= not pdf.covers(x, q).all()
        return np.moveaxis(part.grid.rotated(np.eye(14), x, q), 0, -1)

    chunks = np.split(np.arange(len(pdf)), range(_CHUNK, len(pdf), _CHUNK))
    parts = (convolution(partial(continued, part), part.alphas) for part in map(pdf.take, chunks))
    whole = np.concatenate(list(parts), axis=1)
    if not left_range:
        return whole
    first = pdf.member(0)
    inside = convolution(lambda x, q: continued(first, x, q) * pdf.covers(x, q), first.alphas)
    return np.where(leaves_range(whole[:, :1], inside), np.nan, whole)


def envelope(varied: np.ndarray) -> np.ndarray:
    """Return the errors [(down, up), bin] from predictions[scales, bin], the central ones first."""
    return np.stack([varied[0] - varied.min(axis=0), varied.max(axis=0) - varied[0]])


def is_fk_table(grid: PartonicGrid) -> bool:
    """Tell whether evolution and couplings are in the weights, which then share one scale."""
    if grid.orders != [(0, 0, 0, 0)]:
        return False
    if "fk_assumptions" in grid.metadata or "eko_version" in grid.metadata:
        return True
    scales = {q for found in grid.blocks([0]) for block in found for q in block.q}
    return len(scales) <= 1 and "yadism_version" not in grid.metadata


def contract_set(table: PartonicGrid, pdf: Ensemble) -> tuple[np.ndarray, float]:
    """Return an FK table's predictions[member, bin], and its Q0.

    A set that does not reach Q0 is evolved there by the theory that it states.
    """
    kernel, q0 = read_pineappl(table.path)
    q0 = q0 or pdf.q_min  # An empty table has no Q0, and gives zeros at any.
    if pdf.covers(1, q0):
        # Nothing is evolved, so any theory with the set's own flavours will do.
        theory = TheorySettings().model_copy(update={"q0": q0, "max_nf": 6, "nf0": pdf.fixed_nf})
    else:
        three_flavours = table.metadata.get("fk_assumptions", "").startswith("Nf3")
        theory = pdf.theory_at(q0, fitted_charm=not three_flavours)
    return pdf.predict(FKTable((kernel,)).predict, theory), q0


def varies_scales(grid: PartonicGrid) -> bool:
    """Tell whether a grid holds the logarithms that its orders need for other scales."""
    if len(grid.orders) == 1:
        return True
    needs_xir = max(order.alphas for order in grid.orders) > 1
    has_xir = any(order.log_xir for order in grid.orders)
    return any(order.log_xif for order in grid.orders) and (has_xir or not needs_xir)


def _points(block: GridBlock, x: np.ndarray) -> np.ndarray:
    """Return [scale, x] of x + iQ."""
    return x + 1j * block.q[:, None]


def _contract(block: GridBlock, channels: np.ndarray, pdfs: list[np.ndarray]) -> np.ndarray:
    """Return [term, scale, member], from each hadron's xf[scale, x, member, parton]."""
    if len(pdfs) == 1:
        combined = np.tensordot(channels, pdfs[0], (1, 3))[block.channels]
        return (block.weights[:, :, None] @ combined)[:, :, 0]
    result = np.empty((*block.weights.shape[:2], pdfs[0].shape[2]))
    for channel in np.unique(block.channels):
        terms, partons = block.channels == channel, channels[channel].any(axis=0)
        first, second = pdfs[0] @ channels[channel][:, partons], pdfs[1][..., partons]
        half = block.weights[terms] @ second.reshape(*second.shape[:2], -1)
        result[terms] = np.einsum("tqxmp,qxmp->tqm", half.reshape(-1, *first.shape), first)
    return result
