"""NNPDF's penalties, their schedule, and its rule for choosing a replica's best epoch."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.methods.settings import Multiplier, ReplicaSettings
from partonfit.statistics.likelihood import Constraint

T = TypeVar("T")
_PERIOD = 100
_ELU_SLOPE = 1e-7


def growth(rule: Multiplier, maxlambda: float, epochs: int) -> tuple[float, float]:
    """Return a constraint's first multiplier and its factor for each period."""
    periods = max(epochs // _PERIOD, 1)
    if rule.multiplier is not None:
        return rule.initial or maxlambda / rule.multiplier**periods, rule.multiplier
    initial = rule.initial or 1.0
    return initial, (maxlambda / initial) ** (1 / periods)


def positivity_terms(scaled: Any) -> Any:
    """Return ELU(-λT) from λT, a NumPy or JAX array."""
    xp = scaled.__array_namespace__()
    return xp.where(scaled < 0, -scaled, _ELU_SLOPE * (xp.exp(-abs(scaled)) - 1))


class Best(NamedTuple):
    """The best epoch so far. Epoch 0 means that none was acceptable."""

    theta: Array
    epoch: Array
    loss: Array


class Schedule(NamedTuple):
    """The numbers that steer training. They are arrays, so changing them compiles nothing."""

    epochs: Array
    patience: Array
    delta: Array
    threshold_chi2: Array
    threshold_positivity: Array
    learning_rate: Array
    clipnorm: Array
    initial: Array
    """[constraint point]"""
    log_growth: Array
    """[constraint point]"""
    sets: Array
    """[positivity set, constraint point]: membership."""

    @classmethod
    def of(
        cls,
        settings: ReplicaSettings,
        constraints: Sequence[Constraint],
        dtype: type,
        order: Any = ...,
    ) -> "Schedule":
        """`order` sorts the constraints' points as the trainer holds them."""
        rules = [settings.positivity if c.positive else settings.integrability for c in constraints]
        rates = [
            growth(r, c.maxlambda, settings.epochs) for r, c in zip(rules, constraints, strict=True)
        ]
        owner = np.repeat(np.arange(len(constraints)), [c.table.ndata for c in constraints])[order]
        initial, factor = np.reshape(rates, (-1, 2))[owner].T
        positive = np.flatnonzero([c.positive for c in constraints])
        values = (
            settings.epochs,
            int(settings.patience * settings.epochs),
            settings.stopping_delta,
            settings.threshold_chi2,
            settings.positivity_threshold,
            settings.optimizer.learning_rate,
            settings.optimizer.clipnorm or np.inf,
            initial,
            np.log(factor),
            positive[:, None] == owner,
        )
        return cls(*jax.device_put([np.asarray(value, dtype) for value in values]))

    def _strength(self, epoch: Array) -> Array:
        periods = (epoch // _PERIOD).astype(self.initial.dtype)
        return self.initial * jnp.exp(self.log_growth * periods)

    def penalty(self, values: Array, epoch: Array) -> Array:
        """Return the training penalties, without the ELU's tail, which float32 cannot see."""
        scaled = self._strength(epoch) * values
        return jnp.where(self.sets.any(axis=0), jnp.maximum(-scaled, 0), scaled**2).sum()

    def force(self, values: Array, epoch: Array) -> Array:
        """Return the gradient of the training penalties in the constraint points."""
        strength = self._strength(epoch)
        scaled = strength * values
        push = -jnp.where(scaled < 0, 1, _ELU_SLOPE * jnp.exp(-abs(scaled)))
        return strength * jnp.where(self.sets.any(axis=0), push, 2 * scaled)

    def positivity(self, values: Array) -> tuple[Array, Array]:
        """Return the total positivity penalty at the first multipliers, and whether it passes."""
        terms = self.sets @ positivity_terms(self.initial * values)
        return terms.sum(), (terms < self.threshold_positivity).all()

    def review(
        self,
        best: Best,
        theta: Array,
        epoch: Array,
        eligible: Array,
        chi2: Array,
        counts: Array,
        values: Array,
    ) -> tuple[Best, Array]:
        """Judge the parameters after `epoch` steps. Return the best, and whether to stop."""
        watched, count = (jnp.where(counts[1] > 0, sides[1], sides[0]) for sides in (chi2, counts))
        penalty, positive = self.positivity(values)
        loss = watched + penalty
        converged = (best.epoch > 0) | (watched < self.threshold_chi2 * count)
        better = eligible & positive & converged & (loss < best.loss - self.delta)
        best = choose(better, Best(theta, epoch, loss), best)
        stalled = (best.epoch > 0) & (epoch - best.epoch > self.patience)
        return best, stalled | (epoch >= self.epochs) | ~jnp.isfinite(chi2.sum() + penalty)


def choose(condition: Array, chosen: T, otherwise: T) -> T:
    """Select between two like trees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)
