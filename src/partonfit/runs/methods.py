"""From a card's `model` and `method` blocks to the code that they name."""

from partonfit.cards import Card
from partonfit.errors import PartonfitError
from partonfit.inference.likelihood import Likelihood, nodes_of
from partonfit.inference.outcome import Outcome, Store
from partonfit.inference.replicas import fit_replicas
from partonfit.models.base import Model
from partonfit.models.neural import NeuralModel
from partonfit.runs.problem import Problem


def build_model(problem: Problem) -> Model:
    """Return the card's model, if it suits the theory."""
    settings = problem.card.model
    if problem.theory.settings.charm == "perturbative" and settings.basis != "NN31PC":
        if settings.basis != "EVOL" or "t15" in (settings.exponents or {}):
            raise PartonfitError(
                f"model.basis {settings.basis} fits charm, which is perturbative in the "
                f"{problem.theory.label}. Use the basis NN31PC, without t15."
            )
        settings = settings.model_copy(update={"basis": "NN31PC"})
    return NeuralModel(settings, nodes_of(problem.likelihood.all_tables))


def solve(card: Card, model: Model, likelihood: Likelihood, store: Store) -> Outcome:
    """Run the card's method."""
    return fit_replicas(model, likelihood, card.method, card.sampling, card.seed, store)
