"""The partonic cross sections of order αs/2π, in the MS-bar scheme, over the Born one.

A pair of mass M and rapidity y fixes x₁,₂ = M e^(±y)/√s. The partons carry x₁/z₁ and x₂/z₂, and

    dσ/(d ln M² dy) = σ_Born ∫ dz₁ dz₂ C(z₁, z₂) xf(x₁/z₁) xf(x₂/z₂).

The two z also fix the pair's recoil, qT²/M² = (1 − z₁²)(1 − z₂²)/(z₁ + z₂)². So every soft or
collinear singularity lies at z₁ = 1 or z₂ = 1, and is a plus distribution there. No cut-off or
subtraction parameter enters. A distribution is held as quadrature weights, with z = 1 as node 0.

Every array has the three channels quark-antiquark, quark-gluon and gluon-antiquark. Those of the
opposite charges follow by reversing the lepton's direction.
"""

import functools

import numpy as np

from partonfit.qcd.quadrature import gauss

CF, TR = 4 / 3, 1 / 2
CHANNELS = 3
PARITIES = (slice(0, 4), slice(4, 6))
"""The even and the odd ones among the six angular moments: 1, n_x², n_x n_z, n_z²; n_x, n_z.

n is the lepton's direction in the Collins-Soper frame, and their measure is 3/16π dΩ.
"""
WHOLE_SPHERE = np.array([3 / 4, 1 / 4, 0, 1 / 4])
"""The even moments without cuts."""
BORN = np.array([1, 0, 0, 1, 0, 2])
"""The moments' factors in the Born distribution (1 + n_z)²."""

_TYPICAL_RECOIL = 0.8
"""Half the nodes in qT/M lie below this."""


def recoils(count: int) -> np.ndarray:
    """Return the nodes in qT/M between which acceptances are interpolated. The first is 0."""
    position = _recoil_positions(count)
    return _TYPICAL_RECOIL * (1 + position) / (1 - position)


def _recoil_positions(count: int) -> np.ndarray:
    return -np.cos(np.pi * np.arange(count) / (count - 0.5))


def _recoil_basis(recoil: np.ndarray, count: int) -> np.ndarray:
    """Return [..., node]: spline interpolation from `recoils(count)` to `recoil`.

    One polynomial would carry the ripples of an acceptance's kinks to the pole at qT = 0.
    """
    from scipy.interpolate import make_interp_spline  # It is slow to import.

    position = (recoil - _TYPICAL_RECOIL) / (recoil + _TYPICAL_RECOIL)
    return make_interp_spline(_recoil_positions(count), np.eye(count), min(3, count - 1))(position)


class Distributions:
    """A quadrature in z from 0 to 1, and the weights of the distributions on it."""

    def __init__(self, count: int) -> None:
        # With 1 − z ∝ t², qT is linear in t, as acceptances are in qT.
        t, weights = gauss([0, np.pi / 2], count)
        self.z = np.append(1, np.cos(t) ** 2)
        self.plain = np.append(0, weights * np.sin(2 * t))
        self.delta = np.append(1, np.zeros(count))
        rest = np.sin(t) ** 2
        self.log = np.append(0, np.log(rest))
        """ln(1 − z), where that is finite."""
        pole = self.plain[1:] / rest
        self.plus = np.append(-pole.sum(), pole)
        """1/(1 − z)₊"""
        self.plus_log = self.plus * self.log - (self.plus @ self.log) * self.delta
        """(ln(1 − z)/(1 − z))₊"""

    @property
    def splitting(self) -> np.ndarray:
        """[2, z]: the splitting functions to a quark, from a quark and from a gluon."""
        z = self.z
        from_quark = CF * ((1 + z**2) * self.plus + 1.5 * self.delta)
        return np.array([from_quark, TR * (z**2 + (1 - z) ** 2) * self.plain])


def _angular(momentum: np.ndarray, sign: int) -> np.ndarray:
    """Return [moment, ...]: the factors of the moments in (energy + sign p·n)²."""
    energy, px, pz = momentum
    terms = energy**2, px**2, 2 * px * pz, pz**2, 2 * sign * energy * px, 2 * sign * energy * pz
    return np.array(terms)


def _emission(rule: Distributions) -> tuple[np.ndarray, np.ndarray]:
    """Return [moment, channel, z₁, z₂] for the emission of a parton, and qT/M [z₁, z₂]."""
    z1, z2 = rule.z[:, None], rule.z[None, :]
    recoil = np.sqrt((1 - z1**2) * (1 - z2**2)) / (z1 + z2)
    mt = (1 + z1 * z2) / (z1 + z2)
    # Twice each parton's energy, p_x and p_z in the Collins-Soper frame, in units of M.
    first = np.array(np.broadcast_arrays(mt, -recoil, 1)) / z1
    second = np.array(np.broadcast_arrays(mt, -recoil, -1)) / z2
    emitted = first + second
    emitted[0] -= 2
    # The propagators 1/|t| and 1/|u|, without their poles 1/(1 − z₁) and 1/(1 − z₂).
    over_t, over_u, over_s = z1 * (z1 + z2) / (1 + z1), z2 * (z1 + z2) / (1 + z2), z1 * z2
    quark, antiquark = _angular(first, 1), _angular(second, -1)
    channels = (
        CF * (quark + antiquark) * over_t * over_u * np.outer(rule.plus, rule.plus),
        TR * (quark + _angular(emitted, -1)) * over_t * over_s * np.outer(rule.plus, rule.plain),
        TR * (antiquark + _angular(emitted, 1)) * over_u * over_s * np.outer(rule.plain, rule.plus),
    )
    phase_space = 2 * z1 * z2 * mt / (z1 + z2)
    return phase_space * np.stack(channels, axis=1), recoil


def _without_recoil(rule: Distributions) -> np.ndarray:
    """Return [channel, z₁, z₂]: the virtual term, and the finite rest of collinear emission."""
    z, delta = rule.z, rule.delta
    log = np.log(2 / (1 + z))
    quark = CF * ((1 + z**2) * (rule.plus_log + rule.plus * log) + (1 - z) * rule.plain)
    gluon = rule.splitting[1] * (rule.log + log) + 2 * TR * z * (1 - z) * rule.plain
    virtual = CF * (np.pi**2 - 8) * np.outer(delta, delta)
    return np.array(
        [
            virtual + np.outer(delta, quark) + np.outer(quark, delta),
            np.outer(delta, gluon),
            np.outer(gluon, delta),
        ]
    )


@functools.lru_cache(maxsize=8)
def coefficients(z_nodes: int, recoil_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return z, and C[moment, recoil, channel, z₁, z₂] at the factorisation scale M."""
    rule = Distributions(z_nodes)
    emission, recoil = _emission(rule)
    basis = np.moveaxis(_recoil_basis(recoil, recoil_nodes), -1, 0)
    result = np.ascontiguousarray(emission[:, None] * basis[:, None])
    result[:, 0] += np.multiply.outer(BORN, _without_recoil(rule))
    return rule.z, result
