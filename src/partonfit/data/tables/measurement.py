"""From a dataset's files and keys to its measurement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partonfit.data.measurement import MAX_POINTS, Measurement, unphysical_point
from partonfit.data.settings import DatasetSpec
from partonfit.data.tables.files import read_factors, read_tables, reading
from partonfit.data.tables.sources import Source, Sources, question, sources_of
from partonfit.data.tables.table import KFACTOR, Table, Variable, stacked, variable
from partonfit.errors import PartonfitError, suggestion

_PROTON_MASS = 0.938


@dataclass(frozen=True, eq=False)
class Interpretation:
    """A dataset's table, as the card and the file together define it."""

    spec: DatasetSpec
    table: Table
    errors: Sources

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each column of the file, and how it was read."""
        table, scale = self.table, self.spec.scale
        variables = [
            (v.label, "a factor on the theory" if v.name == KFACTOR else _described(v))
            for v in table.variables
        ]
        values = (table.label, "the values" + (f", times {scale:g}" if scale else ""))
        unread = [(label, f"not used: {why}") for label, why in table.unread.items()]
        return [*variables, values, *self.errors.reading, *unread]

    def measurement(self) -> Measurement:
        """Return every point that the file does not flag, or ask what is still open."""
        assert self.spec.path is not None
        table, name, scale = self.table, self.spec.dataset, self.spec.scale or 1
        variables = [v for v in table.variables if v.name != KFACTOR]
        factors = [v.middle for v in table.variables if v.name == KFACTOR]
        kinematics = {v.name: v.middle for v in variables}
        size = len(table.values)
        with reading(self.spec.path):
            if self.errors.open_labels:
                raise PartonfitError(question(self.errors.open_labels))
            if found := unphysical_point(kinematics):
                raise PartonfitError(f"point {found[0]} (from 0) has {found[1]}.")
            if factors and np.min(factors) <= 0:
                raise PartonfitError(
                    f"it has the K-factor {np.min(factors):g}, which is not positive."
                )
        stat = [s.shifts for s in self.errors.sources if s.kind == "stat"]
        modes = [m for s in self.errors.sources if s.kind != "stat" for m in _modes(s)]
        binned = [v for v in variables if v.is_binned]
        edges = np.empty(size, [(v.name, float, 2) for v in binned])
        for v in binned:
            edges[v.name] = np.column_stack([v.low, v.high])
        whole = Measurement(
            name=name,
            central=scale * (table.values + self.errors.displacement),
            stat=scale * np.linalg.norm(np.hstack([np.zeros((size, 0)), *stat]), axis=1),
            systematics=scale * np.hstack([np.zeros((size, 0)), *(s.shifts for s in modes)]),
            source_names=np.array([s.name for s in modes], str),
            multiplicative=np.array([s.multiplicative for s in modes], bool),
            correlation=np.array([s.kind for s in modes], str),
            kinematics=kinematics,
            index=np.arange(size),
            size=size,
            experiment=name.partition("_")[0],
            process_type="DIS_NC" if {"x", "Q2"} <= kinematics.keys() else "OTHER",
            edges=edges if binned else None,
            kfactors=np.prod(factors, axis=0) if factors else None,
        )
        return whole if table.flagged is None else whole.select(~table.flagged)


def _described(v: Variable) -> str:
    span = f"{v.low.min():g}" + f" to {v.high.max():g}" * bool(v.high.max() > v.low.min())
    return f"the variable {v.name}, {span}" + ", with bin edges" * v.is_binned


def _modes(source: Source) -> list[Source]:
    """Make a source of each mode. Those of a shared source must be told apart by name."""
    if source.shifts.shape[1] == 1:
        return [source]
    is_shared = source.kind not in ("CORR", "UNCORR")
    return [
        Source(
            f"{source.name}, mode {k}",
            mode[:, None],
            source.kind + f" {k}" * is_shared,
            source.multiplicative,
        )
        for k, mode in enumerate(source.shifts.T, start=1)
    ]


def _renamed(tables: Sequence[Table], names: Sequence[tuple[str, str]]) -> list[Table]:
    """Give variables the card's names. Of two that end up with one name, the second gets `_2`."""

    def spellings(v: Variable) -> set[str]:
        return {text.lower() for text in (v.label, v.name, v.label.partition(" [")[0])}

    known = [v for table in tables for v in table.variables]
    for heading, _ in names:
        if not any(heading.lower() in spellings(v) for v in known):
            labels = list(dict.fromkeys(v.label for v in known))
            hint = suggestion(heading, labels) or f" It has {', '.join(labels) or 'none'}."
            raise PartonfitError(f"`variables` names {heading!r}, which is no variable.{hint}")
    renamed = []
    for table in tables:
        variables: list[Variable] = []
        for v in table.variables:
            name = next((new for old, new in names if old.lower() in spellings(v)), v.name)
            while name != KFACTOR and name in {each.name for each in variables}:
                name += "_2"
            variables.append(replace(v, name=name))
        renamed.append(replace(table, variables=tuple(variables)))
    return renamed


def _inelasticity(table: Table) -> list[Variable]:
    """Return y for DIS points that have one beam energy in its place."""
    known = {v.name: v for v in table.variables}
    if "y" in known or not {"x", "Q2", "sqrts"} <= known.keys() or known["sqrts"].is_binned:
        return []
    x, q2, sqrts = (known[name].middle for name in ("x", "Q2", "sqrts"))
    if not ((x > 0) & (sqrts > _PROTON_MASS)).all():
        return []
    y = variable("y", q2 / (x * (sqrts**2 - _PROTON_MASS**2)))
    return [replace(y, label="Q2 / (x (s − M²))")]


def interpret(spec: DatasetSpec) -> Interpretation:
    """Read the table, the matrices and the K-factors that a dataset names."""
    assert spec.path is not None
    tables = read_tables(spec, spec.path)
    with reading(spec.path):
        whole = stacked(named := _renamed(tables, spec.variables))
        if len(whole.values) > MAX_POINTS:
            raise PartonfitError(f"it has {len(whole.values)} points; the limit is {MAX_POINTS}.")
    factors = [
        replace(
            variable(KFACTOR, read_factors(each, each.path or spec.path, stacked(tables))),
            label=f"kfactor_tables, entry {number}",
        )
        for number, each in enumerate(spec.kfactor_tables, start=1)
    ]
    errors = sources_of(spec, named, whole)
    variables = (*whole.variables, *_inelasticity(whole), *factors)
    return Interpretation(spec, replace(whole, variables=variables), errors)
