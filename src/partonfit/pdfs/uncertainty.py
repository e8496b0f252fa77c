"""How the members of an ensemble give a central value, an error and correlations."""

import math
import re
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError

ONE_SIGMA = 100 * math.erf(math.sqrt(0.5))

Kind = Literal["replicas", "hessian", "symmhessian", "none"]


@dataclass(frozen=True)
class ErrorRule:
    """LHAPDF's formulas, for `values[member, ...]` with member 0 first. Errors are one sigma."""

    kind: Kind = "replicas"
    confidence: float = ONE_SIGMA
    """The confidence level, in percent, at which Hessian members lie."""
    variations: str = ""
    """The terms after the kind in LHAPDF's `ErrorType`, such as `+as+$mc`.

    For the kind `none`, it is the whole of an `ErrorType` that gives no error.
    """
    refusal: str = field(default="These members have no rule for an error.", compare=False)
    """Why several members of the kind `none` give no error."""

    @property
    def extra(self) -> int:
        """Count the trailing members that vary a parameter. They are no part of the PDF error.

        A term is two members, or one if it starts with `#` or `$`.
        """
        terms = [] if self.kind == "none" else re.findall(r"[^+*]+", self.variations)
        return sum(1 if term[0] in "#$" else 2 for term in terms)

    def __str__(self) -> str:
        level = f" at {self.confidence:g}%" if abs(self.confidence - ONE_SIGMA) > 0.01 else ""
        return self.kind + level

    def sampled(self, members: int) -> bool:
        """Tell whether a set of this size, counting member 0, has a sampling error."""
        return self.kind == "replicas" and members - self.extra > 2

    def central(self, values: ArrayLike) -> np.ndarray:
        """Return the mean of the replicas, or member 0 of any other kind of set."""
        centre, members = self._split(values)
        return members.mean(axis=0) if self.kind == "replicas" and len(members) else centre

    def deviations(self, values: ArrayLike) -> np.ndarray:
        """Return [direction, ...]: independent shifts whose squares sum to the variance."""
        centre, members = self._split(values)
        match self.kind:
            case "replicas":
                return (members - self.central(values)) / math.sqrt(max(len(members) - 1, 1))
            case "symmhessian":
                return (members - centre) / self.sigmas
            case "hessian":
                return (members[0::2] - members[1::2]) / (2 * self.sigmas)
        if len(members):
            raise PartonfitError(self.refusal)
        return members

    def error(self, values: ArrayLike) -> np.ndarray:
        """Return the symmetric error."""
        return np.linalg.norm(self.deviations(values), axis=0)

    def asymmetric(self, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the sizes of the downward and upward errors, which differ for `hessian` alone."""
        if self.kind != "hessian":
            error = self.error(values)
            return error, error
        centre, members = self._split(values)
        pairs = np.stack([members[0::2] - centre, members[1::2] - centre]) / self.sigmas
        down, up = (np.linalg.norm(side.max(axis=0, initial=0), axis=0) for side in (-pairs, pairs))
        return down, up

    def covariance(self, a: ArrayLike, b: ArrayLike | None = None) -> np.ndarray:
        """Return the covariance of each entry of `a` with each entry of `b`, or of `a` itself."""
        first = self.deviations(a)
        return np.tensordot(first, first if b is None else self.deviations(b), axes=(0, 0))

    def correlation(self, a: ArrayLike, b: ArrayLike | None = None) -> np.ndarray:
        """Return the covariance over both errors; 0 where either error is 0."""
        errors = np.multiply.outer(self.error(a), self.error(a if b is None else b))
        return self.covariance(a, b) / np.where(errors > 0, errors, np.inf)

    @property
    def sigmas(self) -> float:
        """How many sigmas from the centre the members of a Hessian set lie."""
        return NormalDist().inv_cdf(0.5 + self.confidence / 200)

    def _split(self, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        array = np.asarray(values, dtype=float)
        return array[0], array[1 : len(array) - self.extra]
