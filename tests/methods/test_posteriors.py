"""A linear problem, whose posterior and evidence are known, under every method."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from blackjax.ns import base, utils
from scipy import special
from toy_fits import fit_replicas
from toy_forms import assert_gaussian, exact_posterior, explore, likelihood_of, linear_model

from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.methods.base import Fit
from partonfit.methods.bayesian import nested, slice_sampler
from partonfit.methods.bayesian.analytic import fit_analytic
from partonfit.methods.bayesian.nested import fit_nested, integrate, sample
from partonfit.methods.least_squares.hessian import fit_hessian
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.least_squares.solver import LeastSquaresSolver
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
    outcome = explore(fit_analytic, squares, AnalyticSettings())
    assert outcome.arrays["best_parameters"] == pytest.approx(exact.mean)
    assert outcome.arrays["covariance"] == pytest.approx(exact.covariance)
    assert outcome.summary["log_evidence"] == pytest.approx(exact.log_z)
    assert outcome.summary["bayesian_complexity"] == pytest.approx(4, abs=0.03)
    assert_gaussian(outcome.arrays["posterior_samples"], exact)


def test_the_hessian_gives_the_same_covariance(squares, exact):
    outcome = explore(fit_hessian, squares, HessianSettings())
    assert outcome.arrays["best_parameters"] == pytest.approx(exact.mean, abs=1e-4)
    assert outcome.rule.covariance(outcome.arrays["parameters"]) == pytest.approx(exact.covariance)


def test_replicas_give_the_same_distribution(squares, exact):
    settings = ReplicaSettings(n=300, vetoes=Vetoes(sigma=None))
    outcome = fit_replicas(squares.model, squares.likelihood, settings, {}, 1, LeastSquaresSolver)
    assert_gaussian(outcome.arrays["parameters"][1:], exact)


def test_nested_sampling_gives_the_same_distribution_and_evidence(squares, exact):
    outcome = explore(fit_nested, squares, NESTED)
    summary = outcome.summary
    assert_gaussian(outcome.arrays["posterior_samples"][:800], exact)
    assert abs(summary["log_evidence"] - exact.log_z) < 3 * summary["log_evidence_error"] < 0.9
    assert summary["bayesian_complexity"] == pytest.approx(4, abs=0.4)
    assert len(np.unique(outcome.arrays["parameters"][1:], axis=0)) > 90


@pytest.mark.slow
def test_the_evidences_error_is_its_scatter_over_seeds(squares, exact):
    runs = [
        integrate(run)
        for run in sample(
            squares, NestedSettings(steps=3, live=256, runs=30), Fit(squares.likelihood.data, 3)
        )
    ]
    pulls = [(run.log_z - exact.log_z) / run.error for run in runs]
    assert abs(np.mean(pulls)) < 3 / np.sqrt(30)
    assert 0.65 < np.std(pulls) < 1.35


@pytest.mark.slow
def test_the_weights_are_blackjaxs(squares):
    run = sample(squares, NESTED, Fit(squares.likelihood.data, 1))[0]
    dead = base.StateWithLogLikelihood(run["u"], run["log_l"], run["log_l"], run["birth"])
    peer = utils.log_weights(jax.random.key(0), base.NSInfo(dead, None))
    ours, theirs = integrate(run), special.logsumexp(peer, axis=0)
    assert ours.log_z == pytest.approx(theirs.mean(), abs=0.4 * ours.error)
    assert ours.error == pytest.approx(theirs.std(), rel=0.25)


def test_chains_grow_as_long_as_a_bent_valley_needs(squares, monkeypatch):
    """The likelihood is a Gaussian about two parabolas, so its evidence is still known."""

    def log_l(bend, u):
        a, b = (2 * u - 1).reshape(2, -1)
        return -((a / 0.15) ** 2 + ((b - bend * a**2) / 0.01) ** 2).sum() / 2

    def run(bend, **settings):
        cube = jax.tree_util.Partial(log_l, bend)
        monkeypatch.setattr(slice_sampler.Cube, "of", lambda problem: cube)
        runs = sample(squares, NestedSettings(live=256, **settings), Fit(None, 1))
        whole = integrate(nested.joined(runs))
        return whole, nested._diagnose(runs, whole)

    assert run(0.0)[1]["steps_per_parameter"] == 4
    whole, checks = run(3.0)
    assert checks["steps_per_parameter"] > 8
    assert whole.log_z == pytest.approx(2 * np.log(np.pi * 0.15 * 0.01 / 2), abs=3 * whole.error)
    with pytest.warns(PartonfitWarning, match="chains keep a correlation"):
        run(3.0, steps=3)


def test_a_killed_run_resumes_with_the_same_result(squares):
    class Fragile(dict):
        def __setitem__(self, name, arrays):
            if name.endswith("0001"):
                raise KeyboardInterrupt
            super().__setitem__(name, arrays)

    automatic = NestedSettings(live=256)
    with pytest.raises(KeyboardInterrupt):
        sample(squares, automatic, Fit(squares.likelihood.data, 1, store := Fragile()))
    assert store
    resumed, whole, other = (
        sample(squares, automatic, Fit(squares.likelihood.data, seed, kept))
        for seed, kept in ((1, dict(store)), (1, {}), (2, {}))
    )
    np.testing.assert_equal(resumed, whole)
    assert not np.array_equal(other[0]["u"][0], whole[0]["u"][0])


def test_a_prior_that_cuts_the_posterior_in_half_is_reported_and_counted(squares, exact):
    cut, far = (
        replace(squares, model=linear_model(priors={"w1": (low, low + 100)}))
        for low in (exact.mean[0], exact.mean[0] + 30)
    )
    for fit in (
        lambda: explore(fit_analytic, cut, AnalyticSettings()),
        lambda: explore(fit_nested, cut, NESTED),
    ):
        with pytest.warns(PartonfitWarning, match="edge of the prior of w1,"):
            summary = fit().summary
        miss = summary["log_evidence"] - exact.log_z - np.log(0.5)
        assert abs(miss) < 3 * summary["log_evidence_error"]
    with pytest.raises(PartonfitError, match="least of w1"):
        explore(fit_analytic, far, AnalyticSettings())


def test_the_evidence_picks_the_true_number_of_parameters(squares):
    fits = [LeastSquaresProblem.of(linear_model(n), squares.likelihood) for n in (3, 4, 5)]
    evidences = [explore(fit_analytic, s, AnalyticSettings()).summary["log_evidence"] for s in fits]
    assert np.argmax(evidences) == 1
