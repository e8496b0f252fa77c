"""The 7-point covariance of the `dis` preset: its cost, its sign and its size.

python benchmarks/theory_errors.py [SET]

For the time with an empty cache, point PARTONFIT_CACHE at a new folder.
"""

import sys
import time
import warnings

import numpy as np

from partonfit import PartonfitWarning, load_card, load_set
from partonfit.runs.problem import load_problem


def at_order(order, pdf):
    """Return the covariance, the predictions and the data of one order."""
    start = time.perf_counter()
    card = load_card("dis", {"theory.order": order, "theory_errors": 7})
    problem = load_problem(card, to_fit=False)
    likelihood = problem.as_fitted(pdf)
    print(f"{order}: {time.perf_counter() - start:.0f} s", flush=True)
    return likelihood.theory_covariance, likelihood.t0, likelihood.measurements


def main(name="NNPDF40_nnlo_as_01180"):
    warnings.simplefilter("ignore", PartonfitWarning)  # One PDF serves both orders.
    pdf = load_set(name, central_only=True)
    high, nnlo, data = at_order("NNLO", pdf)
    low, nlo, more = at_order("NLO", pdf)
    for order, matrix in (("NNLO", high), ("NLO", low)):
        scale = np.sqrt(np.diag(matrix))
        values = np.linalg.eigvalsh(matrix / np.outer(scale, scale))
        rank = (values > 1e-12 * values[-1]).sum()
        print(
            f"{order}: rank {rank}, lowest eigenvalue {values[0] / values[-1]:.0e} of the largest"
        )

    # NLO keeps a few more charm points.
    common = np.concatenate([np.isin(a.index, b.index) for a, b in zip(more, data, strict=True)])
    sizes = np.sqrt(np.diag(low))[common], np.sqrt(np.diag(high)), abs(nnlo - nlo[common])
    percent = 100 * np.array(sizes) / abs(nnlo)
    groups = np.repeat([m.name.split("_")[0] for m in data], [m.ndata for m in data])
    print("| data | points | NLO error | NNLO error | NLO to NNLO | smaller | covered |")
    for group in [*dict.fromkeys(groups), "all"]:
        first, second, shift = own = percent[:, (groups == group) | (group == "all")]
        medians = " | ".join(f"{value:.1f}%" for value in np.median(own, axis=1))
        shares = f"{(second < first).mean():.0%} | {(shift < first).mean():.0%}"
        print(f"| {group} | {len(shift)} | {medians} | {shares} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
