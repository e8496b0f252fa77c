"""How a fit's replicas trained, and which became members."""

from collections import Counter

import numpy as np

from partonfit.report import style
from partonfit.report.figure import (
    Axis,
    Curve,
    Mark,
    Panel,
    Plot,
    Rule,
    distribution,
    limits,
)
from partonfit.report.page import Block, Section, Table
from partonfit.support.cache import Arrays

_CURVES_DRAWN = 8
_SIDES = ("training", "validation")


def replica_blocks(arrays: Arrays, converged: bool = False) -> list[Block]:
    """Show a run's `replica_*` arrays, if it has them. Replicas that `converged` have no epochs."""
    if "replica_member" not in arrays:
        return []
    training, validation, total = arrays["replica_chi2"].T
    columns = {"best epoch": arrays["replica_best_epoch"], "epochs": arrays["replica_epochs"]}
    columns |= {"training χ²/N": training, "validation χ²/N": validation}
    if converged:
        columns = {"steps": columns["epochs"], "pseudodata χ²/N": training}
    columns["t0 χ²/N without noise"] = total
    header, members = ("replica", "member", "veto", *columns), arrays["replica_member"]
    rows = [
        (number, member or None, *rest)
        for number, (member, *rest) in enumerate(
            zip(members, arrays["replica_veto"], *columns.values(), strict=True), 1
        )
    ]
    spread = [
        distribution(name, values[members > 0])
        for name, values in columns.items()
        if name != "epochs" and np.isfinite(values[members > 0]).all()
    ]
    vetoed = [row for row in rows if row[2]]
    reasons = "; ".join(f"{n} for {why}" for why, n in Counter(row[2] for row in vetoed).items())
    blocks: list[Block] = [
        f"{len(rows)} replicas were trained, and "
        + (f"{len(vetoed)} vetoed: {reasons}." if vetoed else "none was vetoed."),
        Plot(
            "replica-spread",
            f"The members' {'steps' if converged else 'best epochs'} and χ².",
            spread,
        ),
        Section("Every replica", [Table("replicas", "Every trained replica.", header, rows)]),
    ]
    if "replica_curves" in arrays:
        caption = (
            "The first replicas' χ² against their own pseudodata, until training stopped. The line "
            "marks the epoch that is kept: the lowest validation loss that passes positivity."
        )
        blocks.insert(1, Plot("training-curves", caption, _curves(arrays), size=(205, 125)))
    if vetoed:
        blocks.insert(1, Table("vetoes", "The vetoed replicas.", header, vetoed))
    return blocks


def _curves(arrays: Arrays) -> list[Panel]:
    panels = []
    for row, curve in enumerate(arrays["replica_curves"][:_CURVES_DRAWN]):
        marks: list[Mark] = [
            Curve(curve[:, 0], curve[:, 1 + side], name, style.series(side))
            for side, name in enumerate(_SIDES)
        ]
        marks.append(Rule(x=arrays["replica_best_epoch"][row], label="best epoch"))
        # The first epochs' χ² is hundreds of times the last's, and would flatten the rest.
        low, high = limits([curve[curve[:, 0] >= arrays["replica_epochs"][row] / 20, 1:]])
        y = Axis("χ²/N", limits=(low, high + (high - low) / 3))
        fate = ", vetoed" if arrays["replica_veto"][row] else ""
        panels.append(Panel(Axis("epoch", integer=True), y, marks, f"replica {row + 1}{fate}"))
    return panels
