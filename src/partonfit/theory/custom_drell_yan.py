"""Match a user's Drell-Yan measurement to the bins of its observable."""

from dataclasses import replace

import numpy as np

from partonfit.data import Measurement
from partonfit.errors import PartonfitError
from partonfit.qcd.drell_yan.observable import DrellYan

_ROUNDING = 1e-3
_COLUMNS = {"mass": ("m_ll", "m", "mass"), "abs_y": ("abs_y", "y"), "abs_eta": ("abs_eta", "eta")}
"""What a table may call a binned variable. It gets the first name if it has none of them."""


def require_bins(measurement: Measurement, observable: DrellYan) -> None:
    """Refuse an observable that has not one bin for each point."""
    if (bins := len(observable.ranges())) != measurement.size:
        raise PartonfitError(
            f"The observable has {bins} bins, but {measurement.name} has {measurement.size} "
            "points before cuts. Give each point one bin, in the order of the data."
        )


def with_bins(measurement: Measurement, observable: DrellYan) -> Measurement:
    """Give uncut data their process, and the middles of their bins as kinematic variables.

    A variable that the data have already must lie in its bins.
    """
    require_bins(measurement, observable)
    known = dict(measurement.kinematics)
    scales = np.array([bin.scale for bin in observable.operands()[0].bins])
    for variable, (low, high) in observable.edges().items():
        middles, names = (low + high) / 2, _COLUMNS.get(variable, (variable,))
        for name in known.keys() & names:
            values = abs(known[name]) if variable.startswith("abs") else known[name]
            outside = abs(values - middles) > (high - low) / 2 + _ROUNDING * (1 + abs(values))
            if outside.any():
                point = outside.argmax()
                raise PartonfitError(
                    f"Point {point} (from 0) of {measurement.name} has {name} = {values[point]:g}, "
                    f"but its bin runs from {low[point]:g} to {high[point]:g}. Put the "
                    "observable's bins in the order of the data."
                )
        if not known.keys() & names and np.isfinite(middles).all():
            known[names[0]] = middles
    if not known.keys() & _COLUMNS["mass"]:
        known["m_ll"] = scales
    return replace(
        measurement,
        kinematics={"sqrts": np.full(measurement.size, observable.sqrts)} | known,
        process="DY NC" if observable.boson == "Z" else "DY CC",
        process_type="DY",
    )
