"""What new data change: in the χ² of new and old data, the PDFs, and further observables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import chdtrc

from partonfit.data import DatasetSpec
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.pdf_errors import chi2_with_pdf_errors
from partonfit.studies.changes import Change, joined, labelled, largest_changes
from partonfit.support.csvfile import Columns

_UNLIKELY = 0.0027
"""The probability of three sigmas or more."""
_METHODS = {
    "refit": "{base} was fitted again with the new data.",
    "profile": "{base} was profiled, with the tolerance T = {tolerance:.3g}.",
    "reweight": "{base} was reweighted, with the tolerance T = {tolerance:.3g}, which leaves "
    "{effective_replicas:.0f} effective replicas.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Impact:
    """The result of `partonfit.impact`. Its tables are mappings from headings to arrays."""

    folder: Path
    method: str
    """`refit`, `profile` or `reweight`."""
    change: Change
    """The sets `before` and `after`. Of a refit, they hold the replicas that pass in both."""
    data: CombinedData
    """The new data after the old, where those are known, with the covariance of a fit."""
    specs: tuple[DatasetSpec, ...]
    """Those of the new data."""
    theory: tuple[np.ndarray, np.ndarray]
    """[member, point], before and after."""
    grids: Mapping[str, tuple[np.ndarray, np.ndarray]]
    """[member, bin] of each further observable, before and after."""
    findings: Mapping[str, Any]
    """What the method adds to the summary."""

    def __repr__(self) -> str:
        return f"<Impact {self.folder}: {', '.join(self.new)} on {self.change.before.name}>"

    @property
    def set_folder(self) -> Path:
        """The new LHAPDF set."""
        return self.folder / "lhapdf" / self.folder.resolve().name

    @property
    def new(self) -> list[str]:
        """The names of the new datasets that have points."""
        return [spec.dataset for spec in self.specs if spec.dataset in self.data.names]

    @property
    def scales(self) -> list[float]:
        """The values of Q at which the PDFs are compared."""
        return list(dict.fromkeys([self.change.before.high_q, self.change.before.q_min]))

    @cached_property
    def chi2(self) -> Columns:
        """The t0 χ² of member 0: for each new dataset, each old one, and then all of either."""
        old = [name for name in self.data.names if name not in self.new]
        groups = {name: [name] for name in (*self.new, *old)} | {"ALL NEW": self.new}
        groups |= {"ALL OLD": old} if old else {}
        central = np.array([each[0] for each in self.theory])
        points = [self.data.points(names) for names in groups.values()]
        parts = zip(map(self.data.select, groups.values()), points, strict=True)
        before, after = np.transpose([part.chi2(central[:, own]) for part, own in parts])
        return {
            "dataset": np.array(list(groups)),
            "new": np.array([int(names[0] in self.new) for names in groups.values()]),
            "ndata": np.array(list(map(len, points))),
            "chi2_before": before,
            "chi2_after": after,
            "change": after - before,
        }

    @cached_property
    def pdfs(self) -> Columns:
        """xf before and after, by Q, flavour and x."""
        return self.change.pdfs(self.scales)

    @cached_property
    def luminosities(self) -> Columns:
        """The parton luminosities before and after, by channel and mass."""
        return self.change.luminosities()

    @cached_property
    def predictions(self) -> Columns:
        """Each bin of the further grids, before and after."""
        return joined(
            [
                labelled(self.change.of(*both), grid=[name], bin=range(both[0].shape[1]))
                for name, both in self.grids.items()
            ]
        )

    @cached_property
    def parameters(self) -> Columns:
        """Any fitted theory parameters, before and after."""
        return self.change.parameters()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The main numbers. `p_value` says how likely data as far from the old set would be."""
        table, points = self.chi2, self.data.points(self.new)
        rows = {name: i for i, name in enumerate(table["dataset"].tolist())}
        before = self.theory[0][:, points]
        deviations = self.change.before.rule.deviations(before)
        expected = chi2_with_pdf_errors(self.data.select(self.new), before[0], deviations)[-1]
        old = {"old_chi2_increase": table["change"][rows["ALL OLD"]]} if "ALL OLD" in rows else {}
        return {
            "method": self.method,
            "base": self.change.before.name,
            "datasets": self.new,
            "ndata": len(points),
            "chi2_before": float(table["chi2_before"][rows["ALL NEW"]]),
            "chi2_after": float(table["chi2_after"][rows["ALL NEW"]]),
            "chi2_with_pdf_errors": float(expected),
            "p_value": float(chdtrc(len(points), expected)),
            **{key: float(value) for key, value in old.items()},
            **self.findings,
        }

    @cached_property
    def largest_changes(self) -> Columns:
        """For each flavour at the higher scale, the smallest error ratio and the largest shift."""
        return largest_changes(self.change.pdfs(self.scales[:1]))

    @property
    def verdict(self) -> list[str]:
        """The summary, in sentences."""
        s, size = self.summary, self.summary["ndata"]
        agree = "disagree" if s["p_value"] < _UNLIKELY else "agree"
        lines = [
            _METHODS[self.method].format_map(s),
            f"χ²/N of the {size} new points goes from {s['chi2_before'] / size:.3f} to "
            f"{s['chi2_after'] / size:.3f}.",
            f"With its PDF errors, {s['base']} has χ²/N = {s['chi2_with_pdf_errors'] / size:.3f} "
            f"on them (p = {s['p_value']:.2g}), so they {agree} with it.",
        ]
        if s["p_value"] < _UNLIKELY and self.method != "refit":
            lines.append("So far from the old set, only a refit can be trusted.")
        if "paired_replicas" in s:
            lines[0] += f" {s['paired_replicas']} replicas pass both fits, and are compared."
        if "old_chi2_increase" in s:
            lines.append(f"χ² of the old data changes by {s['old_chi2_increase']:+.1f}.")
        return lines
