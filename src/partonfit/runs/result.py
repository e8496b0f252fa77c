"""A finished fit, read from its folder alone."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.cards import CARD_FILE, Card, stored_card
from partonfit.data import Measurement
from partonfit.errors import PartonfitError
from partonfit.methods.base import stored_parameters
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.lhapdf import load_set
from partonfit.runs.archive import unpack_measurements
from partonfit.runs.layout import (
    ARRAYS_FILE,
    CONSTRAINTS_FILE,
    DATA_FILE,
    REPORT_FILE,
    SETS,
    SUMMARY_FILE,
)
from partonfit.runs.written import Written
from partonfit.statistics.combined_data import CombinedData
from partonfit.support.cache import Arrays
from partonfit.support.files import Entries, damaged, load_arrays, read_json
from partonfit.support.notebook import report_html

FORMAT = 2
_SUMMARY_TYPES: dict[str, type] = {
    **dict.fromkeys(("model", "method", "theory", "t0"), str),
    **dict.fromkeys(("ndata", "members"), int),
    **dict.fromkeys(("chi2_per_point", "t0_chi2_per_point"), Real),
    "seconds": dict,
}


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder. Its parts are read when they are first used."""

    folder: Path
    summary: dict[str, Any]

    def __repr__(self) -> str:
        s = self.summary
        return f"<Run {self.folder}: {s['members']} members, χ²/N = {s['chi2_per_point']:.3f}>"

    def _repr_html_(self) -> str:
        return report_html(self, self.folder / REPORT_FILE)

    @cached_property
    def card(self) -> Card:
        """The card that was fitted, with every default filled in."""
        return stored_card(self.folder / CARD_FILE)

    @cached_property
    def set_folder(self) -> Path:
        """The folder of the run's LHAPDF set, beside which the user may keep others."""
        if not (files := Written(self.folder).files(SETS)):
            raise PartonfitError(f"{self.folder} has lost its set.")
        return files[0].parent

    @cached_property
    def ensemble(self) -> Ensemble:
        """The fitted PDFs."""
        try:
            return load_set(self.set_folder)
        except PartonfitError as error:
            raise PartonfitError(f"{error} The fit's own command restores its set.") from error

    @cached_property
    def arrays(self) -> Arrays:
        """`predictions`, `constraints` and `xf`, each by member; `t0`; and the method's own."""
        return self._read(ARRAYS_FILE)

    @property
    def predictions(self) -> np.ndarray:
        """[member, point]"""
        return self.arrays["predictions"]

    @cached_property
    def measurements(self) -> tuple[Measurement, ...]:
        """The fitted datasets after cuts, in the order of `predictions`."""
        return unpack_measurements(self._read(DATA_FILE))

    @cached_property
    def constraints(self) -> tuple[Measurement, ...]:
        """The positivity and integrability points, in the order of `arrays["constraints"]`."""
        return unpack_measurements(self._read(CONSTRAINTS_FILE))

    @property
    def caveat(self) -> str | None:
        """Say what a fit to DIS alone cannot determine."""
        if not all(m.process_type.startswith("DIS") for m in self.measurements):
            return None
        return (
            "DIS data alone leave open the gluon above x = 0.1, d/u at large x, the flavours of "
            "the sea, and charm. `partonfit fit dis-dy` adds W, Z and Drell-Yan data, with "
            "nothing to download."
        )

    def likelihood(self, *, t0: bool = False) -> CombinedData:
        """Return the data with the experimental covariance, or with that of the fit; no tables."""
        data = CombinedData(self.measurements, self.arrays["t0"], self.arrays.get("theory_root"))
        return data if t0 else data.experimental

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """[member] for each fitted theory parameter."""
        return stored_parameters(self.arrays)

    def quoted(self, name: str) -> str:
        """Write a theory parameter as `value ± error`, to two digits of the error."""
        value, error = (self.summary["parameters"][name][key] for key in ("value", "error"))
        digits = max(0, 1 - math.floor(math.log10(error))) if error > 0 else 5
        return f"{value:.{digits}f} ± {error:.{digits}f}"

    def _read(self, name: str) -> Arrays:
        if (arrays := load_arrays(self.folder / name)) is None:
            raise PartonfitError(
                f"{self.folder / name} is missing or damaged. Run the fit's command again."
            )
        return Entries(self.folder / name, arrays)


def load_run(folder: str | Path) -> Run:
    """Open a run folder."""
    folder = Path(folder)
    if not (folder / SUMMARY_FILE).is_file():
        raise PartonfitError(f"{folder} is not a finished run: it has no {SUMMARY_FILE}.")
    summary = read_json(folder / SUMMARY_FILE)
    if summary["format"] not in range(1, FORMAT + 1):
        raise PartonfitError(f"{folder} has the format {summary['format']}. Upgrade partonfit.")
    if study := summary.get("study"):
        raise PartonfitError(f"{folder} holds a {study} study. Name the folder of a fit.")
    for key, kind in _SUMMARY_TYPES.items():
        if not isinstance(summary[key], kind):
            raise PartonfitError(damaged(folder / SUMMARY_FILE, f"{key} is {summary[key]!r}"))
    if summary["format"] == 1:
        _migrate(folder, summary)
    return Run(folder, summary)


def _migrate(folder: Path, summary: dict[str, Any]) -> None:
    """Give a summary of format 1 the entries of format 2. The files stay as they are."""
    if isinstance(count := summary.get("parameters"), int):
        summary["free_parameters"] = count
    points, summary["parameters"] = summary.get("theory_errors"), {}
    summary["theory_covariance"] = points and f"{points}-point scale variations"
    if alphas := summary.get("alphas"):
        summary["parameters"]["alphas"] = {
            **{key: alphas[key] for key in ("value", "error", "members_at_edge")},
            "range": list(stored_card(folder / CARD_FILE).free_parameters["alphas"].range or ()),
            "prior": "flat",
            "correlations": {"alphas": 1.0},
            "pdf_correlations": {"g": alphas["gluon_correlation"]},
        }
