"""The Hessian method and least-squares replicas, on data with every kind of table."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from toy_fits import fit_replicas
from toy_forms import explore, likelihood_of, predictions, pseudodata

from partonfit.data import Sampler, covariance
from partonfit.errors import PartonfitWarning
from partonfit.methods.least_squares.hessian import fit_hessian
from partonfit.methods.least_squares.objective import slopes_at
from partonfit.methods.least_squares.problem import LANES, LeastSquaresProblem
from partonfit.methods.least_squares.solver import LeastSquaresSolver
from partonfit.methods.settings import HessianSettings, ReplicaSettings
from partonfit.models.chebyshev import ChebyshevModel
from partonfit.models.settings import ChebyshevSettings

FREE = ("uv_eta", "sea_norm", "sea_delta", "g_delta", "g_eta")


@pytest.fixture(scope="module")
def squares():
    model = ChebyshevModel(ChebyshevSettings(free=FREE), True)
    return LeastSquaresProblem.of(model, likelihood_of(model, 1.1 * model.start, curved=True))


@pytest.fixture(scope="module")
def hessian(squares):
    return explore(fit_hessian, squares, HessianSettings(tolerance=2))


def residuals(squares, theta, data=None):
    """The definition, with a dense covariance and the full tables."""
    likelihood = squares.likelihood
    theory = predictions(squares.model, likelihood.named_tables.values(), theta)[0]
    root = np.linalg.cholesky(covariance(likelihood.data.measurements))
    pulls = np.linalg.solve(root, theory[:-4] - (likelihood.data.central if data is None else data))
    return np.concatenate([pulls, 100 * np.minimum(theory[-4:-1], 0), theory[-1:]])


def loss(squares, theta):
    return (residuals(squares, theta) ** 2).sum()


def test_the_reduced_loss_is_exact(squares):
    thetas = squares.start * np.array([[1], [0.7], [1.1]])
    reduced = np.add(*squares.losses(squares.values(thetas)))
    assert reduced == pytest.approx([loss(squares, theta) for theta in thetas], rel=1e-9)
    expected = predictions(squares.model, squares.likelihood.tables, thetas)
    assert squares.predictions(squares.values(thetas)) == pytest.approx(expected, rel=1e-12)


def test_the_slopes_are_those_of_finite_differences(squares):
    slopes, _ = slopes_at(squares.objective, np.tile(squares.start, (LANES, 1)))
    up, down = (squares.values(squares.start + h * np.eye(len(FREE))) for h in (1e-6, -1e-6))
    for i in (0, 1):
        assert np.allclose(slopes[i][0], (up[i] - down[i]).T / 2e-6, rtol=1e-5, atol=1e-5)


def test_the_minimum_is_scipys_and_its_active_constraint_is_named(squares, hessian):
    peer = optimize.least_squares(lambda theta: residuals(squares, theta), squares.start)
    assert hessian.arrays["best_parameters"] == pytest.approx(peer.x, rel=1e-4)
    summary = hessian.summary
    assert summary["minimum_chi2"] + summary["penalty"] == pytest.approx(2 * peer.cost, abs=1e-4)
    assert summary["active_constraints"] == {"POS": 1, "INTEG": 1}


def test_members_lie_in_pairs_at_the_tolerance(squares, hessian):
    best, *members = hessian.arrays["parameters"]
    rises = [loss(squares, theta) - loss(squares, best) for theta in members]
    assert rises == pytest.approx([4] * 2 * len(FREE), rel=3e-3)
    steps = (members - best) / hessian.arrays["steps"].reshape(-1, 1)
    assert steps[0::2] == pytest.approx(-steps[1::2])
    assert hessian.rule.kind == "hessian"


def test_the_dynamic_tolerance_stops_at_the_first_dataset(squares):
    outcome = explore(fit_hessian, squares, HessianSettings(tolerance="dynamic"))
    likelihood, thetas = squares.likelihood, outcome.arrays["parameters"]
    chi2 = likelihood.data.chi2_by_dataset(predictions(squares.model, likelihood.tables, thetas)).T
    sizes = [m.ndata for m in likelihood.data.measurements]
    allowed = chi2[0] * (stats.chi2.ppf(0.68, sizes) / stats.chi2.ppf(0.5, sizes) - 1)
    used = (chi2[1:] - chi2[0]) / np.maximum(allowed, 1)
    penalties = np.array([(residuals(squares, theta)[-4:] ** 2).sum() for theta in thetas])
    used = np.column_stack([used, (penalties[1:] - penalties[0]) / allowed.max()])
    assert used.max(axis=1) == pytest.approx(1, abs=3e-3)
    names = np.array(["SET0", "SET1", "SET2", "SET3", "constraints"])
    assert (outcome.arrays["limits"].ravel() == names[used.argmax(axis=1)]).all()
    rises = [loss(squares, theta) - loss(squares, thetas[0]) for theta in thetas[1:]]
    assert outcome.arrays["tolerances"].ravel() ** 2 == pytest.approx(rises)


def test_a_flat_direction_is_named():
    """Without a second term, the gluon's second exponent changes nothing."""
    settings = ChebyshevSettings(free=("g_eta", "gm_eta"), values={"gm_norm": 0})
    model = ChebyshevModel(settings, True)
    squares = LeastSquaresProblem.of(model, likelihood_of(model, model.start))
    with pytest.warns(PartonfitWarning, match=r"eigenvector 1 \(\+1.00 gm_eta\) is flat"):
        outcome = explore(fit_hessian, squares, HessianSettings(starts=1))
    assert outcome.arrays["flat"].tolist() == [True, False]
    assert outcome.arrays["limits"][0].tolist() == ["range of gm_eta"] * 2


def test_a_point_that_is_no_minimum_is_reported_as_negative(squares):
    far = {"theta": squares.start[None] * [2, 0.3, 1, 5, 4], "loss": np.ones(1), "iterations": [1]}
    with pytest.warns(PartonfitWarning, match="is negative"):
        explore(fit_hessian, squares, HessianSettings(), {"minima": far})


def test_a_minimum_at_an_edge_is_reported(squares):
    model = ChebyshevModel(ChebyshevSettings(free=FREE, priors={"uv_eta": (1, 3.4)}), True)
    narrow = replace(squares, model=model)
    with pytest.warns(PartonfitWarning, match="end of the range of uv_eta"):
        outcome = explore(fit_hessian, narrow, HessianSettings())
    assert outcome.arrays["parameters"][:, 0] == pytest.approx([3.4] * 9)


def test_a_replica_is_the_minimum_of_its_own_data_whatever_its_company(squares):
    store = {}
    few, many, extended = (
        fit_replicas(
            squares.model, squares.likelihood, ReplicaSettings(n=n), kept, 7, LeastSquaresSolver
        )
        for n, kept in ((3, store), (12, {}), (12, store))
    )
    assert few.arrays["parameters"][1:] == pytest.approx(many.arrays["parameters"][1:4], rel=1e-9)
    assert extended.arrays["parameters"] == pytest.approx(many.arrays["parameters"], rel=1e-9)
    data = Sampler(squares.likelihood.data.measurements).draw(7, 3)
    peer = optimize.least_squares(lambda theta: residuals(squares, theta, data), squares.start)
    assert few.arrays["parameters"][3] == pytest.approx(peer.x, rel=1e-4)
    xf = many.xf_at(np.array([0.1]))
    assert xf[0] == pytest.approx(xf[1:].mean(axis=0))


def test_other_data_need_no_new_compilation(squares, hessian):
    truth = predictions(squares.model, squares.likelihood.tables, 1.1 * squares.start)[0]
    other, compiled = pseudodata(squares.likelihood, truth, 5), slopes_at._cache_size()
    outcome = explore(fit_hessian, squares.with_data(other.data), HessianSettings())
    assert slopes_at._cache_size() == compiled
    assert abs(outcome.summary["minimum_chi2"] - hessian.summary["minimum_chi2"]) > 1
