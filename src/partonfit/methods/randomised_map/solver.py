"""Replica k minimises χ² of its pseudodata + |(θ - θₖ)/s|² + the penalties, on all points.

θₖ is its own draw from the Gaussian prior of widths s. For a linear model these minima are exact
samples of the posterior.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit, generator
from partonfit.methods.randomised_map.evidence import at_width, choose_width, laplace
from partonfit.methods.randomised_map.local import Lineariser
from partonfit.methods.randomised_map.minimiser import Minimiser, Minimum
from partonfit.methods.randomised_map.space import Draw, Space, flat
from partonfit.methods.settings import RandomisedMapSettings
from partonfit.methods.solver import Replica, ReplicaSolver, Task
from partonfit.models.base import Parameters
from partonfit.models.fixed import FixedForm
from partonfit.statistics.reduced import Reduction
from partonfit.support import progress
from partonfit.support.cache import Arrays
from partonfit.support.machine import serial_blas

_PILOTS = 4
"""For each width of a network's prior."""
_MOST_OWN_RESIDUALS = 1000


class RandomisedMapSolver(ReplicaSolver[RandomisedMapSettings]):
    batch = 200
    remedy = "Raise method.steps or method.tolerance, or give a smaller method.width."

    @property
    def _is_network(self) -> bool:
        return not isinstance(self.model, FixedForm)

    @cached_property
    def _reduction(self) -> Reduction:
        # A fixed form's prior is so wide that its steps need double precision.
        single = self._is_network and not self.settings.double_precision
        return Reduction.of(self.likelihood, self.model.span, np.float32 if single else np.float64)

    @cached_property
    def _space(self) -> Space:
        ranges = tuple((p.low, p.high) for p in self.likelihood.parameters.priors.values())
        space = Space(self.model, tuple(self._reduction.coordinates.x.tolist()), ranges)
        if space.own_residuals > _MOST_OWN_RESIDUALS:
            raise PartonfitError(
                f"The method randomised_map takes a pdf_penalty of at most {_MOST_OWN_RESIDUALS} "
                "terms. Use fewer, or the method replicas."
            )
        return space

    @cached_property
    def _minimiser(self) -> Minimiser:
        lineariser = Lineariser.of(self._space, self.likelihood, self._reduction)
        return Minimiser(lineariser, self.settings)

    @cached_property
    def _prior(self) -> list[np.ndarray]:
        """The centre and the spread of the model's parameters."""
        return [flat(tree) for tree in self.model.prior()]

    def _draw(
        self, rng: np.random.Generator, width: float, means: np.ndarray, target: np.ndarray
    ) -> Draw:
        """Theory parameters keep their own priors, of which the Gaussian ones have `means`."""
        (centre, spread), parameters = self._prior, self.likelihood.parameters
        fixed, sigma = self.model.draw(rng).fixed, parameters.column("sigma")
        gaussian = np.isfinite(sigma)
        return Draw(
            np.append(
                rng.normal(centre, width * spread),
                np.where(gaussian, means, parameters.column("default")),
            ),
            np.append(width * spread, np.where(gaussian, sigma, parameters.widths)),
            np.append(np.ones_like(centre), gaussian),
            fixed,
            target,
        )

    def _start(self, draw: Draw) -> np.ndarray:
        """A network starts at its draw, but a fixed form would be lost so far from its values."""
        centre = self._prior[0]
        own = draw.centre[: len(centre)] if self._is_network else centre
        theta = np.append(own, self.likelihood.parameters.column("default"))
        return theta.clip(*self._space.limits)

    def _project(self, data: np.ndarray) -> tuple[np.ndarray, float]:
        return self._reduction.project(self.likelihood.data.whiten(data))

    @serial_blas()
    def calibrate(self, fit: Fit) -> Arrays:
        (target, constant), parameters = self._project(fit.data.central), self.likelihood.parameters
        count, centre = _PILOTS if self._is_network else 1, self._prior[0]

        def pilot(width: float, k: int) -> Draw:
            """Pilot k has the same random numbers at every width."""
            draw = self._draw(generator(fit.seed, k, "pilot"), width, parameters.means(), target)
            if not self._is_network:
                draw.centre[: len(centre)] = centre
            return draw

        def pilots(widths: Sequence[float]) -> np.ndarray:
            found = np.empty((len(widths), count, 2))

            def finished(place: tuple[int, int], minimum: Minimum) -> None:
                found[place] = laplace(minimum, constant, anchored=self._is_network)
                advance(1)

            draws = {(i, k): pilot(w, k) for k in range(count) for i, w in enumerate(widths)}
            self._minimiser.minimise([(at, d, self._start(d)) for at, d in draws.items()], finished)
            return found

        with progress.task("Pilot fits for the prior") as advance:
            width = self.settings.width
            return choose_width(pilots, None if width == "evidence" else width)

    @serial_blas()
    def solve(self, tasks: Sequence[Task], finished: Callable[[Task, Replica], None]) -> None:
        width, parameters = float(self.calibration["width"]), self.likelihood.parameters
        sampler = lru_cache(1)(lambda fit: fit.data.sampler(self.sampling))

        def jobs() -> Iterator[tuple[Any, Draw, np.ndarray]]:
            for task in tasks:
                seed, k = task.fit.seed, task.number
                data = sampler(task.fit).draw(seed, k)
                means = parameters.means(
                    generator(seed, k, "priors") if self.sampling.noise else None
                )
                draw = self._draw(generator(seed, k, "start"), width, means, self._project(data)[0])
                yield (task, data, draw.fixed), draw, self._start(draw)

        def keep(label: Any, minimum: Minimum) -> None:
            (task, data, fixed), (trained, theory) = label, self._space.split(minimum.theta)
            failure = "no convergence" if np.isfinite(minimum.loss) else "diverged"
            point, steps = Parameters(trained, fixed), minimum.steps
            finished(
                task, Replica(point, theory, data, steps, steps, failure * (not minimum.converged))
            )

        self._minimiser.minimise(jobs(), keep)

    def failure(
        self, replica: Replica, own_chi2: np.ndarray, constraints: np.ndarray, small_x: float
    ) -> str:
        limit = self.settings.vetoes.integrability if self._is_network else None
        return "integrability" if small_x > (limit or np.inf) else ""

    def findings(
        self, fit: Fit, replicas: Sequence[Replica], members: Sequence[Replica]
    ) -> tuple[Arrays, dict[str, Any]]:
        calibration = self.calibration
        return {key: calibration[key] for key in calibration if key != "width"}, {
            "prior_width": float(calibration["width"]),
            "log_evidence": at_width(calibration, "log_evidence"),
            "effective_parameters": at_width(calibration, "effective_parameters"),
            "free_parameters": self._space.limits.shape[1],
        }
