"""A model with its likelihood and its prior, as one function for any sampler."""

from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit, with_mean
from partonfit.methods.least_squares.minimiser import best_fit
from partonfit.methods.least_squares.objective import slopes_at
from partonfit.methods.least_squares.problem import LANES, LeastSquaresProblem
from partonfit.models.base import Model, Parameters
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.export import export
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.statistics.likelihood import Likelihood

_INSIDE = 1e-6
"""The start keeps this share of each range away from its ends."""


class Posterior:
    """The vector `theta` holds the model's free parameters, and then the theory's."""

    def __init__(self, model: Model, likelihood: Likelihood, seed: int) -> None:
        self.likelihood, self._model, self._seed = likelihood, model, seed
        self._problem = LeastSquaresProblem.of(model, likelihood)
        self.names = self._problem.names
        self.bounds = self._problem.ranges
        """[parameter, (low, high)]"""

    def __repr__(self) -> str:
        return f"<Posterior of {len(self.names)} parameters, given {self.likelihood.ndata} points>"

    @cached_property
    def start(self) -> np.ndarray:
        """The point of highest density, which the minimiser finds when it is first asked for."""
        best, _ = best_fit(self._problem, LANES, Fit(self.likelihood.data, self._seed))
        margin = _INSIDE * self._problem.widths
        return best.clip(self.bounds[:, 0] + margin, self.bounds[:, 1] - margin)

    @cached_property
    def covariance(self) -> np.ndarray:
        """[parameter, parameter]: the Gaussian approximation at `start`, for a sampler's steps."""
        (data, sides), (_, values) = slopes_at(
            self._problem.objective, np.tile(self.start, (LANES, 1))
        )
        widths = self._problem.widths
        rows = np.vstack([data[0], sides[0][values[0] < 0]]) * widths
        # A flat prior has the variance 1/12, in units of its width.
        return np.linalg.inv(rows.T @ rows + 12 * np.eye(len(widths))) * np.outer(widths, widths)

    def log_density(self, theta: ArrayLike) -> Array:
        """Return −(χ² + penalty)/2 + ln prior, which is −∞ outside `bounds`.

        The prior is normalised, so the integral of the density is the evidence.
        """
        vector, (target, constant) = self._vector(theta), self._problem.central
        low, high = self.bounds.T
        log_prior = self.likelihood.parameters.log_prior_factor - np.log(high - low).sum()
        value = (
            log_prior - (self._problem.objective.loss(vector, jnp.asarray(target)) + constant) / 2
        )
        return jnp.where(((vector >= low) & (vector <= high)).all(), value, -jnp.inf)

    def xf(self, theta: ArrayLike) -> Array:
        """Return xf[14, x] at Q0, on the nodes of the `likelihood`."""
        own = self._vector(theta)[: self._own]
        return self._model.span @ self._model.on_nodes(self.likelihood.x, None)(own, None)

    def parameters(self, theta: ArrayLike) -> dict[str, Any]:
        """Return the theory parameters by name, as the `likelihood` takes them."""
        return self.likelihood.parameters.named(jnp.asarray(theta)[..., self._own :])

    def ensemble(self, samples: ArrayLike, name: str = "posterior") -> Ensemble:
        """Evolve samples[sample, parameter] of equal weight into a set of replicas."""
        thetas = np.asarray(samples, float)
        if thetas.ndim != 2 or thetas.shape[1] != len(self.names):
            raise PartonfitError(f"Give samples[sample, {len(self.names)}], not {thetas.shape}.")
        xf = self._model.tabulate(EXPORT_GRID.nodes)(Parameters(thetas[:, : self._own]))
        theory, fitted = self.likelihood.theory, self.parameters(with_mean(thetas))
        return export(with_mean(xf), theory, ErrorRule(), name=name, parameters=fitted)

    @property
    def _own(self) -> int:
        """The number of the model's parameters."""
        return len(self.names) - len(self.likelihood.parameters)

    def _vector(self, theta: ArrayLike) -> Array:
        vector = jnp.asarray(theta, float)
        if vector.shape != (len(self.names),):
            raise PartonfitError(
                f"Give one value for each of the {len(self.names)} `names`, not the shape "
                f"{vector.shape}. For many points at once, use jax.vmap."
            )
        return vector
