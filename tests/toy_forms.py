"""Small likelihoods with random tables, for the methods of fixed forms."""

from types import SimpleNamespace

import numpy as np
import toy_data
import toy_pdfs
from scipy import stats

from partonfit.data import covariance
from partonfit.methods.base import Fit
from partonfit.methods.least_squares.method import FixedFormMethod
from partonfit.models.base import Parameters, stack
from partonfit.models.linear import LinearModel
from partonfit.models.settings import LinearSettings
from partonfit.qcd.settings import TheorySettings
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.likelihood import Constraint, Likelihood
from partonfit.theory.fktable import FKTable, Kernel

X = np.geomspace(1e-3, 0.7, 8)
FLAVOURS = np.array([1, 2, 3, 4, 9, 10])


def linear_model(components=4, **settings):
    settings = LinearSettings(pdf="toy", components=components, **settings)
    return LinearModel(settings, toy_pdfs.toy(), TheorySettings())


def predictions(model, tables, thetas):
    """From the full tables, without any code of the methods."""
    members = stack([thetas]) if isinstance(thetas, dict) else np.atleast_2d(thetas)
    return toy_data.predict(tables, lambda x: model.tabulate(x)(Parameters(members)))


def pseudodata(likelihood, truth, seed):
    """Replace the data by `truth` plus noise, and keep the covariance."""
    rng, values = np.random.default_rng(seed), truth.copy()
    for block in likelihood.data.blocks:
        values[block.points] += block.cholesky @ rng.standard_normal(len(block.points))
    return likelihood.with_data(values)


def likelihood_of(model, theta, curved=False):
    """Data around the model at `theta`. `curved` adds a ratio, a hadronic set and constraints."""
    rng = np.random.default_rng(1)

    def kernel(bins, hadrons=1):
        return Kernel(X, FLAVOURS, rng.random((bins, *(len(FLAVOURS), len(X)) * hadrons)) ** 8)

    tables = [FKTable((kernel(70),)), FKTable((kernel(40),))]
    tables += [FKTable((kernel(9), kernel(9)), "RATIO"), FKTable((kernel(6, 2),))] * curved
    truths = [predictions(model, [table], theta)[0] for table in tables]
    measurements = tuple(
        toy_data.toy(
            f"SET{i}", t, 0.004 * t, (0.005 * t, "ADD", "SHARED" if i % 2 == 0 else "CORR")
        )
        for i, t in enumerate(truths)
    )
    constraints = ()
    if curved:  # Both pull a little against the truth.
        a, b = kernel(3), kernel(3)
        ratio = predictions(model, [FKTable((a, b), "RATIO")], theta)[0]
        weights = a.weights - (ratio * [1.01, 0.9, 0.5])[:, None, None] * b.weights
        constraints = (
            Constraint("POS", FKTable((Kernel(X, FLAVOURS, weights),)), 1e4, True),
            Constraint("INTEG", FKTable((Kernel(X, FLAVOURS, weights[1:2]),)), 1.0, False),
        )
    likelihood = Likelihood(CombinedData(measurements), tuple(tables), constraints)
    return pseudodata(likelihood, np.concatenate(truths), 2)


def explore(method, problem, settings, store=None):
    """Run `fit_hessian`, `fit_nested` or `fit_analytic` with the seed 1, and return its result."""
    fit = Fit(problem.likelihood.data, 1, store or {})
    return FixedFormMethod(method, problem.model, problem.likelihood, settings).run([fit])[0]


def exact_posterior(model, likelihood):
    """The textbook formulas for a linear model, with a dense inverse covariance."""
    size = len(model.names)
    offset, *units = predictions(model, likelihood.tables, np.eye(size + 1)[:, 1:])
    design, inverse = (
        (units - offset).T,
        np.linalg.inv(covariance(likelihood.data.measurements, likelihood.data.t0)),
    )
    spread = np.linalg.inv(design.T @ inverse @ design)
    mean = spread @ design.T @ inverse @ (likelihood.data.central - offset)
    residuals = likelihood.data.central - offset - design @ mean
    occam = (
        np.linalg.slogdet(2 * np.pi * spread)[1] / 2 - np.log(np.ptp(model.ranges, axis=1)).sum()
    )
    return SimpleNamespace(
        mean=mean, covariance=spread, log_z=occam - residuals @ inverse @ residuals / 2
    )


def assert_gaussian(samples, exact):
    """Test the mean and the whole covariance at 99.9%. Return their χ² per degree of freedom."""
    z = np.linalg.solve(np.linalg.cholesky(exact.covariance), (samples - exact.mean).T)
    size, n = z.shape
    chi2 = np.array(
        [n * (z.mean(axis=1) ** 2).sum(), n * ((np.cov(z) - np.eye(size)) ** 2).sum() / 2]
    )
    freedom = np.array([size, size * (size + 1) / 2])
    assert (chi2 < stats.chi2.ppf(0.999, freedom)).all(), chi2 / freedom
    return chi2 / freedom
