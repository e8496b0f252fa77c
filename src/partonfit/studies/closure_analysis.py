"""The estimators of a closure test, for the data, each dataset, the PDFs and each flavour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from partonfit.cards.studies import ClosureSettings
from partonfit.methods.base import stored_parameters
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.flavours import EVOLUTION
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.statistics.combined_data import CombinedData
from partonfit.studies.estimators import UNDECIDED, Bootstrap, Estimators, estimators
from partonfit.studies.pseudodata import Truth
from partonfit.support.cache import Arrays

FLAVOURS = ("Sigma", "g", "V", "V3", "V8", "T3", "T8", "T15")
PDF_X = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5])
"""The PDFs are tested at Q0, at the nodes of the export grid nearest to these."""
_UNLIKELY = 1e-5


@dataclass(frozen=True, eq=False)
class Analysis:
    """Estimators, by what they describe."""

    spaces: dict[str, Estimators]
    """`fitted` data, any `held_out` data, the `pdf`, and each fitted theory parameter."""
    datasets: dict[str, Estimators]
    flavours: dict[str, Estimators]
    chi2: np.ndarray
    """[fit, (member 0, truth)]: χ² per point against the fitted pseudodata."""
    ideal_ratio: float
    judged: bool
    """Whether the level is one that tests the errors."""

    @property
    def inconsistent(self) -> list[str]:
        """The datasets whose pseudodata scatter about the truth unlike their errors say."""
        found = []
        for name, part in self.datasets.items():
            count = part.points * len(self.chi2)
            total = count * part.values["truth_chi2_per_point"].value
            if total and not _UNLIKELY < special.chdtr(count, total) < 1 - _UNLIKELY:
                found.append(name)
        return found


def scaled(values: Sequence[np.ndarray], rule: ErrorRule, factor: float) -> np.ndarray:
    """Return [fit, member, ...] with every fit's errors multiplied by `factor`.

    A Hessian fit with a parameter at the end of its range lacks a pair. That pair has no width.
    """
    central = np.array([rule.central(own) for own in values])[:, None]
    members = np.repeat(central, max(map(len, values)), axis=1)
    for row, own in zip(members, values, strict=True):
        row[: len(own)] = own
    return central + factor * (members - central)


def analyse(
    fits: Sequence[Arrays],
    rule: ErrorRule,
    truth: Truth,
    stated: CombinedData,
    settings: ClosureSettings,
    *,
    judged: bool,
) -> Analysis:
    """`stated` has the covariance that the experiments state. Verdicts need `judged`."""
    bootstrap = Bootstrap(rule, len(fits), max(len(fit["predictions"]) for fit in fits) - 1)

    def members(values: Sequence[np.ndarray]) -> np.ndarray:
        return scaled(values, rule, settings.band_scale)

    def measure(
        values: np.ndarray, true: np.ndarray, part: CombinedData | None = None
    ) -> Estimators:
        combined = part is None or len(part.measurements) > 1
        whiten = part.whiten if part else None
        found = estimators(values, true, bootstrap, whiten, standardise=combined)
        return found if judged else replace(found, verdict=UNDECIDED)

    predictions = members([fit["predictions"] for fit in fits])
    noise = np.array([fit["data"] for fit in fits]) - truth.predictions
    shifts = np.array([fit["predictions"][0] for fit in fits]) - truth.predictions

    def chi2(part: CombinedData, points: np.ndarray) -> np.ndarray:
        residuals = (shifts - noise)[:, points], noise[:, points]
        return np.column_stack([(part.whiten(r.T) ** 2).mean(axis=0) for r in residuals])

    def of_data(datasets: Sequence[str]) -> Estimators:
        part, points = stated.select(datasets), stated.points(datasets)
        found = measure(predictions[..., points], truth.predictions[points], part)
        own, true = chi2(part, points).T
        # One dataset's Δχ² is per point, since its own χ² can come close to zero.
        delta = (own - true) / (np.where(true > 0, true, np.nan) if len(datasets) > 1 else 1)
        more = {"chi2_per_point": own, "truth_chi2_per_point": true, "delta_chi2": delta}
        return replace(found, values=found.values | {k: bootstrap.mean(v) for k, v in more.items()})

    nodes = abs(np.log(EXPORT_GRID.nodes / PDF_X[:, None])).argmin(axis=1)
    rows = [EVOLUTION.index(name) for name in FLAVOURS]
    xf, true_xf = (
        members([fit["xf"][:, rows][..., nodes] for fit in fits]),
        truth.xf[rows][:, nodes],
    )

    held_out = {spec.dataset for spec in settings.held_out}
    fitted = [name for name in stated.names if name not in held_out]
    spaces = {"fitted": of_data(fitted)}
    if settings.held_out:
        spaces["held_out"] = of_data(stated.names[len(fitted) :])
    spaces["pdf"] = measure(xf.reshape(*xf.shape[:2], -1), true_xf.ravel())
    for name, true in truth.parameters.items():
        values = members([stored_parameters(fit)[name][:, None] for fit in fits])
        spaces[name] = measure(values, np.array([true]))
    return Analysis(
        spaces,
        {name: of_data([name]) for name in stated.names},
        {name: measure(xf[:, :, i], true_xf[i]) for i, name in enumerate(FLAVOURS)},
        chi2(stated.select(fitted), stated.points(fitted)),
        bootstrap.ideal_ratio,
        judged,
    )
