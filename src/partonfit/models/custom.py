"""What a user's own fixed form and a user's own network share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import BaseModel, Field, model_validator

from partonfit.errors import PartonfitError
from partonfit.models.base import Model, Parameters, Tree, take
from partonfit.models.bases import BASES, BasisName, SumRules, rotation
from partonfit.models.fingerprints import program_digest, rounded_digest
from partonfit.models.normalisation import Normalisation
from partonfit.models.sumrules import NODES, WEIGHTS
from partonfit.qcd.flavours import EVOLUTION, PARTONS, TO_PARTONS
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.support.user_code import blaming, load

MAX_PENALTY_NODES = 1000
MAX_PENALTY_TERMS = 10_000
TRIALS = 4
"""A class is checked at this many starting points."""


class Declaration(BaseModel):
    """The attributes of a user's class."""

    basis: BasisName
    sum_rules: SumRules = "ALL"
    penalty_nodes: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        [], max_length=MAX_PENALTY_NODES
    )
    pdf_penalty: Any = None

    @model_validator(mode="after")
    def _whole_penalty(self) -> Self:
        if bool(self.penalty_nodes) != (self.pdf_penalty is not None):
            raise ValueError("give both penalty_nodes and pdf_penalty, or neither")
        return self


def instance_of(reference: str) -> Any:
    """Return an instance of the class that `model.kind` names."""
    with blaming(reference):
        return load(reference, "model.kind")()


class UserClass(Model):
    """A model whose PDFs, and perhaps a penalty on them, come from the methods of a user's class.

    The channels are the PDFs of its basis.
    """

    def _adopt(self, reference: str, instance: Any, declared: Declaration) -> None:
        self._reference, self._instance, self._basis = reference, instance, declared.basis
        self._normalisation = Normalisation(declared.basis, declared.sum_rules)
        self.span = rotation(declared.basis)
        self.penalty_nodes = np.array(declared.penalty_nodes)

    @abstractmethod
    def _normalised(self, trained: Tree, x: np.ndarray) -> tuple[Array, dict[str, Array]]:
        """Return xf[PDF, (x, NODES)] with the sum rules imposed, and the values that they fix."""

    def _xf(self, parameters: Any, x: np.ndarray, dtype: Any = float) -> Array:
        """Return the user's xf[PDF, (x, NODES)]."""
        # Powers of 1 - x have no derivative at x = 1, so `_channels` sets the PDFs to zero there.
        nodes = np.concatenate([np.where(x < 1, x, 0.5), NODES]).astype(dtype)
        names = list(BASES[self._basis])
        with blaming(self._reference):
            xf = self._instance.xf(parameters, nodes)
            if not isinstance(xf, dict) or set(xf) != set(names):
                raise ValueError(f"xf must return a dict of {', '.join(names)}")
            return jnp.stack(
                [jnp.broadcast_to(jnp.asarray(xf[name], dtype), nodes.shape) for name in names]
            )

    def _channels(self, xf: Array, x: np.ndarray) -> Array:
        """Return xf[channel, x] from xf[PDF, (x, NODES)]."""
        return xf[: self.span.shape[1], : len(x)] * (x < 1)

    def pdf_penalty(self, xf: Array) -> Array:
        if not len(self.penalty_nodes):
            return super().pdf_penalty(xf)
        partons = TO_PARTONS.astype(xf.dtype) @ xf
        named = dict(zip(PARTONS, partons, strict=True)) | dict(zip(EVOLUTION, xf, strict=True))
        with blaming(self._reference):
            result = self._instance.pdf_penalty(named, self.penalty_nodes.astype(xf.dtype))
            terms = [jnp.asarray(part, xf.dtype).ravel() for part in jax.tree.leaves(result)]
            if not 0 < sum(map(len, terms)) <= MAX_PENALTY_TERMS:
                raise ValueError(f"pdf_penalty must return 1 to {MAX_PENALTY_TERMS:,} residuals")
            return jnp.concatenate(terms)

    def _tried(
        self, starts: Tree, fitted_charm: bool, derivative: Callable[..., Any]
    ) -> tuple[str, dict[str, np.ndarray]]:
        """Refuse a class that is faulty at the stacked `starts`, or has no such `derivative`.

        Return the hash of what it computes, and the values [start] that the sum rules fix.
        """
        x = np.concatenate([self.penalty_nodes, EXPORT_GRID.nodes])

        def everything(trained: Tree) -> tuple[Array, Array, dict[str, Array]]:
            xf, fixed = self._normalised(trained, x)
            penalised = self.span @ self._channels(xf, self.penalty_nodes)
            return xf, self.pdf_penalty(penalised), fixed

        model = f"The model {self._reference}"
        with blaming(self._reference):
            xf, penalty, fixed = jax.device_get(jax.jit(jax.vmap(everything))(starts))
            jax.eval_shape(derivative(everything), take(starts, 0))
        if not np.isfinite(xf[0]).all():
            raise PartonfitError(
                f"{model} is not finite at its starting values, or a PDF that a sum rule "
                "normalises vanishes there."
            )
        if not np.isfinite(penalty[0]).all():
            raise PartonfitError(f"{model} has a pdf_penalty that is not finite at the start.")
        self._check_sum_rules(xf)
        if not fitted_charm:
            self._leave_out_charm(xf)
        program = program_digest(everything, take(starts, 0))
        # A constant as steep as x⁻² is rounded too coarsely to show an edit at large x.
        # The moment ∫ x² f dx of each PDF, which no sum rule fixes, shows it.
        moments = np.round(xf[0, :, len(x) :] @ (WEIGHTS * NODES), 5)
        return program + rounded_digest(self.span, self.penalty_nodes, moments), fixed

    def _check_sum_rules(self, xf: np.ndarray) -> None:
        broken = self._normalisation.broken(xf)
        if "sv" in broken:
            raise PartonfitError(
                f"The model {self._reference} has ∫ (s - s̄) dx = {broken['sv']:.2g}, and no factor "
                "can make that zero. Return the same s and sbar, or use an evolution basis. A "
                'fixed form can also name a parameter for it, as in normalisations = {"sv": "As"}.'
            )
        if broken:
            raise PartonfitError(
                f"The model {self._reference} breaks the sum rule for {', '.join(broken)}, because "
                "its parameter for momentum changes the valence quarks. Name one of the gluon or "
                "the sea in its normalisations."
            )

    def _leave_out_charm(self, xf: np.ndarray) -> None:
        """Drop the channel of a charm PDF that the class returns as zero, and refuse any other."""
        if list(BASES[self._basis])[-1] in ("c", "cp") and not np.nan_to_num(xf[:, -1]).any():
            self.span = self.span[:, :-1]
        if abs(TO_PARTONS[PARTONS.index("c")] @ self.span).max() > 1e-12:
            raise PartonfitError(
                f"The model {self._reference} has charm, which is perturbative in the card's "
                "theory. Give it the basis NN31PC, or the basis FLAVOUR with c = 0."
            )

    def _starts(self) -> list[Parameters]:
        return [self.draw(np.random.default_rng(seed)) for seed in range(TRIALS)]
