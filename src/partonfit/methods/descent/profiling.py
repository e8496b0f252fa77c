"""Theory parameters beside a network.

Near a centre, each parameter moves the predictions along one direction. Adding that direction to
the covariance, with the width of its prior, makes the χ² of every epoch the minimum over the
parameters. So training holds no values, and costs the same for any number of parameters. Pilot
fits move the centre until the directions are right for what the replicas will find.

A network that stops early has features of the data still to learn, and the parameters would stand
in for them. So these fits take all points, and run to the last epoch.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partonfit.errors import PartonfitError, warn
from partonfit.methods.base import Fit
from partonfit.methods.descent.splits import NoSplit
from partonfit.methods.descent.trainer import Job, Trainer
from partonfit.methods.settings import ReplicaSettings
from partonfit.methods.solver import Replica, Task
from partonfit.models.base import Model, stack
from partonfit.pdfs.rough import rough_protons
from partonfit.statistics.likelihood import Likelihood
from partonfit.support import progress
from partonfit.theory.parameters.base import TheoryParameters
from partonfit.theory.parameters.interpolated import weighted_table

MAX_ROUNDS = 8
_PILOTS = 16
_PILOT_EPOCHS = 4000
_FLAT = 5
"""A flat prior stands as a Gaussian this many ranges wide: too wide to matter, and still finite."""
_LINEAR = 2e-3
"""The linearisation holds if its error, as a χ² per point, is below this."""


@dataclass(frozen=True, eq=False)
class Linearisation:
    """Predictions ≈ those of the centre's tables + offset + slopes @ (p − centre)."""

    centre: np.ndarray
    """[parameter]"""
    offset: np.ndarray
    """[point]: what the responses add at the centre."""
    slopes: np.ndarray
    """[point, parameter]"""

    @classmethod
    def of(cls, likelihood: Likelihood, xf: np.ndarray, centre: np.ndarray) -> "Linearisation":
        predict = likelihood.at_fixed_pdfs(xf)
        offset = predict(centre) - _tables_at(likelihood, centre).predict(xf)
        return cls(centre, offset, likelihood.parameters.slopes(predict, centre))

    def shift(self, p: np.ndarray) -> np.ndarray:
        return self.offset + self.slopes @ (p - self.centre)


def _tables_at(likelihood: Likelihood, p: np.ndarray) -> Likelihood:
    """Return a likelihood without parameters, whose tables are interpolated to `p`."""
    parameters, weights = likelihood.parameters, likelihood.parameters.weights(p)
    tables = {
        name: weighted_table(parameters.variants(name, table), weights)
        for name, table in likelihood.named_tables.items()
    }
    return replace(
        likelihood,
        tables=tuple(tables[name] for name in likelihood.data.names),
        constraints=tuple(replace(c, table=tables[c.name]) for c in likelihood.constraints),
        parameters=TheoryParameters(),
    )


class Profiler:
    """Trains networks with the theory parameters left free, and then finds their values."""

    def __init__(
        self, model: Model, likelihood: Likelihood, settings: ReplicaSettings, linear: Linearisation
    ) -> None:
        self._model, self._likelihood, self._linear = model, likelihood, linear
        self._settings = settings.model_copy(update={"patience": 1})
        self.at_centre = _tables_at(likelihood, linear.centre)
        parameters = likelihood.parameters
        self._gaussian = np.isfinite(sigma := parameters.column("sigma"))
        self._widths = np.where(self._gaussian, sigma, _FLAT * parameters.widths)
        root, free = likelihood.data.theory_root, linear.slopes * self._widths
        root = free if root is None else np.hstack([root, free])
        self.profiled = replace(self.at_centre, data=replace(likelihood.data, theory_root=root))
        """Its χ² is the minimum over the parameters."""

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self._model, self.profiled, self._settings)

    @cached_property
    def _split(self) -> NoSplit:
        return NoSplit(self.profiled.data.blocks, self.profiled.ndata)

    def job(self, task: Task, data: np.ndarray, means: np.ndarray) -> Job:
        """Return the job for data[point], with these means of the Gaussian priors."""
        shift = self._linear.shift(np.where(self._gaussian, means, self._linear.centre))
        return Job(task, np.stack([data, data]), self._split, self._split.used, shift)

    def best_parameters(
        self, replica: Replica, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return a trained network's parameters, what they add to the predictions of the centre's
        tables, and whether its training has already seen that."""
        xf = self._model.tabulate(self._likelihood.x)(stack([replica.parameters]))[0]
        return self.minimum(xf, replica.data, means)

    def minimum(
        self, xf: np.ndarray, data: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """Minimise the exact χ² and the priors over the parameters, at fixed xf[14, x]."""
        from scipy.optimize import least_squares  # It is slow to import.

        parameters, whiten = self._likelihood.parameters, self._likelihood.data.whiten
        predict, centre = self._likelihood.at_fixed_pdfs(xf), self._linear.centre
        if not np.isfinite(predict(centre) - data).all():
            return centre, self._linear.offset, False
        means = np.where(self._gaussian, means, centre)
        found = least_squares(
            lambda p: np.append(whiten(predict(p) - data), (p - means) / self._widths),
            centre,
            lambda p: np.vstack([whiten(parameters.slopes(predict, p)), np.diag(1 / self._widths)]),
            (parameters.column("low"), parameters.column("high")),
            "dogbox",
            x_scale="jac",
        )
        shift = predict(found.x) - self.at_centre.predict(xf)
        error = (whiten(shift - self._linear.shift(found.x)) ** 2).mean()
        return found.x, shift, error < _LINEAR and not found.active_mask.any()


def find_centre(
    model: Model, likelihood: Likelihood, settings: ReplicaSettings, seed: int
) -> Linearisation:
    """Fit the data without noise, and linearise again about the result, until that settles."""
    parameters, data = likelihood.parameters, likelihood.data
    short = settings.model_copy(update={"epochs": min(settings.epochs, _PILOT_EPOCHS)})
    tasks = [Task(Fit(data, seed), 2**31 + k) for k in range(_PILOTS)]  # No member has these.
    rough = rough_protons(likelihood.x, 1)[0]
    linear = Linearisation.of(likelihood, rough, parameters.column("default"))
    with progress.task("Centring the theory parameters") as advance:
        for number in range(MAX_ROUNDS):
            profiler = Profiler(model, likelihood, short, linear)
            jobs = (profiler.job(task, data.central, parameters.means()) for task in tasks)
            pilots = sorted(profiler.trainer.train_all(jobs), key=lambda r: r.curve[-1, 1])
            better = stack([pilot.parameters for pilot in pilots[: _PILOTS // 2]])
            if not np.isfinite(xf := model.tabulate(likelihood.x)(better).mean(axis=0)).all():
                raise PartonfitError("The pilot fits diverged. Try the card without parameters.")
            centre, _, agrees = profiler.minimum(xf, data.central, parameters.means())
            moved = abs(centre - linear.centre) > 1e-3 * parameters.widths
            linear = Linearisation.of(likelihood, xf, centre)
            advance(1)
            if number and (agrees or not moved.any()):  # The first round saw a rough proton.
                return linear
    warn(
        f"{', '.join(np.array(parameters.names)[moved])} still moved after {MAX_ROUNDS} pilot "
        "fits. The data hardly fix that, so its value and error are rough. Add data, or a prior."
    )
    return linear
