"""What every method is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from partonfit.cache import Arrays
from partonfit.inference.likelihood import XfAt
from partonfit.pdfs.uncertainty import ErrorRule


class Store(Protocol):
    """Where a long job keeps its finished pieces, so that it can resume. A `dict` is one."""

    def get(self, name: str, /) -> Arrays | None: ...

    def __setitem__(self, name: str, arrays: Arrays, /) -> None: ...


Supply = Callable[[Sequence[int]], None]
"""Told the numbers of the replicas that are needed next. It may put them into the store."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """The members of a fit at Q0, and what its method adds."""

    xf_at: XfAt
    """Member 0 comes first."""
    rule: ErrorRule
    arrays: Arrays = field(default_factory=dict)
    """Saved in the run folder, for the report."""
    summary: dict[str, Any] = field(default_factory=dict)
    """Entries for `summary.json`. `seconds` is the time spent fitting."""


def with_mean(xf: np.ndarray) -> np.ndarray:
    """Put the mean of replicas[member, ...] before them, as member 0."""
    return np.concatenate([xf.mean(axis=0, keepdims=True), xf])
