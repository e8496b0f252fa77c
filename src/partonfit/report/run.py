"""The report of one fit."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from partonfit.cards import dump_card
from partonfit.report.constraint_views import constraint_blocks
from partonfit.report.data_views import data_section
from partonfit.report.drell_yan_views import candle_section, order_blocks
from partonfit.report.explorer import explorer_section
from partonfit.report.page import Block, FigureFormat, Listing, Section, Table, write_page
from partonfit.report.parameter_views import parameter_blocks
from partonfit.report.pdf_views import luminosity_section, overview, pdf_section
from partonfit.report.prior_views import prior_blocks
from partonfit.report.property_views import property_blocks
from partonfit.report.quality_views import (
    Predicted,
    dataset_scores,
    quality_section,
    verdict,
    worst_datasets,
)
from partonfit.report.replica_views import replica_blocks
from partonfit.report.theory_parameter_views import theory_parameter_sections
from partonfit.runs.result import Run

_HEADLINE = {
    "chi2_per_point": "χ²/N of member 0, experimental covariance",
    "t0_chi2_per_point": "χ²/N of member 0, t0 covariance",
    "ndata": "data points",
    "members": "members",
    "model": "model",
    "method": "method",
    "theory": "theory",
    "t0": "t0 set",
}


def write_report(run: Run, figure_format: FigureFormat | None = None) -> Path:
    """Write `report.html` and `tables/` in the run's folder, and `figures/` if asked for."""
    ensemble, likelihood = run.ensemble, run.likelihood(t0=True)
    theories = [Predicted(ensemble.name, ensemble.rule, run.predictions)]
    headline = [(label, run.summary[key]) for key, label in _HEADLINE.items()]
    if covariance := run.summary["theory_covariance"]:
        headline.append(("theory covariance, in every t0 χ²", covariance))
    left_out = {*_HEADLINE, "seconds.total"}  # That time counts the drawing of this page.
    entries = flattened({key: value for key, value in run.summary.items() if key != "orders"})
    record = [(k, v) for k, v in entries.items() if k not in left_out]
    by_dataset = dataset_scores(likelihood, theories)
    summary: list[Block] = [
        verdict(run.summary["chi2_per_point"], run.summary["ndata"], by_dataset),
        worst_datasets(by_dataset),
        Table("summary", "The fit.", ("quantity", "value"), headline),
        *order_blocks(run.summary.get("orders", {})),
        *([run.caveat] if run.caveat else []),
        overview(ensemble),
    ]
    sections = [
        Section("Summary", summary),
        explorer_section([ensemble]),
        *theory_parameter_sections(run),
        quality_section(likelihood, theories, by_dataset),
        pdf_section([ensemble]),
        luminosity_section([ensemble]),
        candle_section([ensemble]),
        data_section(likelihood, theories, run.card.data),
        Section("Method", method_blocks(run)),
        Section("Properties", [*property_blocks([ensemble]), *constraint_blocks(run)]),
        Section(
            "Inputs",
            [
                Section("Card", [Listing(dump_card(run.card))]),
                Section(
                    "Record", [Table("record", "From summary.json.", ("key", "value"), record)]
                ),
            ],
        ),
    ]
    return write_page(
        run.folder,
        f"Fit {ensemble.name}",
        sections,
        description=run.card.description,
        figure_format=figure_format,
    )


def method_blocks(run: Run) -> list[Block]:
    """Show what the run's method adds to its members."""
    parameters = parameter_blocks(run.arrays, run.summary, run.ensemble.rule)
    converged = run.summary["method"] == "randomised_map"
    return prior_blocks(run) + parameters + replica_blocks(run.arrays, converged)


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Turn nested mappings into one with keys such as `theory.alphas`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        path = f"{prefix}{key}"
        flat |= flattened(value, f"{path}.") if isinstance(value, Mapping) else {path: value}
    return flat
