import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_data import toy

from partonfit.data import blocks, covariance, low_rank, shifted_theory, unweighted
from partonfit.errors import PartonfitError


def chi2(matrix, residuals):
    return residuals @ np.linalg.solve(matrix, residuals)


@pytest.mark.parametrize(("kind", "expected", "count"), [("LUMI", 2 / 3, 1), ("CORR", 1, 2)])
def test_only_a_shared_name_correlates_datasets(kind, expected, count):
    data = [toy(name, 5, 1, (1, "ADD", kind)) for name in "AB"]
    assert chi2(covariance(data), np.ones(2)) == pytest.approx(expected)
    assert len(blocks(data)) == count


def test_t0_rescales_multiplicative_uncertainties():
    data = [toy("A", 100, 3, (10, "MULT", "CORR"))]
    assert covariance(data, t0=np.array([80.0])).item() == pytest.approx(73)
    assert covariance(data).item() == pytest.approx(109)


def test_a_point_measured_as_zero_keeps_its_uncertainty_under_t0():
    assert covariance([toy("A", 0, 3, (4, "MULT", "CORR"))], t0=np.ones(1)).item() == 25


def test_t0_predictions_that_are_not_finite_name_the_dataset():
    with pytest.raises(PartonfitError, match="for B"):
        covariance([toy("A", 1, 1), toy("B", 1, 1)], t0=np.array([1, np.nan]))


def test_theory_covariance_is_added_once():
    data, extra = [toy("A", 1, 1)], np.array([[0.5]])
    assert [covariance(data, extra=extra).item() for _ in range(2)] == [1.5, 1.5]


def test_theory_covariance_joins_blocks():
    extra = np.array([[1, 0, 0.5], [0, 1, 0], [0.5, 0, 1]])
    found = blocks([toy(name, 1, 1) for name in "ABC"], extra=extra)
    assert [block.datasets for block in found] == [(0, 2), (1,)]


def test_weights_divide_by_their_geometric_mean():
    data = [toy("A", 1, 1, (1, "ADD", "S"), weight=4), toy("B", 1, 1, (1, "ADD", "S"))]
    np.testing.assert_allclose(covariance(data), [[0.5, 0.5], [0.5, 2]])


def test_the_experimental_covariance_has_no_weights():
    assert covariance(unweighted([toy("A", 1, 3, weight=4)])).item() == 9


def test_many_uncorrelated_points_are_not_held_densely():
    stat = np.linspace(1, 2, 30_000)
    found = blocks([toy("SMALL", [1, 2], 1), toy("LARGE", np.ones(30_000), stat)])
    assert sum(block.covariance.nbytes for block in found) < 50e6
    assert np.concatenate([block.points for block in found]).tolist() == list(range(30_002))
    errors = np.concatenate([np.diag(block.cholesky) for block in found[1:]])
    np.testing.assert_allclose(errors, stat)


@pytest.mark.parametrize("seed", range(3))
def test_dividing_a_large_dataset_keeps_every_correlation(seed):
    rng = np.random.default_rng(seed)
    shifts = rng.normal(size=(60, 1200)) * (rng.random((60, 1200)) < 0.005)
    data = [toy("A", np.ones(1200), 1, *((shift, "ADD", "CORR") for shift in shifts))]
    assert len(blocks(data)) > 5
    np.testing.assert_allclose(covariance(data), np.eye(1200) + shifts.T @ shifts, atol=1e-12)


def test_too_many_correlated_points_are_refused():
    with pytest.raises(PartonfitError, match="30000 correlated points, of A"):
        blocks([toy("A", np.ones(30_000), 1, (1, "ADD", "CORR"))])


def test_shifted_theory():
    data = [toy("A", 10, 1, (1, "ADD", "CORR"))]
    assert shifted_theory(data, np.array([8.0])).item() == pytest.approx(9)
    assert chi2(covariance(data), np.array([2.0])) == pytest.approx(2)


@pytest.mark.parametrize("flat", [toy("FLAT", [1, 2], 0, ([1, 3], "ADD", "S")), toy("FLAT", 1, 0)])
def test_a_singular_covariance_names_its_dataset_alone(flat):
    with pytest.raises(PartonfitError, match="covariance of FLAT is singular"):
        blocks([toy("GOOD", [1, 2], 1, (1, "ADD", "S")), flat])


def test_measurements_are_read_only():
    with pytest.raises(ValueError, match="read-only"):
        toy("A", 1, 1).central[0] = 2


def test_new_central_values_rescale_only_multiplicative_uncertainties():
    moved = toy("A", 20, 1, (2, "MULT", "CORR"), (3, "ADD", "CORR")).with_central([10])
    assert (moved.central.tolist(), moved.systematics.tolist()) == ([10], [[1, 3]])


KINDS = st.lists(st.sampled_from(["UNCORR", "CORR", "THEORYCORR", "P", "Q", "R"]), unique=True)


@given(st.lists(KINDS, min_size=1, max_size=5))
def test_every_form_matches_the_definition(kinds):
    rng = np.random.default_rng(0)
    data = [
        toy(f"D{n}", [1, 2], 1, *((rng.normal(size=2), "ADD", kind) for kind in own))
        for n, own in enumerate(kinds)
    ]
    points = [(m, i) for m in data for i in range(2)]
    expected = np.eye(len(points))
    for (a, (m, i)), (b, (n, j)) in itertools.product(enumerate(points), repeat=2):
        for (k, kind), (q, other) in itertools.product(
            enumerate(m.correlation), enumerate(n.correlation)
        ):
            linked = {"UNCORR": a == b, "CORR": m is n, "THEORYCORR": m is n}.get(kind, True)
            expected[a, b] += (kind == other and linked) * m.systematics[i, k] * n.systematics[j, q]

    np.testing.assert_allclose(covariance(data), expected, atol=1e-12)
    variance, shifts = low_rank(data)
    np.testing.assert_allclose(np.diag(variance) + shifts @ shifts.T, expected, atol=1e-12)
    for block in blocks(data):
        expected[np.ix_(block.points, block.points)] -= block.cholesky @ block.cholesky.T
    np.testing.assert_allclose(expected, 0, atol=1e-12)
