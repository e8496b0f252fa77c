"""From a card's `model` and `method` blocks to the code that they name."""

import time
import warnings
from dataclasses import replace
from pathlib import Path

from partonfit import models
from partonfit.cards import Card
from partonfit.data import SamplingSettings
from partonfit.errors import PartonfitError, PartonfitWarning, warn
from partonfit.inference.analytic import fit_analytic
from partonfit.inference.fixed_replicas import fit_fixed_replicas
from partonfit.inference.hessian import fit_hessian
from partonfit.inference.likelihood import Likelihood, nodes_of
from partonfit.inference.outcome import Outcome, Store, Supply
from partonfit.inference.pairings import too_many_weights
from partonfit.inference.predictor import is_linear
from partonfit.inference.replicas import fit_replicas
from partonfit.inference.settings import (
    AnalyticSettings,
    HessianSettings,
    NestedSettings,
    ReplicaSettings,
)
from partonfit.inference.squares import Squares
from partonfit.models.base import Model
from partonfit.models.custom_network import CustomNetwork
from partonfit.models.fixed import FixedForm
from partonfit.models.settings import CustomNetworkSettings, CustomSettings, LinearSettings
from partonfit.pdfs.lhapdf import set_files
from partonfit.runs.problem import Problem
from partonfit.runs.theories import open_theory
from partonfit.user_code import source_file

_LIVE_PER_PARAMETER = 8


def model_files(card: Card) -> list[Path]:
    """List the files that the card's model is made from."""
    if isinstance(card.model, CustomSettings | CustomNetworkSettings):
        return [source_file(card.model.kind, "model.kind")]
    return set_files(card.model.pdf) if isinstance(card.model, LinearSettings) else []


def check_model(card: Card) -> None:
    """Refuse, before any table is built, a model that is faulty or does not suit the theory."""
    with warnings.catch_warnings(action="ignore", category=PartonfitWarning):
        build_model(Problem(card, open_theory(card.theory), Likelihood(()), (), ()))


def build_model(problem: Problem) -> Model:
    """Return the card's model, if it suits the theory, the data and the method."""
    card, nodes = problem.card, nodes_of(problem.likelihood.all_tables)
    model = models.build_model(card.model, problem.theory.settings, nodes)
    if isinstance(model, FixedForm):
        _check_method(card, model, problem.likelihood)
    elif isinstance(model, CustomNetwork):
        assert isinstance(card.method, ReplicaSettings)  # The card admits no other for a network.
        if excess := too_many_weights(card.method.n, model.weight_count):
            raise PartonfitError(f"{excess}.")
    return model


def _check_method(card: Card, form: FixedForm, likelihood: Likelihood) -> None:
    """Refuse what only the loaded problem shows to be senseless, and point out idle keys."""
    usual = SamplingSettings(faithful=card.sampling.faithful)
    method, least = card.method, _LIVE_PER_PARAMETER * len(form.names)
    if isinstance(method, NestedSettings) and method.live < least:
        raise PartonfitError(
            f"method.live is {method.live}, but {len(form.names)} parameters need at least "
            f"{least} live points. Raise it, or free fewer parameters."
        )
    if isinstance(method, AnalyticSettings):
        pairs = zip(likelihood.measurements, likelihood.tables, strict=True)
        curved = [m.name for m, table in pairs if not is_linear(table)]
        faults = [f"remove {', '.join(curved)} (ratios or hadronic data)"] * bool(curved)
        faults += [
            f"set {key} to []" for key in ("positivity", "integrability") if getattr(card, key)
        ]
        if faults:
            raise PartonfitError(
                f"The method analytic needs a χ² that is quadratic in the PDFs: "
                f"{' and '.join(faults)}, or use the method nested."
            )
    if any(spec.frac not in (None, 1) for spec in card.data):
        warn("A fixed form is fitted to all points, so the datasets' frac has no effect.")
    if not isinstance(method, ReplicaSettings) and card.sampling != usual:
        warn(f"The method {method.kind} draws no pseudodata, so sampling has no effect on it.")


def solve(
    card: Card, model: Model, likelihood: Likelihood, store: Store, supply: Supply | None = None
) -> Outcome:
    """Run the card's method."""
    if isinstance(model, FixedForm):
        return solve_fixed(card, Squares.of(model, likelihood), store, supply)
    assert isinstance(card.method, ReplicaSettings)  # The card admits no other for a network.
    return fit_replicas(model, likelihood, card.method, card.sampling, card.seed, store, supply)


def solve_fixed(
    card: Card, squares: Squares, store: Store, supply: Supply | None = None
) -> Outcome:
    """Run the card's method on a fixed form. Calls that share an objective compile once."""
    start = time.perf_counter()
    match method := card.method:
        case ReplicaSettings():
            outcome = fit_fixed_replicas(squares, method, card.sampling, card.seed, store, supply)
        case HessianSettings():
            outcome = fit_hessian(squares, method, card.seed, store)
        case NestedSettings():
            from partonfit.inference.nested import fit_nested  # blackjax is slow to import.

            outcome = fit_nested(squares, method, card.seed, store)
        case AnalyticSettings():
            outcome = fit_analytic(squares, method, card.seed)
    return replace(outcome, summary=outcome.summary | {"seconds": time.perf_counter() - start})
