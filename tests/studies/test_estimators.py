"""The estimators on Gaussian ensembles whose right answers are known."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats

from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.studies.estimators import (
    NOMINAL,
    Bootstrap,
    Estimate,
    estimators,
    principal_axes,
    verdict,
)

POINTS, RANK = 30, 6
SHIFTS = np.random.default_rng(0).normal(size=(RANK, POINTS))
TRUTH = np.linspace(10, 20, POINTS)


def study(fits=60, members=50, scale=1.0, kind="replicas", seed=1):
    """Central values scatter by SHIFTS, and the members claim `scale` times that."""
    rng = np.random.default_rng(seed)
    central = TRUTH + rng.normal(size=(fits, 1, RANK)) @ SHIFTS
    if kind == "hessian":
        rest = central + scale * np.stack([SHIFTS, -SHIFTS], axis=1).reshape(-1, POINTS)
    else:
        rest = central + scale * rng.normal(size=(fits, members, RANK)) @ SHIFTS
        central = rest.mean(axis=1, keepdims=True)
    return np.concatenate([central, rest], axis=1), Bootstrap(ErrorRule(kind), fits, rest.shape[1])


def measured(**keys):
    members, bootstrap = study(**keys)
    return estimators(members, TRUTH, bootstrap, lambda residuals: residuals / 2)


@pytest.mark.parametrize("kind", ["replicas", "hessian"])
@pytest.mark.parametrize(("scale", "said"), [(1, "faithful"), (0.5, "too small"), (2, "too large")])
def test_known_ensembles(kind, scale, said):
    found = measured(fits=400, kind=kind, scale=scale)
    inside = 2 * stats.norm.cdf(scale) - 1
    expected = {"bias_variance_ratio": 1 / scale, "normalised_bias": 1 / scale}
    for name, value in (expected | {"xi_1sigma": inside, "xi_1sigma_pointwise": inside}).items():
        assert abs(found.values[name].value - value) < 3 * found.values[name].error < 0.25 * value
    assert found.verdict == said
    right = 2 * stats.norm.cdf(scale * stats.norm.ppf((1 + NOMINAL) / 2)) - 1
    np.testing.assert_allclose(found.coverage[0], right, atol=0.035)


def test_the_definitions():
    members, bootstrap = study(fits=4, members=9)
    covariance = np.eye(POINTS) + 0.5
    whiten = partial(linalg.solve_triangular, np.linalg.cholesky(covariance), lower=True)
    found = estimators(members, TRUTH, bootstrap, whiten, standardise=False)

    def chi2(residuals):
        return np.einsum("...i,ij,...j", residuals, np.linalg.inv(covariance), residuals) / POINTS

    replicas, mean = members[:, 1:], members[:, 0]
    bias, variance = chi2(mean - TRUTH).mean(), chi2(replicas - mean[:, None]).mean() * 9 / 8
    phi = np.sqrt(chi2(replicas - TRUTH).mean(axis=1) - chi2(mean - TRUTH)).mean()
    values, vectors = np.linalg.eigh(np.mean([np.cov(fit.T) for fit in replicas], axis=0))
    n = next(k for k in range(1, POINTS) if values[-k:].sum() >= 0.95 * values.sum())
    delta = (mean - TRUTH) @ vectors[:, -n:] / np.sqrt(values[-n:])
    expected = {
        "bias": bias,
        "variance": variance,
        "bias_variance_ratio": np.sqrt(bias / variance),
        "normalised_bias": np.sqrt((delta**2).mean()),
        "xi_1sigma": (abs(delta) < 1).mean(),
        "xi_1sigma_pointwise": (abs(mean - TRUTH) < replicas.std(axis=1, ddof=1)).mean(),
        "phi": phi,
    }
    assert {name: e.value for name, e in found.values.items()} == pytest.approx(expected)
    assert found.components == n


def test_bootstrap_errors_are_the_scatter_between_studies():
    studies = [measured(fits=25, members=20, seed=seed) for seed in range(50)]
    for name in ("bias_variance_ratio", "normalised_bias", "xi_1sigma"):
        values, errors = np.transpose([found.values[name] for found in studies])
        assert 0.8 < errors.mean() / values.std() < 1.4
    assert sum(found.verdict == "faithful" for found in studies) >= 49


@pytest.mark.parametrize("keys", [{"fits": 1}, {"fits": 3}, {"members": 1}, {"scale": 0}])
def test_too_little_to_judge_is_never_faithful(keys):
    assert measured(**keys).verdict == "undecided"


def test_a_vague_ratio_decides_nothing():
    assert verdict([Estimate(1, 0.05)], 1, 25) == "faithful"
    assert verdict([Estimate(1, 0.3)], 1, 25) == "undecided"
    assert verdict([Estimate(1.5, 0.05), Estimate(0.5, 0.05)], 1, 25) == "too small"


@settings(max_examples=5)
@given(st.integers(0, 100))
def test_the_units_of_a_point_do_not_matter(seed):
    members, bootstrap = study(fits=5, members=10)
    units = np.random.default_rng(seed).lognormal(0, 8, POINTS)
    a, b = (estimators(members * u, TRUTH * u, bootstrap).as_dict() for u in (1, units))
    assert a == pytest.approx(b)


def test_principal_axes_of_wide_and_tall_samples_agree():
    wide = np.random.default_rng(2).normal(size=(10, RANK)) @ SHIFTS
    a, b = principal_axes(wide), principal_axes(np.tile(wide, (4, 1)))
    np.testing.assert_allclose(abs(a.T @ b), np.eye(a.shape[1]), atol=1e-9)
