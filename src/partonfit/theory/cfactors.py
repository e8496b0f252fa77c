"""C-factors: one number for each bin of a table, in a text file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from partonfit.data.names import package_folder
from partonfit.errors import PartonfitError

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([ed][-+]?\d+)?|nan|inf)", re.IGNORECASE)
_FORMAT = "Give each bin one row, with the factor and perhaps its uncertainty."
_LARGEST_UNCERTAINTY = 0.5
"""A second column that is mostly above this holds the factors themselves."""


def find_cfactors(grids: Path, named: Path | None) -> Path | None:
    """Return the folder of C-factors: `named`, or else a `cfactor/` among or beside the grids."""
    if named is None:
        folders = (grids / "cfactor", grids.absolute().parent / "cfactor")
        return next((folder for folder in folders if folder.is_dir()), None)
    for folder in (named, named / "cfactor"):
        if any(folder.glob("CF_*.dat")):
            return folder
    raise PartonfitError(f"{named} is not a folder of C-factors: it has no CF_*.dat files.")


def cfactor_files(folder: Path | None, table: str, labels: Sequence[str]) -> list[Path]:
    """List a table's file for each label: that in `folder`, or else that in `nnpdf-data`."""
    names = [f"CF_{label}_{table}.dat" for label in labels]
    packaged = package_folder() / "cfactors"
    return [(folder if folder and (folder / n).is_file() else packaged) / n for n in names]


def _rows(path: Path) -> list[list[float]]:
    """Return the rows of numbers, which may follow NNPDF's header or the names of the columns."""
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    rules = [number for number, line in enumerate(lines) if line.startswith("*")]
    start = rules[1] + 1 if len(rules) > 1 else 0
    rows: list[list[float]] = []
    for number, line in enumerate(lines[start:], start + 1):
        text = line.partition("#")[0].replace("\N{MINUS SIGN}", "-")
        # A comma separates columns, unless something else does: then it is a decimal comma.
        cells = re.findall(r'[^\s;"]+', re.sub(r",\s+|,+$", " ", text))
        cells = cells[0].split(",") if len(cells) == 1 else [c.replace(",", ".") for c in cells]
        if not cells or line.startswith("*"):
            continue
        if all(map(_NUMBER.fullmatch, cells)):
            rows.append([float(cell.lower().replace("d", "e")) for cell in cells])
        elif rows or _NUMBER.fullmatch(cells[0]):
            raise PartonfitError(f"{path}, line {number}: {line!r:.60} is not numbers. {_FORMAT}")
    return rows


def read_cfactor(path: Path) -> np.ndarray:
    """Return a file's factors [bin]."""
    if not (rows := _rows(path)):
        raise PartonfitError(f"{path} holds no rows of numbers in UTF-8. {_FORMAT}")
    factors = np.array([row[0] for row in rows])
    uncertainties = [row[1] if len(row) > 1 else 0 for row in rows]
    counts = len(rows) > 1 and factors[0] in (0, 1) and (np.diff(factors) == 1).all()
    if counts or max(map(len, rows)) > 2 or np.median(uncertainties) > _LARGEST_UNCERTAINTY:
        raise PartonfitError(
            f"The first column of {path} is not the factors: the file seems to have an index "
            f"column, bin edges or decimal commas. {_FORMAT}"
        )
    return factors


def bin_factors(files: Sequence[Path], bins: int, used: np.ndarray) -> np.ndarray:
    """Return [file, bin]: the factors of one table, which must be sound in the `used` bins."""
    result = np.ones((len(files), bins))
    for row, file in zip(result, files, strict=True):
        factors = read_cfactor(file)
        if len(factors) != bins:
            raise PartonfitError(f"{file} has {len(factors)} rows, but its table has {bins} bins.")
        sound = np.isfinite(factors) & (factors >= 0)
        if (bad := used[~sound[used]]).size:
            raise PartonfitError(
                f"{file} has the factor {factors[bad[0]]:g} in row {bad[0] + 1}. A factor is a "
                "ratio of cross sections, so it must be finite and not negative."
            )
        row[:] = np.where(sound, factors, 0)
    return result
