import numpy as np
import pytest
from scipy import stats
from toy_data import toy

from partonfit.cards import load_card
from partonfit.data import Sampler, SamplingSettings, central_values, covariance, load_data
from partonfit.errors import PartonfitError


def draws(data, count, t0=None, extra=None, **settings):
    sampler = Sampler(data, SamplingSettings(**settings), t0, extra)
    return np.array([sampler.draw(1, replica) for replica in range(1, count + 1)])


def test_a_thousand_replicas_reproduce_the_data():
    """Run with -s to see the scatter correlations that docs/data.md quotes."""
    data = load_data(load_card("dis").data)
    central, matrix = central_values(data), covariance(data)
    error = np.sqrt(np.diag(matrix))
    replicas = draws(data, count := 1000)
    pairs = np.triu_indices(len(central), 1)
    rho, found_rho = (matrix / np.outer(error, error))[pairs], np.corrcoef(replicas.T)[pairs]
    comparisons = {
        "values": (central, replicas.mean(axis=0), error),
        "errors": (error, replicas.std(axis=0, ddof=1), error / np.sqrt(2)),
        "correlations": (rho, found_rho, 1 - rho**2),
    }
    for name, (true, found, spread) in comparisons.items():
        pulls = (found - true) / spread * np.sqrt(count)
        scatter = np.corrcoef(true, found)[0, 1]
        print(
            f"{name}: scatter correlation {scatter:.6f}, rms pull {np.sqrt(np.mean(pulls**2)):.3f}"
        )
        assert np.sqrt(np.mean(pulls**2)) == pytest.approx(1, abs=0.15)
        assert np.abs(pulls).max() < 6.5
    white = np.linalg.solve(np.linalg.cholesky(matrix), (replicas - central).T)
    assert np.mean(white**2) == pytest.approx(1, abs=4 * np.sqrt(2 / white.size))
    assert stats.kstest(white.ravel(), "norm").pvalue > 1e-3


@pytest.mark.parametrize("separate", [False, True])
def test_a_purely_multiplicative_uncertainty(separate):
    data = [toy("A", [100, 100], 0, (5, "MULT", "UNCORR"))]
    replicas = draws(data, 4000, separate_multiplicative=separate)
    np.testing.assert_allclose(replicas.mean(axis=0), 100, atol=0.3)
    np.testing.assert_allclose(np.cov(replicas.T), 25 * np.eye(2), atol=2)


def test_separate_factors_multiply_and_omit_theory_sources():
    sources = [(30, "MULT", "LUMI"), (30, "MULT", "CORR"), (50, "MULT", "THEORYCORR")]
    replicas = draws([toy("A", 100, 0, *sources)], 8000, separate_multiplicative=True)
    assert replicas.std() == pytest.approx(100 * np.sqrt(1.09**2 - 1), rel=0.03)
    assert stats.skew(replicas.ravel()) == pytest.approx(6 * 0.3**4 / 0.1881**1.5, abs=0.1)


@pytest.mark.parametrize(("use_t0", "variance"), [(True, 73), (False, 109)])
def test_sampling_follows_t0_weights_and_theory_covariance(use_t0, variance):
    data = [toy("A", 100, 3, (10, "MULT", "CORR"), weight=2), toy("B", 1, 1)]
    extra = np.array([[16.0, 8], [8, 4]])
    sampler = Sampler(data, SamplingSettings(t0=use_t0), np.array([80.0, 1]), extra)
    replicas = np.array([sampler.draw(3, replica) for replica in range(8000)])
    np.testing.assert_allclose(np.cov(replicas.T), np.diag([variance / 2, 1]) + extra, rtol=0.08)


def test_without_noise_every_seed_gives_the_data():
    sampler = Sampler([toy("A", [1, 2], 1)], SamplingSettings(noise=False))
    assert sampler.draw(1, 1).tolist() == sampler.draw(2, 1).tolist() == [1, 2]


def test_noise_depends_on_nothing_but_names_seed_and_replica():
    a = toy("A", [1, 2, 3], 1, (1, "ADD", "LUMI"), (2, "ADD", "CORR"))
    b = toy("B", [1, 2, 3], 1, (1, "ADD", "LUMI"), (2, "ADD", "CORR"))
    alone = Sampler([a]).draw(7, 3)
    together = Sampler([b, a])
    together.draw(7, 2)
    assert together.draw(7, 3)[3:].tolist() == alone.tolist()
    assert not np.isin(together.draw(7, 3)[:3], alone).any()
    np.testing.assert_allclose(Sampler([a.select(a.index > 0)]).draw(7, 3), alone[1:], rtol=1e-14)
    assert not np.isin([Sampler([a]).draw(8, 3), Sampler([a]).draw(7, 4)], alone).any()


def test_redrawing_until_positive():
    assert draws([toy("A", 0.5, 1)], 200).min() < 0
    assert draws([toy("A", 0.5, 1)], 200, resample_negative=True).min() >= 0
    asymmetry = toy("A", -0.5, 0.01, process_type="EWK_RAP_ASY")
    assert draws([asymmetry], 5, resample_negative=True).max() < 0


def test_a_hopelessly_negative_point_is_named():
    with pytest.raises(PartonfitError, match="XSEC, point 1"):
        Sampler([toy("XSEC", [1, -5], 0.1)], SamplingSettings(resample_negative=True))
    with pytest.raises(PartonfitError, match="XSEC, point"):
        draws([toy("XSEC", [-3] * 5, 1)], 1, resample_negative=True)
