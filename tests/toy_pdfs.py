"""Small ensembles with known shapes, for tests that need no evolution."""

import numpy as np

from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.interpolation import Coupling, Grid
from partonfit.pdfs.uncertainty import ErrorRule

X = np.concatenate([np.geomspace(1e-7, 0.1, 30, endpoint=False), np.linspace(0.1, 1, 19)])
Q = np.array([1.65, 2.2, 3.3, 4.92, 4.92, 10, 30, 100, 1e3, 1e4])
PIDS = (-4, -3, -2, -1, 21, 1, 2, 3, 4)


def toy(members=20, rule=None, *, seed=0, q=Q, name="toy", force_positive=0, **info):
    """Members that are skewed, correlated deformations of x^-a (1-x)^b, after their mean."""
    rng = np.random.default_rng(seed)
    a, b = np.linspace(0.1, 0.2, len(PIDS)), np.array([8, 7, 7, 6, 5, 4, 3, 7, 8])
    shape = X[:, None] ** -a * (1 - X[:, None]) ** b
    modes = np.cos(np.arange(6) * np.pi * X[:, None] ** 0.2) / (1 + np.arange(6))
    draws = rng.standard_normal((members, 6, len(PIDS))) + rng.exponential(size=(members, 6, 1))
    at_q0 = shape[:, None] * np.exp(0.05 * np.einsum("xk,mkf->xmf", modes, draws))
    at_q0 = np.concatenate([at_q0.mean(axis=1, keepdims=True), at_q0], axis=1)
    jump = 1 + 0.02 * np.cumsum(np.diff(q, prepend=0) == 0)
    growth = jump * (1 + np.log(q / q[0])) ** (0.5 - X[:, None])
    alphas = jump * 0.118 / (1 + 0.16 * np.log(q / 91.2))
    return Ensemble(
        name,
        Grid(X, q, PIDS, at_q0[:, None] * growth[:, :, None, None], force_positive=force_positive),
        Coupling(np.full(members + 1, 0.118), q, np.tile(alphas, (members + 1, 1))),
        rule or ErrorRule("replicas"),
        {"OrderQCD": 2, "AlphaS_OrderQCD": 2, "AlphaS_Type": "ipol", "DataVersion": 1}
        | {"MZ": 91.2, "MCharm": 1.51, "MBottom": 4.92, "MTop": 172.5}
        | info,
    )
