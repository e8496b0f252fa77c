"""The likelihood and the posterior of a card, for a user's own Python."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import partonfit.support.accelerator  # noqa: F401 (the user's JAX must have float64)
from partonfit.api.sources import Overrides, run_of
from partonfit.cards import Card, CardSource, load_card, presets
from partonfit.errors import PartonfitError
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
    from partonfit.methods.posterior import Posterior
    from partonfit.models import build_model
    from partonfit.models.settings import FormSettings

    checked, run = _opened(card, overrides)
    if not isinstance(checked.model, FormSettings):
        raise PartonfitError(
            f"The model {checked.model.kind} is a network, whose weights have no prior. Use a "
            "fixed form, as in dis-chebyshev, or your own model with `partonfit.likelihood`."
        )
    frozen = _frozen(checked, run)
    return Posterior(build_model(checked.model, frozen.theory, frozen.nodes), frozen, checked.seed)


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
