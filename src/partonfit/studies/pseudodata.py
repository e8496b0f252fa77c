"""The truth of a closure test, and the data that experiments would measure if it held."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonfit.cards import Card, load_card
from partonfit.cards.studies import ClosureSettings, ModelTruth
from partonfit.data import SamplingSettings
from partonfit.errors import PartonfitError, warn
from partonfit.methods.settings import ReplicaSettings
from partonfit.models.base import Parameters
from partonfit.models.fixed import FixedForm
from partonfit.models.settings import FormSettings
from partonfit.pdfs.ensemble import XfAt
from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.settings import FITTABLE
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.fitter import build_model
from partonfit.runs.problem import Problem, load_problem
from partonfit.statistics.combined_data import CombinedData


@dataclass(frozen=True, eq=False)
class Truth:
    """What the fits should find."""

    name: str
    predictions: np.ndarray
    """[point]"""
    xf: np.ndarray
    """[14, x] at the fit's Q0, on the export grid, in the evolution basis."""
    parameters: dict[str, float]
    """The true value of each theory parameter that the fits free."""


def find_truth(settings: ClosureSettings, problem: Problem) -> Truth:
    """Predict the problem's data from the truth, with the truth's own theory."""
    if settings.truth is None:
        raise PartonfitError("A closure test needs a truth. Give --truth SET, or closure.truth.")
    own, q0 = problem, problem.theory.settings.q0
    free, true = problem.likelihood.parameters, _true_parameters(settings, problem)
    # The truth's tables are computed at its own settings, and not interpolated.
    exact = {name: true[name] for name in FITTABLE if name in true}
    others = {name: true[name] for name in free.names if name not in exact}
    if settings.theory or exact:
        changes: dict[str, Any] = {
            "theory": settings.theory | exact,
            "fit_alphas": False,
            "theory_errors": None,
        }
        changes["parameters"] = dict.fromkeys(exact)
        own = load_problem(load_card(problem.card, changes), to_fit=False)
        pairs = zip(
            own.likelihood.data.measurements, problem.likelihood.data.measurements, strict=True
        )
        if recut := [a.name for a, b in pairs if not np.array_equal(a.index, b.index)]:
            raise PartonfitError(
                f"closure.theory changes which points of {recut[0]} pass the cuts. Keep the order "
                "and the scheme, or choose the points with cuts.standard false and cuts.rules."
            )
    if isinstance(settings.truth, str):
        pdf = load_set(settings.truth, central_only=True)
        name, predictions = pdf.name, own.predict(pdf, others)
        xf = pdf.at_q0(EXPORT_GRID.nodes, problem.theory.settings)
    else:
        if own.theory.settings.q0 != q0:
            raise PartonfitError("closure.theory changes Q0, so the truth must be a PDF set.")
        card = _card_of(settings.truth, own.card)
        xf_at = _at_start(replace(own, card=card))
        name = f"the model {card.model.kind}"
        predictions = own.likelihood.predict(xf_at(own.likelihood.x), others)
        xf = xf_at(EXPORT_GRID.nodes)
    if not (np.isfinite(predictions).all() and np.isfinite(xf).all()):
        raise PartonfitError(f"closure.truth: {name} gives values that are not finite.")
    return Truth(name, predictions[0], xf[0], true)


def _true_parameters(settings: ClosureSettings, problem: Problem) -> dict[str, float]:
    free = problem.likelihood.parameters
    if twice := settings.theory.keys() & settings.parameters.keys():
        raise PartonfitError(f"closure.theory and closure.parameters both give {min(twice)}.")
    given = {k: settings.theory[k] for k in FITTABLE if k in settings.theory and k in free.priors}
    true = dict(zip(free.names, free.vector(given | settings.parameters).tolist(), strict=True))
    for name, prior in free.priors.items():
        if not prior.low <= true[name] <= prior.high:
            warn(f"The true {name}, {true[name]:g}, lies outside the range that the fits may take.")
    return true


def _card_of(truth: ModelTruth, card: Card) -> Card:
    card = card.model_copy(update={"method": ReplicaSettings()})
    card = load_card(card, {"model": truth.model})
    if not isinstance(card.model, FormSettings):
        raise PartonfitError(
            f"closure.truth: the model {card.model.kind} has no named parameters. Name one member "
            "of a fit, as RUN/3, or a fixed form, as in `{model: {kind: chebyshev}}`."
        )
    return load_card(card, {"model": {"values": truth.parameters}})


def _at_start(problem: Problem) -> XfAt:
    model = build_model(problem.card, problem.likelihood)
    assert isinstance(model, FixedForm)
    return lambda x: model.tabulate(x)(Parameters(model.start[None]))


def ideal(data: CombinedData, truth: np.ndarray, noise: Mapping[str, float]) -> CombinedData:
    """Return data that lie on the truth, without weights, and with errors times their `noise`."""
    exact = replace(data, t0=None).with_values(truth)
    scaled = (replace(m, weight=noise.get(m.name, 1.0) ** -2) for m in exact.measurements)
    return replace(exact, measurements=tuple(scaled))


def draw(source: CombinedData, level: int, seed: int, fits: int) -> np.ndarray:
    """Return [fit, point]. The noise of fit k is replica -k's, which no replica shares."""
    if not level:
        return np.tile(source.central, (fits, 1))
    sampler = source.sampler(SamplingSettings())
    return np.array([sampler.draw(seed, -k) for k in range(1, fits + 1)])
