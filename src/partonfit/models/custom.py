"""A user's own class as a fixed form."""

from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from partonfit.errors import PartonfitError
from partonfit.models import sumrules
from partonfit.models.bases import BASES, BasisName, SumRules, rotation
from partonfit.models.fixed import FixedForm, Parameter
from partonfit.models.settings import CustomSettings
from partonfit.qcd.flavours import PARTONS, TO_PARTONS
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.user_code import blaming, load, source_file


class _Declared(BaseModel):
    """The attributes of a user's class."""

    parameters: dict[str, tuple[FiniteFloat, FiniteFloat, FiniteFloat]] = Field(min_length=1)
    basis: BasisName
    sum_rules: SumRules = "ALL"

    @model_validator(mode="after")
    def _in_range(self) -> Self:
        for name, (start, low, high) in self.parameters.items():
            if not (low <= start <= high and low < high):
                raise ValueError(f"give {name} as (start, low, high)")
        return self


class CustomModel(FixedForm):
    """Wraps a class with `parameters`, a `basis` and `xf(p, x)`, and imposes the sum rules."""

    def __init__(self, settings: CustomSettings, fitted_charm: bool) -> None:
        kind, file = settings.kind, source_file(settings.kind, "model.kind")
        with blaming(kind):
            self._form = load(kind, "model.kind")()
            declared = _Declared.model_validate(self._form, from_attributes=True)
        self._basis = declared.basis
        self._sum_rules = sumrules.SumRules(rotation(declared.basis), declared.sum_rules)
        self.span = self._sum_rules.span
        super().__init__(settings, {k: Parameter(*p) for k, p in declared.parameters.items()}, file)

        with blaming(kind):
            xf = np.asarray(jax.jit(self.on_nodes(EXPORT_GRID.nodes, None))(self.start, None))
        if not np.isfinite(xf).all():
            raise PartonfitError(f"The model {kind} is not finite at its starting values.")
        if not fitted_charm and abs(TO_PARTONS[PARTONS.index("c")] @ self.span).max() > 1e-12:
            raise PartonfitError(
                f"The model {kind} has charm, which is perturbative in the card's theory. "
                "Give it the basis NN31PC."
            )

    def formula(self, x: np.ndarray) -> Callable[[Array], Array]:
        inside = x < 1
        # Powers of 1 - x have no derivative at x = 1, where every PDF vanishes.
        nodes = np.concatenate([np.where(inside, x, 0.5), sumrules.NODES])
        names = list(BASES[self._basis])

        def evaluate(values: Array) -> Array:
            xf = self._form.xf(dict(zip(self.values, values, strict=True)), nodes)
            if not isinstance(xf, dict) or set(xf) != set(names):
                raise ValueError(f"xf must return a dict of {', '.join(names)}")
            rows = [jnp.broadcast_to(jnp.asarray(xf[name], float), nodes.shape) for name in names]
            return self._sum_rules(jnp.stack(rows)) * inside

        return evaluate
