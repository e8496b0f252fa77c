"""What a fit of αs reports."""

from typing import Any

import numpy as np

from partonfit.cache import Arrays
from partonfit.errors import warn
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.flavours import EVOLUTION
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID

GLUON_X = (0.0001, 0.001, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5)
_EDGE = 1e-4
"""A member is at an end of the range if it is within this share of it."""


def alphas_summary(
    arrays: Arrays, rule: ErrorRule, ends: tuple[float, float], settings: TheorySettings
) -> dict[str, Any]:
    """Return the value, the error and the correlation with the gluon at Q0, from a run's arrays."""
    alphas = arrays["alphas"]
    gluon = arrays["xf"][:, EVOLUTION.index("g")] @ EXPORT_GRID.matrix(np.array(GLUON_X)).T
    with np.errstate(all="ignore"):
        correlation = np.nan_to_num(rule.correlation(gluon, alphas))
    gaps = abs(alphas[:, None] - np.array(ends)).min(axis=1)
    if at_edge := int((gaps < _EDGE * np.ptp(ends)).sum()):
        warn(
            f"αs lies at an end of its range, {ends[0]:g} to {ends[1]:g}, in {at_edge} members, "
            "so its error is too small. Widen fit_alphas, or add data."
        )
    value, error = alphas[0], rule.error(alphas)
    if (samples := arrays.get("posterior_samples")) is not None:
        value, error = samples[:, -1].mean(), samples[:, -1].std()
    return {
        "value": float(value),
        "error": float(error),
        "scale": settings.qref,
        "members_at_edge": at_edge,
        "gluon_correlation": dict(zip(map(str, GLUON_X), correlation.tolist(), strict=True)),
    }
