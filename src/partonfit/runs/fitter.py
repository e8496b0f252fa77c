"""From a card's `model` and `method` to the one object that makes fits, parts and closure fits."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partonfit import models
from partonfit.cards import Card
from partonfit.data import SamplingSettings
from partonfit.errors import PartonfitError, PartonfitWarning, warn
from partonfit.methods.base import Fit, Method, Store
from partonfit.methods.bayesian.analytic import fit_analytic
from partonfit.methods.descent.solver import DescentSolver
from partonfit.methods.least_squares.hessian import fit_hessian
from partonfit.methods.least_squares.method import FixedFormMethod
from partonfit.methods.least_squares.solver import LeastSquaresSolver
from partonfit.methods.mixed_replicas import MixedMonteCarlo
from partonfit.methods.pairings import too_many_weights
from partonfit.methods.randomised_map.solver import RandomisedMapSolver
from partonfit.methods.replicas import MonteCarlo
from partonfit.methods.settings import (
    AnalyticSettings,
    HessianSettings,
    MonteCarloSettings,
    NestedSettings,
    RandomisedMapSettings,
    ReplicaSettings,
)
from partonfit.methods.solver import Task
from partonfit.models.base import Model
from partonfit.models.build import parton_model
from partonfit.models.custom_network import CustomNetwork
from partonfit.models.fixed import FixedForm
from partonfit.runs.scans import best_trials, check_trials, trial_card
from partonfit.runs.theories import open_theory
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.predictor import is_linear
from partonfit.support.cache import Arrays

_LIVE_PER_PARAMETER = 8


@dataclass(eq=False)
class Fitter:
    """A card's method, for one model and likelihood. It can be sent to a cluster's workers."""

    card: Card
    model: Model
    likelihood: Likelihood
    calibration: Arrays | None = None

    def __post_init__(self) -> None:
        self._trials = best_trials(self.card)  # A cluster's workers need not find the scan.
        self._trial_cards = [trial_card(self.card, trial) for trial in self._trials]

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the compiled programs."""
        return {name: value for name, value in vars(self).items() if name != "method"}

    @cached_property
    def method(self) -> Method:
        shared = self.model, self.likelihood
        match settings := self.card.method:
            case ReplicaSettings() if self._trials:
                records = [{"name": t.name, "loss": t.loss, **t.values} for t in self._trials]
                return MixedMonteCarlo([*map(self._trial_solver, self._trial_cards)], records)
            case ReplicaSettings():
                kind = LeastSquaresSolver if isinstance(self.model, FixedForm) else DescentSolver
                sampling = self.card.sampling
                method = MonteCarlo(kind(*shared, settings.resolved(sampling), sampling))
                method.solver.calibration = self.calibration or {}
                return method
            case RandomisedMapSettings():
                sampling, calibration = self.card.sampling, self.calibration or {}
                return MonteCarlo(RandomisedMapSolver(*shared, settings, sampling, calibration))
            case HessianSettings():
                return FixedFormMethod(fit_hessian, *shared, settings)
            case AnalyticSettings():
                return FixedFormMethod(fit_analytic, *shared, settings)
            case NestedSettings():
                from partonfit.methods.bayesian.nested import fit_nested  # It is slow to import.

                return FixedFormMethod(fit_nested, *shared, settings)

    def _trial_solver(self, card: Card) -> DescentSolver:
        assert isinstance(card.method, ReplicaSettings)
        model, settings = build_model(card, self.likelihood), card.method.resolved(card.sampling)
        return DescentSolver(
            model, self.likelihood, settings, card.sampling, self.calibration or {}
        )

    def calibrate(self, store: Store) -> "Fitter":
        """Find what all replicas take as given, unless the store has it. Return this fitter."""
        if isinstance(self.method, MonteCarlo):
            solver = self.method.solver
            solver.calibration = store.get("calibration") or solver.calibrate(self.fit({}))
            self.calibration = solver.calibration
            if self.calibration and store.get("calibration") is None:
                store["calibration"] = self.calibration
        return self

    def fit(self, store: Store, **more: Any) -> Fit:
        """Return the fit of the likelihood's own data."""
        return Fit(self.likelihood.data, self.card.seed, store, **more)

    def solve(self, numbers: Sequence[int], store: Store) -> None:
        """Put the numbered replicas into the store, unless they are there."""
        assert isinstance(self.method, MonteCarlo)
        fit = self.fit(store)
        self.method.solve([Task(fit, number) for number in numbers])


def check_model(card: Card) -> None:
    """Refuse, before any table is built, a model that is faulty or does not suit the theory."""
    check_trials(card)
    with warnings.catch_warnings(action="ignore", category=PartonfitWarning):
        model = parton_model(card.model, open_theory(card.theory).settings, np.zeros(0))
    if isinstance(model, CustomNetwork):
        if excess := too_many_weights(getattr(card.method, "n", 0), model.weight_count):
            raise PartonfitError(f"{excess}.")
    elif isinstance(model, FixedForm) and isinstance(method := card.method, NestedSettings):
        least = _LIVE_PER_PARAMETER * len(model.names)
        if method.live < least:
            raise PartonfitError(
                f"method.live is {method.live}, but {len(model.names)} parameters need at least "
                f"{least} live points. Raise it, or free fewer parameters."
            )


def build_model(card: Card, likelihood: Likelihood) -> Model:
    """Return the card's model, if it suits the data and the method. Point out idle keys."""
    model = models.build_model(card.model, likelihood.theory, likelihood.nodes)
    method, usual = card.method, SamplingSettings(faithful=card.sampling.faithful)
    if isinstance(method, AnalyticSettings):
        _require_quadratic(card, likelihood)
    if isinstance(model, FixedForm):
        if not isinstance(method, MonteCarloSettings) and card.sampling != usual:
            warn(f"The method {method.kind} draws no pseudodata, so sampling has no effect on it.")
        if clash := set(model.names) & set(likelihood.parameters.names):
            raise PartonfitError(f"The model has a parameter {min(clash)} too. Rename one of them.")
    return model


def _require_quadratic(card: Card, likelihood: Likelihood) -> None:
    pairs = zip(likelihood.data.names, likelihood.tables, strict=True)
    nonlinear = [name for name, table in pairs if not is_linear(table)]
    faults = [f"remove {', '.join(nonlinear)} (ratios or hadronic data)"] * bool(nonlinear)
    faults += [f"set {key} to []" for key in ("positivity", "integrability") if getattr(card, key)]
    if faults:
        raise PartonfitError(
            f"The method analytic needs a χ² that is quadratic in the PDFs: "
            f"{' and '.join(faults)}, or use the method nested."
        )
