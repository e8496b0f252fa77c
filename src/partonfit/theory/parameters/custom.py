"""Parameters whose effect a user's Python describes, as a function or as a class."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import numpy as np

from partonfit.data import Measurement
from partonfit.data.names import lookup
from partonfit.errors import PartonfitError
from partonfit.support import user_code
from partonfit.theory.parameters.base import Prior, Response, TheoryParameter
from partonfit.theory.parameters.settings import CustomParameterSettings


class UserFunction(TheoryParameter):
    """One function, with all the parameters that name it."""

    def __init__(self, priors: dict[str, Prior], reference: str, datasets: Sequence[str]) -> None:
        self.name, self.priors, self._reference = next(iter(priors)), priors, reference
        self._function = user_code.load(reference, "function")
        self.patterns = [(lookup(name) or (name,))[0] for name in datasets]

    def response(self, measurement: Measurement) -> Response | None:
        if not any(fnmatchcase(measurement.name, pattern) for pattern in self.patterns):
            return None
        function, kinematics = self._function, dict(measurement.kinematics)

        def respond(predictions: Any, values: Mapping[str, Any]) -> Any:
            return function(predictions, kinematics, values)

        return partial(_guarded, self._reference, measurement.name, respond)


class UserKind(TheoryParameter):
    """An instance of a user's class, whose faults become messages that name their line."""

    def __init__(self, name: str, prior: Prior, settings: CustomParameterSettings) -> None:
        self.name, self._reference = name, settings.kind
        kind = user_code.load(settings.kind, "kind")
        if not (isinstance(kind, type) and issubclass(kind, TheoryParameter)):
            raise PartonfitError(
                f"{settings.kind} is no subclass of partonfit.TheoryParameter. For a function, "
                "write `kind: function` and `function: file.py:name`."
            )
        with user_code.blaming(settings.kind):
            self._own = kind(name, prior, **settings.options)
            self.priors = dict(self._own.priors)
        if self._own.variations:
            raise PartonfitError(f"{settings.kind} may give a response, but no variations.")

    def response(self, measurement: Measurement) -> Response | None:
        with user_code.blaming(self._reference):
            respond = self._own.response(measurement)
        return respond and partial(_guarded, self._reference, measurement.name, respond)


def _guarded(
    reference: str, dataset: str, respond: Response, predictions: Any, values: Mapping[str, Any]
) -> Any:
    try:
        with user_code.blaming(reference):
            changed = respond(predictions, values)
    except PartonfitError as error:
        raise PartonfitError(f"For {dataset}, {error}") from error
    if np.shape(changed) != predictions.shape:
        raise PartonfitError(
            f"{reference} must return one prediction for each of the {len(predictions)} points of "
            f"{dataset}, not the shape {np.shape(changed)}."
        )
    return changed
