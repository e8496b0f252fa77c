"""Toy tables with a known, non-polynomial dependence on αs, which the oracles use exactly."""

from dataclasses import replace

import numpy as np
import pytest
import toy_fits
import toy_forms
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares, minimize_scalar
from toy_data import predict

from partonfit.data import SamplingSettings
from partonfit.methods.base import Fit
from partonfit.methods.descent.profiling import Linearisation, Profiler
from partonfit.methods.descent.solver import DescentSolver
from partonfit.methods.descent.splits import split_for
from partonfit.methods.least_squares.hessian import fit_hessian
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.least_squares.solver import LeastSquaresSolver
from partonfit.methods.replicas import MonteCarlo
from partonfit.methods.settings import HessianSettings, NestedSettings, ReplicaSettings
from partonfit.methods.solver import Task, replica_name
from partonfit.models.base import stack
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import NeuralSettings
from partonfit.theory.parameters.base import Prior, TheoryParameters
from partonfit.theory.parameters.interpolated import InterpolatedSetting, weighted_table

SCAN, TRUE = Prior(0.118, 0.108, 0.128), 0.1153


def exact(table, alphas):
    """Each bin of each operand goes with its own power of αs."""
    operands = []
    for number, kernel in enumerate(table.operands):
        powers = 1.5 * np.cos(np.arange(len(kernel.weights)) * 2.4 + number) ** 2
        weights = (kernel.weights.T * (alphas / TRUE) ** powers).T
        operands.append(replace(kernel, weights=weights))
    return replace(table, operands=tuple(operands))


def scanned(likelihood, scan=SCAN):
    alphas = InterpolatedSetting("alphas", scan)
    varied = {k: [exact(t, a) for a in alphas.nodes] for k, t in likelihood.named_tables.items()}
    return replace(
        likelihood,
        tables=tuple(exact(table, scan.default) for table in likelihood.tables),
        constraints=tuple(
            replace(c, table=exact(c.table, scan.default)) for c in likelihood.constraints
        ),
        parameters=TheoryParameters((alphas,), varied),
    )


@given(st.floats(SCAN.low, SCAN.high))
def test_interpolated_tables_match_the_exact_ones(alphas):
    plain = toy_fits.likelihood().tables
    likelihood = scanned(toy_fits.likelihood())
    expected = predict([exact(table, alphas) for table in plain], toy_fits.truth)
    by_member = likelihood.predict(toy_fits.truth(likelihood.x), {"alphas": np.array([alphas])})
    varied, weights = (
        likelihood.parameters.varied,
        likelihood.parameters.weights(np.array([alphas])),
    )
    moved = predict(
        [weighted_table(varied[k], weights) for k in likelihood.data.names], toy_fits.truth
    )
    for found in (by_member, moved):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


@pytest.fixture(scope="module")
def form():
    model = toy_forms.linear_model()
    plain = toy_forms.likelihood_of(model, np.full(4, 0.2), curved=True)

    def residuals(theta, data=plain.data.central):
        def at(tables):
            return toy_forms.predictions(model, [exact(t, theta[-1]) for t in tables], theta[:-1])[
                0
            ]

        positive, vanishing = (np.sqrt(c.maxlambda) * at([c.table]) for c in plain.constraints)
        pulls = plain.data.whiten(at(plain.tables) - data)
        return np.concatenate([pulls, np.minimum(positive, 0), vanishing])

    def solve(data=plain.data.central):
        scale = np.append(np.ones(4), 0.01)
        start = np.append(np.zeros(4), 0.12)
        return least_squares(residuals, start, x_scale=scale, args=(data,), ftol=1e-13, xtol=1e-13)

    best = solve()
    error = np.sqrt(np.linalg.inv(best.jac.T @ best.jac)[-1, -1])
    return model, plain, solve, best, error


@pytest.mark.parametrize("scan", [SCAN, Prior(0.103, 0.1, 0.12)])
def test_the_hessian_method_finds_the_exact_minimum_from_any_scan(form, scan):
    model, plain, _, best, error = form
    outcome = toy_forms.explore(
        fit_hessian, LeastSquaresProblem.of(model, scanned(plain, scan)), HessianSettings(starts=1)
    )
    alphas = outcome.parameters["alphas"]
    assert alphas[0] == pytest.approx(best.x[-1], abs=0.01 * error)
    assert alphas[0] == pytest.approx(TRUE, abs=3 * error)
    assert outcome.rule.error(alphas) == pytest.approx(error, rel=0.1)
    lowest = outcome.summary["minimum_chi2"] + outcome.summary["penalty"]
    assert lowest == pytest.approx(2 * best.cost, abs=0.01)
    x = toy_forms.X
    own = scanned(plain, scan).predict(outcome.xf_at(x), outcome.parameters)[3]
    tables = [exact(table, alphas[3]) for table in plain.tables]
    np.testing.assert_allclose(own, predict(tables, lambda _: outcome.xf_at(x))[3], rtol=1e-6)


def test_each_replica_of_a_fixed_form_is_at_its_own_minimum(form):
    model, plain, solve, _, error = form
    settings, store = ReplicaSettings(n=3), {}
    outcome = toy_fits.fit_replicas(model, scanned(plain), settings, store, 1, LeastSquaresSolver)
    expected = [solve(store[f"replica_0000{k}"]["data"]).x[-1] for k in (1, 2, 3)]
    np.testing.assert_allclose(outcome.parameters["alphas"][1:], expected, atol=0.02 * error)


@pytest.mark.slow
def test_nested_sampling_gives_the_posterior_of_alphas(form):
    from partonfit.methods.bayesian.nested import fit_nested

    model, plain, _, best, error = form
    outcome = toy_forms.explore(
        fit_nested, LeastSquaresProblem.of(model, scanned(plain)), NestedSettings(live=256)
    )
    samples = outcome.arrays["posterior_samples"][:, -1]
    assert samples.mean() == pytest.approx(best.x[-1], abs=0.3 * error)
    assert samples.std() == pytest.approx(error, rel=0.15)


NETWORK = NeuralModel(NeuralSettings(hidden=(8, 6)))
TRAINING = ReplicaSettings(n=16, epochs=5000, patience=0.3, threshold_chi2=6).resolved(
    SamplingSettings()
)


def test_a_free_direction_is_the_minimum_over_alphas():
    plain = toy_fits.likelihood()
    likelihood, xf = scanned(plain), toy_fits.truth(plain.x)[0]

    def chi2(alphas):
        return plain.data.chi2(predict([exact(t, alphas) for t in plain.tables], toy_fits.truth)[0])

    best = minimize_scalar(chi2, (0.11, 0.12), tol=1e-10)
    for centre in best.x + np.array([-0.002, 0.002]):
        linear = Linearisation.of(likelihood, xf, np.array([centre]))
        profiler = Profiler(NETWORK, likelihood, TRAINING, linear)
        found = profiler.minimum(xf, plain.data.central, np.zeros(1))[0]
        assert found[0] == pytest.approx(best.x, abs=1e-7)
        assert chi2(centre) > best.fun + 5
        assert profiler.profiled.chi2(xf) == pytest.approx(best.fun, abs=0.1)


def network_method(start):
    likelihood = scanned(toy_fits.likelihood(), replace(SCAN, default=start))
    solver = DescentSolver(NETWORK, likelihood, TRAINING, SamplingSettings())
    solver.calibration = solver.calibrate(Fit(likelihood.data, 1))
    return MonteCarlo(solver)


def fit_network(method, store):
    return method.run([Fit(method.solver.likelihood.data, 1, store)])[0]


@pytest.fixture(scope="module")
def method():
    return network_method(SCAN.low)


@pytest.fixture(scope="module")
def store(method):
    fit_network(method, store := {})
    return store


def found_name(number):
    return f"parameters_{number:05d}"


def test_a_member_is_trained_and_judged_at_its_own_alphas(method, store):
    """Training sees the centre's tables and shifted data, and so the χ² of the exact tables."""
    plain, centre = toy_fits.likelihood(), method.solver.calibration["centre"]
    furthest = max(range(1, 17), key=lambda k: abs(store[found_name(k)]["shift"]).max())
    own = store[found_name(furthest)]
    fit = Fit(plain.data, 1, {found_name(furthest): own})
    (replica,) = method.solve([Task(fit, furthest)])
    assert replica.theory == own["theory"]

    def at(alphas):
        tables = [exact(table, alphas[0]) for table in plain.tables]
        return predict(tables, lambda x: NETWORK.tabulate(x)(stack([replica.parameters])))[0]

    split = split_for(TRAINING, plain.data)
    expected, trained, at_centre = (
        split.chi2(replica.mask, np.stack([predictions - replica.data] * 2))
        for predictions in (at(replica.theory), at(centre) + own["shift"], at(centre))
    )
    assert abs(trained - expected).max() < 0.1 * abs(at_centre - expected).max()
    (status,) = method.postfit(fit, [replica])
    np.testing.assert_allclose(status.own_chi2 * split.counts(replica.mask), expected, rtol=1e-4)


def test_an_interrupted_fit_keeps_the_values_that_it_found(method, store, monkeypatch):
    expected = fit_network(method, store).arrays
    monkeypatch.delattr(Profiler, "best_parameters")
    found = fit_network(method, {k: v for k, v in store.items() if k.startswith("parameters")})
    np.testing.assert_array_equal(found.arrays["replica_chi2"], expected["replica_chi2"])


def test_a_replica_whose_alphas_was_not_found_is_replaced(method, store, monkeypatch):
    job = Profiler.job

    def spoilt(self, task, data, means):
        return job(self, task, data * (np.nan if task.number == 2 else 1), means)

    monkeypatch.setattr(Profiler, "job", spoilt)
    kept = {k: v for k, v in store.items() if k not in (replica_name(2), found_name(2))}
    result = fit_network(method, kept)
    assert result.arrays["replica_veto"][1] == "diverged"
    alphas = result.parameters["alphas"]
    assert len(alphas) == TRAINING.n + 1 and np.isfinite(alphas).all()


def test_networks_forget_where_the_search_began(store):
    stores = store, {}
    fit_network(network_method(SCAN.high), stores[1])
    low, high = (np.array([s[found_name(k)]["theory"] for k in range(1, 17)]) for s in stores)
    error = low.std()
    assert error < 0.002
    assert low.mean() == pytest.approx(TRUE, abs=3 * error)
    assert abs(low - high).max() < 0.5 * error
    assert (low - high).std() < 0.2 * error
