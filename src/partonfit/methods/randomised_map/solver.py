"""Replica k minimises χ² of its pseudodata + |(θ - θₖ)/s|² + the penalties, on all points.

θₖ is its own draw from the Gaussian prior of widths s. For a linear model these minima are exact
samples of the posterior.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit, generator, with_mean
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.randomised_map.evidence import at_width, choose_width, laplace
from partonfit.methods.randomised_map.local import Lineariser
from partonfit.methods.randomised_map.minimiser import Minimiser, Minimum
from partonfit.methods.randomised_map.space import Draw, Space, flat
from partonfit.methods.settings import RandomisedMapSettings
from partonfit.methods.solver import Replica, ReplicaSolver, Task
from partonfit.models.base import Parameters, stack
from partonfit.models.fixed import FixedForm
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.statistics.reduced import Reduction
from partonfit.support import progress
from partonfit.support.cache import Arrays
from partonfit.support.machine import serial_blas

_PILOTS = 4
"""For each width of a network's prior."""
_PRIOR_DRAWS = 208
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
        start = None
        if not self._is_network:
            xf = self.model.tabulate(self._reduction.coordinates.x)(
                Parameters(self._prior[0][None])
            )
            start = (np.linalg.pinv(self.model.span) @ xf).ravel()
        lineariser = Lineariser.of(self._space, self.likelihood, self._reduction, start)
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
        (drawn, fixed), sigma = self.model.draw(rng), parameters.column("sigma")
        gaussian = np.isfinite(sigma)
        return Draw(
            np.append(
                np.where(spread, rng.normal(centre, width * spread), flat(drawn)),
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

    def _target(self, data: np.ndarray) -> np.ndarray:
        return self.likelihood.data.whiten(data) @ self._reduction.basis

    def _pilots(self, fit: Fit, widths: Sequence[float]) -> list[list[Minimum]]:
        """Return [width][pilot] for the data without noise. Pilot k has the same random numbers at
        every width. A fixed form needs one, which is pulled to the centre of its prior."""
        target, means = self._target(fit.data.central), self.likelihood.parameters.means()
        count, centre, jobs = _PILOTS if self._is_network else 1, self._prior[0], []
        for k, width in product(range(count), widths):
            draw = self._draw(generator(fit.seed, k, "pilot"), width, means, target)
            if not self._is_network:
                draw.centre[: len(centre)] = centre
            jobs.append(((width, k), draw, self._start(draw)))
        found: dict[tuple[float, int], Minimum] = {}
        self._minimiser.minimise(jobs, found.__setitem__)
        return [[found[width, k] for k in range(count)] for width in widths]

    @serial_blas()
    def calibrate(self, fit: Fit) -> Arrays:
        given = self.settings.width
        _, constant = self._reduction.project(self.likelihood.data.whiten(fit.data.central))

        def pilots(widths: Sequence[float]) -> np.ndarray:
            minima = self._pilots(fit, widths)
            advance(len(widths))
            return np.array(
                [[laplace(m, constant, self._is_network) for m in own] for own in minima]
            )

        with progress.task("Trying widths of the prior") as advance:
            found = choose_width(pilots, None if given == "evidence" else given)
        return found | {"prior_quantiles": self._prior_quantiles(float(found["width"]))}

    def _prior_quantiles(self, width: float) -> np.ndarray:
        """Return xf[(16%, 50%, 84%), 14, x] on the export grid, over draws from the prior."""
        rng, means, points = np.random.default_rng(0), self.likelihood.parameters.means(), []
        for _ in range(_PRIOR_DRAWS):
            draw = self._draw(rng, width, means, np.zeros(0))
            trained, _ = self._space.split(draw.centre.clip(*self._space.limits))
            points.append(Parameters(trained, draw.fixed))
        xf = self.model.tabulate(EXPORT_GRID.nodes)(stack(points))
        return np.quantile(np.nan_to_num(xf), [0.16, 0.5, 0.84], axis=0, method="nearest")

    @serial_blas()
    def solve(self, tasks: Sequence[Task], finished: Callable[[Task, Replica], None]) -> None:
        width = float(self.calibration["width"])
        sampler = lru_cache(1)(lambda fit: fit.data.sampler(self.sampling))

        def jobs() -> Iterator[tuple[Any, Draw, np.ndarray]]:
            for task in tasks:
                seed, k = task.fit.seed, task.number
                data = sampler(task.fit).draw(seed, k)
                means = self.prior_means(task)
                draw = self._draw(generator(seed, k, "start"), width, means, self._target(data))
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
        arrays, width = dict(self.calibration), float(self.calibration["width"])
        summary: dict[str, Any] = {
            "prior_width": width,
            "log_evidence": at_width(arrays, "log_evidence"),
            "effective_parameters": at_width(arrays, "effective_parameters"),
            "free_parameters": self._space.limits.shape[1],
        }
        del arrays["width"]
        if self._is_network:
            return arrays, summary
        thetas = np.array([np.append(m.parameters.trained, m.theory) for m in members])
        best, problem = self._pilots(fit, [width])[0][0].theta, self._form.with_data(fit.data)
        own_arrays, own_summary = problem.findings(best, with_mean(thetas))
        return arrays | own_arrays, summary | own_summary

    @cached_property
    def _form(self) -> LeastSquaresProblem:
        return LeastSquaresProblem.of(self.model, self.likelihood, self._reduction)
