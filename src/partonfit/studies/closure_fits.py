"""Fits of one card to many vectors of data, with one set-up and one compilation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partonfit.cache import Arrays
from partonfit.cards import Card
from partonfit.inference.likelihood import Likelihood, distinct_nodes, predict, read_from
from partonfit.inference.outcome import Outcome, with_mean
from partonfit.inference.replicas import ReplicaFit, Workshop, complete, outcome_of
from partonfit.inference.settings import ReplicaSettings
from partonfit.inference.squares import Squares
from partonfit.models.base import Model, Parameters, stack
from partonfit.models.fixed import FixedForm
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.methods import solve_fixed
from partonfit.studies.pseudodata import with_data
from partonfit.theory.fktable import FKTable

_GROUP_REPLICAS = 400
"""Networks trained between two checkpoints: enough that idle lanes at the end cost little."""


@dataclass(frozen=True, eq=False)
class Setup:
    """All that the fits of a study share. What is built from it is kept for the next group."""

    card: Card
    model: Model
    likelihood: Likelihood
    """With the t0 covariance, which no fit's data change."""
    tables: tuple[FKTable, ...]
    """All that is predicted: the fitted data, then the held-out."""

    @property
    def group_size(self) -> int:
        """Fits that are best run together."""
        if isinstance(self.model, FixedForm):
            return 1
        return -(-_GROUP_REPLICAS // self.replicas.n)

    @property
    def replicas(self) -> ReplicaSettings:
        assert isinstance(self.card.method, ReplicaSettings)
        return self.card.method.resolved(self.card.sampling)

    @cached_property
    def x(self) -> np.ndarray:
        return distinct_nodes(self.tables, EXPORT_GRID.nodes)

    @cached_property
    def tabulated(self) -> Callable[[Parameters], np.ndarray]:
        return self.model.tabulate(self.x)

    @cached_property
    def squares(self) -> Squares:
        assert isinstance(self.model, FixedForm)
        return Squares.of(self.model, self.likelihood)

    @cached_property
    def workshop(self) -> Workshop:
        return Workshop(self.model, self.likelihood, self.replicas)


def fit_group(setup: Setup, data: np.ndarray, seeds: Sequence[int]) -> list[Arrays]:
    """Fit each of data[fit, point] with its seed. A fit does not depend on the others."""
    card, likelihoods = setup.card, [with_data(setup.likelihood, values) for values in data]
    if isinstance(setup.model, FixedForm):
        outcomes = [
            solve_fixed(card.model_copy(update={"seed": seed}), setup.squares.with_data(own), {})
            for own, seed in zip(likelihoods, seeds, strict=True)
        ]
        return [_record(setup, o, Parameters(o.arrays["parameters"])) for o in outcomes]

    fits = [ReplicaFit(own, card.sampling, k) for own, k in zip(likelihoods, seeds, strict=True)]
    complete(setup.workshop, fits)
    records = []
    for fit in fits:
        members = [member.parameters for member in fit.members(setup.replicas.n)]
        outcome = outcome_of(fit, setup.model, len(members))
        records.append(_record(setup, outcome, stack([members[0], *members])))
    return records


def _record(setup: Setup, outcome: Outcome, parameters: Parameters) -> Arrays:
    """Keep what a study needs of one fit. Member 0 of replicas is their mean."""
    xf = setup.tabulated(parameters)
    if outcome.rule.kind == "replicas":
        xf = with_mean(xf[1:])
    xf_at = read_from(setup.x, xf)

    record = {
        "predictions": predict(setup.tables, xf_at, outcome.arrays.get("alphas")),
        "xf": xf_at(EXPORT_GRID.nodes).astype(np.float32),
        "error_type": np.array(outcome.rule.kind),
        "epochs": np.array(outcome.summary.get("replica_epochs", 0)),
        "vetoed": np.array(sum(outcome.summary.get("vetoes", {}).values())),
    }
    return record | {k: v for k, v in outcome.arrays.items() if k in ("parameters", "alphas")}
