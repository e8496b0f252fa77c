"""A user's own class as a fixed form."""

from collections.abc import Callable, Mapping
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field, FiniteFloat, model_validator

from partonfit.errors import PartonfitError
from partonfit.models.custom import Declaration, UserClass, instance_of
from partonfit.models.fingerprints import rounded_digest
from partonfit.models.fixed import FixedForm, Parameter
from partonfit.models.normalisation import Rule
from partonfit.models.settings import CustomSettings
from partonfit.support.cache import digest
from partonfit.support.user_code import blaming

_NO_NODES = np.zeros(0)


class _FormDeclaration(Declaration):
    parameters: dict[str, tuple[FiniteFloat, FiniteFloat, FiniteFloat]] = Field(min_length=1)
    normalisations: dict[Rule, str] = Field({})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, (start, low, high) in self.parameters.items():
            if not (low <= start <= high and low < high):
                raise ValueError(f"give {name} as (start, low, high)")
        if len(set(self.normalisations.values())) < len(self.normalisations):
            raise ValueError("give each sum rule in normalisations a parameter of its own")
        return self


class CustomModel(UserClass, FixedForm):
    """Wraps a class with `parameters`, a `basis` and `xf(p, x)`, and imposes the sum rules."""

    def __init__(self, settings: CustomSettings, fitted_charm: bool) -> None:
        instance = instance_of(settings.kind)
        if hasattr(instance, "draw") and not hasattr(instance, "parameters"):
            raise PartonfitError(
                f"The model {settings.kind} draws weights and has no parameters. If it is a "
                "network, set model.network to true."
            )
        with blaming(settings.kind):
            declared = _FormDeclaration.model_validate(instance, from_attributes=True)
        self._adopt(settings.kind, instance, declared)
        parameters = {name: Parameter(*p) for name, p in declared.parameters.items()}
        self._norms = self._find_norms(parameters, declared.normalisations)
        """The parameter that each sum rule fixes, where the formula has one."""
        super().__init__(settings, parameters, None, derived=list(self._norms.values()))

        thetas = [self.start, *(start.trained for start in self._starts())]
        starts = np.array([self._all_values(theta) for theta in thetas])
        program, fixed = self._tried(starts, fitted_charm, jax.jacfwd)
        # A factor stays at 1, and is not reported, if the formula obeys its sum rule unaided.
        factors = [name for name in fixed if (abs(fixed[name] - 1) > 1e-9).any()]
        self._reported = list(dict.fromkeys([*self._norms.values(), *factors]))
        self.fingerprint = digest(
            self.fingerprint, program, rounded_digest(list(self.values.values()), self.ranges)
        )

    def _find_norms(
        self, parameters: Mapping[str, Parameter], named: Mapping[Rule, str]
    ) -> dict[str, str]:
        """Check the normalisations that the class names, and find those that it does not."""
        rules, model = self._normalisation, f"The model {self._reference}"
        if idle := [rule for rule in named if rule not in rules.rules]:
            raise PartonfitError(
                f"{model} names a parameter for {idle[0]} in its normalisations, but its basis and "
                f"sum_rules impose only these rules: {', '.join(rules.rules) or 'none'}."
            )
        if named and not rules.independent(list(named)):
            raise PartonfitError(
                f"{model} has normalisations for {', '.join(named)}, but one of these sum rules "
                "follows from the others. Leave it out."
            )
        # The start itself may be special: a term that starts at zero would be overlooked.
        start, low, high = np.array(list(parameters.values())).T
        near = start + 0.05 * (np.random.default_rng(0).uniform(low, high) - start)
        point = dict(zip(parameters, near, strict=True)) | dict.fromkeys(named.values(), 1.3)
        evaluate = jax.jit(lambda p: self._xf(dict(zip(point, p, strict=True)), _NO_NODES))

        def xf_with(changes: Mapping[str, float]) -> np.ndarray:
            with blaming(self._reference):
                return np.asarray(evaluate(np.array(list((point | dict(changes)).values()))))

        def is_linear(norms: Mapping[str, str]) -> bool:
            zeros = dict.fromkeys(norms.values(), 0.0)
            rest = xf_with(zeros)
            terms = [point[name] * (xf_with(zeros | {name: 1.0}) - rest) for name in zeros]
            return bool((abs(rest + sum(terms) - xf) <= 1e-9 * abs(xf).max(axis=0)).all())

        with np.errstate(all="ignore"):
            xf, own = xf_with({}), {str(rule): name for rule, name in named.items()}
            if not np.isfinite(xf).all():
                return own
            if not is_linear(own):
                raise PartonfitError(
                    f"{model} is not linear in its normalisations {', '.join(own.values())}. Each "
                    "must multiply a term of its own."
                )
            halved = {name: xf_with({name: value / 2}) for name, value in point.items()}
            for rule, name in own.items():
                if abs(rules.integral(rule, xf - halved[name])) < 1e-12:
                    raise PartonfitError(
                        f"{model} names {name} for the sum rule {rule} in its normalisations, but "
                        f"{name} does not change that integral."
                    )
            found = rules.find(own, xf, halved)
            return found if is_linear(found) else own

    def _normalised(self, trained: Array, x: np.ndarray) -> tuple[Array, dict[str, Array]]:
        """`trained` holds all parameters, in the order of `values`."""
        known = dict(zip(self.values, trained, strict=True))

        def formula(norms: Mapping[str, float]) -> Array:
            return self._xf(known | {name: jnp.float64(n) for name, n in norms.items()}, x)

        xf, values, factors = self._normalisation.impose(formula, self._norms)
        return xf, values | factors

    def formula(self, x: np.ndarray) -> Callable[[Array], Array]:
        return lambda values: self._channels(self._normalised(values, x)[0], x)

    def _derived(self, values: Array) -> dict[str, Array]:
        fixed = self._normalised(values, _NO_NODES)[1]
        return {name: fixed[name] for name in self._reported}
