"""A user's own class as a fixed form."""

import importlib.util
import runpy
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import BaseModel, Field, FiniteFloat, ValidationError, model_validator

from partonfit.errors import PartonfitError, suggestion
from partonfit.models import sumrules
from partonfit.models.bases import BASES, BasisName, SumRules, rotation
from partonfit.models.fixed import FixedForm, Parameter
from partonfit.models.settings import OwnSettings
from partonfit.qcd.flavours import PARTONS, TO_PARTONS
from partonfit.qcd.xgrid import EXPORT_GRID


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


@contextmanager
def _blaming(kind: str) -> Iterator[None]:
    """Turn a fault in the user's code into one message, with its line."""
    try:
        yield
    except PartonfitError:
        raise
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))} {e['msg']}".strip() for e in error.errors())
        raise PartonfitError(f"The model {kind}: {'; '.join(faults)}.") from error
    except Exception as error:
        stem = Path(kind.rpartition(":")[0].removesuffix(".py").replace(".", "/")).name
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f" at line {f.lineno}" for f in frames if Path(f.filename).stem == stem]
        raise PartonfitError(
            f"The model {kind} failed{''.join(lines[-1:])}: {type(error).__name__}: "
            + str(error).partition("\n")[0]
        ) from error


def model_file(settings: OwnSettings) -> Path:
    """Return the file that holds the class."""
    module = settings.kind.rpartition(":")[0]
    file: str | None = module
    with _blaming(settings.kind):
        if not module.endswith(".py"):
            file = getattr(importlib.util.find_spec(module), "origin", None)
        if not (file and Path(file).is_file()):
            raise PartonfitError(
                f"model.kind: there is no {module}. Put its file beside the card, or give its path."
            )
    return Path(file)


class OwnModel(FixedForm):
    """Wraps a class with `parameters`, a `basis` and `xf(p, x)`, and imposes the sum rules."""

    def __init__(self, settings: OwnSettings, fitted_charm: bool) -> None:
        kind, file = settings.kind, model_file(settings)
        module, _, name = kind.rpartition(":")
        with _blaming(kind):
            # Run afresh, the class is as its file now stands, and it travels to workers by value.
            found = runpy.run_path(module) if module.endswith(".py") else runpy.run_module(module)
            if name not in found:
                raise PartonfitError(f"model.kind: {file} has no {name}.{suggestion(name, found)}")
            self._form = found[name]()
            declared = _Declared.model_validate(self._form, from_attributes=True)
        self._basis = declared.basis
        self._sum_rules = sumrules.SumRules(rotation(declared.basis), declared.sum_rules)
        self.span = self._sum_rules.span
        super().__init__(settings, {k: Parameter(*p) for k, p in declared.parameters.items()}, file)

        with _blaming(kind):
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
