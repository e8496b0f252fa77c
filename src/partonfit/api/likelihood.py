"""The likelihood and the posterior of a card, for a user's own Python."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import partonfit.support.accelerator  # noqa: F401 (the user's JAX must have float64)
from partonfit.api.sources import Overrides, run_of
from partonfit.cards import Card, CardSource, load_card, presets
from partonfit.data import SamplingSettings
from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit
from partonfit.methods.settings import RandomisedMapSettings
from partonfit.models.settings import FormSettings
from partonfit.runs.problem import load_problem
from partonfit.runs.result import Run
from partonfit.statistics.likelihood import Likelihood
from partonfit.studies.cards import plain_card

if TYPE_CHECKING:
    from partonfit.methods.posterior import Posterior


def likelihood(card: CardSource | Run = "dis", *, overrides: Overrides = ()) -> Likelihood:
    """Return the exact likelihood of a card or a run, for NumPy or JAX.

    Its covariance is the fit's, and is frozen. t0 comes from the run, or from the card's t0 set,
    or else from the quick fits that a fit of the card would make.
    """
    return _frozen(*_opened(card, overrides))


def posterior(
    card: CardSource | Run = "dis-chebyshev", *, overrides: Overrides = ()
) -> "Posterior":
    """Return the posterior of the model and the theory parameters of a card or a run."""
    from partonfit.methods.posterior import FormPosterior, NetworkPosterior
    from partonfit.methods.randomised_map.solver import RandomisedMapSolver
    from partonfit.methods.replicas import MonteCarlo
    from partonfit.methods.solver import Task
    from partonfit.models import build_model

    checked, run = _opened(card, overrides)
    is_form = isinstance(checked.model, FormSettings)
    if not is_form:  # This checks that the network has no regulator but its prior.
        checked = load_card(checked, {"method.kind": "randomised_map"})
    frozen = _frozen(checked, run)
    model = build_model(checked.model, frozen.theory, frozen.nodes)
    if is_form:
        return FormPosterior(model, frozen, checked.seed)
    assert isinstance(checked.method, RandomisedMapSettings)
    solver = RandomisedMapSolver(model, frozen, checked.method, SamplingSettings(noise=False))
    solver.calibration = solver.calibrate(fit := Fit(frozen.data, checked.seed))
    (first,) = MonteCarlo(solver).solve([Task(fit, 1)])
    return NetworkPosterior(model, frozen, float(solver.calibration["width"]), first)


def _opened(source: CardSource | Run, overrides: Overrides) -> tuple[Card, Run | None]:
    is_path = isinstance(source, Path) or (isinstance(source, str) and source not in presets())
    run = run_of(source) if is_path or isinstance(source, Run) else None  # type: ignore[arg-type]
    return plain_card(load_card(run.folder if run else source, overrides)), run  # type: ignore[arg-type]


def _frozen(card: Card, run: Run | None) -> Likelihood:
    problem = load_problem(card)
    keys = ("data", "cuts", "theory", "drell_yan", "theory_errors", "t0")
    if run is None or any(getattr(card, key) != getattr(run.card, key) for key in keys):
        return problem.with_covariance(problem.t0(), problem.theory_root())
    fitted = run.likelihood(t0=True)
    if not np.array_equal(fitted.central, problem.likelihood.data.central):
        raise PartonfitError(
            f"The data that the card of {run.folder} names have changed since its fit. Restore "
            "them, or name its card.yaml in place of the run."
        )
    return problem.with_covariance(fitted.t0, fitted.theory_root)
