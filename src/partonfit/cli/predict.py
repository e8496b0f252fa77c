"""`partonfit predict` and `partonfit chi2`."""

from pathlib import Path
from typing import Annotated

import typer

import partonfit
from partonfit.cli.display import notice, show_table
from partonfit.cli.options import Card, Csv, Overrides, Pdf
from partonfit.errors import PartonfitError


def predict(
    card: Annotated[
        str, typer.Argument(metavar="CARD_OR_GRID", help="A card, or a .pineappl.lz4 grid.")
    ],
    pdf: Pdf,
    out: Csv = None,
    overrides: Overrides = None,
    order: Annotated[
        str | None, typer.Option(help="For a grid: keep only QCD, up to LO, NLO or NNLO.")
    ] = None,
    correlations: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="For a grid: write its correlations at every x."),
    ] = None,
) -> None:
    """Predict a card's data or a grid's bins, with PDF errors."""
    if card.endswith((".pineappl.lz4", ".pineappl")):
        if overrides:
            raise PartonfitError("--set changes a card, not a grid. Leave it out.")
        _predict_grid(card, pdf, out, order, correlations)
        return
    if order or correlations:
        raise PartonfitError("--order and --correlations are for a grid. Leave them out.")
    result = partonfit.predict(card, pdf, overrides=overrides or ())
    notice(f"Theory: {result.theory}\nEvolution: {result.evolution}")
    if out:
        result.to_csv(out)
    else:
        show_table(result.COLUMNS, result.rows)


def _predict_grid(
    grid: str, pdf: str, out: Path | None, order: str | None, correlations: Path | None
) -> None:
    result = partonfit.predict_grid(grid, pdf, order=order)
    notice(f"Predicting {result.observable}")
    if result.from_fk_table:
        notice("An FK table holds one choice of scales, so there is no scale error.")
    elif result.scale_error is None:
        notice("The grid lacks the logarithms for scale errors.")
    if correlations:
        result.correlations_to_csv(correlations)
    if out:
        result.to_csv(out)
    else:
        show_table(list(result.columns), zip(*result.columns.values(), strict=True))


def chi2(
    pdf: Pdf,
    card: Card = "dis",
    out: Csv = None,
    overrides: Overrides = None,
    pdf_errors: Annotated[
        bool,
        typer.Option(
            "--pdf-errors", help="Also with the set's errors, for data that it has not seen."
        ),
    ] = False,
) -> None:
    """Give a set's χ² per point for each dataset, with the experimental and t0 covariances."""
    result = partonfit.chi2(card, pdf, overrides=overrides or (), pdf_errors=pdf_errors)
    notice(f"Theory: {result.theory}\nEvolution: {result.evolution}\nt0: {result.t0}")
    show_table(result.total._fields, result.rows)
    if out:
        result.to_csv(out)
