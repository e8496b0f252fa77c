"""The covariance of what is only approximately known at N3LO.

Each approximate function has two variants beside its central one. Their shifts Δ₁ and Δ₂ give
½(Δ₁Δ₁ᵀ + Δ₂Δ₂ᵀ), correlated across all data, and the functions are independent of each other.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings

Incomplete = bool | Literal["splitting", "massive"]
"""Which functions are varied: all that the theory has, none, or one kind."""

_CENTRAL = TheorySettings()


def variants(which: Incomplete, settings: TheorySettings) -> list[dict[str, Any]]:
    """List the changes of a theory's settings that make up its incomplete-order covariance."""
    if not which:
        return []
    _check(which, settings)
    count = len(settings.n3lo_splitting)
    splitting = [
        {"n3lo_splitting": tuple(variant * (i == function) for i in range(count))}
        for function in range(count)
        for variant in (1, 2)
    ]
    massive = [{"n3lo_massive": variant} for variant in (-1, 1) if settings.scheme == "fonll"]
    return [*(splitting if which != "massive" else ()), *(massive if which != "splitting" else ())]


def incomplete_modes(shifts: Sequence[np.ndarray]) -> np.ndarray:
    """Return R[point, mode], for the covariance R Rᵀ, from the shift[point] of each variant."""
    return np.transpose(shifts) / np.sqrt(2)


def _check(which: Incomplete, settings: TheorySettings) -> None:
    if settings.order != "N3LO":
        raise PartonfitError(
            f"theory_errors.incomplete is the error of the approximate N3LO, but the theory is "
            f"{settings.order}. Set theory.order to N3LO, or theory_errors.incomplete to false."
        )
    if which == "massive" and settings.scheme != "fonll":
        raise PartonfitError(
            "theory_errors.incomplete: a massless theory has no massive terms to vary. Set "
            "theory.scheme to fonll, or theory_errors.incomplete to splitting."
        )
    for key in ("n3lo_splitting", "n3lo_massive"):
        if getattr(settings, key) != getattr(_CENTRAL, key):
            raise PartonfitError(
                f"theory_errors.incomplete varies the central N3LO theory, but theory.{key} picks "
                "one of its variants. Leave out one of the two keys."
            )
