"""Replicas of a linear fit, solved by the textbook formula, must scatter as their mean errs."""

import numpy as np
import pytest
from toy_data import toy

from partonfit import PartonfitWarning, load_card, presets
from partonfit.data import SamplingSettings
from partonfit.methods.descent.splits import split_for
from partonfit.methods.settings import ReplicaSettings
from partonfit.statistics.combined_data import CombinedData

X = np.linspace(-1, 1, 240)
DESIGN = np.polynomial.legendre.legvander(X, 3)


def problem(correlated):
    """The data lie on the truth, 10. A correlated shift imitates one parameter."""
    shift = (correlated * X, "ADD", "CORR")
    return CombinedData((toy("A", np.full(len(X), 10.0), np.ones(len(X)), shift),))


def split_of(data, sampling, **method):
    settings = ReplicaSettings(**method).resolved(sampling)
    return split_for(settings, data)


def variance_ratios(faithful, correlated=0.0, **method):
    """Return each parameter's variance over replicas, over that of the best fit to all points."""
    data, sampling = problem(correlated), SamplingSettings(faithful=faithful)
    split = split_of(data, sampling, **method)
    draw, rng, found = split.sampler(data, sampling).draw, np.random.default_rng(0), []
    cholesky = data.blocks[0].cholesky
    for k in range(800):
        # Each replica has experiments of its own, and is measured from the fit to their data.
        noise = cholesky @ rng.normal(size=len(X))
        columns = np.column_stack([DESIGN, draw(1, k) - 10 + noise])
        rows = split.sides(0, split.mask(1, k), split.prepare(0, columns))[0]
        own = np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
        found.append(own - np.linalg.lstsq(*map(data.whiten, (DESIGN, noise)))[0])
    whitened = data.whiten(DESIGN)
    return np.var(found, axis=0) / np.diag(np.linalg.inv(whitened.T @ whitened))


@pytest.mark.parametrize(
    "case",
    [
        {"correlated": 0.5},
        {"fraction": 0.75},
        {"split": "points", "fraction": 0.6},
        {"split": "points", "correlated": 0.5},
    ],
    ids=str,
)
def test_faithful_replicas_have_the_variance_of_the_best_fit(case):
    np.testing.assert_allclose(variance_ratios(True, **case), 1, atol=0.2)


def test_nnpdfs_noise_gives_five_thirds_of_that_variance():
    np.testing.assert_allclose(variance_ratios(False), 5 / 3, rtol=0.2)


def test_the_mirrored_side_has_the_opposite_noise():
    data, sampling = problem(0.5), SamplingSettings(faithful=True)
    split = split_of(data, sampling)
    training, validation = split.targets(split.sampler(data, sampling).draw(1, 1), data.central)
    np.testing.assert_array_equal(training, data.sampler(SamplingSettings()).draw(1, 1))
    np.testing.assert_allclose(training + validation, 20)


def test_no_noise_is_small_enough_for_less_than_half_of_the_data():
    data, sampling = problem(0), SamplingSettings(faithful=True)
    with pytest.warns(PartonfitWarning, match="less than half"):
        split_of(data, sampling, fraction=0.3).sampler(data, sampling)


def test_presets_are_faithful_and_cards_that_inherit_nothing_keep_nnpdfs_noise():
    assert [name for name in presets() if not load_card(name).sampling.faithful] == ["nnpdf10"]
    assert load_card({"seed": 2}).sampling.faithful
    plain = load_card({"extends": None, "data": ["HERA_CC_318GEV_EM-SIGMARED"]})
    method = plain.method.resolved(plain.sampling)
    assert (plain.sampling.faithful, method.split, method.fraction) == (False, "diagonal", 0.75)
