"""What the members of a job depend on: hashed where it is given, and stored where it is found."""

from importlib.metadata import version
from typing import Any

from partonfit.cache import digest
from partonfit.inference.alphas import centred
from partonfit.inference.likelihood import Likelihood
from partonfit.inference.outcome import Store
from partonfit.inference.settings import ReplicaSettings
from partonfit.models.settings import FormSettings
from partonfit.runs.datacheck import flag_off_scale
from partonfit.runs.methods import build_model, model_files
from partonfit.runs.problem import Problem


def input_hashes(problem: Problem) -> dict[str, str]:
    """Hash all that a member depends on. The number of members and the paths are left out."""
    left_out: Any = dict.fromkeys(("description", "data", "theory", "t0"), True)
    left_out |= {"closure": True, "hyperopt": True}
    left_out["method"] = {"n"}
    left_out["model"] = {"pdf"}
    left_out["theory_errors"] = {"pdf"} if problem.card.theory_errors else True
    left_out |= {} if problem.card.fit_alphas else {"fit_alphas": True}
    card = digest(problem.card.model_dump_json(exclude=left_out))
    model = digest(model_files(problem.card))
    return {"card": card, "model": model, "version": version("partonfit"), **problem.hashes()}


def frozen_likelihood(problem: Problem, store: Store) -> Likelihood:
    """Return the likelihood of the fit, with all that the job first found and then keeps."""
    return centred_for(problem, frozen_covariance(problem, store), store)


def centred_for(problem: Problem, likelihood: Likelihood, store: Store) -> Likelihood:
    """Expand a likelihood in αs, if the card fits that beside a network."""
    card = problem.card
    if not card.fit_alphas or isinstance(card.model, FormSettings):
        return likelihood
    assert isinstance(card.method, ReplicaSettings)
    return centred(build_model(problem), likelihood, card.method, card.seed, store)


def frozen_covariance(problem: Problem, store: Store) -> Likelihood:
    """Return the likelihood with the t0 predictions and theory errors that the job first found."""
    if (arrays := store.get("t0")) is None:
        for pair in zip(problem.likelihood.measurements, problem.likelihood.tables, strict=True):
            flag_off_scale(*pair)
        arrays = {"t0": problem.t0()}
        if problem.theory_errors:
            arrays["theory_root"] = problem.theory_root()
        store["t0"] = arrays
    if problem.theory_errors:
        problem = problem.with_theory_root(arrays["theory_root"])
    return problem.with_t0(arrays["t0"])
