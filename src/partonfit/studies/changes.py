"""How much one set differs from another that was made from it, as plain tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partonfit.pdfs.conversions import DATA_X
from partonfit.pdfs.ensemble import Ensemble, shared_x
from partonfit.pdfs.luminosity import LHC_SQRTS, luminosity_members, usual_masses
from partonfit.pdfs.plot import PLOT_X
from partonfit.pdfs.statistics import CHANNELS
from partonfit.qcd.flavours import MAIN_PARTONS, PARTONS
from partonfit.support.csvfile import Columns


def labelled(values: Columns, **axes: Sequence[object] | np.ndarray) -> Columns:
    """Flatten arrays whose axes have these labels into one long table."""
    labels = np.meshgrid(*map(np.asarray, axes.values()), indexing="ij")
    columns = dict(zip(axes, labels, strict=True)) | values
    return {name: np.ravel(column) for name, column in columns.items()}


def joined(tables: Sequence[Columns]) -> Columns:
    """Put tables with the same headings one below the other."""
    return {name: np.concatenate([t[name] for t in tables]) for name in tables[0]} if tables else {}


def main_partons(ensemble: Ensemble, q: float) -> tuple[np.ndarray, np.ndarray]:
    """Return x, and xf[member, flavour, x] for `MAIN_PARTONS`."""
    x = shared_x([ensemble], PLOT_X, q)
    return x, ensemble.xf(x, q)[:, list(map(PARTONS.index, MAIN_PARTONS))]


def in_units_of(values: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Divide, with NaN where there is no error."""
    return values / np.where(error > 0, error, np.nan)


@dataclass(frozen=True, eq=False)
class Change:
    """A set, and the one that it became."""

    before: Ensemble
    after: Ensemble
    paired: bool = False
    """Whether both are replicas, and those of one number share their noise."""

    def of(self, before: np.ndarray, after: np.ndarray) -> Columns:
        """Compare any quantity, from its values[member, ...] in both sets.

        The shift is in units of the error before. For paired replicas, the columns that end in
        `_noise` give the sampling error that the pairing leaves.
        """
        old, new = self.before.error(before), self.after.error(after)
        centres = self.before.central(before), self.after.central(after)
        columns = {
            "before": centres[0],
            "error_before": old,
            "after": centres[1],
            "error_after": new,
            "shift": in_units_of(centres[1] - centres[0], old),
            "error_ratio": in_units_of(new, old),
        }
        if self.paired:
            root = np.sqrt(len(before) - 1)
            first = in_units_of(before[1:] - centres[0], old)
            second = in_units_of(after[1:] - centres[1], new)
            columns["shift_noise"] = in_units_of(self.before.error(after - before), old) / root
            relative = (second**2 - first**2).std(axis=0) / (2 * root)
            columns["error_ratio_noise"] = relative * columns["error_ratio"]
        return columns

    def pdfs(self, scales: Sequence[float]) -> Columns:
        """Compare xf at these Q in GeV."""
        tables = []
        for q in scales:
            (x, before), (_, after) = main_partons(self.before, q), main_partons(self.after, q)
            tables.append(labelled(self.of(before, after), q=[q], flavour=MAIN_PARTONS, x=x))
        return joined(tables)

    def luminosities(self) -> Columns:
        """Compare the parton luminosities of the LHC."""
        masses = usual_masses([self.before], LHC_SQRTS)
        both = (luminosity_members(each, masses, LHC_SQRTS) for each in (self.before, self.after))
        return labelled(self.of(*both), channel=CHANNELS, mass=masses)

    def parameters(self) -> Columns:
        """Compare the theory parameters that were fitted with both sets."""
        names = [name for name in self.before.parameters if name in self.after.parameters]
        if not names:
            return {}
        both = (np.array([e.parameters[n] for n in names]).T for e in (self.before, self.after))
        return labelled(self.of(*both), parameter=names)


def largest_changes(pdfs: Columns, by: str = "flavour") -> Columns:
    """Find the error ratio furthest from 1 and the largest shift, where data constrain PDFs."""
    inside = (pdfs["x"] >= DATA_X[0]) & (pdfs["x"] <= DATA_X[-1]) & (pdfs["error_ratio"] > 0)
    groups = [
        np.flatnonzero(inside & (pdfs[by] == name)) for name in dict.fromkeys(pdfs[by][inside])
    ]
    table = {by: pdfs[by][[rows[0] for rows in groups]]}
    for name, size in (("error_ratio", np.log), ("shift", np.positive)):
        at = [rows[abs(size(pdfs[name][rows])).argmax()] for rows in groups]
        table[name] = pdfs[name][at]
        table |= {f"{name}_{key}": pdfs[key][at] for key in ("flavour", "x") if key != by}
    return table
