"""What a fit reports of its theory parameters."""

from typing import Any

import numpy as np

from partonfit.errors import warn
from partonfit.methods.base import FitResult
from partonfit.qcd.flavours import MAIN_PARTONS, PARTONS, TO_PARTONS
from partonfit.statistics.likelihood import Likelihood
from partonfit.theory.parameters.base import TheoryParameters

PDF_X = (0.0001, 0.001, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5)
_EDGE = 1e-4
"""A member is at an end of a range if it is within this share of the range from it."""


def parameter_summary(result: FitResult, likelihood: Likelihood) -> dict[str, Any]:
    """Return the entry `parameters` of `summary.json` and, if αs is among them, `alphas`."""
    found = _by_name(result, likelihood.parameters)
    if (alphas := found.get("alphas")) is None:
        return {"parameters": found}
    short = {key: alphas[key] for key in ("value", "error", "members_at_edge")}
    short |= {"scale": likelihood.theory.qref, "gluon_correlation": alphas["pdf_correlations"]["g"]}
    return {"parameters": found, "alphas": short}


@np.errstate(all="ignore")  # What does not vary has no correlation.
def _by_name(result: FitResult, parameters: TheoryParameters) -> dict[str, dict[str, Any]]:
    """Return each value and error, and the correlations with the others and with the PDFs at Q0."""
    if not parameters:
        return {}
    members, rule = np.column_stack(list(result.parameters.values())), result.rule
    values, errors, among = members[0], rule.error(members), rule.correlation(members)
    if result.samples is not None:
        values, errors = result.samples.mean(axis=0), result.samples.std(axis=0)
        among = np.atleast_2d(np.corrcoef(result.samples.T))
    rows = [PARTONS.index(parton) for parton in MAIN_PARTONS]
    with_pdfs = rule.correlation(members, (TO_PARTONS @ result.xf_at(np.array(PDF_X)))[:, rows])
    among, with_pdfs, summary = np.nan_to_num(among), np.nan_to_num(with_pdfs), {}
    for i, (name, prior) in enumerate(parameters.priors.items()):
        gaps = np.minimum(members[:, i] - prior.low, prior.high - members[:, i])
        if at_edge := int((gaps < _EDGE * (prior.high - prior.low)).sum()):
            warn(
                f"{name} lies at an end of its range, {prior.low:g} to {prior.high:g}, in "
                f"{at_edge} members, so its error is too small. Widen the range, or add data."
            )
        summary[name] = {
            "value": float(values[i]),
            "error": float(errors[i]),
            "range": [prior.low, prior.high],
            "prior": {"mean": prior.mean, "sigma": prior.sigma} if prior.sigma < np.inf else "flat",
            "members_at_edge": at_edge,
            "correlations": dict(zip(parameters.names, among[i].tolist(), strict=True)),
            "pdf_correlations": {
                parton: dict(zip(map(str, PDF_X), row.tolist(), strict=True))
                for parton, row in zip(MAIN_PARTONS, with_pdfs[i], strict=True)
            },
        }
    return summary
