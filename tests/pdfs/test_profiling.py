"""Profiling, combinations and αs members, on toy sets."""

from dataclasses import replace

import numpy as np
import pytest
from toy_pdfs import Q, toy

from partonfit import PartonfitError, PartonfitWarning, write_set
from partonfit.pdfs import conversions, joining
from partonfit.pdfs.profiling import profile
from partonfit.pdfs.uncertainty import ErrorRule

X = np.array([1e-4, 3e-3, 0.02, 0.1, 0.25, 0.5])
RULES = [ErrorRule("replicas"), ErrorRule("symmhessian", 90), ErrorRule("hessian", 90, "+as")]
ERRORS = "[s.uncertainty([p.xfxQ(21, v, 10.0) for p in pdfs]).%s for v in x]"


def gluon(ensemble):
    return ensemble.xf(X, 10, "g")


def straight(rule):
    """Return a toy set whose pairs of members lie opposite each other."""
    ensemble = toy(12, rule)
    weights = np.eye(13)
    if rule.kind == "hessian":
        weights[2:11:2] = 2 * weights[0] - weights[1:11:2]
    return ensemble.combine(weights, rule)


@pytest.mark.parametrize("tolerance", [1, 3])
@pytest.mark.parametrize("rule", RULES)
def test_a_linear_observable_gets_the_gaussian_posterior(rule, tolerance):
    prior = straight(rule)
    mean, matrix = prior.central(gluon(prior)), rule.covariance(gluon(prior))
    data, sigma = 1.05 * mean[:3], 0.03 * mean[:3]
    new = profile(prior, (gluon(prior)[:, :3] - data) / sigma, tolerance).ensemble
    gain = matrix[:, :3] @ np.linalg.inv(matrix[:3, :3] + np.diag(tolerance * sigma) ** 2)
    np.testing.assert_allclose(gluon(new)[0], mean + gain @ (data - mean[:3]), rtol=1e-8)
    np.testing.assert_allclose(new.central(gluon(new)), gluon(new)[0])
    np.testing.assert_allclose(rule.covariance(gluon(new)), matrix - gain @ matrix[:3], atol=1e-9)
    assert conversions.tolerance_of(new) == tolerance


@pytest.mark.parametrize("rule", RULES)
def test_data_without_weight_leave_every_member(rule):
    prior = toy(12, rule)
    new = profile(prior, 1e-9 * gluon(prior), 1).ensemble
    np.testing.assert_allclose(gluon(new)[1:], gluon(prior)[1:], rtol=1e-9)


@pytest.mark.parametrize("rule", RULES)
def test_lhapdf_reads_a_profiled_set(rule, tmp_path, ask_lhapdf):
    prior = toy(12, rule)
    new = profile(prior, (gluon(prior)[:, :2] / gluon(prior)[0, :2] - 1.03) / 0.02, 2).ensemble
    errors = ask_lhapdf(write_set(new, tmp_path / "new"), ERRORS % "errsymm_pdf", x=X)
    np.testing.assert_allclose(errors, new.error(gluon(new)), rtol=1e-5)


def test_a_combination_has_the_mean_and_variance_of_the_mixture(tmp_path, ask_lhapdf):
    other_nodes = np.array([1.3, 1.8, 2.5, 3.5, 4.92, 4.92, 7, 10, 40, 200, 3e3])
    sets = [toy(40, name="a"), toy(10, ErrorRule("hessian", 90), seed=1, q=other_nodes, name="b")]
    new = joining.combine(sets)
    assert (len(new), new.q_min, new.q_max) == (81, Q[0], 3e3)
    means = np.array([each.central(gluon(each)) for each in sets])
    variances = np.array([each.error(gluon(each)) ** 2 for each in sets])
    np.testing.assert_allclose(gluon(new)[0], means.mean(axis=0), rtol=1e-3)
    expected = np.sqrt((39 * variances.sum(axis=0) + 80 * means.var(axis=0)) / 79)
    np.testing.assert_allclose(new.error(gluon(new)), expected, rtol=5e-3)
    errors = ask_lhapdf(write_set(new, tmp_path / "new"), ERRORS % "errsymm", x=X)
    np.testing.assert_allclose(errors, new.error(gluon(new)), rtol=1e-5)
    assert conversions.tolerance_of(new) is None


def at_alphas(ensemble, values):
    coupling = ensemble.coupling
    values = np.broadcast_to(values, len(ensemble))
    scaled = replace(coupling, mz=values, values=coupling.values * values[:, None] / 0.118)
    return replace(ensemble, coupling=scaled)


def test_alphas_members_from_two_sets_pass_through_a_combination(tmp_path, ask_lhapdf):
    ends = [at_alphas(toy(2, seed=seed), value) for seed, value in ((1, 0.119), (2, 0.117))]
    sets = [joining.with_alphas_sets(toy(20, seed=seed), ends) for seed in (3, 4)]
    new = conversions.to_hessian(joining.combine(sets), 10)
    folder = write_set(new, tmp_path / "new")
    assert ask_lhapdf(folder, "s.errorType") == "symmhessian+as"
    couplings = ask_lhapdf(folder, "[p.alphasQ(100.0) / pdfs[0].alphasQ(100.0) for p in pdfs]")
    np.testing.assert_allclose(0.118 * np.array(couplings[-3:]), [0.118, 0.117, 0.119], rtol=1e-6)
    half = abs(gluon(ends[0])[0] - gluon(ends[1])[0]) / 2
    np.testing.assert_allclose(ask_lhapdf(folder, ERRORS % "err_par", x=X), half, rtol=1e-4)


def test_a_fitted_alphas_splits_off_the_eigenvectors():
    prior = toy(30)
    prior = at_alphas(prior, 0.118 + 0.01 * (gluon(prior)[:, 2] / gluon(prior)[0, 2] - 1))
    new = conversions.to_hessian(prior, 28, prior.error(prior.alphas_mz))
    np.testing.assert_allclose(new.alphas_mz[:-2], 0.118, atol=1e-10)
    total = np.hypot(new.error(gluon(new)), (gluon(new)[-1] - gluon(new)[-2]) / 2)
    np.testing.assert_allclose(total, prior.error(gluon(prior)), rtol=1e-8)


def test_refusals_and_warnings():
    with pytest.raises(PartonfitError, match="share one αs"):
        conversions.to_hessian(toy(), 5, 0.001)
    with pytest.raises(PartonfitError, match=r"one set with αs below 0\.118 and one above"):
        joining.with_alphas_sets(toy(), [toy(), at_alphas(toy(), 0.119)])
    with pytest.raises(PartonfitError, match="at most the 20"):
        joining.combine([toy(), toy(30, name="other")], 25)
    with pytest.raises(PartonfitError, match="no uncertainty"):
        profile(toy().member(0), np.ones((1, 2)), 1)
    with pytest.warns(PartonfitWarning, match="different αs"):
        joining.combine([toy(), at_alphas(toy(), 0.119)])
