"""A linear problem, whose posterior and evidence are known, under every method."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from blackjax.ns import base, utils
from scipy import special
from toy_forms import assert_gaussian, exact_posterior, likelihood_of, linear_model

from partonfit.data import SamplingSettings
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.methods.bayesian.analytic import fit_analytic
from partonfit.methods.bayesian.nested import fit_nested, integrate, sample
from partonfit.methods.least_squares.hessian import fit_hessian
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.least_squares.solver import fit_fixed_replicas
from partonfit.methods.settings import (
    AnalyticSettings,
    HessianSettings,
    NestedSettings,
    ReplicaSettings,
    Vetoes,
)

TRUTH = np.array([2.0, -3, 2, 3])
NESTED = NestedSettings(steps=3, live=256)


@pytest.fixture(scope="module")
def squares():
    model = linear_model()
    return LeastSquaresProblem.of(model, likelihood_of(model, TRUTH))


@pytest.fixture(scope="module")
def exact(squares):
    return exact_posterior(squares.model, squares.likelihood)


def test_the_analytic_posterior(squares, exact):
    outcome = fit_analytic(squares, AnalyticSettings(), 1)
    assert outcome.arrays["best_parameters"] == pytest.approx(exact.mean)
    assert outcome.arrays["covariance"] == pytest.approx(exact.covariance)
    assert outcome.summary["log_evidence"] == pytest.approx(exact.log_z)
    assert outcome.summary["bayesian_complexity"] == pytest.approx(4, abs=0.03)
    assert_gaussian(outcome.arrays["posterior_samples"], exact)


def test_the_hessian_gives_the_same_covariance(squares, exact):
    outcome = fit_hessian(squares, HessianSettings(), 1, {})
    assert outcome.arrays["best_parameters"] == pytest.approx(exact.mean, abs=1e-4)
    assert outcome.rule.covariance(outcome.arrays["parameters"]) == pytest.approx(exact.covariance)


def test_replicas_give_the_same_distribution(squares, exact):
    settings = ReplicaSettings(n=300, vetoes=Vetoes(sigma=None))
    outcome = fit_fixed_replicas(squares, settings, SamplingSettings(), 1, {})
    assert_gaussian(outcome.arrays["parameters"][1:], exact)


def test_nested_sampling_gives_the_same_distribution_and_evidence(squares, exact):
    outcome = fit_nested(squares, NESTED, 1, {})
    summary = outcome.summary
    assert_gaussian(outcome.arrays["posterior_samples"][:800], exact)
    assert abs(summary["log_evidence"] - exact.log_z) < 3 * summary["log_evidence_error"] < 0.9
    assert summary["bayesian_complexity"] == pytest.approx(4, abs=0.4)
    assert len(np.unique(outcome.arrays["parameters"][1:], axis=0)) > 90


@pytest.mark.slow
def test_the_evidences_error_is_its_scatter_over_seeds(squares, exact):
    runs = [
        integrate(run) for run in sample(squares, NestedSettings(steps=3, live=256, runs=30), 3, {})
    ]
    pulls = [(run.log_z - exact.log_z) / run.error for run in runs]
    assert abs(np.mean(pulls)) < 3 / np.sqrt(30)
    assert 0.65 < np.std(pulls) < 1.35


@pytest.mark.slow
def test_the_weights_are_blackjaxs(squares):
    run = sample(squares, NESTED, 1, {})[0]
    dead = base.StateWithLogLikelihood(run["u"], run["log_l"], run["log_l"], run["birth"])
    peer = utils.log_weights(jax.random.key(0), base.NSInfo(dead, None))
    ours, theirs = integrate(run), special.logsumexp(peer, axis=0)
    assert ours.log_z == pytest.approx(theirs.mean(), abs=0.4 * ours.error)
    assert ours.error == pytest.approx(theirs.std(), rel=0.25)


def test_a_killed_run_resumes_with_the_same_result(squares):
    class Fragile(dict):
        def __setitem__(self, name, arrays):
            if name.endswith("0001"):
                raise KeyboardInterrupt
            super().__setitem__(name, arrays)

    with pytest.raises(KeyboardInterrupt):
        sample(squares, NESTED, 1, store := Fragile())
    assert store
    resumed, whole, other = (
        sample(squares, NESTED, seed, kept) for seed, kept in ((1, dict(store)), (1, {}), (2, {}))
    )
    np.testing.assert_equal(resumed, whole)
    assert not np.array_equal(other[0]["u"][0], whole[0]["u"][0])


def test_a_prior_that_cuts_the_posterior_in_half_is_reported_and_counted(squares, exact):
    ranges = np.vstack([[exact.mean[0], exact.mean[0] + 100], squares.ranges[1:]])
    cut = replace(squares, ranges=ranges, start=ranges.mean(axis=1))
    for fit in (
        lambda: fit_analytic(cut, AnalyticSettings(), 1),
        lambda: fit_nested(cut, NESTED, 1, {}),
    ):
        with pytest.warns(PartonfitWarning, match="edge of the prior of w1,"):
            summary = fit().summary
        miss = summary["log_evidence"] - exact.log_z - np.log(0.5)
        assert abs(miss) < 3 * summary["log_evidence_error"]
    with pytest.raises(PartonfitError, match="least of w1"):
        fit_analytic(replace(cut, ranges=ranges + np.eye(4)[:, :1] * 30), AnalyticSettings(), 1)


def test_the_evidence_picks_the_true_number_of_parameters(squares):
    fits = [LeastSquaresProblem.of(linear_model(n), squares.likelihood) for n in (3, 4, 5)]
    evidences = [fit_analytic(s, AnalyticSettings(), 1).summary["log_evidence"] for s in fits]
    assert np.argmax(evidences) == 1
