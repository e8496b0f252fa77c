"""Numbers that describe PDFs. Arrays of xf are [..., 14, x], in the evolution basis."""

from collections.abc import Callable

import numpy as np

from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.flavours import EVOLUTION, PIDS, TO_PARTONS
from partonfit.qcd.quadrature import gauss

ARC_FLAVOURS = ("Sigma", "g", "V", "V3", "V8")
_ARC_SEGMENTS = np.linspace([1e-6, 1e-4, 1e-2], [1e-4, 1e-2, 1], 199, endpoint=False, axis=1)
ARC_X = _ARC_SEGMENTS.ravel()
_SIMPSON = np.append(np.r_[1, [4, 2] * 97, 4, 1] / 3, 0) + np.r_[[0] * 195, -1, 8, 5] / 12
"""Simpson's weights for a segment's 198 slopes. SciPy's `simpson` takes 0.13 s to import."""

INTEGRABILITY_FLAVOURS = ("V", "T3", "V3", "T8", "V8")
INTEGRABILITY_X = np.array([1e-9, 1e-8, 1e-7])

SUM_RULES = {
    "momentum": 1.0,
    "u valence": 2.0,
    "d valence": 1.0,
    "s valence": 0.0,
    "c valence": 0.0,
}

SUM_RULE_X_MIN = 1e-9

CHANNELS = ("gg", "gq", "qqbar", "qq")


def _rows(xf: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    return xf[..., [EVOLUTION.index(name) for name in names], :]


def arc_lengths(xf: np.ndarray) -> np.ndarray:
    """Return [..., 5]: NNPDF's arc lengths of x·xf for `ARC_FLAVOURS`, from xf on `ARC_X`."""
    height = _rows(xf, ARC_FLAVOURS) * ARC_X
    step = np.diff(_ARC_SEGMENTS[:, :2])
    slope = np.diff(height.reshape(*height.shape[:-1], *_ARC_SEGMENTS.shape)) / step
    return np.hypot(1, slope) @ _SIMPSON @ step[:, 0]


def integrability(xf: np.ndarray) -> np.ndarray:
    """Return [..., 5]: Σ|xf| for `INTEGRABILITY_FLAVOURS`, from xf on `INTEGRABILITY_X`."""
    return abs(_rows(xf, INTEGRABILITY_FLAVOURS)).sum(axis=-1)


def sum_rules(
    xf_at: Callable[[np.ndarray], np.ndarray], low: float = SUM_RULE_X_MIN, high: float = 1.0
) -> dict[str, np.ndarray]:
    """Return the integrals of `SUM_RULES` over low < x < high. `xf_at(x)` gives xf[..., 14, x]."""
    edges = np.concatenate([np.geomspace(SUM_RULE_X_MIN, 0.1, 17), np.linspace(0.2, 1, 9)])
    log_x, weights = gauss(np.log([low, *edges[(low < edges) & (edges < high)], high]), 8)
    x = np.exp(log_x)
    xf = xf_at(x)
    momentum = _rows(xf, ("photon", "Sigma", "g")).sum(axis=-2) @ (x * weights)
    number = xf @ weights @ TO_PARTONS.T
    valence = [number[..., PIDS.index(q)] - number[..., PIDS.index(-q)] for q in (2, 1, 3, 4)]
    return dict(zip(SUM_RULES, [momentum, *valence], strict=True))


def effective_exponents(x: np.ndarray, xf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return α and β such that |f| is x^-α, or (1-x)^β, at each x. NaN where xf is 0."""
    log_f = np.log(np.where(xf == 0, np.nan, abs(xf)) / x)
    return -log_f / np.log(x), log_f / np.log1p(-x)


def sampling_variances(values: np.ndarray, rule: ErrorRule) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances that a finite sample gives the mean and the variance of `values`.

    `values` is [member, ...]. Both are 0 unless the members are replicas.
    """
    if not rule.sampled(len(values)):
        return np.zeros(values.shape[1:]), np.zeros(values.shape[1:])
    return _moments(values[1 : len(values) - rule.extra])[1:]


def _moments(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the population variance, and the sampling variances of the mean and of itself."""
    n = len(sample)
    squares = (sample - sample.mean(axis=0)) ** 2
    variance, fourth = squares.mean(axis=0), (squares**2).mean(axis=0)
    return variance, variance / n, (fourth - variance**2 * (n - 3) / (n - 1)) / n


def distances(
    a: np.ndarray, rule_a: ErrorRule, b: np.ndarray, rule_b: ErrorRule
) -> tuple[np.ndarray, np.ndarray]:
    """Return NNPDF's distances between the central values and the variances of two sets.

    `a` and `b` are [member, ...]. Two samples of one distribution lie about 1 apart. A Hessian set
    adds no sampling error, and the distance is NaN where neither set has any.
    """

    def moments(values: np.ndarray, rule: ErrorRule) -> tuple[np.ndarray, ...]:
        if rule.sampled(len(values)):
            return _moments(values[: len(values) - rule.extra])
        return rule.error(values) ** 2, *sampling_variances(values, rule)

    (variance_a, *noise_a), (variance_b, *noise_b) = moments(a, rule_a), moments(b, rule_b)
    noise = np.sqrt(np.add(noise_a, noise_b))
    shifts = abs(np.stack([a[0] - b[0], variance_a - variance_b]))
    central, variance = shifts / np.where(noise > 0, noise, np.nan)
    return central, variance


def rms_distances(
    a: np.ndarray, rule_a: ErrorRule, b: np.ndarray, rule_b: ErrorRule
) -> tuple[float, float]:
    """Return the root mean squares of `distances`, over the values that have any."""
    central, variance = (
        float(np.sqrt(np.nanmean(d**2))) if np.isfinite(d).any() else np.nan
        for d in distances(a, rule_a, b, rule_b)
    )
    return central, variance


def luminosities(
    xf_at: Callable[[np.ndarray, float], np.ndarray], masses: np.ndarray, sqrt_s: float
) -> np.ndarray:
    """Return [member, channel, mass] in GeV⁻² for `CHANNELS` in proton-proton collisions.

    `xf_at(x, q)` gives xf[member, 14, x] in the order of `PIDS`, as `Ensemble.xf` does.
    """
    nodes, weights = gauss(np.linspace(-1, 1, 9), 8)
    quarks = [PIDS.index(pid) for pid in (*range(-6, 0), *range(1, 7))]
    result = []
    for mass in masses:
        reach = np.log(sqrt_s / mass)
        xf = xf_at(np.exp(reach * (nodes - 1)), mass)
        # The nodes are symmetric in rapidity, so the second proton's are the first's reversed.
        g, q = xf[:, PIDS.index(21)], xf[:, quarks]
        total = q.sum(axis=1)
        products = [
            g * g[:, ::-1],
            2 * g * total[:, ::-1],
            (q * q[:, ::-1, ::-1]).sum(axis=1),
            total * total[:, ::-1],
        ]
        result.append(np.stack(products, axis=1) @ weights * reach / mass**2)
    return np.stack(result, axis=-1)
