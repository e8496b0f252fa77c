"""The two flavour bases. Every array's flavour axis has one of these orders, and 14 entries."""

import numpy as np

PIDS = (22, -6, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 6)
PARTONS = (
    *("photon", "tbar", "bbar", "cbar", "sbar", "ubar", "dbar"),
    *("g", "d", "u", "s", "c", "b", "t"),
)
EVOLUTION = (
    *("photon", "Sigma", "g"),
    *("V", "V3", "V8", "V15", "V24", "V35"),
    *("T3", "T8", "T15", "T24", "T35"),
)
MAIN_PARTONS = ("g", "u", "d", "s", "c", "ubar", "dbar", "sbar")
"""Those that a fit determines, in the order of figures and tables."""
EVOLUTION_IDS = (22, 100, 21, 200, 203, 208, 215, 224, 235, 103, 108, 115, 124, 135)


def _to_evolution() -> np.ndarray:
    unit = dict(zip(PIDS, np.eye(14), strict=True))
    quarks = (2, 1, 3, 4, 5, 6)
    plus = np.array([unit[q] + unit[-q] for q in quarks])
    minus = np.array([unit[q] - unit[-q] for q in quarks])
    nonsinglet = np.array([[1.0] * n + [-n] + [0.0] * (5 - n) for n in range(1, 6)])
    return np.vstack(
        [unit[22], plus.sum(0), unit[21], minus.sum(0), nonsinglet @ minus, nonsinglet @ plus]
    )


TO_EVOLUTION = _to_evolution()
"""[evolution, parton]: rotates xf from the order of `PIDS` to that of `EVOLUTION`."""

TO_PARTONS = TO_EVOLUTION.T / (TO_EVOLUTION**2).sum(axis=1)
"""[parton, evolution]: the inverse, as the rows of `TO_EVOLUTION` are orthogonal."""


def squared_charges(nf: int) -> np.ndarray:
    """Return [parton]: the squared electric charges of the `nf` lightest quarks; others are 0."""
    return np.array([(1 if pid % 2 else 4) / 9 * (abs(pid) <= nf) for pid in PIDS])
