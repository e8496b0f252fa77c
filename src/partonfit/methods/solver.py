"""One replica, and what a solver of replicas provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import numpy as np

from partonfit.data import SamplingSettings
from partonfit.methods.base import Fit, generator
from partonfit.methods.settings import MonteCarloSettings
from partonfit.models.base import Model, Parameters
from partonfit.statistics.likelihood import Likelihood
from partonfit.support.cache import Arrays

S = TypeVar("S", bound=MonteCarloSettings)


class Task(NamedTuple):
    fit: Fit
    number: int


@dataclass(frozen=True, eq=False)
class Replica:
    """The solution for one set of pseudodata."""

    parameters: Parameters
    theory: np.ndarray
    """[theory parameter]"""
    data: np.ndarray
    """[point]: its pseudodata."""
    epochs: int
    best_epoch: int
    """The step whose parameters are kept, or 0 if none was acceptable."""
    failure: str = ""
    """Why the solver gave up, if it did."""
    mask: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    """[point]: true for training, if the data were split."""
    curve: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """[record, (epoch, training χ²/N, validation χ²/N)], from the full tables."""
    worst_error: float = 0.0
    """Largest error of the trainer's approximate χ², over the last half of training."""
    seconds: float = 0.0

    def to_arrays(self) -> Arrays:
        leaves = jax.tree.leaves_with_path(self.parameters)
        values = {_key(path): leaf for path, leaf in leaves}
        values |= {f.name: getattr(self, f.name) for f in fields(self)[1:]}
        return {name: np.asarray(value) for name, value in values.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, like: Parameters) -> "Replica":
        """Undo `to_arrays`. `like` is any point of the model, for the shape of its parameters."""
        parameters = jax.tree.map_with_path(lambda path, _: arrays[_key(path)], like)
        rest: list[Any] = [arrays[f.name] for f in fields(cls)[1:]]
        return cls(parameters, *(value if value.ndim else value.item() for value in rest))


def _key(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def replica_name(number: int) -> str:
    """Name a replica in a store."""
    return f"replica_{number:05d}"


@dataclass(eq=False)
class ReplicaSolver(ABC, Generic[S]):
    """Solves batches of replicas. Their fits differ from `likelihood` in their data alone."""

    model: Model
    likelihood: Likelihood
    settings: S
    sampling: SamplingSettings
    calibration: Arrays = field(default_factory=dict)
    """What `calibrate` found, in this process or another."""

    batch = 1
    """How many replicas are best solved together."""
    remedy = ""
    """What to try if most replicas are vetoed."""

    def calibrate(self, fit: Fit) -> Arrays:
        """Find, from pilot fits, whatever all replicas take as given."""
        return {}

    def begin(self, fit: Fit) -> None:
        """Store, as `minima`, any point from which all the replicas of this one fit start."""

    def prior_means(self, task: Task) -> np.ndarray:
        """Return the means of the theory parameters' priors, which fluctuate if the data do."""
        rng = generator(task.fit.seed, task.number, "priors") if self.sampling.noise else None
        return self.likelihood.parameters.means(rng)

    @abstractmethod
    def solve(self, tasks: Sequence[Task], finished: Callable[[Task, Replica], None]) -> None:
        """Call `finished` for every task, one call at a time and in any order."""

    def own_chi2(self, fit: Fit, replica: Replica, predictions: np.ndarray) -> np.ndarray:
        """Return χ²/N against the replica's pseudodata, for training and for any validation."""
        chi2 = fit.data.chi2(predictions - replica.data + fit.data.central)
        return np.array([chi2 / fit.data.ndata, np.nan])

    def failure(
        self, replica: Replica, own_chi2: np.ndarray, constraints: np.ndarray, small_x: float
    ) -> str:
        """Say why a finite replica cannot be a member, if it cannot.

        `constraints` are its positivity and integrability observables, and `small_x` is the size
        of its largest PDF that should vanish at small x.
        """
        return ""

    def constraint_parameters(self, theory: np.ndarray) -> np.ndarray:
        """Return the theory parameters at which replicas with `theory` met their constraints."""
        return theory

    @abstractmethod
    def findings(
        self, fit: Fit, replicas: Sequence[Replica], members: Sequence[Replica]
    ) -> tuple[Arrays, dict[str, Any]]:
        """Return what this solver adds to the arrays and to the summary of a finished fit."""
