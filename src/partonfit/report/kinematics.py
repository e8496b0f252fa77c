"""Where in x and Q² each data point probes the proton, at leading order."""

import re
from collections.abc import Mapping

import numpy as np

from partonfit.data import Measurement

RAPIDITIES = ("y", "abs_y", "eta", "abs_eta", "y_ttBar", "y_t", "yb", "ymax", "ystar")
_MASSES = ("m_ttBar", "m_jj", "m_ll")
SQUARED_MASSES = ("M2", "m_ll2", "m_Z2", "m_W2", "m_V2")
MOMENTA = ("pT", "pT_t", "ET", "pTavg")
_ENERGY = re.compile(r"_(\d+)(?:P(\d+))?([GT])EV")


def coverage(measurement: Measurement) -> tuple[np.ndarray, np.ndarray]:
    """Return x and Q², twice over for two hadrons. Both are empty if the kinematics do not say."""
    k = measurement.kinematics
    if "x" in k and "Q2" in k:
        return k["x"], k["Q2"]
    momentum = _first(k, MOMENTA)
    sqrt_s = collision_energy(measurement)
    if "Q2" in k:  # Jets in DIS.
        return (k["Q2"] + 4 * momentum**2) / sqrt_s**2, k["Q2"]

    mass = _first(k, _MASSES)
    if not mass.any():
        # A massive particle, or two, against a recoil of transverse momentum.
        transverse = np.sqrt(_first(k, (*SQUARED_MASSES, "m_t2")) + momentum**2)
        pair = "m_t2" in k and "SINGLETOP" not in measurement.name
        mass = transverse + (transverse if pair else momentum)
    boost = np.exp(_first(k, RAPIDITIES)) ** np.array([[1], [-1]])
    x, q2 = np.broadcast_arrays(np.minimum(mass / sqrt_s * boost, 1), mass**2)
    return x[x > 0], q2[x > 0]


def _first(kinematics: Mapping[str, np.ndarray], names: tuple[str, ...]) -> np.ndarray:
    return next((kinematics[name] for name in names if name in kinematics), np.zeros(1))


def collision_energy(measurement: Measurement) -> np.ndarray | float:
    """Return √s in GeV, from the kinematics or a name such as ATLAS_Z0_13P6TEV_TOT; else ∞."""
    if "sqrts" in measurement.kinematics:
        return measurement.kinematics["sqrts"]
    if not (found := _ENERGY.search(measurement.name)):
        return np.inf
    return float(f"{found[1]}.{found[2] or 0}") * (1000 if found[3] == "T" else 1)
