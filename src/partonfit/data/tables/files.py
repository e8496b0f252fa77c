"""Open the files that a dataset names, whatever their format."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from partonfit.data.foreign import refuse_foreign
from partonfit.data.settings import DatasetSpec, TableSpec, listed
from partonfit.data.tables import matrices
from partonfit.data.tables.csv_table import read_csv_table
from partonfit.data.tables.hepdata_record import ARCHIVES, Record, is_hepdata
from partonfit.data.tables.numbers import read_text
from partonfit.data.tables.table import KFACTOR, Table, stacked
from partonfit.data.tables.xfitter import has_namelist, read_xfitter, read_xfitter_matrix
from partonfit.errors import PartonfitError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any error, and say what it is if that is another program's."""
    try:
        yield
    except (PartonfitError, csv.Error, OSError, UnicodeDecodeError) as error:
        if not path.name.lower().endswith(ARCHIVES):
            refuse_foreign(path)
        if isinstance(error, UnicodeDecodeError):
            raise PartonfitError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
        raise PartonfitError(f"Cannot read {path}: {error}") from error


def open_file(path: Path) -> Record | str:
    """Return a HEPData record or table, or else the file's text."""
    if path.is_dir() or path.name.lower().endswith(ARCHIVES) or is_hepdata(text := read_text(path)):
        return Record(path)
    return text


def _refuse_choice(spec: DatasetSpec | TableSpec) -> None:
    if spec.table is not None or spec.column is not None:
        raise PartonfitError("it is not from HEPData, so it has no `table` or `column` to choose.")


def _filled(table: Table) -> Table:
    """Leave out the rows that have no value."""
    rows = np.flatnonzero(np.isfinite(table.values))
    if not len(rows):
        raise PartonfitError(f"the column {table.label!r} has no values.")
    return replace(
        table,
        values=table.values[rows],
        variables=tuple(v.take(rows) for v in table.variables),
        uncertainties=tuple(
            replace(u, up=u.up[rows], down=u.down[rows]) for u in table.uncertainties
        ),
        row_names=tuple(tuple(names[i] for i in rows) for names in table.row_names),
    )


def read_tables(spec: DatasetSpec, path: Path) -> list[Table]:
    """Return the tables that hold a dataset's points, in order."""
    with reading(path):
        file = open_file(path)
        if isinstance(file, Record):
            chosen = file.read(listed(spec.table), listed(spec.column))
            return [_filled(column) for table in chosen for column in table]
        _refuse_choice(spec)
        if has_namelist(file, "Data"):
            corrected = spec.has_kfactors or KFACTOR in dict(spec.variables).values()
            return [read_xfitter(file, corrected=corrected)]
        projected, paired = spec.projection is not None, spec.asymmetric is not None
        return [read_csv_table(file, projected=projected, paired=paired)]


def read_matrix(
    spec: TableSpec, path: Path, tables: Sequence[Table], *, correlation: bool
) -> np.ndarray:
    """Return [point, point]. Several matrices belong to as many `tables`, one to each."""
    from scipy.linalg import block_diag

    whole = stacked(tables)
    if len(whole.values) > matrices.MAX_SIDE:
        raise PartonfitError(f"a matrix may have at most {matrices.MAX_SIDE} rows.")
    file = open_file(path)
    if isinstance(file, Record):
        chosen = file.read(listed(spec.table), listed(spec.column), every=True)
        if len(chosen) not in (1, len(tables)):
            raise PartonfitError(f"give one matrix, or one for each of the {len(tables)} tables.")
        owners = tables if len(chosen) > 1 else [whole]
        parts = [(matrices.arranged(*pair), pair[1]) for pair in zip(chosen, owners, strict=True)]
    else:
        _refuse_choice(spec)
        if has_namelist(file, "StatCorr"):
            matrix = matrices.arranged([read_xfitter_matrix(file)], whole, sparse=True)
            if correlation:  # xFitter's files may leave out the diagonal.
                np.fill_diagonal(matrix, np.where(np.diag(matrix) == 0, 1, np.diag(matrix)))
        else:
            matrix = matrices.read_square(file)
        parts = [(matrix, whole)]
    return block_diag(
        *(matrices.completed(m, len(own.values), correlation=correlation) for m, own in parts)
    )


def read_factors(spec: TableSpec, path: Path, points: Table) -> np.ndarray:
    """Return [point]: the values of HEPData tables that have the bins of the `points`."""
    with reading(path):
        if not isinstance(file := open_file(path), Record):
            raise PartonfitError("it is not from HEPData. Give a file of factors as `kfactors`.")
        chosen = file.read(listed(spec.table), listed(spec.column))
        factors = stacked([_filled(column) for table in chosen for column in table])
        own = {v.name: v.middle for v in points.variables}
        if len(factors.values) != len(points.values) or not all(
            np.allclose(v.middle, own[v.name], rtol=1e-3)
            for v in factors.variables
            if v.name in own
        ):
            raise PartonfitError(f"the K-factors {factors.label!r} have other bins than the data.")
        return factors.values
