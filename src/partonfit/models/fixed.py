"""Fixed functional forms: a few named parameters, each free within a range or held at a value."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.errors import PartonfitError, suggestion, warn
from partonfit.models.base import Evaluator, GaussianPrior, Model, Parameters, Tree
from partonfit.models.settings import FormSettings
from partonfit.support.cache import digest

MAX_PARAMETERS = 200
_SCATTER = 0.01
"""Spread of the random starts, as a share of each range."""


class Parameter(NamedTuple):
    """The defaults of one parameter."""

    start: float
    low: float
    high: float


class FixedForm(Model):
    """A model whose trained parameters are one vector, in the order of `names`."""

    def __init__(
        self,
        settings: FormSettings,
        parameters: Mapping[str, Parameter],
        source: object,
        derived: Sequence[str] = (),
    ) -> None:
        """`source` holds whatever else the formula depends on, for the fingerprint.

        `derived` names the parameters that the sum rules fix, which are never free.
        """
        known = list(dict.fromkeys([*parameters, *derived]))
        for key in ("values", "priors"):
            if strangers := [name for name in getattr(settings, key) if name not in known]:
                raise _unknown(key, strangers[0], known)
        for key in ("free", "values", "priors"):
            if idle := [name for name in getattr(settings, key) if name in derived]:
                warn(f"The sum rules fix {', '.join(idle)}, so model.{key} has no effect on that.")
        held = [*_matching("fixed", settings.fixed, known), *derived]
        self.names = [name for name in _matching("free", settings.free, known) if name not in held]
        if not 0 < len(self.names) <= MAX_PARAMETERS:
            raise PartonfitError(
                f"model.free and model.fixed leave {len(self.names)} free parameters. "
                f"Free between 1 and {MAX_PARAMETERS}."
            )
        values = {name: p.start for name, p in parameters.items()} | settings.values
        ranges = {name: (p.low, p.high) for name, p in parameters.items()} | settings.priors
        for name in self.names:
            low, high = ranges[name]
            if not low <= values[name] <= high:
                if name in settings.values:
                    raise PartonfitError(
                        f"model.values.{name} is {values[name]:g}, outside its prior "
                        f"[{low:g}, {high:g}]. Change one of them."
                    )
                values[name] = (low + high) / 2
        self.values = {name: value for name, value in values.items() if name not in derived}
        """The start of every parameter that is free or held."""
        self.start = np.array([values[name] for name in self.names], float)
        self.ranges = np.array([ranges[name] for name in self.names], float)
        """[free parameter, (low, high)]"""
        placeless = settings.model_dump_json(exclude={"kind", "pdf"})
        self.fingerprint = digest(type(self).__name__, placeless, list(self.values), source)

    @abstractmethod
    def formula(self, x: np.ndarray) -> Callable[[Array], Array]:
        """Return the map from all parameters, in the order of `values`, to xf[channel, x]."""

    def draw(self, rng: np.random.Generator) -> Parameters:
        return Parameters(scattered(self.start, self.ranges, rng))

    def prior(self) -> GaussianPrior:
        """Centre it on the starting values, with the variance of the uniform priors."""
        return GaussianPrior(self.start, np.ptp(self.ranges, axis=1) / np.sqrt(12))

    def bounds(self, trained: Tree) -> tuple[Tree, Tree]:
        return self.ranges[:, 0], self.ranges[:, 1]

    def on_nodes(self, x: np.ndarray, fixed: Tree) -> Evaluator:
        formula = self.formula(x)
        return lambda theta, key: formula(self._all_values(theta))

    def _all_values(self, theta: Array | np.ndarray) -> Array:
        """Put the free parameters among those that are held, in the order of `values`."""
        defaults = np.array(list(self.values.values()), float)
        free = np.isin(list(self.values), self.names)
        position = np.maximum(free.cumsum() - 1, 0)
        return jnp.where(free, theta[position], defaults)

    def derived(self, thetas: np.ndarray) -> dict[str, np.ndarray]:
        """Return, as [member], each value that the sum rules fix at thetas[member, parameter]."""

        def one(theta: Array) -> dict[str, Array]:
            return OrderedDict(self._derived(self._all_values(theta)))  # JAX sorts a plain dict.

        return dict(jax.device_get(jax.jit(jax.vmap(one))(np.asarray(thetas, float))))

    def _derived(self, values: Array) -> dict[str, Array]:
        """Return the values that the sum rules fix, from all parameters."""
        return {}


def scattered(start: np.ndarray, ranges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a point near `start`, within the ranges."""
    low, high = ranges.T
    return rng.normal(start, _SCATTER * (high - low)).clip(low, high)


def _matching(key: str, patterns: Iterable[str], known: list[str]) -> list[str]:
    chosen = set()
    for pattern in patterns:
        if not (found := {name for name in known if fnmatchcase(name, pattern)}):
            raise _unknown(key, pattern, known)
        chosen |= found
    return [name for name in known if name in chosen]


def _unknown(key: str, name: str, known: list[str]) -> PartonfitError:
    hint = suggestion(name, known) or f" It has {', '.join(known)}."
    return PartonfitError(f"model.{key}: the model has no parameter {name}.{hint}")
