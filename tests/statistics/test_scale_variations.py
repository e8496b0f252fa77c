from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_data import toy

from partonfit.data import Sampler
from partonfit.data.covariances import pivoted_root
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.scale_variations import PRESCRIPTIONS, scale_modes, variations

SIGNS = {2: "+", 1: "0", 0.5: "-"}
PROCESSES = ("DIS NC", "DY", "DIS NC", "", "")
DATA = [toy(f"S{i}", [1.0, 2.0], 0.1, process=p) for i, p in enumerate(PROCESSES)]


def scale_covariance(points, shifts, data):
    root = scale_modes(points, dict(zip(variations(points), shifts, strict=True)), data)
    return root @ root.T


def by_hand(points, a, b, same):
    """NNPDF's formulas for one entry. `a` and `b` map "+0" (μF up, μR central) to a shift."""

    def square(*names):
        return sum(a[name] for name in names) * sum(b[name] for name in names)

    if same:
        return sum(map(square, a)) / {7: 3, 9: 4}.get(points, 2)
    if points == "3f":
        return (square("+0") + square("-0")) / 2
    if points in ("3r", "3h"):  # No dataset here has the kinematics of DIS.
        return square("0+", "0-") / 4
    if points == 5:
        return (square("+0") + square("-0")) / 2 + square("0+", "0-") / 4
    if points == "5bar":
        return (square("++", "+-") + square("--", "-+")) / 4
    if points == 3:
        return square("++", "--") / 4
    if points == 7:
        return (2 * square("+0") + 2 * square("-0") + square("0+", "0-") + square("++", "--")) / 6
    return (square("+0", "++", "+-") + square("-0", "--", "-+")) / 12 + square("0+", "0-") / 8


def test_the_hadronic_prescription_is_3r_without_dis():
    data = [toy("A", [1.0], 0.1, process="DIS NC", process_type="DIS_NC"), *DATA[1::2]]
    shifts = np.random.default_rng(0).normal(size=(2, 5))
    expected = np.pad(scale_covariance("3r", shifts, data)[1:, 1:], (1, 0))
    np.testing.assert_allclose(scale_covariance("3h", shifts, data), expected)


@pytest.mark.parametrize("points", PRESCRIPTIONS)
@given(seed=st.integers(0, 1000))
def test_every_entry_follows_the_prescription_and_no_eigenvalue_is_negative(points, seed):
    names = [SIGNS[f] + SIGNS[r] for f, r in variations(points)]
    assert len(set(names)) == int(str(points)[0]) - 1
    shifts = np.random.default_rng(seed).normal(size=(len(names), 10))
    matrix = scale_covariance(points, shifts, DATA)
    process = np.repeat([0, 1, 0, 2, 3], 2)
    for i, j in np.ndindex(10, 10):
        a, b = (dict(zip(names, shifts[:, k], strict=True)) for k in (i, j))
        assert matrix[i, j] == pytest.approx(by_hand(points, a, b, process[i] == process[j]))
    assert np.linalg.eigvalsh(matrix).min() > -1e-12


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_each_dataset_keeps_its_own_variance_in_any_order(order):
    data = [toy("ABC"[i], 10.0, 1.0, process=("JETS", "DY", "TOP")[i]) for i in order]
    sizes = np.array(order) + 1.0
    matrix = scale_covariance(3, np.array([sizes, -sizes]), data)
    np.testing.assert_allclose(matrix, np.diag(sizes**2), atol=1e-15)
    combined = CombinedData(tuple(data), theory_root=np.linalg.cholesky(matrix))
    for _ in range(2):
        np.testing.assert_allclose(combined.chi2_by_dataset(np.full(3, 11.0)), 1 / (1 + sizes**2))


def test_pseudodata_have_the_covariance_whatever_the_order():
    matrix = scale_covariance(7, np.random.default_rng(0).normal(size=(6, 10)), DATA)
    root = pivoted_root(matrix, np.full(10, 0.1))
    np.testing.assert_allclose(root @ root.T, matrix, atol=1e-12)
    sampler = Sampler(DATA, extra=matrix)
    draws = np.array([sampler.draw(1, k) for k in range(4000)])
    whitened = np.linalg.solve(np.linalg.cholesky(matrix + 0.01 * np.eye(10)), draws.T)
    np.testing.assert_allclose(np.cov(whitened), np.eye(10), atol=0.08)
    back = np.arange(10).reshape(5, 2)[::-1].ravel()
    turned = Sampler(DATA[::-1], extra=matrix[np.ix_(back, back)])
    np.testing.assert_allclose(turned.draw(1, 7), draws[7][back], atol=1e-10)
