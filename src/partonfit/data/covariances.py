"""The covariance of the data: experimental, or t0 (arXiv:0912.2276), with weights.

Throughout, `t0` is [point], the predictions that multiplicative uncertainties scale with, and
`extra` is [point, point], a theory covariance to add.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from partonfit.data.measurement import (
    UNCORRELATED,
    WITHIN_DATASET,
    Measurement,
    central_values,
    slices,
)
from partonfit.errors import PartonfitError
from partonfit.support.cache import digest
from partonfit.support.machine import serial_blas

# A point is redundant when the points before it leave less than this share of its variance.
_SINGULAR = 1e-13
MAX_ENTRIES = 10_000**2
"""Of all the blocks together. Each is held densely, several times over."""
# A dataset of more points than this is divided into blocks of about `_PIECE` points, as far as its
# correlations allow. No packaged dataset is that large.
_LARGE = 1000
_PIECE = 100
_REMEMBERED = range(1500, 4001)
"""The blocks of so many points are slow to make, and small enough to keep."""


@dataclass(frozen=True, eq=False)
class Errors:
    """One dataset's weighted covariance, as diag(variance) + shifts @ shifts.T."""

    variance: np.ndarray
    """[point]"""
    shifts: np.ndarray
    """[point, source]"""
    sources: list[str]
    """[source]: equal labels, in any datasets, are one source."""


@dataclass(frozen=True, eq=False)
class Block:
    """Points that are correlated with no others.

    They are whole datasets, or else a piece of one large dataset that is correlated with no other.
    """

    datasets: tuple[int, ...]
    """Ascending positions in the list of measurements."""
    points: np.ndarray
    """[n]: ascending positions on the joined point axis."""
    covariance: np.ndarray
    """[n, n]"""
    cholesky: np.ndarray
    """[n, n]: the lower factor."""


def source_labels(measurement: Measurement) -> list[str]:
    """Label each column of systematics, so that only shared sources recur across datasets.

    Letter case does not tell shared sources apart.
    """
    return [
        f"{measurement.name}\n{column}" if kind in UNCORRELATED + WITHIN_DATASET else kind.upper()
        for column, kind in enumerate(measurement.correlation.tolist())
    ]


def dataset_errors(
    measurements: Sequence[Measurement], t0: np.ndarray | None = None
) -> list[Errors]:
    """Split each dataset's uncertainties into a diagonal and correlated shifts."""
    errors = []
    for m, span in zip(measurements, slices(measurements).values(), strict=True):
        if (blank := ~np.isfinite(m.central + m.total_error)).any():
            raise PartonfitError(
                f"{m.name} lacks a value or an uncertainty at point {m.index[blank][0]} (from 0). "
                "Cut such points, or remove the dataset."
            )
        if t0 is not None and not np.isfinite(t0[span]).all():
            raise PartonfitError(f"The t0 predictions for {m.name} are not finite.")
        values = m.systematics if t0 is None else m.systematics_at(t0[span])
        alone = np.isin(m.correlation, UNCORRELATED)
        variance = m.stat**2 + (values[:, alone] ** 2).sum(axis=1)
        kept = ~alone & values.any(axis=0)
        sources = [label for label, keep in zip(source_labels(m), kept, strict=True) if keep]
        errors.append(Errors(variance / m.weight, values[:, kept] / np.sqrt(m.weight), sources))
    return errors


def _join(errors: Sequence[Errors]) -> tuple[np.ndarray, np.ndarray]:
    labels = dict.fromkeys(label for e in errors for label in e.sources)
    column = {label: i for i, label in enumerate(labels)}
    rows = []
    for e in errors:
        shifts = np.zeros((len(column), len(e.variance)))
        np.add.at(shifts, np.array([column[label] for label in e.sources], int), e.shifts.T)
        rows.append(shifts.T)
    return np.concatenate([e.variance for e in errors]), np.vstack(rows)


def low_rank(
    measurements: Sequence[Measurement], t0: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return variance[point] and shifts[point, source]: C = diag(variance) + shifts @ shifts.T."""
    return _join(dataset_errors(measurements, t0))


def _components(uses: np.ndarray) -> np.ndarray:
    """Label the items of uses[item, source] alike where a chain of sources links them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array(uses)
    items, size = len(uses), sum(uses.shape)
    graph = coo_array((links.data, (links.row, items + links.col)), shape=(size, size))
    return connected_components(graph, directed=False)[1][:items]


def _positions(labels: np.ndarray) -> list[np.ndarray]:
    """List where each label occurs, in order of appearance."""
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]


def _groups(
    errors: Sequence[Errors], owner: np.ndarray, extra: np.ndarray | None
) -> list[np.ndarray]:
    """Group the datasets that a source or the extra covariance links."""
    labels = np.unique([label for e in errors for label in e.sources])
    uses = np.array([np.isin(labels, e.sources) for e in errors])
    # The extra covariance of a dataset counts as one more source, of all those that it reaches.
    reached = np.eye(len(errors), dtype=bool)
    if extra is not None:
        for i in range(len(errors)):
            reached[i, owner[extra[owner == i].any(axis=0)]] = True
    return _positions(_components(np.hstack([uses, reached])))


def _pieces(shifts: np.ndarray) -> list[np.ndarray]:
    """Divide the points of shifts[point, source] into small, mutually uncorrelated pieces."""
    labels = _components(shifts != 0)
    sizes = np.bincount(labels)
    starts = sizes.cumsum() - sizes
    return _positions(starts[labels] // _PIECE)


def _matrices(
    measurements: Sequence[Measurement], t0: np.ndarray | None, extra: np.ndarray | None
) -> list[tuple[list[int], np.ndarray, np.ndarray]]:
    """Return the datasets, the points and the covariance of each block."""
    errors = dataset_errors(measurements, t0)
    owner = np.repeat(np.arange(len(errors)), [m.ndata for m in measurements])
    parts = []
    for group in _groups(errors, owner, extra):
        points = np.flatnonzero(np.isin(owner, group))
        variance, shifts = _join([errors[i] for i in group])
        if len(group) == 1 and len(points) > _LARGE and extra is None:
            parts += [(group.tolist(), points[p], variance[p], shifts[p]) for p in _pieces(shifts)]
        else:
            parts.append((group.tolist(), points, variance, shifts))
    if sum(len(points) ** 2 for _, points, _, _ in parts) > MAX_ENTRIES:
        datasets, points, _, _ = max(parts, key=lambda part: len(part[1]))
        raise PartonfitError(
            f"The covariance has more than {MAX_ENTRIES:,} entries, which is the limit. Its "
            f"largest block has {len(points)} correlated points, of "
            f"{', '.join(measurements[i].name for i in datasets)}. Cut or merge some points."
        )
    matrices = []
    for datasets, points, variance, shifts in parts:
        matrix = shifts @ shifts.T
        matrix[np.diag_indices_from(matrix)] += variance
        if extra is not None:
            matrix += extra[np.ix_(points, points)]
        matrices.append((datasets, points, matrix))
    return matrices


def covariance(
    measurements: Sequence[Measurement],
    t0: np.ndarray | None = None,
    extra: np.ndarray | None = None,
) -> np.ndarray:
    """Return the whole matrix [point, point]."""
    whole = np.zeros((sum(m.ndata for m in measurements),) * 2)
    for _, points, matrix in _matrices(measurements, t0, extra):
        whole[np.ix_(points, points)] = matrix
    return whole


def blocks(
    measurements: Sequence[Measurement],
    t0: np.ndarray | None = None,
    extra: np.ndarray | None = None,
) -> list[Block]:
    """Return the covariance as factorised, mutually uncorrelated blocks. They are read-only."""
    if extra is not None or sum(m.ndata for m in measurements) not in _REMEMBERED:
        return _factorised(measurements, t0, extra)
    return list(_remembered(_Content(tuple(measurements), t0)))


@dataclass(frozen=True)
class _Content:
    """Equal to any other with the same covariance."""

    measurements: tuple[Measurement, ...] = field(compare=False)
    t0: np.ndarray | None = field(compare=False)
    key: str = field(init=False)

    def __post_init__(self) -> None:
        errors = [
            (e.variance, e.shifts, e.sources) for e in dataset_errors(self.measurements, self.t0)
        ]
        object.__setattr__(self, "key", digest(errors))


@lru_cache(maxsize=4)
def _remembered(content: _Content) -> list[Block]:
    """A fit and its report ask several times for the blocks with t0 and for those without."""
    with serial_blas():
        return _factorised(content.measurements, content.t0, None)


def _factorised(
    measurements: Sequence[Measurement], t0: np.ndarray | None, extra: np.ndarray | None
) -> list[Block]:
    names = np.repeat([m.name for m in measurements], [m.ndata for m in measurements])
    found = [
        Block(tuple(datasets), points, matrix, _cholesky(matrix, names[points]))
        for datasets, points, matrix in _matrices(measurements, t0, extra)
    ]
    for block in found:
        for array in (block.points, block.covariance, block.cholesky):
            array.flags.writeable = False
    return found


def _cholesky(matrix: np.ndarray, names: np.ndarray) -> np.ndarray:
    variance = np.diag(matrix)
    try:
        factor = np.linalg.cholesky(matrix)
        if (np.diag(factor) ** 2 > _SINGULAR * variance).all():
            return factor
    except np.linalg.LinAlgError:
        pass
    scale = np.sqrt(np.where(variance > 0, variance, 1.0))
    values, vectors = np.linalg.eigh(matrix / np.outer(scale, scale))
    share = (vectors[:, values <= max(values[0], _SINGULAR * len(values))] ** 2).sum(axis=1)
    guilty = dict.fromkeys(names[share > 1e-3 * share.max()])
    raise PartonfitError(
        f"The covariance of {', '.join(guilty)} is singular: some combination of points has no "
        "uncertainty. Cut the redundant points, or give them an uncorrelated uncertainty."
    )


def pivoted_root(matrix: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return R[point, rank] with R Rᵀ = matrix, to a precision that `errors[point]` cannot see.

    Pivoted Cholesky stops at the rank, and its pivots do not depend on the points' order.
    """
    from scipy.linalg.lapack import dpstrf

    scale = np.sqrt(errors**2 + np.diag(matrix))
    scale[scale == 0] = 1
    factor, pivots, rank, _ = dpstrf(matrix / np.outer(scale, scale), tol=1e-12, lower=True)
    return scale[:, None] * np.tril(factor[:, :rank])[np.argsort(pivots)]


def shifted_theory(
    measurements: Sequence[Measurement],
    theory: np.ndarray,
    t0: np.ndarray | None = None,
    extra: np.ndarray | None = None,
) -> np.ndarray:
    """Return theory[..., point] moved by the correlated uncertainties at their best-fit values."""
    from scipy.linalg import cho_solve

    data = central_values(measurements)
    variance = np.concatenate([e.variance for e in dataset_errors(measurements, t0)])
    shifted = np.broadcast_to(data, theory.shape).copy()
    for block in blocks(measurements, t0, extra):
        p = block.points
        pulls = cho_solve((block.cholesky, True), (data - theory)[..., p].T, check_finite=False)
        shifted[..., p] -= variance[p] * pulls.T
    return shifted
