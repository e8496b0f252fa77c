"""The methods that explore the loss of a fixed form for one set of data, without replicas."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from partonfit.methods.base import Fit, FitResult, Method, with_mean
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.models.base import Model, Parameters
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.statistics.likelihood import Likelihood
from partonfit.support.cache import Arrays


class Members(NamedTuple):
    """What such a method finds."""

    best: np.ndarray
    thetas: np.ndarray
    """[member, parameter], without member 0."""
    rule: ErrorRule
    arrays: Arrays
    summary: dict[str, Any]


Explore = Callable[[LeastSquaresProblem, Any, Fit], Members]
"""(problem, the method's settings, fit) -> members."""


class FixedFormMethod(Method):
    def __init__(
        self, explore: Explore, model: Model, likelihood: Likelihood, settings: Any
    ) -> None:
        self._explore, self._settings = explore, settings
        self._model, self._likelihood = model, likelihood

    @cached_property
    def _problem(self) -> LeastSquaresProblem:
        return LeastSquaresProblem.of(self._model, self._likelihood)

    def run(self, fits: Sequence[Fit]) -> list[FitResult]:
        return [self._fit(fit) for fit in fits]

    def _fit(self, fit: Fit) -> FitResult:
        began, problem = time.perf_counter(), self._problem.with_data(fit.data)
        best, thetas, rule, own_arrays, own_summary = self._explore(problem, self._settings, fit)
        sampled = rule.kind == "replicas"
        thetas = with_mean(thetas) if sampled else np.vstack([best, thetas])
        form, theory = problem.split(thetas)

        def xf_at(x: np.ndarray) -> np.ndarray:
            xf = self._model.tabulate(x)(Parameters(form))
            return with_mean(xf[1:]) if sampled else xf

        arrays, summary = problem.findings(best, thetas)
        samples = own_arrays.get("posterior_samples")
        return FitResult(
            xf_at,
            rule,
            self._likelihood.parameters.named(theory),
            arrays | own_arrays,
            summary | own_summary,
            time.perf_counter() - began,
            None if samples is None else problem.split(samples)[1],
        )
