"""The square root of a covariance that was read from a file."""

from collections.abc import Sequence

import numpy as np

from partonfit.errors import PartonfitError


def checked_root(matrix: np.ndarray, points: Sequence[str], rounding: float) -> np.ndarray:
    """Return R[point, mode] with R Rᵀ = matrix, if that is a covariance.

    Its correlations may be off by `rounding`. `points` are the names to use in an error.
    """

    def refuse_any(wrong: np.ndarray, message: str) -> None:
        if wrong.any():
            i, j = divmod(int(wrong.argmax()), len(points))
            pair = f"{points[i]} and {points[j]}"
            raise PartonfitError(message.format(pair=pair, one=matrix[i, j], other=matrix[j, i]))

    refuse_any(~np.isfinite(matrix), "the entry of {pair} is {one}.")
    indefinite = "the matrix is not positive semi-definite"
    variances = np.diag(matrix)
    refuse_any(np.diag(variances < 0), indefinite + ": the entry of {pair} is {one:g}.")
    errors = np.sqrt(variances)
    largest = np.outer(errors, errors)
    refuse_any(
        abs(matrix - matrix.T) > rounding * largest,
        "the matrix is not symmetric: for {pair} it has both {one:g} and {other:g}.",
    )
    refuse_any(
        abs(matrix) > (1 + rounding) * largest,
        indefinite + ": {pair} are correlated by more than 100%.",
    )
    correlation = np.divide(matrix, largest, out=np.zeros_like(matrix), where=largest > 0)
    values, vectors = np.linalg.eigh((correlation + correlation.T) / 2)
    if values[0] < -rounding * np.sqrt(len(values)):
        raise PartonfitError(
            f"{indefinite}: its correlations have the eigenvalue {values[0]:.2g}. If the numbers "
            "were rounded, write at least six digits."
        )
    # Rounding moves zero eigenvalues both ways, so the lowest one shows which are only noise.
    real = values > max(-values[0], 1e-12)
    return errors[:, None] * vectors[:, real] * np.sqrt(values[real])
