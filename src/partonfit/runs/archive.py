"""Measurements as plain arrays, so that a run folder opens without the data's sources."""

import json
from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from partonfit.data import Measurement
from partonfit.support.cache import Arrays


def pack_measurements(measurements: Sequence[Measurement]) -> Arrays:
    """Return everything but the recipe of each dataset's tables."""
    arrays: Arrays = {}
    labels = []
    for i, m in enumerate(measurements):
        values = {f.name: getattr(m, f.name) for f in fields(m)}
        values |= {"kinematics": list(m.kinematics), "recipe": None}
        arrays |= {f"{i}.{k}": v for k, v in values.items() if isinstance(v, np.ndarray)}
        arrays[f"{i}.kinematics"] = np.array(list(m.kinematics.values()))
        labels.append({k: v for k, v in values.items() if not isinstance(v, np.ndarray)})
    return arrays | {"labels": np.array(json.dumps(labels, default=str))}


def unpack_measurements(arrays: Arrays) -> tuple[Measurement, ...]:
    """Undo `pack_measurements`."""
    measurements = []
    for i, labels in enumerate(json.loads(arrays["labels"].item())):
        own = {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{i}.")}
        kinematics = dict(zip(labels["kinematics"], own["kinematics"], strict=True))
        values = labels | own | {"kinematics": kinematics, "cfac": tuple(labels["cfac"])}
        measurements.append(Measurement(**values))
    return tuple(measurements)
