"""Momentum and valence sum rules, imposed as n3fit does: by rescaling evolution PDFs."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.qcd.flavours import EVOLUTION
from partonfit.qcd.quadrature import gauss

_VALENCE = {"V": 3.0, "V3": 1.0, "V8": 3.0, "V24": 3.0, "V35": 3.0}
_MOMENTUM = {"g": -1.0}
"""The gluon has no fixed target. A negative one marks it for the momentum sum rule."""
_TARGETS: dict[str, dict[str, float]] = {
    "ALL": _MOMENTUM | _VALENCE | {"V15": 3.0},
    "ALLBUTCSR": _MOMENTUM | _VALENCE,
    "MSR": _MOMENTUM,
    "VSR": _VALENCE | {"V15": 3.0},
    "NONE": {},
}


def _quadrature() -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre on [1e-9, 1]: in ln x, then in x, then in sqrt(1-x) for the end point."""
    far, far_weights = gauss(np.log([1e-9, 1e-3]), 13)
    near, near_weights = gauss(np.log([1e-3, 0.15]), 15)
    root, root_weights = gauss(np.sqrt([0, 0.85]), 17)
    x = np.concatenate([np.exp(far), np.exp(near), 1 - root**2])
    jacobian = np.concatenate([np.exp(far), np.exp(near), 2 * root])
    return x, jacobian * np.concatenate([far_weights, near_weights, root_weights])


NODES, WEIGHTS = _quadrature()
"""∫ h(x) dx from 1e-9 to 1 is WEIGHTS @ h(NODES)."""


class SumRules:
    """Rotates fitted PDFs to the evolution basis and normalises them.

    Evolution PDFs that are always equal, such as V and V24, share one channel.
    """

    def __init__(self, rotation: np.ndarray, rules: str) -> None:
        """`rotation` is [evolution, fitted PDF]; `rules` names the sum rules to impose."""
        target = np.array([_TARGETS[rules].get(name, 0.0) for name in EVOLUTION])
        rows = np.column_stack([rotation, target])
        same = (rows[:, None] == rows[None]).all(axis=-1)
        channels = [i for i in range(14) if rotation[i].any() and not same[i, :i].any()]
        self.span = same[:, channels].astype(float)
        self._rotation = rotation[channels]
        self._number = np.maximum(target[channels], 0)
        self._gluon = target[channels] < 0
        self._singlet = channels.index(EVOLUTION.index("Sigma"))
        self._weights = WEIGHTS / np.where(self._number[:, None] > 0, NODES, 1.0)

    def __call__(self, fitted: Array) -> Array:
        """Map xf[fitted PDF, (x, NODES)] to the normalised xf[channel, x]."""
        on_x, on_nodes = fitted[:, : -len(NODES)], fitted[:, -len(NODES) :]
        return self.normalise(on_x, self.weights(on_nodes).sum(axis=(1, 2)))[0]

    def weights(self, fitted: Array) -> Array:
        """Return the terms [channel, fitted PDF, NODES] of each channel's momentum or number,
        from xf[fitted PDF, NODES]."""
        return (self._rotation[..., None] * self._weights[:, None]).astype(fitted.dtype) * fitted

    def normalise(self, fitted: Array, integrals: Array) -> tuple[Array, Array]:
        """Map xf[fitted PDF, x] to xf[channel, x], and the factor of each channel with a rule."""
        number = self._number.astype(fitted.dtype)
        wanted = jnp.where(self._gluon, 1 - integrals[self._singlet], number)
        ruled = self._gluon | (self._number > 0)
        factor = jnp.where(ruled, wanted, 1) / jnp.where(ruled, integrals, 1)
        return self._rotated(fitted) * factor[:, None], factor[np.flatnonzero(ruled)]

    def _rotated(self, fitted: Array) -> Array:
        if np.array_equal(self._rotation, np.eye(len(fitted))):
            return fitted
        return self._rotation.astype(fitted.dtype) @ fitted
