"""What a theory parameter provides, and how several of them act together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from partonfit.data import Measurement
from partonfit.errors import PartonfitError, suggestion
from partonfit.theory.fktable import FKTable

Response = Callable[[Any, Mapping[str, Any]], Any]
"""(one dataset's predictions[point], the parameters' values by name) -> new predictions."""


@dataclass(frozen=True)
class Prior:
    """Flat between `low` and `high`; with a `sigma`, a Gaussian that is cut off there."""

    default: float
    """The value at which the theory is the card's own, and from which searches start."""
    low: float
    high: float
    mean: float = 0.0
    sigma: float = np.inf


class TheoryParameter:
    """One or several named numbers, and how the predictions depend on them.

    A kind of parameter either gives a `response`, or has the tables computed at `variations` of
    the theory and gives their `weights`.
    """

    variations: Sequence[Mapping[str, float]] = ()
    """Changes of the theory's settings."""

    def __init__(self, name: str, prior: Prior) -> None:
        self.name, self.priors = name, {name: prior}

    def response(self, measurement: Measurement) -> Response | None:
        """Return a function that JAX can differentiate, or None if the dataset is unaffected."""
        return None

    def bind(self, measurement: Measurement, table: FKTable) -> Response | None:
        """Do as `response`, for a kind that also needs to see the dataset's table."""
        return self.response(measurement)

    def weights(self, values: Mapping[str, Any]) -> Any:
        """Return [..., variation], for values[name][...] in NumPy or JAX arrays."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class TheoryParameters:
    """All the parameters of a likelihood. A vector `p` holds their values in the order of `names`.

    Each parameter shifts the predictions as if it were alone, and the shifts add. So the cost grows
    only linearly with their number.
    """

    parameters: tuple[TheoryParameter, ...] = ()
    varied: Mapping[str, Sequence[FKTable]] = field(default_factory=dict)
    """For each dataset, its table at every variation of every parameter."""
    responses: Mapping[str, Sequence[Response]] = field(default_factory=dict)
    """For each dataset that has any."""

    def __len__(self) -> int:
        return len(self.priors)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        return {name: prior for each in self.parameters for name, prior in each.priors.items()}

    @property
    def names(self) -> list[str]:
        return list(self.priors)

    def column(self, attribute: str) -> np.ndarray:
        """Return [parameter]: one attribute of the priors, such as `default`."""
        return np.array([getattr(prior, attribute) for prior in self.priors.values()], float)

    def named(self, p: Any) -> dict[str, Any]:
        """Turn p[..., parameter] into values by name."""
        return {name: p[..., i] for i, name in enumerate(self.priors)}

    def vector(self, values: Mapping[str, Any], xp: Any = np) -> Any:
        """Return p[..., parameter]. A parameter that `values` leaves out takes its default."""
        if strangers := [name for name in values if name not in self.priors]:
            raise PartonfitError(
                f"The card frees no parameter {strangers[0]}. Add it under `parameters`."
                + suggestion(strangers[0], self.priors)
            )
        columns = [xp.asarray(values.get(k, p.default), float) for k, p in self.priors.items()]
        return xp.stack(xp.broadcast_arrays(*columns), axis=-1) if columns else xp.zeros(0)

    @property
    def widths(self) -> np.ndarray:
        return self.column("high") - self.column("low")

    def means(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """Return the means of the Gaussian priors. A replica's `rng` makes them fluctuate, as it
        does any other measurement."""
        noise = rng.standard_normal(len(self)) if rng else 0
        return self.column("mean") + np.nan_to_num(self.column("sigma"), posinf=0) * noise

    @property
    def log_prior_factor(self) -> float:
        """The logarithm of what normalises exp(−(p − mean)²/2σ²) times flat priors."""
        total = 0.0
        for p in self.priors.values():
            if p.sigma < np.inf:
                normal = NormalDist(p.mean, p.sigma)
                held = normal.cdf(p.high) - normal.cdf(p.low)
                total += np.log((p.high - p.low) * normal.pdf(p.mean) / held)
        return total

    def slopes(self, predict: Callable[[np.ndarray], np.ndarray], p: np.ndarray) -> np.ndarray:
        """Return the derivatives [point, parameter] of predict(p[..., parameter])."""
        steps = 1e-4 * self.widths
        above, below = predict(p + np.array([np.diag(steps), -np.diag(steps)]))
        return (above - below).T / (2 * steps)

    @cached_property
    def _interpolated(self) -> list[TheoryParameter]:
        return [each for each in self.parameters if each.variations]

    def variants(self, dataset: str, table: FKTable) -> list[FKTable]:
        """List the tables whose predictions are summed with `weights`."""
        own = [table] * (len(self._interpolated) != 1)
        return [*own, *self.varied.get(dataset, ())]

    def weights(self, p: Any) -> Any:
        """Return [..., variant]. Each interpolation holds the card's own theory once, so the first
        variant takes away all but one of those."""
        xp, count = p.__array_namespace__(), len(self._interpolated)
        own = [xp.full((*p.shape[:-1], 1), 1.0 - count)] * (count != 1)
        return xp.concatenate(
            own + [each.weights(self.named(p)) for each in self._interpolated], -1
        )

    def respond(self, datasets: Sequence[tuple[str, int]], predictions: Any, p: Any) -> Any:
        """Apply the responses to predictions[point], of datasets with these names and sizes."""
        xp, values = predictions.__array_namespace__(), self.named(p)
        parts = xp.split(predictions, np.cumsum([size for _, size in datasets])[:-1])
        for i, (name, _) in enumerate(datasets):
            parts[i] += sum(
                own(parts[i], values) - parts[i] for own in self.responses.get(name, ())
            )
        return xp.concatenate(parts)
