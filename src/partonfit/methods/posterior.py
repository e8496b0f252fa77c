"""A model with its likelihood and its prior, as one function for any sampler."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit, with_mean
from partonfit.methods.least_squares.minimiser import best_fit
from partonfit.methods.least_squares.objective import loss
from partonfit.methods.least_squares.problem import LANES, LeastSquaresProblem
from partonfit.methods.randomised_map.space import Space, flat
from partonfit.methods.solver import Replica
from partonfit.models.base import Model, Parameters, Tree, stack
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.export import export
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.reduced import Reduction

_INSIDE = 1e-6
"""The start keeps this share of each range away from its ends."""


class Posterior(ABC):
    """The vector `theta` holds the model's free parameters, and then the theory's."""

    likelihood: Likelihood
    names: list[str]
    bounds: np.ndarray
    """[parameter, (low, high)]"""
    _model: Model
    _offset: float
    """The part of `log_density` that no parameter changes, without the theory's priors."""

    @abstractmethod
    def _terms(self, theta: Array) -> tuple[Array, Array]:
        """Return the residuals of the data and of the priors, and the inequalities."""

    @abstractmethod
    def _point(self, theta: Any) -> Parameters:
        """Return the model's part of theta, in the model's own form."""

    @abstractmethod
    def _peak(self) -> np.ndarray:
        """Return a point of high density."""

    def __repr__(self) -> str:
        return f"<Posterior of {len(self.names)} parameters, given {self.likelihood.ndata} points>"

    @cached_property
    def start(self) -> np.ndarray:
        """A point of high density, strictly within the bounds."""
        margin = _INSIDE * np.nan_to_num(np.ptp(self.bounds, axis=1), posinf=0)
        return self._peak().clip(self.bounds[:, 0] + margin, self.bounds[:, 1] - margin)

    @cached_property
    def covariance(self) -> np.ndarray:
        """[parameter, parameter]: the Gaussian approximation at `start`, for a sampler's steps."""
        both = jax.jit(jax.jacfwd(lambda theta: (self._terms(theta),) * 2, has_aux=True))
        (slopes, normals), (_, sides) = jax.device_get(both(self.start))
        # A flat prior stands as a Gaussian of the same variance.
        rows = [slopes, normals[sides < 0], np.diag(np.sqrt(12) / np.ptp(self.bounds, axis=1))]
        inverse = np.linalg.inv(np.linalg.qr(np.vstack(rows), mode="r"))
        return inverse @ inverse.T

    def log_density(self, theta: ArrayLike) -> Array:
        """Return −(χ² + penalty)/2 + ln prior, which is −∞ outside `bounds`."""
        vector, free, (low, high) = self._vector(theta), self.likelihood.parameters, self.bounds.T
        offset = self._offset + free.log_prior_factor - np.log(free.widths).sum()
        inside = ((vector >= low) & (vector <= high)).all()
        return jnp.where(inside, offset - loss(*self._terms(vector)) / 2, -jnp.inf)

    def xf(self, theta: ArrayLike) -> Array:
        """Return xf[14, x] at Q0, on the nodes of the `likelihood`."""
        trained, fixed = self._point(self._vector(theta))
        return self._model.span @ self._model.on_nodes(self.likelihood.x, fixed)(trained, None)

    def parameters(self, theta: ArrayLike) -> dict[str, Any]:
        """Return the theory parameters by name, as the `likelihood` takes them."""
        free = self.likelihood.parameters
        return free.named(jnp.asarray(theta)[..., len(self.names) - len(free) :])

    def ensemble(self, samples: ArrayLike, name: str = "posterior") -> Ensemble:
        """Evolve samples[sample, parameter] of equal weight into a set of replicas."""
        thetas = np.asarray(samples, float)
        if thetas.ndim != 2 or thetas.shape[1] != len(self.names):
            raise PartonfitError(f"Give samples[sample, {len(self.names)}], not {thetas.shape}.")
        xf = self._model.tabulate(EXPORT_GRID.nodes)(stack([*map(self._point, thetas)]))
        theory, fitted = self.likelihood.theory, self.parameters(with_mean(thetas))
        return export(with_mean(xf), theory, ErrorRule(), name=name, parameters=fitted)

    def _vector(self, theta: ArrayLike) -> Array:
        vector = jnp.asarray(theta, float)
        if vector.shape != (len(self.names),):
            raise PartonfitError(
                f"Give one value for each of the {len(self.names)} `names`, not the shape "
                f"{vector.shape}. For many points at once, use jax.vmap."
            )
        return vector


class FormPosterior(Posterior):
    """A fixed form, with flat priors over its ranges: what nested sampling explores."""

    def __init__(self, model: Model, likelihood: Likelihood, seed: int) -> None:
        self._problem = problem = LeastSquaresProblem.of(model, likelihood)
        self.likelihood, self.names, self.bounds = likelihood, problem.names, problem.ranges
        self._model, self._seed = model, seed
        self._offset = -problem.central[1] / 2 - np.log(problem.split(problem.widths)[0]).sum()

    def _terms(self, theta: Array) -> tuple[Array, Array]:
        values = self._problem.objective(theta)
        return values.whitened - self._problem.central[0], values.constraints

    def _point(self, theta: Any) -> Parameters:
        return Parameters(theta[: len(self._problem.model.names)])

    def _peak(self) -> np.ndarray:
        return best_fit(self._problem, LANES, Fit(self.likelihood.data, self._seed))[0]


class NetworkPosterior(Posterior):
    """A network under the prior of `randomised_map`, with the untrained numbers of one replica."""

    def __init__(
        self, model: Model, likelihood: Likelihood, width: float, replica: Replica
    ) -> None:
        free, self._reduction = likelihood.parameters, Reduction.of(likelihood, model.span)
        ranges = tuple((prior.low, prior.high) for prior in free.priors.values())
        self._space = Space(model, tuple(self._reduction.coordinates.x.tolist()), ranges)
        centre, spread = (flat(tree) for tree in model.prior())
        self._means = np.append(centre, free.means())
        self._sigmas = np.append(width * spread, free.column("sigma"))
        self._target, constant = self._reduction.project(
            likelihood.data.whiten(likelihood.data.central)
        )
        self._offset = -constant / 2 - np.log(np.sqrt(2 * np.pi) * width * spread).sum()
        self._fixed: Tree = jax.tree.map(jnp.asarray, replica.parameters.fixed)
        self.likelihood, self._model, self._replica = likelihood, model, replica
        self.names = [*(f"weight_{i}" for i in range(len(centre))), *free.names]
        self.bounds = self._space.limits.T

    def _terms(self, theta: Array) -> tuple[Array, Array]:
        space, (trained, theory) = self._space, self._space.split(theta)
        outputs = self._model.outputs(np.array(space.x), self._fixed)(trained)
        values = self._reduction.theory(outputs[: space.size_of_f], theory)
        priors = outputs[space.size_of_f :], (theta - self._means) / self._sigmas
        return jnp.concatenate([values.whitened - self._target, *priors]), values.constraints

    def _point(self, theta: Any) -> Parameters:
        return Parameters(self._space.split(theta)[0], self._fixed)

    def _peak(self) -> np.ndarray:
        return np.append(flat(self._replica.parameters.trained), self._replica.theory)
