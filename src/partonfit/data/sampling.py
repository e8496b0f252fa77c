"""Monte Carlo pseudodata.

Every random number is a hash of the seed, the replica and a label: a dataset's name with a
point's uncut index, or the name of a shared source. So a dataset's noise does not depend on the
other datasets, on their order, or on which of its points are cut.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from partonfit.data.covariances import dataset_errors, pivoted_root, source_labels
from partonfit.data.measurement import Measurement, central_values, slices
from partonfit.errors import PartonfitError
from partonfit.support.schema import Settings

MAX_DRAWS = 10_000
_HOPELESS_SIGMAS = 4.0


class SamplingSettings(Settings):
    """How each replica's pseudodata are drawn."""

    noise: bool = True
    """Fluctuate the data. Otherwise every replica fits the central values."""
    faithful: bool = False
    """Keep the split into training and validation from widening a network's bands: by the split
    `mirror` or, where a share t of the data trains, by √(2t − 1) times the noise. Presets other
    than `nnpdf10` set it, and NNPDF's method does not."""
    t0: bool = True
    """Draw from the t0 covariance and not the experimental one."""
    separate_multiplicative: bool = False
    """Apply multiplicative uncertainties as factors, after the additive noise."""
    resample_negative: bool = False
    """Draw again until no cross section is negative. Asymmetries are exempt."""


def _keys(labels: Iterable[str]) -> np.ndarray:
    hashes = b"".join(hashlib.blake2b(label.encode(), digest_size=8).digest() for label in labels)
    return np.frombuffer(hashes, "<u8")


def _normals(keys: np.ndarray, stream: np.ndarray) -> np.ndarray:
    """Return a standard normal for each key: SplitMix64's output function, then Box-Muller."""
    bits = keys + stream
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    bits ^= bits >> 31
    radius = np.sqrt(-2 * np.log(((bits >> 24) + 0.5) * 2.0**-40))
    return radius * np.cos((bits & 0xFFFFFF).astype(np.float32) * np.float32(np.pi * 2.0**-23))


class Sampler:
    """Draws replicas of the data, with the covariance that `covariance` gives."""

    def __init__(
        self,
        measurements: Sequence[Measurement],
        settings: SamplingSettings = SamplingSettings(),  # noqa: B008 (immutable)
        t0: np.ndarray | None = None,
        extra: np.ndarray | None = None,
        *,
        uncorrelated: np.ndarray | float = 1.0,
        correlated: float = 1.0,
    ) -> None:
        """The last two are factors on those parts of the noise. The first may be [point]."""
        self._settings = settings
        self._central = central_values(measurements)
        self._points = [f"{m.name}, point {i}" for m in measurements for i in m.index]
        self._labels = {label: i for i, label in enumerate(self._points)}
        spans = list(slices(measurements).values())

        additive = measurements
        self._factors = []
        if settings.separate_multiplicative:
            additive = [
                replace(m, systematics=m.systematics * ~m.multiplicative) for m in measurements
            ]
            self._factors = [
                (s, *self._relative(m)) for s, m in zip(spans, measurements, strict=True)
            ]
        errors = dataset_errors(additive, t0 if settings.t0 else None)
        self._spread = np.sqrt(np.concatenate([e.variance for e in errors]))
        self._shifts = [
            (span, e.shifts, self._positions(e.sources))
            for span, e in zip(spans, errors, strict=True)
        ]
        if extra is not None:
            self._shifts.append((slice(None), *self._modes(extra)))
        self._keys = _keys(self._labels)
        self._scales = np.full(len(self._keys), correlated, float)
        """A factor on each random number."""
        per_point = np.broadcast_to(uncorrelated, len(self._central))
        self._scales[: len(per_point)] = per_point
        for span, _, positions, alone in self._factors:
            self._scales[positions[:, alone]] = per_point[span, None]

        self._positive = np.repeat(
            [settings.resample_negative and not _is_signed(m) for m in measurements],
            [m.ndata for m in measurements],
        )
        error = np.concatenate([m.total_error / np.sqrt(m.weight) for m in measurements])
        hopeless = self._positive & (self._central < -_HOPELESS_SIGMAS * error)
        if settings.noise and hopeless.any():
            raise self._stays_negative(int(hopeless.argmax()))

    def _positions(self, labels: Iterable[str]) -> np.ndarray:
        """Say where the labels' random numbers lie among all that a replica draws."""
        return np.array([self._labels.setdefault(s, len(self._labels)) for s in labels], int)

    def _modes(self, extra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return shifts[point, mode] that reproduce a covariance, and their positions."""
        shifts = pivoted_root(extra, self._spread)
        return shifts, self._positions(f"\ntheory mode {k}" for k in range(shifts.shape[1]))

    def _relative(self, m: Measurement) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the multiplicative sizes and their positions, both [point, source], and which
        sources are uncorrelated."""
        columns = np.flatnonzero(m.multiplicative & ~np.char.startswith(m.correlation, "THEORY"))
        labels = source_labels(m)
        positions = np.empty((m.ndata, len(columns)), int)
        for k, column in enumerate(columns):
            points = m.index if m.correlation[column] == "UNCORR" else ()
            label = labels[column]
            positions[:, k] = self._positions([f"{label}\n{i}" for i in points] or [label])
        central = np.where(m.central == 0, np.inf, m.central)
        sizes = m.systematics[:, columns] / (central[:, None] * np.sqrt(m.weight))
        return sizes, positions, m.correlation[columns] == "UNCORR"

    def _stays_negative(self, point: int) -> PartonfitError:
        return PartonfitError(
            f"The pseudodata cannot be drawn positive: {self._points[point]} (from 0) has the "
            f"value {self._central[point]:g}. Cut it, or switch off sampling.resample_negative."
        )

    def _attempt(self, stream: str) -> np.ndarray:
        z = self._scales * _normals(self._keys, _keys([stream]))
        values = self._central + self._spread * z[: len(self._central)]
        for span, shifts, positions in self._shifts:
            values[span] += shifts @ z[positions]
        for span, sizes, positions, _ in self._factors:
            values[span] *= (1 + sizes * z[positions]).prod(axis=1)
        return values

    def draw(self, seed: int, replica: int) -> np.ndarray:
        """Return the pseudodata [point], which depend on nothing but the arguments."""
        if not self._settings.noise:
            return self._central.copy()
        failures = np.zeros(len(self._central), int)
        for attempt in range(MAX_DRAWS):
            values = self._attempt(f"{seed} {replica} {attempt}")
            negative = self._positive & (values < 0)
            if not negative.any():
                return values
            failures += negative
        raise self._stays_negative(int(failures.argmax()))


def _is_signed(measurement: Measurement) -> bool:
    kind = measurement.process_type
    return "ASY" in kind or kind.endswith("_POL") or measurement.name.endswith(("ASY", "AFB"))
