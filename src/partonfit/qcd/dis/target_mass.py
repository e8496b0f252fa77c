"""Target-mass corrections, in the form that NNPDF uses: without the double integral."""

import numpy as np

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def corrected(factors: np.ndarray, x: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Express a mixture of corrected F₂, F_L and xF₃ through the uncorrected ones.

    Takes factors[structure function, point] and μ = M²/Q². Returns the arguments z[point, node]
    and weights[structure function, point, node]. The first node is Nachtmann's ξ, and the others
    integrate F(z)/z² from there to 1.
    """
    root = np.sqrt(1 + 4 * mu * x**2)
    xi = 2 * x / (1 + root)
    z = xi[:, None] ** ((1 + _NODES) / 2)
    integral = -np.log(xi)[:, None] * _WEIGHTS / (2 * z)
    f2, fl, f3 = factors
    at_xi = (x / xi) ** 2 * np.array([f2 / root**3, fl / root, f3 / root**2])
    above = mu * x**3 * np.array([6 * f2 / root**4 + 4 * fl / root**2, 0 * fl, 2 * f3 / root**3])
    weights = np.concatenate([at_xi[..., None], above[..., None] * integral], axis=-1)
    return np.column_stack([xi, z]), weights
