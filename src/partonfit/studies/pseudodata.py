"""The truth of a closure test, and the data that experiments would measure if it held."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from partonfit.cards import Card, load_card
from partonfit.cards.studies import ClosureSettings, ModelTruth
from partonfit.data import SamplingSettings
from partonfit.errors import PartonfitError
from partonfit.methods.settings import ReplicaSettings
from partonfit.models.base import Parameters
from partonfit.models.fixed import FixedForm
from partonfit.models.settings import FormSettings
from partonfit.pdfs.ensemble import XfAt
from partonfit.pdfs.lhapdf import load_set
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
    if settings.theory or problem.card.fit_alphas:
        changes = {"theory": settings.theory, "fit_alphas": False, "theory_errors": None}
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
        name, predictions = pdf.name, own.predict(pdf)
        xf = pdf.at_q0(EXPORT_GRID.nodes, problem.theory.settings)
    else:
        if own.theory.settings.q0 != q0:
            raise PartonfitError("closure.theory changes Q0, so the truth must be a PDF set.")
        card = _card_of(settings.truth, own.card)
        xf_at = _at_start(replace(own, card=card))
        name = f"the model {card.model.kind}"
        predictions = own.likelihood.predict(xf_at(own.likelihood.x))
        xf = xf_at(EXPORT_GRID.nodes)
    if not (np.isfinite(predictions).all() and np.isfinite(xf).all()):
        raise PartonfitError(f"closure.truth: {name} gives values that are not finite.")
    true = {key: getattr(own.theory.settings, key) for key in problem.likelihood.parameters.names}
    return Truth(name, predictions[0], xf[0], true)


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
