"""The χ² of data that a set has not seen, for which its own error counts too."""

import numpy as np

from partonfit.statistics.combined_data import CombinedData


def chi2_with_pdf_errors(
    data: CombinedData, central: np.ndarray, deviations: np.ndarray
) -> np.ndarray:
    """Return each dataset's χ², then that of all, with the PDF covariance added to the data's.

    That covariance is the sum of the squares of deviations[direction, point]. It is the same as
    to minimise over a nuisance parameter of unit variance for each direction.
    """

    def profiled(part: CombinedData, points: np.ndarray) -> float:
        shifts, residuals = part.whiten(deviations[:, points].T), part.residuals(central[points])
        axes, sizes, _ = np.linalg.svd(shifts, full_matrices=False)
        along = residuals @ axes
        return ((residuals - axes @ along) ** 2).sum() + (along**2 / (1 + sizes**2)).sum()

    each = [profiled(data.select([name]), data.points([name])) for name in data.names]
    return np.array([*each, profiled(data, np.arange(data.ndata))])
