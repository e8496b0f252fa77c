"""Higher twist in DIS: O (1 + h(x)/Q²), with h linear between its fitted values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from partonfit.data import Measurement
from partonfit.qcd.dis.observable import Observable
from partonfit.theory.parameters.base import Prior, Response, TheoryParameter
from partonfit.theory.parameters.settings import HigherTwistSettings
from partonfit.theory.sources.builtin.catalogue import OPERANDS


class HigherTwist(TheoryParameter):
    def __init__(
        self, name: str, prior: Prior, settings: HigherTwistSettings, own: Mapping[str, Any]
    ) -> None:
        """`own` has the observables that the card itself gives, by dataset."""
        self.name, self._nodes, self._own = name, settings.nodes, own
        self._names: dict[str, list[str]] = {
            target: [f"{name}_{target}_{i}" for i in range(len(settings.nodes))]
            for target in settings.targets
        }
        self.priors = {each: prior for names in self._names.values() for each in names}

    def response(self, measurement: Measurement) -> Response | None:
        name = measurement.name
        operands = (self._own[name],) if name in self._own else OPERANDS.get(name, ())
        names = [self._names.get(_inclusive_target(operand)) for operand in operands]
        if not any(names):
            return None
        x, q2 = (measurement.kinematics[variable] for variable in ("x", "Q2"))
        shapes = np.array([np.interp(x, self._nodes, h) for h in np.eye(len(self._nodes))]) / q2

        def respond(predictions: Any, values: Mapping[str, Any]) -> Any:
            stack = predictions.__array_namespace__().stack
            factors = [1 + stack([values[n] for n in own]) @ shapes if own else 1 for own in names]
            # Two operands are a ratio, such as NMC's deuteron over proton.
            return predictions * factors[0] / (factors[1] if len(factors) > 1 else 1)

        return respond


def _inclusive_target(operand: object) -> str:
    """Name the target of inclusive neutral-current DIS, or return an empty text."""
    if isinstance(operand, Observable) and operand.current != "CC" and operand.flavour == "total":
        return str(operand.target)
    return ""
