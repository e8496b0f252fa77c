"""Refit a run with new data, so that each replica differs from its old self by those data alone."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partonfit.cards import Card
from partonfit.cards.additions import Addition
from partonfit.errors import PartonfitError, warn
from partonfit.methods.base import Store
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.models.fixed import FixedForm
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.export import export
from partonfit.pdfs.profiling import Profile, profile
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.datacheck import flag_off_scale
from partonfit.runs.distributed.replicas import Source
from partonfit.runs.fitter import Fitter
from partonfit.runs.fitting import Prepared, conclude, prepare
from partonfit.runs.folder import RunFolder
from partonfit.runs.result import FORMAT, Run
from partonfit.runs.saving import versions
from partonfit.runs.theories import open_theory
from partonfit.statistics.likelihood import Likelihood
from partonfit.studies.changes import Change
from partonfit.studies.refits import (
    Compartment,
    card_as_fitted,
    member_numbers,
    members_at_q0,
    minima_from,
    require_same_data,
)
from partonfit.support.cache import Arrays, digest
from partonfit.support.machine import serial_blas

_USED_KEYS = {"extends", "add", "data", "theory", "cuts", "description", "authors", "set_index"}
_RESOLUTION = 0.03
"""The least shift in sigmas, or relative change of an error, that a retrained network shows."""
_SAME_THEORY = 0.02
"""The largest change of an old prediction, in units of its datum's error, that is only rounding."""


def joint_card(run: Run, addition: Addition, n: int | None) -> Card:
    """Return the run's card with the new data after its own. Only the tables' source may differ."""
    old, new = card_as_fitted(run), addition.card
    if idle := [
        k for k in sorted(addition.keys - _USED_KEYS) if getattr(new, k, k) != getattr(old, k, None)
    ]:
        warn(
            f"The refit keeps the run's settings, so these keys have no effect: {', '.join(idle)}."
        )
    same = open_theory(new.theory).settings == open_theory(old.theory).settings
    if not same and "theory" in addition.keys:
        raise PartonfitError(
            f"The card's theory has other settings than that of {run.folder}, which would be taken "
            "for the impact of the data. Leave out `extends`, and all of `theory` but `rest`."
        )
    if n is not None and "replica_member" not in run.arrays:
        raise PartonfitError(f"The method {old.method.kind} fits no replicas. Leave out -n.")
    if n is not None and not 2 <= n <= run.summary["members"]:
        raise PartonfitError(f"Ask for 2 to the run's {run.summary['members']} replicas, not {n}.")
    changes = {
        "method": old.method if n is None else old.method.model_copy(update={"n": n}),
        "data": (*old.data, *addition.datasets),
        "theory": new.theory if same else old.theory,
        "cuts": new.cuts if "cuts" in addition.keys else old.cuts,
        "description": new.description or f"{run.folder.resolve().name} with new data",
        "authors": new.authors or old.authors,
        "set_index": new.set_index if "set_index" in addition.keys else None,
    }
    return old.model_copy(update=changes)


@dataclass(frozen=True, eq=False)
class Refit:
    """A run, and the fit that adds data to it."""

    base: Run
    prepared: Prepared
    covariance: Arrays
    """The t0 predictions, which for the old points are the run's, and any theory covariance."""

    @classmethod
    def of(cls, base: Run, card: Card, folder: Path) -> "Refit":
        began = time.perf_counter()
        prepared = prepare(card, folder)
        problem, likelihood = prepared.problem, prepared.problem.likelihood
        remedy = "Give the new data a `cut` of their own or, if a file changed, fit the run again."
        require_same_data(base, likelihood.data.measurements, remedy)
        if likelihood.ndata == len(base.arrays["t0"]):
            raise PartonfitError("The cuts leave no point of the new data. Loosen them.")
        for pair in [*zip(likelihood.data.measurements, likelihood.tables, strict=True)][
            len(base.measurements) :
        ]:
            flag_off_scale(*pair)
        t0 = problem.t0() if card.t0 else _predictions(base, likelihood)
        covariance = {"t0": np.append(base.arrays["t0"], t0[len(base.arrays["t0"]) :])}
        if card.theory_errors:
            root = problem.theory_root(lambda x: members_at_q0(base, x)[:1])
            covariance["theory_root"] = np.asarray(root)
        hashes = prepared.hashes | {"t0": digest(base.summary["hashes"], base.arrays["t0"])}
        return cls(base, replace(prepared, hashes=hashes, began=began), covariance)

    @property
    def likelihood(self) -> Likelihood:
        found = self.covariance
        return self.prepared.problem.with_covariance(found["t0"], found.get("theory_root"))

    def below_resolution(self) -> Profile | None:
        """Return the linear response to new data that are too weak for a refit to resolve.

        Descent that stops early is chaotic: a change in the last digit moves a replica by a third
        of a sigma, and the errors of 100 replicas by 3%. Converged fits have no such limit.
        """
        base, likelihood = self.base, self.likelihood
        if base.card.method.kind != "replicas" or isinstance(self.prepared.model, FixedForm):
            return None
        # The last residuals are those of the new points given the old, whose errors they may share.
        residuals = likelihood.residuals(members_at_q0(base, likelihood.x), base.parameters)
        found = profile(base.ensemble, residuals[:, base.summary["ndata"] :], 1)
        narrowing = (1 - found.errors).sum()
        return found if max(narrowing, np.linalg.norm(found.shifts)) < _RESOLUTION else None

    def run(self, folder: Path, store: RunFolder, source: Source | None) -> tuple[Run, Change]:
        """Make the new run in the claimed folder, and pair its members with the old ones."""
        store["t0"] = self.covariance
        before, arrays = self._without(Compartment(store, "without"))
        if "best_parameters" in arrays and store.get("minima") is None:
            # From any other start, the fit might end in another local minimum than the old one.
            with serial_blas():
                problem = LeastSquaresProblem.of(self.prepared.model, self.likelihood)
                store["minima"] = minima_from(problem, arrays["best_parameters"], [problem.central])
        new = conclude(self.prepared, folder, store, lambda run: None, source)
        if "replica_member" not in arrays:
            return new, Change(before, new.ensemble, paired=new.card.method.kind == "analytic")
        old_numbers, new_numbers = member_numbers(arrays), member_numbers(new.arrays)
        _, old, kept = np.intersect1d(old_numbers, new_numbers, return_indices=True)
        if len(old) < 2:
            raise PartonfitError("Fewer than two replicas pass both fits. Use a larger run.")
        return new, Change(before.select(old + 1), new.ensemble.select(kept + 1), paired=True)

    def _is_repeatable(self) -> bool:
        """Tell whether a fit of the old data alone would now give the run's members."""
        base, summary = self.base, self.base.summary
        moved = _predictions(base, self.likelihood)[: summary["ndata"]] - base.predictions[0]
        errors = np.concatenate([m.total_error for m in base.measurements])
        return (
            (summary["format"], summary["versions"]["partonfit"])
            == (FORMAT, versions()["partonfit"])
            and summary["hashes"]["model"] == self.prepared.model.fingerprint
            and bool((abs(moved) < _SAME_THEORY * errors).all())
        )

    @serial_blas()
    def _without(self, store: Store) -> tuple[Ensemble, Arrays]:
        """Return the set and the arrays of the fit without the new data."""
        base = self.base
        if self._is_repeatable():
            return base.ensemble, base.arrays
        warn(
            f"{base.folder} was made by another release, or with another model or other tables "
            "than the refit. So that only the data differ, it is fitted again too."
        )
        old = self.likelihood.select([m.name for m in base.measurements])
        fitter = Fitter(self.prepared.problem.card, self.prepared.model, old).calibrate(store)
        (result,) = fitter.method.run([fitter.fit(store)])
        xf, name = result.xf_at(EXPORT_GRID.nodes), base.folder.resolve().name
        again = export(xf, old.theory, result.rule, name=name, parameters=result.parameters)
        return again, result.arrays


def _predictions(run: Run, likelihood: Likelihood) -> np.ndarray:
    """Return [point] for member 0."""
    parameters = {name: members[0] for name, members in run.parameters.items()}
    return likelihood.predict(members_at_q0(run, likelihood.x)[0], parameters)
