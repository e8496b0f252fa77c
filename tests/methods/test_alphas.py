"""Toy tables with a known, non-polynomial dependence on αs, which the oracles use exactly."""

from dataclasses import replace

import numpy as np
import pytest
import toy_fits
import toy_forms
from hypothesis import given
from hypothesis import strategies as st
from partonfit.theory.alphas_scan import Scan, ScannedTable
from scipy.optimize import least_squares, minimize_scalar

from partonfit.data import SamplingSettings
from partonfit.methods.descent.profiling import best_alphas, centred, expanded, profiled
from partonfit.methods.least_squares.hessian import fit_hessian
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.least_squares.solver import fit_fixed_replicas
from partonfit.methods.replicas import (
    ReplicaFit,
    Workshop,
    alphas_name,
    fit_replicas,
    replica_name,
)
from partonfit.methods.settings import HessianSettings, NestedSettings, ReplicaSettings
from partonfit.models.base import stack
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import NeuralSettings
from partonfit.statistics.likelihood import predict

SCAN, TRUE = Scan(0.108, 0.128, 0.118), 0.1153


def exact(table, alphas):
    """Each bin of each operand goes with its own power of αs."""
    operands = []
    for number, kernel in enumerate(table.operands):
        powers = 1.5 * np.cos(np.arange(len(kernel.weights)) * 2.4 + number) ** 2
        weights = (kernel.weights.T * (alphas / TRUE) ** powers).T
        operands.append(replace(kernel, weights=weights))
    return replace(table, operands=tuple(operands))


def scanned(likelihood, scan=SCAN):
    def one(table):
        return ScannedTable.of(
            exact(table, scan.start), scan, [exact(table, a) for a in scan.nodes]
        )

    constraints = tuple(replace(c, table=one(c.table)) for c in likelihood.constraints)
    return replace(likelihood, tables=tuple(map(one, likelihood.tables)), constraints=constraints)


@given(st.floats(SCAN.low, SCAN.high))
def test_interpolated_tables_match_the_exact_ones(alphas):
    plain = toy_fits.likelihood().tables
    tables = scanned(toy_fits.likelihood()).tables
    expected = predict([exact(table, alphas) for table in plain], toy_fits.truth)
    by_member = predict(tables, toy_fits.truth, np.array([alphas]))
    moved = predict([table.moved(alphas) for table in tables], toy_fits.truth)
    for found in (by_member, moved):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


@pytest.fixture(scope="module")
def form():
    model = toy_forms.linear_model()
    plain = toy_forms.likelihood_of(model, np.full(4, 0.2), curved=True)

    def residuals(theta, data=plain.central):
        def at(tables):
            return toy_forms.predictions(model, [exact(t, theta[-1]) for t in tables], theta[:-1])[
                0
            ]

        positive, vanishing = (np.sqrt(c.maxlambda) * at([c.table]) for c in plain.constraints)
        pulls = plain.whiten(at(plain.tables) - data)
        return np.concatenate([pulls, np.minimum(positive, 0), vanishing])

    def solve(data=plain.central):
        scale = np.append(np.ones(4), 0.01)
        start = np.append(np.zeros(4), 0.12)
        return least_squares(residuals, start, x_scale=scale, args=(data,), ftol=1e-13, xtol=1e-13)

    best = solve()
    error = np.sqrt(np.linalg.inv(best.jac.T @ best.jac)[-1, -1])
    return model, plain, solve, best, error


@pytest.mark.parametrize("scan", [SCAN, Scan(0.1, 0.12, 0.103)])
def test_the_hessian_method_finds_the_exact_minimum_from_any_scan(form, scan):
    model, plain, _, best, error = form
    outcome = fit_hessian(
        LeastSquaresProblem.of(model, scanned(plain, scan)), HessianSettings(starts=1), 1, {}
    )
    alphas = outcome.arrays["alphas"]
    assert alphas[0] == pytest.approx(best.x[-1], abs=0.01 * error)
    assert alphas[0] == pytest.approx(TRUE, abs=3 * error)
    assert outcome.rule.error(alphas) == pytest.approx(error, rel=0.1)
    lowest = outcome.summary["minimum_chi2"] + outcome.summary["penalty"]
    assert lowest == pytest.approx(2 * best.cost, abs=0.01)
    x = toy_forms.X
    own = predict(scanned(plain, scan).tables, outcome.xf_at, alphas)[3]
    tables = [exact(table, alphas[3]) for table in plain.tables]
    np.testing.assert_allclose(own, predict(tables, lambda _: outcome.xf_at(x))[3], rtol=1e-6)


def test_each_replica_of_a_fixed_form_is_at_its_own_minimum(form):
    model, plain, solve, _, error = form
    squares, store = LeastSquaresProblem.of(model, scanned(plain)), {}
    outcome = fit_fixed_replicas(squares, ReplicaSettings(n=3), SamplingSettings(), 1, store)
    expected = [solve(store[f"replica_0000{k}"]["data"]).x[-1] for k in (1, 2, 3)]
    np.testing.assert_allclose(outcome.arrays["alphas"][1:], expected, atol=0.02 * error)


@pytest.mark.slow
def test_nested_sampling_gives_the_posterior_of_alphas(form):
    from partonfit.methods.bayesian.nested import fit_nested

    model, plain, _, best, error = form
    outcome = fit_nested(
        LeastSquaresProblem.of(model, scanned(plain)), NestedSettings(live=256), 1, {}
    )
    samples = outcome.arrays["posterior_samples"][:, -1]
    assert samples.mean() == pytest.approx(best.x[-1], abs=0.3 * error)
    assert samples.std() == pytest.approx(error, rel=0.15)


def test_a_free_direction_is_the_minimum_over_alphas():
    plain = toy_fits.likelihood()
    likelihood = scanned(plain)

    def at(alphas):
        return predict([exact(table, alphas) for table in plain.tables], toy_fits.truth)[0]

    best = minimize_scalar(lambda a: plain.chi2(at(a)), (0.11, 0.12), tol=1e-10)
    found = best_alphas(likelihood, toy_fits.truth, plain.central)
    assert found[0] == pytest.approx(best.x, abs=1e-7)
    for centre in best.x + np.array([-0.002, 0.002]):
        slope = (at(centre + 1e-6) - at(centre - 1e-6)) / 2e-6
        near = profiled(expanded(likelihood, centre, slope))
        assert plain.chi2(at(centre)) > best.fun + 5
        assert near.chi2(predict(near.tables, toy_fits.truth)[0]) == pytest.approx(
            best.fun, abs=0.1
        )


NETWORK = NeuralModel(NeuralSettings(hidden=(8, 6)))
TRAINING = ReplicaSettings(n=16, epochs=5000, patience=0.3, threshold_chi2=6).resolved(
    SamplingSettings()
)


def fit_network(start, store):
    likelihood = scanned(toy_fits.likelihood(), replace(SCAN, start=start))
    likelihood = centred(NETWORK, likelihood, TRAINING, 1, store)
    return fit_replicas(NETWORK, likelihood, TRAINING, SamplingSettings(), 1, store).arrays


@pytest.fixture(scope="module")
def store():
    store = {}
    fit_network(SCAN.low, store)
    return store


def test_a_member_is_trained_and_judged_at_its_own_alphas(store):
    """Training sees the centre's tables and shifted data, and so the χ² of the exact tables."""
    likelihood = centred(NETWORK, scanned(toy_fits.likelihood()), TRAINING, 1, store)
    fit = ReplicaFit(likelihood, SamplingSettings(), 1)
    furthest = max(range(1, 17), key=lambda k: abs(store[alphas_name(k)]["shift"]).max())
    fit.store[alphas_name(furthest)] = own = store[alphas_name(furthest)]
    shop = Workshop(NETWORK, likelihood, TRAINING)
    job = fit.member_job(shop.trainer, furthest)
    assert job.alphas == own["alphas"]
    (replica,) = shop.trainer.train_all([job])

    def xf_at(x):
        return NETWORK.tabulate(x)(stack([replica.parameters]))

    tables = [exact(table, job.alphas) for table in toy_fits.likelihood().tables]
    split = job.reducer.split
    expected, trained, at_centre = (
        split.chi2(job.mask, predict(own, xf_at)[0] - data)
        for own, data in (
            (tables, job.data),
            (likelihood.tables, job.data - job.shift),
            (likelihood.tables, job.data),
        )
    )
    assert abs(trained - expected).max() < 0.1 * abs(at_centre - expected).max()
    (verdict,) = shop.judge([replica], likelihood)
    np.testing.assert_allclose(verdict.sides * split.counts(job.mask), expected, rtol=1e-4)


def test_an_interrupted_fit_keeps_the_values_that_it_found(store, monkeypatch):
    expected = fit_network(SCAN.low, store)
    monkeypatch.delattr("partonfit.methods.descent.profiling.Finder.found")
    found = fit_network(SCAN.low, {k: v for k, v in store.items() if k.startswith("alphas")})
    np.testing.assert_array_equal(found["replica_chi2"], expected["replica_chi2"])


def test_a_replica_whose_alphas_was_not_found_is_replaced(store):
    failed = {key: np.nan * value for key, value in store[alphas_name(2)].items()}
    kept = {name: arrays for name, arrays in store.items() if name != replica_name(2)}
    arrays = fit_network(SCAN.low, kept | {alphas_name(2): failed})
    assert arrays["replica_veto"][1] == "no acceptable epoch in the fit of αs"
    assert len(arrays["alphas"]) == TRAINING.n + 1 and np.isfinite(arrays["alphas"]).all()


def test_networks_forget_where_the_search_began(store):
    stores = store, {}
    fit_network(SCAN.high, stores[1])
    low, high = (np.array([s[alphas_name(k)]["alphas"] for k in range(1, 17)]) for s in stores)
    error = low.std()
    assert error < 0.002
    assert low.mean() == pytest.approx(TRUE, abs=3 * error)
    assert abs(low - high).max() < 0.5 * error
    assert (low - high).std() < 0.2 * error
