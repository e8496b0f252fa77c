"""Match a user's Drell-Yan measurement to the bins of its observable."""

from dataclasses import replace

import numpy as np

from partonfit.data import Measurement
from partonfit.errors import PartonfitError
from partonfit.qcd.drell_yan.observable import DrellYan

_ROUNDING = 1e-3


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
    middles = {"sqrts": np.full(measurement.size, observable.sqrts)}
    for name, (low, high) in observable.edges().items():
        middles[name] = (low + high) / 2
        values = measurement.kinematics.get(name, middles[name])
        outside = abs(values - middles[name]) > (high - low) / 2 + _ROUNDING * (1 + abs(values))
        if outside.any():
            point = outside.argmax()
            raise PartonfitError(
                f"Point {point} (from 0) of {measurement.name} has {name} = {values[point]:g}, but "
                f"its bin runs from {low[point]:g} to {high[point]:g}. Put the observable's bins "
                "in the order of the data."
            )
    middles["m_ll"] = np.array([bin.scale for bin in observable.operands()[0].bins])
    kinematics = {name: values for name, values in middles.items() if np.isfinite(values).all()}
    return replace(
        measurement,
        kinematics=kinematics | dict(measurement.kinematics),
        process="DY NC" if observable.boson == "Z" else "DY CC",
        process_type="DY",
    )
