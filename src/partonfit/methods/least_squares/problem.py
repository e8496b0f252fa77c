"""A fixed form and a likelihood as a small least-squares problem, which all methods share."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from partonfit.methods.least_squares.objective import Objective, values_at
from partonfit.models.base import Model
from partonfit.models.fixed import FixedForm
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.likelihood import Likelihood, shortfall
from partonfit.statistics.reduced import Reduction, Values
from partonfit.support.cache import Arrays

LANES = 8
"""Vectors of parameters that are evaluated at a time."""
_ACTIVE = 1e-6
"""A constraint point is active if it adds more than this to the loss."""
_EDGE = 1e-6
"""A parameter is at an edge if it is within this share of its range."""


@dataclass(frozen=True, eq=False)
class LeastSquaresProblem:
    """The loss is the likelihood's χ² and penalty, the Gaussian priors and the model's penalty."""

    model: FixedForm
    likelihood: Likelihood
    objective: Objective
    reduction: Reduction

    @classmethod
    def of(
        cls, model: Model, likelihood: Likelihood, reduction: Reduction | None = None
    ) -> "LeastSquaresProblem":
        assert isinstance(model, FixedForm)  # The card admits no network here.
        reduction = reduction or Reduction.of(likelihood, model.span)
        precision = np.append(np.zeros(len(model.names)), 1 / likelihood.parameters.column("sigma"))
        objective = Objective(
            model,
            tuple(reduction.coordinates.x.tolist()),
            reduction.theory,
            jnp.asarray(np.diag(precision)[precision > 0]),
        )
        return cls(model, likelihood, objective, reduction)

    @property
    def names(self) -> list[str]:
        """The model's free parameters, then the theory's."""
        return [*self.model.names, *self.likelihood.parameters.names]

    @property
    def start(self) -> np.ndarray:
        return np.append(self.model.start, self.likelihood.parameters.column("default"))

    @cached_property
    def ranges(self) -> np.ndarray:
        """[parameter, (low, high)]"""
        ends = [self.likelihood.parameters.column(end) for end in ("low", "high")]
        return np.vstack([self.model.ranges, np.column_stack(ends)])

    @property
    def widths(self) -> np.ndarray:
        return self.ranges[:, 1] - self.ranges[:, 0]

    def split(self, thetas: np.ndarray) -> list[np.ndarray]:
        """Divide thetas[..., parameter] into the model's and the theory's."""
        return np.split(thetas, [len(self.model.names)], axis=-1)

    def with_data(self, data: CombinedData) -> "LeastSquaresProblem":
        """Swap in data that differ in their central values alone."""
        return replace(self, likelihood=replace(self.likelihood, data=data))

    def project(self, data: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the target [row] of data[point] and of the priors' means[theory parameter], and
        the χ² that no parameter changes."""
        target, constant = self.reduction.project(self.likelihood.data.whiten(data))
        priors = self.split(np.asarray(self.objective.priors))[1] @ means
        return np.append(target, priors), constant

    @cached_property
    def central(self) -> tuple[np.ndarray, float]:
        """`project` of the likelihood's own data."""
        return self.project(self.likelihood.data.central, self.likelihood.parameters.means())

    def values(self, thetas: np.ndarray) -> Any:
        """Return the `Values` of thetas[member, parameter], as NumPy arrays."""
        rows = np.resize(np.arange(len(thetas)), (-(-len(thetas) // LANES), LANES))
        batches = [values_at(self.objective, thetas[row]) for row in rows]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(thetas)], *batches)

    def losses(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return the χ² [member], and the rest of the loss [member]."""
        target, constant = self.central
        rows = self.reduction.basis.shape[1]
        data, priors = np.split((values.whitened - target) ** 2, [rows], axis=-1)
        return data.sum(axis=-1) + constant, priors.sum(axis=-1) + shortfall(values.constraints)

    def predictions(self, values: Values) -> np.ndarray:
        """Return [member, point]."""
        return self.reduction.predictions(values)

    def at_edge(self, theta: np.ndarray) -> np.ndarray:
        """Return the mask of the parameters that lie at an end of their range."""
        return abs(theta[:, None] - self.ranges).min(axis=1) <= _EDGE * self.widths

    def findings(self, best: np.ndarray, thetas: np.ndarray) -> tuple[Arrays, dict[str, Any]]:
        """Return what all methods report of the minimum and of the members' parameters."""
        values, likelihood = self.values(best[None]), self.likelihood
        chi2, penalty = self.losses(values)
        owners = likelihood.constraint_owners[likelihood.constraint_sides[0]]
        active = owners[values.constraints[0, : len(owners)] < -np.sqrt(_ACTIVE)]
        arrays = {
            "parameter_names": np.array(self.names),
            "parameter_ranges": self.ranges,
            "best_parameters": best,
            "parameters": thetas,
        }
        if derived := self.model.derived(self.split(np.vstack([best, thetas]))[0]):
            table = np.column_stack(list(derived.values()))
            arrays |= {"derived_names": np.array(list(derived)), "best_derived": table[0]}
            arrays["derived"] = table[1:]
        return arrays, {
            "free_parameters": len(best),
            "minimum_chi2": float(chi2[0]),
            "penalty": float(penalty[0]),
            "active_constraints": dict(Counter(likelihood.constraints[i].name for i in active)),
            "parameters_at_edge": np.array(self.names)[self.at_edge(best)].tolist(),
        }
