from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from toy_data import toy

from partonfit.cards.studies import HyperoptSettings
from partonfit.data import covariance
from partonfit.statistics.combined_data import CombinedData
from partonfit.studies.folds import SCORES, automatic_folds, fold_scores
from partonfit.studies.trials import judged

DATA = toy("A", np.linspace(1, 3, 12), 0.1, (0.2, "ADD", "CORR"))


def test_scores_follow_their_definitions():
    predictions = DATA.central + np.random.default_rng(0).normal(0.3, 0.3, (7, 12))
    best, validation = np.array([4, 0, 2, 5, 1]), np.arange(7.0)
    scores = fold_scores(CombinedData((DATA,)), predictions, best, validation, 1.5)

    own, kept = covariance([DATA]), predictions[best]
    wide, mean = own + np.cov(kept.T), kept.mean(axis=0)

    def chi2(values, matrix=own):
        return (values - DATA.central) @ np.linalg.solve(matrix, values - DATA.central) / 12

    density = stats.multivariate_normal(mean / DATA.central, wide / np.outer(*[DATA.central] * 2))
    expected = {
        "logp": -density.logpdf(np.ones(12)) / 12,
        "chi2p": chi2(mean, wide),
        "chi2": best.mean() + np.mean(sorted(map(chi2, predictions))[:2]) - 2,
        "phi2": np.sqrt(np.mean([chi2(row) for row in kept]) - chi2(mean)),
        "held_out_chi2": chi2(mean),
        "fitted_chi2": 1.5,
        "validation_chi2": best.mean(),
    }
    assert dict(zip(SCORES, scores[0], strict=True)) == pytest.approx(expected)


def test_logp_prefers_bands_of_the_right_size():
    rng = np.random.default_rng(1)
    spread = rng.normal(size=(200, 12))
    mean = DATA.central + rng.choice([-1, 1], 12)
    losses = [
        fold_scores(CombinedData((DATA,)), mean + width * spread, np.arange(200), np.ones(200), 1)[
            0
        ]
        for width in (0.3, 1, 3)
    ]
    assert np.argmin(losses, axis=0)[:2].tolist() == [1, 2]  # chi2p alone rewards any width.


@given(st.lists(st.tuples(st.integers(1, 300), st.sampled_from("ab")), min_size=4, max_size=20))
def test_automatic_folds_share_out_every_process(sizes):
    data = [toy(f"D{i}", np.ones(n), 1, process=process) for i, (n, process) in enumerate(sizes)]
    folds = automatic_folds(data, 4)
    assert all(folds) and sorted(i for fold in folds for i in fold) == list(range(len(data)))
    for process in {process for _, process in sizes}:
        loads = [sum(data[i].ndata for i in fold if data[i].process == process) for fold in folds]
        assert max(loads) - min(loads) <= max(n for n, p in sizes if p == process)
    backwards = automatic_folds(data[::-1], 4)
    assert [sorted(len(data) - 1 - i for i in fold) for fold in backwards] == folds


@pytest.mark.parametrize(
    ("keys", "loss", "failure"),
    [
        ({}, 2, ""),
        ({"fold_statistic": "best_worst"}, 3, ""),
        ({"fold_statistic": "std"}, 1, ""),
        ({"loss": "phi2"}, 0.5, ""),
        ({"threshold": 2.5}, 2, "above 2.5"),
    ],
)
def test_folds_combine_into_a_loss(keys, loss, failure):
    scores = np.broadcast_to([[1.0], [3.0]], (5, 2, len(SCORES)))
    arrays = {"scores": scores, "vetoes": np.full((2, 4), ""), "epochs": np.array(1)}
    trial = judged("trial 1", None, arrays, HyperoptSettings(**keys))
    assert trial.loss.value == pytest.approx(loss)
    assert failure in trial.failure and bool(failure) == bool(trial.failure)
    penalised = judged("", None, arrays, HyperoptSettings(**keys), limit=1.9)
    assert penalised.loss.value == pytest.approx(loss + 10)
    vetoed = judged("", None, arrays | {"vetoes": np.full((2, 4), "x")}, HyperoptSettings(**keys))
    assert vetoed.cost == np.inf and replace(vetoed, failure="").cost == pytest.approx(loss)
