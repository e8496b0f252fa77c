"""The DIS fit at NLO, NNLO and aN3LO, each with its theory errors.

python benchmarks/orders.py OUT

It fits each order at αs = 0.118, and again with αs free. Finished fits in OUT are reused.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import partonfit
from partonfit.pdfs.statistics import CHANNELS, luminosities

ORDERS = ("NLO", "NNLO", "N3LO")
MASS, SQRT_S = 125.0, 13600.0


def fit(out, order, free):
    overrides = {"theory.order": order, "theory_errors.incomplete": order == "N3LO"}
    folder = Path(out) / f"{order.lower()}{'-alphas' * free}"
    n = 50 if free else 100
    return partonfit.fit("dis-n3lo", folder, n=n, overrides=overrides | {"fit_alphas": free})


def chi2_cells(run):
    """Return each dataset's χ²/N and N, with t0 and the theory covariance."""
    data, prediction = run.likelihood(t0=True), run.predictions[0]
    values = [*data.chi2_by_dataset(prediction), data.chi2(prediction)]
    sizes = [*(m.ndata for m in data.measurements), data.ndata]
    rows = zip([*data.names, "all"], values, sizes, strict=True)
    return {name: f"{value / size:.3f} ({size})" for name, value, size in rows}


def gg_luminosity(run):
    pdf = run.ensemble
    values = luminosities(pdf.xf, np.array([MASS]), SQRT_S)[:, CHANNELS.index("gg"), 0]
    return pdf.rule.central(values), pdf.rule.error(values)


def alphas(run):
    return tuple(run.summary["parameters"]["alphas"][key] for key in ("value", "error"))


def row(*cells):
    print("|", " | ".join(cells), "|")


def main(out):
    fixed, free = ([fit(out, order, free) for order in ORDERS] for free in (False, True))
    columns = [chi2_cells(run) for run in fixed]
    row("χ²/N (N)", *ORDERS)
    for name in columns[-1]:
        row(name, *(column.get(name, "") for column in columns))
    for label, values in (
        ("αs(M_Z)", [alphas(run) for run in free]),
        ("gg luminosity", [gg_luminosity(run) for run in fixed]),
        ("the same, αs free", [gg_luminosity(run) for run in free]),
    ):
        row(label, *(f"{value:.5g} ± {error:.2g}" for value, error in values))
        steps = [(high - low) / error for (low, error), (high, _) in pairwise(values)]
        row("step, in errors of the order before", "", *(f"{step:+.1f}" for step in steps))


if __name__ == "__main__":
    main(*sys.argv[1:])
