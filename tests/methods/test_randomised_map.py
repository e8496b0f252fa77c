"""Randomised maximum a posteriori, against formulas and against the exact likelihood."""

from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import toy_fits
from jax.flatten_util import ravel_pytree
from scipy import optimize
from toy_forms import assert_gaussian, likelihood_of, linear_model, predictions

from partonfit.cards import load_card
from partonfit.data import SamplingSettings, covariance
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.methods.base import Fit, generator
from partonfit.methods.randomised_map.evidence import at_width, choose_width
from partonfit.methods.randomised_map.solver import RandomisedMapSolver
from partonfit.methods.randomised_map.space import flat
from partonfit.methods.replicas import MonteCarlo
from partonfit.methods.settings import RandomisedMapSettings, Vetoes
from partonfit.methods.solver import Task
from partonfit.models.base import Model
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import Exponents, NeuralSettings

NO_VETOES = Vetoes(sigma=None, integrability=None)


def calibrated(model, likelihood, sampling=SamplingSettings(), **settings):  # noqa: B008
    settings = RandomisedMapSettings(vetoes=NO_VETOES, **settings)
    solver = RandomisedMapSolver(model, likelihood, settings, sampling)
    solver.calibration = solver.calibrate(Fit(likelihood.data, 1))
    return solver


def solved(solver, numbers):
    fit = Fit(solver.likelihood.data, 1)
    return MonteCarlo(solver).solve([Task(fit, k) for k in numbers])


def gaussian_posterior(model, likelihood, width):
    """The textbook formulas for a linear model under a Gaussian prior, with dense matrices."""
    size, data = len(model.names), likelihood.data
    offset, *units = predictions(model, likelihood.tables, np.eye(size + 1)[:, 1:])
    design, noise = (units - offset).T, covariance(data.measurements, data.t0)
    prior = np.diag((width * np.ptp(model.ranges, axis=1)) ** 2 / 12)
    fisher = design.T @ np.linalg.solve(noise, design)
    both, misfit = noise + design @ prior @ design.T, data.central - offset
    volume = np.linalg.slogdet(both)[1] - np.linalg.slogdet(noise)[1]
    exact = SimpleNamespace(log_z=-(misfit @ np.linalg.solve(both, misfit) + volume) / 2)
    exact.covariance = np.linalg.inv(fisher + np.linalg.inv(prior))
    exact.mean = exact.covariance @ design.T @ np.linalg.solve(noise, misfit)
    exact.effective = np.trace(exact.covariance @ fisher)
    return exact


@pytest.fixture(scope="module")
def linear():
    model = linear_model()
    return model, likelihood_of(model, np.array([2.0, -3, 2, 3]))


@pytest.mark.parametrize("width", [0.01, 0.3])
def test_a_linear_model_has_the_analytic_posterior_and_evidence(linear, width):
    solver, exact = calibrated(*linear, width=width, n=400), gaussian_posterior(*linear, width)
    result = MonteCarlo(solver).run([Fit(linear[1].data, 1)])[0]
    summary = result.summary
    assert_gaussian(result.arrays["parameters"][1:], exact)
    assert result.arrays["best_parameters"] == pytest.approx(exact.mean, abs=1e-3)
    assert summary["log_evidence"] == pytest.approx(exact.log_z, abs=0.01)
    assert summary["effective_parameters"] == pytest.approx(exact.effective, abs=0.001)
    assert summary["vetoes"] == {}


def test_the_width_is_where_the_evidence_peaks(linear):
    best = optimize.minimize_scalar(
        lambda w: -gaussian_posterior(*linear, w).log_z, bounds=(0.01, 1)
    )
    assert calibrated(*linear).calibration["width"] == pytest.approx(best.x, rel=0.12)


def test_a_parameter_stays_within_its_range(linear):
    model = linear_model(priors={"w2": (-1, 1)})
    replicas = solved(calibrated(model, linear[1], width=1), range(1, 9))
    assert [r.failure for r in replicas] == [""] * 8
    assert [r.parameters.trained[1] for r in replicas] == pytest.approx([-1] * 8, abs=1e-4)


@pytest.mark.slow
def test_the_batches_of_a_gpu_find_the_same_minima(monkeypatch):
    model = linear_model()
    problem = model, likelihood_of(model, np.array([2.0, -3, 2, 3]), curved=True)

    def minima():
        jax.clear_caches()
        replicas = solved(calibrated(*problem, width=0.3, tolerance=0.01), range(1, 141))
        return np.array([replica.parameters.trained for replica in replicas])

    one_by_one = minima()
    monkeypatch.setattr("partonfit.support.accelerator.on_cpu", lambda: False)
    monkeypatch.setattr("partonfit.support.accelerator.device_memory", lambda: 2**33)
    assert (abs(minima() - one_by_one) < 0.01 * one_by_one.std(axis=0)).all()
    jax.clear_caches()


def parabola(peak):
    def pilots(widths):
        return np.array([[[-30 * np.log(w / peak) ** 2, 10 + np.log(w)]] for w in widths])

    return pilots


@pytest.mark.parametrize("peak", [0.02, 0.55, 1.4, 3.9, 20])
def test_the_search_finds_a_peak_beyond_its_first_widths(peak):
    found = choose_width(parabola(peak), None)
    assert found["width"] == pytest.approx(peak)
    assert at_width(found, "log_evidence") == pytest.approx(0, abs=1e-9)
    assert at_width(found, "effective_parameters") == pytest.approx(10 + np.log(peak))


def test_a_search_that_fails_says_so():
    with pytest.warns(PartonfitWarning, match="still rises at the prior width 64"):
        choose_width(parabola(1e4), None)
    with pytest.raises(PartonfitError, match="pilot fits diverged"):
        choose_width(lambda widths: np.full((len(widths), 1, 2), -np.inf), None)


@pytest.fixture(scope="module")
def network():
    model = NeuralModel(NeuralSettings(hidden=(8, 6)))
    return calibrated(model, toy_fits.likelihood(), width=2, tolerance=0.01, steps=2000)


def exact_loss(solver, number, replica):
    """Return z -> the replica's loss from the public likelihood, and its own z."""
    model, rng = solver.model, generator(1, number, "start")
    likelihood = solver.likelihood.with_data(replica.data)
    model.draw(rng)
    theta, unravel = ravel_pytree(replica.parameters.trained)
    centre, spread = map(flat, model.prior())
    centre = rng.normal(centre, 2 * spread)

    def loss(z):
        evaluate = model.with_factors(likelihood.x, jax.numpy.asarray(replica.parameters.fixed))
        xf, factors = evaluate(unravel(centre + 2 * spread * z), None)
        xf, prior = model.span @ xf, z @ z + (((abs(factors) - 1) / 0.1) ** 2).sum()
        return likelihood.chi2(xf) + likelihood.penalty(xf) + prior

    return loss, (theta - centre) / (2 * spread)


def test_a_network_ends_at_a_minimum_of_the_exact_loss(network):
    (replica,) = solved(network, [1])
    loss, z = exact_loss(network, 1, replica)
    both = jax.jit(jax.value_and_grad(loss))
    polished = optimize.minimize(both, z, jac=True, method="BFGS", options={"maxiter": 300})
    assert not replica.failure
    assert both(z)[0] - polished.fun < 0.2
    assert polished.fun < 3 * network.likelihood.ndata


def test_a_replica_depends_on_its_number_alone(network):
    together, (alone,) = solved(network, range(1, 12)), solved(network, [10])
    assert np.array_equal(flat(together[9].parameters), flat(alone.parameters))
    assert not np.array_equal(flat(together[8].parameters), flat(alone.parameters))


def test_a_replica_that_does_not_converge_is_reported_and_replaced(network):
    steps = np.array([replica.epochs for replica in solved(network, range(1, 9))])
    limit = int(steps.max()) - 1
    solver = replace(network, settings=network.settings.model_copy(update={"steps": limit, "n": 8}))
    result = MonteCarlo(solver).run([Fit(network.likelihood.data, 1)])[0]
    failed = result.arrays["replica_veto"][:8] == "no convergence"
    assert np.array_equal(failed, steps > limit)
    assert result.summary["vetoes"]["no convergence"] >= 1
    assert result.arrays["replica_member"].max() == 8


@pytest.mark.parametrize(
    "settings",
    [
        {"basis": "NN31IC", "activation": "sigmoid", "output_activation": "tanh"},
        {"feature_scaling": 5, "exponents": {"g": Exponents(smallx=(0.8, 1), trainable=True)}},
    ],
)
def test_the_structured_jacobian_is_the_plain_one(settings):
    model = NeuralModel(NeuralSettings(hidden=(4, 3), **settings), toy_fits.X)
    rng = np.random.default_rng(0)
    trained, fixed = jax.tree.map(jax.numpy.asarray, model.draw(rng))
    weights = rng.normal(size=(3, 8 * len(toy_fits.X) + 4))
    fast, plain = (
        flat(jax.jit(lambda w, k=kind: k.pullback(model, toy_fits.X, fixed)(trained, w))(weights))
        for kind in (NeuralModel, Model)
    )
    assert fast == pytest.approx(plain, rel=1e-9, abs=1e-9 * abs(plain).max())


@pytest.mark.parametrize(
    ("preset", "change", "message"),
    [
        ("dis", "model.dropout=0.1", "by its prior alone"),
        ("dis", "method.epochs=100", "method.epochs: unknown key"),
        ("dis", "method.width=0", "method.width"),
        ("dis-chebyshev", "method.vetoes.integrability=2", "no fixed form is vetoed"),
    ],
)
def test_keys_that_it_would_not_read_are_refused(preset, change, message):
    with pytest.raises(PartonfitError, match=message):
        load_card(preset, ["method.kind=randomised_map", change])
