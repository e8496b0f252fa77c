"""`partonfit predict` and `partonfit chi2`."""

import partonfit
from partonfit.cli.display import notice, show_table
from partonfit.cli.options import Card, Csv, Overrides, Pdf


def predict(card: Card, pdf: Pdf, out: Csv = None, overrides: Overrides = None) -> None:
    """Predict a card's data, with PDF errors."""
    result = partonfit.predict(card, pdf, overrides=overrides or ())
    notice(f"Theory: {result.theory}")
    if out:
        result.to_csv(out)
    else:
        show_table(result.COLUMNS, result.rows)


def chi2(pdf: Pdf, card: Card = "dis", out: Csv = None, overrides: Overrides = None) -> None:
    """Give a set's χ² per point for each dataset, with the experimental and t0 covariances."""
    result = partonfit.chi2(card, pdf, overrides=overrides or ())
    notice(f"Theory: {result.theory}\nt0: {result.t0}")
    show_table(result.total._fields, result.rows)
    if out:
        result.to_csv(out)
