"""The evidence for a prior's width, from pilot fits to the data without noise."""

from collections.abc import Callable, Sequence

import numpy as np

from partonfit.errors import PartonfitError, warn
from partonfit.methods.randomised_map.minimiser import Minimum
from partonfit.support.cache import Arrays

_FIRST_WIDTHS = (0.5, 1.0, 2.0, 4.0)
_NARROWEST, _WIDEST = 2.0**-9, 2.0**6
Pilots = Callable[[Sequence[float]], np.ndarray]
"""Widths -> [width, pilot, (ln Z, effective number of parameters)]."""


def laplace(minimum: Minimum, constant: float, anchored: bool) -> tuple[float, float]:
    """Return ln Z and the effective number of parameters, which are exact for a linear model.

    If the pilot was `anchored` to a draw from the prior and not to its centre, its loss is higher
    by that number, on average. `constant` is the χ² that no parameter changes.
    """
    if not (np.isfinite(minimum.loss) and np.isfinite(minimum.gram).all()):
        return -np.inf, 0.0
    stiffness = np.linalg.eigvalsh(minimum.gram).clip(min=0)
    effective = float((stiffness / (1 + stiffness)).sum())
    total = minimum.loss + constant + np.log1p(stiffness).sum() - anchored * effective
    return -total / 2, effective


def choose_width(pilots: Pilots, given: float | None) -> Arrays:
    """Return the `width` with the largest evidence, or the `given` one, and what the pilots found.

    Widths go in factors of two until the best has a worse one on each side.
    """
    found: dict[float, np.ndarray] = {}
    new: Sequence[float] = [given] if given else _FIRST_WIDTHS
    while new:
        found |= zip(new, pilots(new), strict=True)
        widths = np.array(sorted(found))
        results = np.array([found[width] for width in widths])
        evidence = np.median(results[..., 0], axis=1)
        if not np.isfinite(evidence).any():
            raise PartonfitError("The pilot fits diverged. Give another method.width.")
        best = int(evidence.argmax())
        factor = 0.5 if best == 0 else 2 if best == len(widths) - 1 else 0
        further = widths[best] * np.array([factor, factor**2])
        new = [] if given else [width for width in further if _NARROWEST <= width <= _WIDEST]
    width = widths[best]
    if not factor and np.isfinite(near := evidence[best - 1 : best + 2]).all():
        bend, slope, _ = np.polyfit([-1, 0, 1], near, 2)
        width = float(f"{width * 2 ** (-slope / (2 * bend)):.2g}")
    elif factor and not given:
        warn(f"The evidence still rises at the prior width {width:g}. Check the model's scale.")
    return {
        "width": np.array(width),
        "pilot_widths": widths,
        "pilot_log_evidence": results[..., 0],
        "pilot_effective_parameters": results[..., 1],
    }


def at_width(calibration: Arrays, key: str) -> float:
    """Return the pilots' median of `pilot_<key>`, at the chosen width."""
    values = np.median(calibration[f"pilot_{key}"], axis=1)
    distances = np.log(calibration["pilot_widths"] / calibration["width"])
    near = [i for i in np.argsort(abs(distances))[:3] if np.isfinite(values[i])]
    return float(
        np.polyfit(distances[near], values[near], len(near) - 1)[-1]
        if near[1:]
        else values[near[0]]
    )
