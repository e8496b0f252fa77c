"""What the members of a job depend on: hashed where it is given, and stored where it is found."""

from functools import partial
from importlib.metadata import version
from typing import Any

from partonfit.methods.base import Store
from partonfit.models.base import Model
from partonfit.models.fingerprints import program_digest
from partonfit.runs.datacheck import flag_off_scale
from partonfit.runs.problem import Problem
from partonfit.runs.scans import best_trials
from partonfit.statistics.likelihood import Likelihood
from partonfit.support.cache import digest

_HASHED_ELSEWHERE = ("data", "theory", "t0", "model", "fit_alphas", "parameters", "hyperparameters")
LABELS = ("description", "authors", "set_index")
"""Keys that change the files of a set, but not its members."""
_WITHOUT_EFFECT = (*LABELS, "closure", "hyperopt")


def input_hashes(problem: Problem, model: Model) -> dict[str, str]:
    """Hash all that a member depends on. The number of members and the paths are left out."""
    left_out: Any = dict.fromkeys((*_HASHED_ELSEWHERE, *_WITHOUT_EFFECT), True)
    left_out |= {"method": {"n"}, "theory_errors": {"pdf", "file"}, "drell_yan": {"kfactors"}}
    trials = [trial.values for trial in best_trials(problem.card)]
    return {
        **({"hyperparameters": digest(trials)} if trials else {}),
        "card": digest(problem.card.model_dump_json(exclude=left_out)),
        "model": model.fingerprint,
        "parameters": _parameters_digest(problem.likelihood),
        "version": version("partonfit"),
        **problem.hashes(),
    }


def _parameters_digest(likelihood: Likelihood) -> str:
    """Hash the priors, and the responses by the operations that they perform."""
    parameters, data, program = likelihood.parameters, likelihood.data, None
    if parameters.responses:
        respond = partial(parameters.respond, [(m.name, m.ndata) for m in data.measurements])
        program = program_digest(respond, data.central, parameters.column("default"))
    return digest(repr(parameters.priors), program)


def frozen_likelihood(problem: Problem, store: Store) -> Likelihood:
    """Return the likelihood with the t0 predictions and theory errors that the job first found."""
    if (arrays := store.get("t0")) is None:
        likelihood = problem.likelihood
        for pair in zip(likelihood.data.measurements, likelihood.tables, strict=True):
            flag_off_scale(*pair)
        found = {"t0": problem.t0(), "theory_root": problem.theory_root()}
        store["t0"] = arrays = {name: array for name, array in found.items() if array is not None}
    return problem.with_covariance(arrays["t0"], arrays.get("theory_root"))
