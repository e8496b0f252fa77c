"""What a card computes, at each stage. None of these repeats a value of the card itself."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np
from toy_runs import stub_report

from partonfit import dump_card
from partonfit.data import covariance, load_data
from partonfit.methods.descent.genetic import mutants
from partonfit.methods.postfit import vetoes
from partonfit.methods.solver import Task
from partonfit.models import build_model
from partonfit.pdfs.rough import rough_protons
from partonfit.runs.fitting import prepare, run_fit
from partonfit.runs.problem import load_problem
from partonfit.runs.scans import best_trials, trial_card
from partonfit.runs.theories import open_theory
from partonfit.studies import hyperopt
from partonfit.studies.closure import run_closure
from partonfit.support.cache import digest

X = np.array([0.01, 0.1, 0.5])


def new_folder():
    return Path(tempfile.mkdtemp(dir=".")) / "run"


def recorded(card):
    """For a key that is only a note in the run's card."""
    return dump_card(card)


def points(card):
    data = load_data(card.data, card.cuts, open_theory(card.theory).conditions)
    return [(m.central, covariance([m]), m.kfactors) for m in data]


def likelihood(card):
    """The χ² and the penalty, with t0 and theory errors."""
    problem = load_problem(card)
    whole = problem.with_covariance(problem.t0(), problem.theory_root())
    xf = rough_protons(whole.x, 1)[0]
    chi2 = whole.chi2(xf)
    assert np.isfinite(chi2)
    return chi2, whole.penalty(-xf)


def freed(card):
    """The χ² at a value inside the theory parameters' ranges, and their priors."""
    whole = load_problem(card).likelihood
    values = {name: 0.7 * p.high + 0.3 * p.low for name, p in whole.parameters.priors.items()}
    return whole.chi2(rough_protons(whole.x, 1)[0], values), repr(whole.parameters.priors)


def model(card):
    """The PDFs and the penalty at a random start, as training sees them, and what it may move."""
    built = build_model(card.model, card.theory, X)
    start = built.draw(np.random.default_rng(0))

    @jax.jit
    def evaluate(trained, fixed):
        xf = built.on_nodes(X, fixed)(trained, jax.random.key(0) if built.stochastic else None)
        return built.span @ xf, built.penalty(trained)

    return jax.device_get(evaluate(*start)), start.trained, getattr(built, "ranges", None)


def brood(card):
    parent = build_model(card.model, card.theory, X).draw(np.random.default_rng(0)).trained
    return jax.device_get(jax.jit(mutants, static_argnums=0)(card.method.genetic, parent, 1, 2))


def trained(card):
    """Two replicas, before any veto."""
    prepare(card, new_folder()).fitter({}).solve([1, 2], store := {})
    return {name: arrays | {"seconds": 0} for name, arrays in store.items()}


def fitted(card):
    fitter = prepare(card, new_folder()).fitter({})
    (result,) = fitter.method.run([fitter.fit({})])
    return result.xf_at(X), result.arrays


def statuses(card):
    """The vetoes of the first `n` replicas."""
    fitter = prepare(card, new_folder()).fitter({})
    fit = fitter.fit({})
    replicas = fitter.method.solve([Task(fit, k + 1) for k in range(card.method.n)])
    return vetoes(fitter.method.postfit(fit, replicas), card.method.vetoes)


def written(card):
    return (
        run_fit(card, new_folder(), stub_report, overwrite=False).set_folder / "run.info"
    ).read_text()


def closure(card):
    study = run_closure(card, new_folder(), id, overwrite=False)
    return study.data, study.summary["spaces"]


def scan(card):
    found = hyperopt.run_scan(card, new_folder(), id, workers=1, overwrite=False)
    return [(trial.loss.value, bool(trial.failure)) for trial in found.trials + found.held_out]


def proposals(card):
    """A scan that trains nothing: a trial's score is a hash of what it would have trained."""

    def score(folds, network, method):
        value = int(digest(network, method), 16) % 1000 / 10 + 1
        return {
            "scores": np.full((2, 2, 7), value),
            "vetoes": np.array([""]),
            "epochs": np.array(0),
        }

    with patch.object(hyperopt, "score_trial", score):
        return scan(card)


def trials(card):
    """The cards that the replicas take in turn."""
    return [trial_card(card, trial).model_dump() for trial in best_trials(card)]


def hashes(card):
    return prepare(card, new_folder()).hashes


OF_A_MEMBER = (likelihood, freed, model, brood, trained, statuses, trials)
"""The effects on which each member of a fit depends."""
