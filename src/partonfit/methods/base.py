"""What every method is given, and what it returns."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.statistics.combined_data import CombinedData
from partonfit.support.cache import Arrays


class Store(Protocol):
    """Where a long job keeps its finished pieces, so that it can resume. A `dict` is one."""

    def get(self, name: str, /) -> Arrays | None: ...

    def __setitem__(self, name: str, arrays: Arrays, /) -> None: ...


@dataclass(frozen=True, eq=False)
class Fit:
    """One fit to make. Fits that a method runs together share their points and covariance."""

    data: CombinedData
    seed: int
    store: Store = field(default_factory=dict[str, Arrays])
    datasets: tuple[str, ...] | None = None
    """Those that are fitted, if not all."""
    supply: Callable[[Sequence[int]], None] | None = None
    """Told the numbers of the replicas that are needed next. It may put them into the store."""


@dataclass(frozen=True, eq=False)
class FitResult:
    """The members of a fit at Q0. Member 0 comes first."""

    xf_at: Callable[[np.ndarray], np.ndarray]
    """x -> xf[member, 14, x], in the evolution basis."""
    rule: ErrorRule
    parameters: dict[str, np.ndarray]
    """[member] for each theory parameter."""
    arrays: Arrays
    """The method's own record, which is saved for the report."""
    summary: dict[str, Any]
    """The method's own entries of `summary.json`."""
    seconds: float
    samples: np.ndarray | None = None
    """[sample, theory parameter], if a posterior has more samples than members."""


class Method(ABC):
    """A way to fit one model with one theory. It sets up and compiles once for all its fits."""

    batch: int = 1
    """How many fits are best run together."""

    @abstractmethod
    def run(self, fits: Sequence[Fit]) -> list[FitResult]:
        """Make the fits, or finish what their stores hold. None depends on the others."""


def generator(seed: int, number: int, purpose: str) -> np.random.Generator:
    """Return random numbers that depend on the arguments and on nothing else."""
    return np.random.default_rng([seed, number, zlib.crc32(purpose.encode())])


def with_mean(values: np.ndarray) -> np.ndarray:
    """Put the mean of replicas[member, ...] before them, as member 0."""
    return np.concatenate([values.mean(axis=0, keepdims=True), values])


def parameter_arrays(values: Mapping[str, np.ndarray]) -> Arrays:
    """Name theory parameters as a run stores them: `alphas`, and `parameter.<name>` otherwise."""
    return {k if k == "alphas" else f"parameter.{k}": members for k, members in values.items()}


def stored_parameters(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Find the `parameter_arrays` among others, and return them by their own names."""
    keys = [key for key in arrays if key == "alphas" or key.startswith("parameter.")]
    return {key.removeprefix("parameter."): arrays[key] for key in keys}
