"""Toy tables with a known, non-polynomial dependence on αs, which the oracles use exactly."""

from dataclasses import replace

import numpy as np
import pytest
import toy_fits
import toy_forms
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares, minimize_scalar

from partonfit.data import SamplingSettings
from partonfit.inference.alphas import best_alphas, centred, expanded
from partonfit.inference.fixed_replicas import fit_fixed_replicas
from partonfit.inference.hessian import fit_hessian
from partonfit.inference.likelihood import predict
from partonfit.inference.replicas import fit_replicas
from partonfit.inference.settings import HessianSettings, NestedSettings, ReplicaSettings
from partonfit.inference.squares import Squares
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import NeuralSettings
from partonfit.theory.alphas_scan import Scan, ScannedTable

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
    outcome = fit_hessian(Squares.of(model, scanned(plain, scan)), HessianSettings(starts=1), 1, {})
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
    squares, store = Squares.of(model, scanned(plain)), {}
    outcome = fit_fixed_replicas(squares, ReplicaSettings(n=3), SamplingSettings(), 1, store)
    expected = [solve(store[f"replica_0000{k}"]["data"]).x[-1] for k in (1, 2, 3)]
    np.testing.assert_allclose(outcome.arrays["alphas"][1:], expected, atol=0.02 * error)


@pytest.mark.slow
def test_nested_sampling_gives_the_posterior_of_alphas(form):
    from partonfit.inference.nested import fit_nested

    model, plain, _, best, error = form
    outcome = fit_nested(Squares.of(model, scanned(plain)), NestedSettings(live=256), 1, {})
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
        near = expanded(likelihood, centre, (at(centre + 1e-6) - at(centre - 1e-6)) / 2e-6)
        assert plain.chi2(at(centre)) > best.fun + 5
        assert near.chi2(predict(near.tables, toy_fits.truth)[0]) == pytest.approx(
            best.fun, abs=0.1
        )


@pytest.mark.slow
def test_networks_forget_where_the_search_began():
    model = NeuralModel(NeuralSettings(hidden=(8, 6)))
    settings = ReplicaSettings(n=16, epochs=5000, patience=0.3, threshold_chi2=6)
    found = []
    for start in (0.108, 0.128):
        plain = toy_fits.likelihood()
        likelihood = centred(model, scanned(plain, replace(SCAN, start=start)), settings, 1, {})
        outcome = fit_replicas(model, likelihood, settings, SamplingSettings(), 1, {})
        found.append(outcome.arrays["alphas"])
    error = found[0][1:].std()
    assert error < 0.002
    assert found[0][0] == pytest.approx(TRUE, abs=3 * error)
    # The masks divide other modes, so the two ensembles are as good as independent.
    assert found[0][0] == pytest.approx(found[1][0], abs=2 * error * np.sqrt(2 / settings.n))
