"""How a fit's replicas trained, and which became members."""

from collections import Counter
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from partonfit.report import style
from partonfit.report.page import Block, Plot, Section, Table
from partonfit.support.cache import Arrays

_CURVES_DRAWN = 8
_SIDES = ("training", "validation")


def replica_blocks(arrays: Arrays) -> list[Block]:
    """Show a run's `replica_*` arrays, if it has them."""
    if "replica_member" not in arrays:
        return []
    header = ("replica", "member", "veto", "best epoch", "epochs", *(f"{s} χ²/N" for s in _SIDES))
    header = (*header, "t0 χ²/N without noise")
    columns = [arrays[f"replica_{key}"] for key in ("member", "veto", "best_epoch", "epochs")]
    rows = [
        (number, member or None, *rest)
        for number, (member, *rest) in enumerate(
            zip(*columns, *arrays["replica_chi2"].T, strict=True), 1
        )
    ]
    vetoed = [row for row in rows if row[2]]
    reasons = "; ".join(f"{n} for {why}" for why, n in Counter(row[2] for row in vetoed).items())
    blocks: list[Block] = [
        f"{len(rows)} replicas were trained, and "
        + (f"{len(vetoed)} vetoed: {reasons}." if vetoed else "none was vetoed."),
        Plot("replica-spread", "The members' best epochs and χ².", partial(_spread, arrays)),
        Section("Every replica", [Table("replicas", "Every trained replica.", header, rows)]),
    ]
    if "replica_curves" in arrays:
        caption = (
            "The first replicas' χ² against their own pseudodata, until training stopped. The line "
            "marks the epoch that is kept: the lowest validation loss that passes positivity."
        )
        blocks.insert(1, Plot("training-curves", caption, partial(_curves, arrays)))
    if vetoed:
        blocks.insert(1, Table("vetoes", "The vetoed replicas.", header, vetoed))
    return blocks


def _curves(arrays: Arrays) -> Figure:
    curves = arrays["replica_curves"][:_CURVES_DRAWN]
    figure, axes = style.panels(len(curves), size=(2.1, 1.3))
    for row, (ax, curve) in enumerate(zip(axes, curves, strict=True)):
        entries = [
            (ax.plot(curve[:, 0], curve[:, 1 + side], **style.line_style(side))[0], name)
            for side, name in enumerate(_SIDES)
        ]
        best = ax.axvline(arrays["replica_best_epoch"][row], color=style.GREY, linewidth=0.8)
        # The first epochs' χ² is hundreds of times the last's, and would flatten the rest.
        settled = curve[curve[:, 0] >= arrays["replica_epochs"][row] / 20, 1:]
        low, high = style.limits([settled])
        fate = ", vetoed" if arrays["replica_veto"][row] else ""
        ax.set(xlabel=f"epoch of replica {row + 1}{fate}", ylabel="χ²/N")
        ax.set(xlim=(0, None), ylim=(low, high + (high - low) / 3))
        ax.locator_params(nbins=4)
    style.legend(figure, [*entries, (best, "best epoch")])
    return figure


def _spread(arrays: Arrays) -> Figure:
    members = arrays["replica_member"] > 0
    *sides, total = arrays["replica_chi2"][members].T
    values = {
        "best epoch": arrays["replica_best_epoch"][members],
        **{f"{name} χ²/N": side for name, side in zip(_SIDES, sides, strict=True)},
        "t0 χ²/N without noise": total,
    }
    shown = {label: sample for label, sample in values.items() if np.isfinite(sample).all()}
    figure, axes = style.panels(len(shown))
    for ax, (label, sample) in zip(axes, shown.items(), strict=True):
        ax.stairs(*np.histogram(sample, bins="sqrt"), fill=True, color=style.COLOURS[0])
        ax.set(xlabel=label, ylabel="members")
        ax.locator_params(nbins=4)
        ax.locator_params("y", integer=True)
    return figure
