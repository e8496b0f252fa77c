"""One setting of a scan, and how its scores become its loss."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from partonfit.cards import Card
from partonfit.cards.studies import HyperoptSettings
from partonfit.studies.estimators import Estimate
from partonfit.studies.folds import SCORES, Folds
from partonfit.support.cache import Arrays

_STATISTICS: dict[str, Any] = {"average": np.mean, "best_worst": np.max, "std": np.std}


@dataclass(frozen=True, eq=False)
class Trial:
    """One scored setting."""

    name: str
    card: Card
    loss: Estimate
    failure: str
    """Why it cannot win, or empty."""
    scores: dict[str, np.ndarray]
    """[fold] for each of `SCORES`."""
    epochs: int

    @property
    def sampled(self) -> bool:
        return self.name.startswith("trial")

    @property
    def cost(self) -> float:
        return np.inf if self.failure else self.loss.value

    @property
    def settings(self) -> dict[str, Any]:
        """The values of all that a scan can vary."""
        model, method = self.card.model.model_dump(), self.card.method.model_dump()
        return {
            **{key: model[key] for key in ("hidden", "activation", "initializer", "dropout")},
            "optimizer": method["optimizer"].pop("name"),
            **method["optimizer"],
            **{key: method[key] for key in ("epochs", "patience", "fraction")},
            **{f"positivity_{key}": value for key, value in method["positivity"].items()},
        }


def ranked(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda t: (t.cost, np.nan_to_num(t.loss.value, nan=np.inf)))


def judged(
    name: str, card: Card, arrays: Arrays, settings: HyperoptSettings, limit: float | None = None
) -> Trial:
    """Turn a trial's scores into its loss, with a penalty on a fitted χ² above `limit`."""
    scores = dict(zip(SCORES, np.moveaxis(arrays["scores"], -1, 0), strict=True))
    loss = _STATISTICS[settings.fold_statistic](scores[settings.loss], axis=1)
    if settings.loss == "phi2":
        loss = 1 / np.maximum(loss, 1e-12)
    if limit:
        loss = loss + 100 * np.fmax(scores["fitted_chi2"].mean(axis=1) - limit, 0)
    vetoes = Counter(filter(None, arrays["vetoes"].ravel().tolist()))
    if 2 * vetoes.total() > arrays["vetoes"].size:
        failure = f"most replicas were vetoed: {vetoes.most_common(1)[0][0]}"
    elif not np.isfinite(loss[0]):
        failure = "diverged"
    elif scores[settings.loss][0].max() > settings.threshold:
        failure = f"a fold scores above {settings.threshold:g}"
    else:
        failure = ""
    estimate = Estimate(float(loss[0]), float(loss[1:].std()))
    values = {key: samples[0] for key, samples in scores.items()}
    return Trial(name, card, estimate, failure, values, int(arrays["epochs"]))


def chi2_limit(settings: HyperoptSettings, folds: Folds, default: Arrays) -> float | None:
    """Return the limit that makes underfitting lose.

    Held-out scores alone do not: a stiff network extrapolates to whole missing datasets well.
    """
    if settings.chi2_limit != "auto":
        return settings.chi2_limit
    points = np.mean([data.ndata for data in folds.fitted])
    return default["scores"][0, :, SCORES.index("fitted_chi2")].mean() + np.sqrt(2 / points)
