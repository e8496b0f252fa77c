from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import beta
from toy_pdfs import toy

from partonfit.errors import PartonfitError
from partonfit.pdfs import statistics
from partonfit.pdfs.checks import check
from partonfit.pdfs.conversions import compress, standardised, to_hessian, to_replicas
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.flavours import PIDS, TO_EVOLUTION
from partonfit.statistics.reweighting import effective_replicas, replica_weights, unweight

SHAPES = {21: (-0.1, 5), 2: (0.6, 3), 1: (0.7, 4), -1: (0.8, 7)}


def partons(x, q=None):
    zero = np.zeros_like(x)
    return np.array(
        [[x ** SHAPES[i][0] * (1 - x) ** SHAPES[i][1] if i in SHAPES else zero for i in PIDS]]
    )


def test_sum_rules_are_beta_functions():
    found = statistics.sum_rules(lambda x: TO_EVOLUTION @ partons(x)[0])
    expected = [sum(beta(a + 1, b + 1) for a, b in SHAPES.values()), beta(0.6, 4)]
    expected += [beta(0.7, 5) - beta(0.8, 8), 0, 0]
    assert list(found.values()) == pytest.approx(expected, abs=1e-5)


def test_effective_exponents_of_pure_powers():
    x = np.array([1e-4, 0.9])
    assert statistics.effective_exponents(x, x * x**-1.2)[0] == pytest.approx(1.2)
    assert statistics.effective_exponents(x, -x * (1 - x) ** 3)[1] == pytest.approx(3)


def test_luminosities_match_direct_integration():
    mass, sqrt_s = 125.0, 13e3
    tau = (mass / sqrt_s) ** 2

    def pair(i, j):
        def product(x):
            xf = partons(np.array([x, tau / x]))[0]
            return xf[PIDS.index(i), 0] * xf[PIDS.index(j), 1] / tau / x

        return quad(product, tau, 1, points=[1e-3, 1e-2, 0.1])[0] / sqrt_s**2

    quarks = (2, 1, -1)
    expected = [pair(21, 21), sum(pair(21, i) + pair(i, 21) for i in quarks)]
    expected += [pair(1, -1) + pair(-1, 1), sum(pair(i, j) for i in quarks for j in quarks)]
    found = statistics.luminosities(partons, np.array([mass]), sqrt_s)
    np.testing.assert_allclose(found[0, :, 0], expected, rtol=1e-6)


def test_two_samples_of_one_distribution_lie_one_apart():
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((n, 4000)) for n in (200, 100))
    a, b = (np.vstack([sample.mean(axis=0), sample]) for sample in (a, b))
    replicas, hessian = ErrorRule(), ErrorRule("symmhessian")
    assert np.mean(np.square(statistics.distances(a, replicas, b, replicas)), axis=1) == (
        pytest.approx([1, 1], abs=0.12)
    )
    assert statistics.distances(a + 1, replicas, b, replicas)[0].mean() == pytest.approx(
        8.2, abs=0.2
    )
    exact = np.outer([0, 1], np.ones(4000))
    assert np.mean(statistics.distances(a, replicas, exact, hessian)[0] ** 2) == (
        pytest.approx(1, abs=0.1)
    )
    assert np.isnan(statistics.distances(exact, hessian, exact, hessian)).all()


def test_all_eigenvectors_keep_the_covariance_and_so_do_their_replicas():
    x = np.geomspace(1e-6, 0.8, 7)
    original = toy(30, SetIndex=1)
    hessian = to_hessian(original, 29)
    back = to_replicas(hessian, 40)
    expected = original.xf(x, 30)
    for converted in (hessian, back):
        xf = converted.xf(x, 30)
        np.testing.assert_allclose(converted.central(xf), expected[0], rtol=1e-10)
        np.testing.assert_allclose(
            converted.rule.covariance(xf), original.rule.covariance(expected), atol=1e-10
        )
        assert "SetIndex" not in converted.info


def test_replicas_of_a_ninety_percent_set_have_one_sigma_errors():
    hessian = toy(10, ErrorRule("hessian", 90))
    replicas = to_replicas(hessian, 20)
    gluon = hessian.xf(0.1, 10, "g")
    by_hand = np.linalg.norm(gluon[1::2] - gluon[2::2]) / 2 / 1.644854
    assert replicas.xf(0.1, 10, "g")[1:].std(ddof=1) == pytest.approx(by_hand, rel=1e-6)


def test_compression_beats_random_subsets():
    full = toy(1000)
    x = np.geomspace(3e-4, 0.65, 11)  # Other points than those that the compression sees.

    def misses(sample, whole):
        error = whole.std(axis=0, ddof=1)
        return [
            np.mean(((sample.mean(axis=0) - whole.mean(axis=0)) / error) ** 2),
            np.mean((sample.std(axis=0, ddof=1) / error - 1) ** 2),
            np.mean((np.corrcoef(sample.T) - np.corrcoef(whole.T)) ** 2),
        ]

    whole, kept = (e.xf(x, 10)[1:, 3:12].reshape(-1, 99) for e in (full, compress(full, 100)))
    rng = np.random.default_rng(2)
    random = [misses(whole[rng.permutation(1000)[:100]], whole) for _ in range(100)]
    assert len(np.unique(kept[:, 0])) == 100
    assert (misses(kept, whole) < np.quantile(random, 0.1, axis=0)).all()


def test_impossible_conversions_are_refused():
    hessian = toy(4, ErrorRule("hessian"))
    for convert, message in [
        (lambda: to_hessian(toy(10), 10), "1 to 9 eigenvectors"),
        (lambda: to_replicas(toy(10), 5), "Only a Hessian set"),
        (lambda: to_replicas(hessian, 10**9), "2 to 9999"),
        (lambda: compress(toy(10), 10), "2 to 9 replicas"),
        (lambda: compress(hessian, 2), "pdf replicas"),
        (lambda: standardised(hessian.member(1)), "no uncertainty"),
        (lambda: toy(3).select([0]), "members 1 to 3"),
    ]:
        with pytest.raises(PartonfitError, match=message):
            convert()


def test_reweighting_a_linear_model_matches_the_refit():
    rng = np.random.default_rng(3)
    old, new = rng.standard_normal((20, 4)), rng.standard_normal((12, 4))
    design = np.vstack([old, new])
    data = design @ [1, -2, 0.5, 3] + rng.standard_normal(32)
    replicas = np.linalg.lstsq(old, data[:20, None] + rng.standard_normal((20, 4000)))[0].T
    weights = replica_weights(((replicas @ new.T - data[20:]) ** 2).sum(axis=1))
    effective = effective_replicas(weights)
    refit, error = (
        np.linalg.lstsq(design, data)[0],
        np.sqrt(np.diag(np.linalg.inv(design.T @ design))),
    )
    sample = replicas[unweight(weights, 4000)]
    assert 500 < effective < 3500
    for mean in (weights @ replicas, sample.mean(axis=0)):
        assert (abs(mean - refit) < 3 * error / np.sqrt(effective)).all()
    assert (abs(sample.std(axis=0) / error - 1) < 3 / np.sqrt(2 * effective)).all()
    assert (abs(replicas.std(axis=0) / error - 1) > 3 / np.sqrt(2 * effective)).any()


def test_weights_survive_huge_and_undefined_chi2():
    weights = replica_weights(np.array([5000, 5000 + 2 * np.log(3), np.nan, 1e9]))
    assert weights == pytest.approx([0.75, 0.25, 0, 0])
    assert unweight(weights, 4).tolist() == [0, 0, 0, 1]
    assert effective_replicas(np.full(8, 1 / 8)) == pytest.approx(8)


def test_checks_find_each_fault(nnpdf40):
    def failed(ensemble):
        return {finding.check for finding in check(ensemble) if not finding.passed}

    sound = nnpdf40.member(0)
    grid, coupling = sound.grid, sound.coupling
    assert failed(sound) == set()
    assert failed(nnpdf40) == {"member 0"}  # It is the mean of 100 replicas, not of these two.
    assert "momentum at 100 GeV" in failed(
        replace(sound, grid=replace(grid, values=1.01 * grid.values))
    )
    assert failed(replace(sound, info={**sound.info, "MBottom": 6})) == {"b below threshold"}
    assert failed(replace(sound, coupling=replace(coupling, mz=coupling.mz + 0.001))) == {"αs(MZ)"}
    assert failed(replace(sound, info={**sound.info, "OrderQCD": 0})) == {"αs running"}
