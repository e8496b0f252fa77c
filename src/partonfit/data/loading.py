"""From a card's list of datasets to measurements after cuts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from partonfit.data.commondata import read_commondata
from partonfit.data.cuts import Conditions, check_targets, passes, rules_for
from partonfit.data.measurement import Measurement
from partonfit.data.names import metadata, package_folder, resolve
from partonfit.data.settings import CutRule, CutSettings, DatasetSpec
from partonfit.errors import PartonfitError, warn

MAX_POINTS = 50_000


def load_measurement(spec: DatasetSpec | str) -> Measurement:
    """Return every point of a dataset, before any cut."""
    spec = DatasetSpec.model_validate(spec)
    name, _ = resolve(spec.dataset)
    folder = name.rpartition("_")[0]
    measurement = read_commondata(
        name, spec.variant, package_folder() / "commondata" / folder, metadata(folder)
    )
    return replace(measurement, cfac=spec.cfac, weight=spec.weight, frac=spec.frac)


def load_data(
    specs: Iterable[DatasetSpec | str],
    cuts: CutSettings = CutSettings(),  # noqa: B008 (immutable)
    conditions: Conditions = Conditions(),  # noqa: B008 (immutable)
) -> tuple[Measurement, ...]:
    """Return the datasets after cuts. One that keeps no point is left out, with a warning."""
    wanted = [DatasetSpec.model_validate(spec) for spec in specs]
    if twice := [name for name, n in Counter(s.dataset for s in wanted).items() if n > 1]:
        raise PartonfitError(f"Name each dataset once. Named twice: {', '.join(twice)}.")
    loaded = [load_measurement(spec) for spec in wanted]
    check_targets(cuts, loaded)

    kept = []
    for spec, measurement in zip(wanted, loaded, strict=True):
        rules = rules_for(measurement, cuts, conditions)
        rules += [CutRule(dataset=spec.dataset, rule=spec.cut)] if spec.cut else []
        keep = np.ones(measurement.ndata, bool)
        for rule in rules:
            keep &= passes(measurement, rule, cuts)
        kept.append(measurement.select(keep))

    if empty := [m.name for m in kept if not m.ndata]:
        if len(empty) == len(kept):
            raise PartonfitError(f"The cuts leave no point of {', '.join(empty)}. Loosen them.")
        warn(f"The cuts leave no point of {', '.join(empty)}, which is left out.")
    if (total := sum(m.ndata for m in kept)) > MAX_POINTS:
        raise PartonfitError(f"The datasets have {total} points; the limit is {MAX_POINTS}.")
    return tuple(m for m in kept if m.ndata)
