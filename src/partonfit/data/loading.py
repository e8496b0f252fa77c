"""From a card's list of datasets to measurements after cuts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from partonfit.data.commondata import explained, own_metadata, read_commondata
from partonfit.data.cuts import Conditions, after_cuts, check_cuts
from partonfit.data.measurement import MAX_POINTS, Measurement
from partonfit.data.names import metadata, package_folder, resolve
from partonfit.data.settings import CutSettings, DatasetSpec
from partonfit.data.tables.measurement import interpret
from partonfit.errors import PartonfitError, warn


def _read(spec: DatasetSpec) -> Measurement:
    if spec.path is None:
        name, _ = resolve(spec.dataset)
        folder = name.rpartition("_")[0]
        path = package_folder() / "commondata" / folder
        return read_commondata(name, spec.variants, path, metadata(folder))
    if not spec.is_table:
        with explained(spec.path / "metadata.yaml"):
            meta = own_metadata(spec.path)
            return read_commondata(spec.dataset, spec.variants, spec.path, meta, own=True)
    if spec.variants:
        raise PartonfitError(f"{spec.dataset} is a table, which has no variants.")
    return interpret(spec).measurement()


def load_measurement(spec: DatasetSpec | str) -> Measurement:
    """Return every point of a dataset, before any cut."""
    spec = DatasetSpec.model_validate(spec)
    m = spec.classified(_read(spec))
    process = spec.process or m.process or m.name
    return replace(m, process=process, cfac=spec.cfac, weight=spec.weight, frac=spec.frac)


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
    check_cuts(cuts, wanted, loaded)

    kept = [after_cuts(m, s, cuts, conditions) for m, s in zip(loaded, wanted, strict=True)]
    if empty := [m.name for m in kept if not m.ndata]:
        if len(empty) == len(kept):
            raise PartonfitError(f"The cuts leave no point of {', '.join(empty)}. Loosen them.")
        warn(f"The cuts leave no point of {', '.join(empty)}, which is left out.")
    if (total := sum(m.ndata for m in kept)) > MAX_POINTS:
        raise PartonfitError(f"The datasets have {total} points; the limit is {MAX_POINTS}.")
    return tuple(m for m in kept if m.ndata)
