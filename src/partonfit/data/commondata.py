"""Read a dataset from a folder in NNPDF's commondata format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.data.measurement import (
    UNCORRELATED,
    WITHIN_DATASET,
    Measurement,
    Recipe,
    names_a_type,
    unphysical_point,
)
from partonfit.data.names import entry, observable, parse_yaml
from partonfit.data.settings import DatasetSpec
from partonfit.errors import PartonfitError, suggestion
from partonfit.support.cache import Arrays, cached

_TYPES = (*UNCORRELATED, *WITHIN_DATASET, "SKIP")
_VARIANT_KEYS = ("data_uncertainties", "data_central", "theory", "experiment")
_THEORY_KEYS = ("FK_tables", "operation", "conversion_factor", "shifts", "normalization", "comment")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Report whatever goes wrong in using a file's content as a mistake in that file."""
    try:
        yield
    except OSError as error:
        raise PartonfitError(f"Cannot read {error.filename}: {error.strerror}.") from error
    except KeyError as error:
        raise PartonfitError(f"{path} lacks the key {error}.") from error
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise PartonfitError(f"{path} does not follow the commondata format: {error}.") from error


def own_metadata(folder: Path) -> dict[str, Any]:
    """Return the `metadata.yaml` of a user's folder."""
    return parse_yaml((folder / "metadata.yaml").read_bytes(), folder / "metadata.yaml")


def datasets_in(folder: Path) -> list[DatasetSpec]:
    """List every observable and variant that has uncertainties in a user's folder."""
    with explained(folder / "metadata.yaml"):
        meta = own_metadata(folder)
        return [
            DatasetSpec(dataset=f"{meta['setname']}_{o['observable_name']}", variant=v, path=folder)
            for o in meta["implemented_observables"]
            for v in (None, *(o.get("variants") or ()))
            if v or o.get("data_uncertainties") or not o.get("variants")
        ]


def read_commondata(
    name: str, variants: Sequence[str], folder: Path, meta: dict[str, Any], *, own: bool = False
) -> Measurement:
    """Return every point of one observable of `folder`, whose `metadata.yaml` holds `meta`.

    The uncertainties of a user's `own` folder pair with their definitions by name. The packaged
    ones pair by position, as in NNPDF's fits, although in several files the names disagree.
    """
    about, block = entry(name, meta), observable(name, meta)
    known = ", ".join(about.variants) or "none"
    for variant in variants:
        if variant not in about.variants:
            hint = suggestion(variant, about.variants)
            raise PartonfitError(f"{name} has no variant {variant}.{hint} It has: {known}.")
        _check_keys(block["variants"][variant], _VARIANT_KEYS)
        block = block | block["variants"][variant]

    files = {"kinematics": [folder / block["kinematics"]["file"]]}
    if own or not name.startswith("NNPDF"):  # Positivity and integrability measure nothing.
        if not block.get("data_uncertainties") or not block.get("data_central"):
            raise PartonfitError(
                f"{name} lacks values or uncertainties as it stands. Name a variant, as in "
                f"{{dataset: {name}, variant: ...}}. It has: {known}."
            )
        files["central"] = [folder / block["data_central"]]
        files["uncertainties"] = [folder / file for file in block["data_uncertainties"]]

    arrays = cached(
        "commondata",
        (files, about.size, own),
        lambda: _read_arrays(files, about.size, by_name=own),
        code=["data/commondata.py", "data/measurement.py"],
    )
    kinematics = dict(zip(arrays["variables"].tolist(), arrays["kinematics"].T, strict=True))
    if own and (found := unphysical_point(kinematics)):
        raise PartonfitError(f"{files['kinematics'][0]}: point {found[0]} (from 0) has {found[1]}.")
    return Measurement(
        name=name,
        variant=", ".join(variants) or None,
        experiment=block.get("experiment") or about.experiment,
        process=about.process,
        process_type=about.process_type,
        description=about.description,
        kinematics=kinematics,
        index=np.arange(about.size),
        size=about.size,
        recipe=_recipe(block["theory"]) if block.get("theory") else None,
        central=arrays["central"],
        stat=arrays["stat"],
        systematics=arrays["systematics"],
        source_names=arrays["sources"][:, 0],
        multiplicative=arrays["sources"][:, 1] == "MULT",
        correlation=arrays["sources"][:, 2],
    )


def _check_keys(block: dict[str, Any], known: Sequence[str]) -> None:
    """Refuse a misspelt key, which would leave its default in force."""
    for key in block:
        if key not in known:
            raise ValueError(f"the key {key} is not one of {', '.join(known)}")


def _recipe(theory: dict[str, Any]) -> Recipe:
    _check_keys(theory, _THEORY_KEYS)
    return Recipe(
        operands=tuple(tuple(map(str, operand)) for operand in theory["FK_tables"]),
        operation=(theory.get("operation") or "NULL").upper(),
        shifts={table: int(n) for table, n in (theory.get("shifts") or {}).items()},
        normalisations={t: float(n) for t, n in (theory.get("normalization") or {}).items()},
        conversion=float(theory.get("conversion_factor", 1)),
    )


def _read_arrays(files: dict[str, list[Path]], size: int, *, by_name: bool) -> Arrays:
    def checked(path: Path, values: np.ndarray) -> np.ndarray:
        if len(values) != size:
            raise PartonfitError(f"{path} has {len(values)} points, but ndata is {size}.")
        return values

    (path,) = files["kinematics"]
    with explained(path):
        variables, kinematics = _kinematics(path)
    arrays = {"variables": np.array(variables, str), "kinematics": checked(path, kinematics)}
    arrays["central"] = np.zeros(size)
    for path in files.get("central", ()):
        with explained(path):
            values = parse_yaml(path.read_bytes(), path)["data_central"]
            arrays["central"] = checked(path, np.array(values, float).ravel())

    definitions, columns = [], [np.zeros((size, 0))]
    for path in files.get("uncertainties", ()):
        with explained(path):
            defined, values = _uncertainties(path, by_name=by_name)
        definitions += defined
        columns.append(checked(path, values))
    sources, errors = np.array(definitions, str).reshape(-1, 3), np.hstack(columns)
    is_stat = np.char.lower(sources[:, 0]) == "stat"
    kept = ~is_stat & (sources[:, 2] != "SKIP")
    stat = np.linalg.norm(errors[:, is_stat], axis=1)
    return arrays | {"stat": stat, "systematics": errors[:, kept], "sources": sources[kept]}


def _kinematics(path: Path) -> tuple[list[str], np.ndarray]:
    """Return the variables' names and their middles [point, variable]."""

    def middle(span: dict[str, Any]) -> float:
        if span.get("mid") is None:
            return (float(span["min"]) + float(span["max"])) / 2
        return float(span["mid"])

    bins = parse_yaml(path.read_bytes(), path)["bins"]
    variables = list(bins[0])
    return variables, np.array([[middle(point[v]) for v in variables] for point in bins])


def _uncertainties(path: Path, *, by_name: bool) -> tuple[list[tuple[str, str, str]], np.ndarray]:
    """Return each source's name, treatment and type, and the values [point, source]."""
    text = path.read_text("utf-8-sig")
    head, separator, body = text.partition("\nbins:\n")
    values = _plain_bins(body)
    first_bin = body.partition("\n- ")[0]
    content = parse_yaml(text if values is None else head + separator + first_bin, path)
    keys = list(dict.fromkeys(key for point in content["bins"] for key in point))
    if values is None:
        values = np.array([[point.get(key) for key in keys] for point in content["bins"]], float)
    defined = [(str(k), d["treatment"], str(d["type"])) for k, d in content["definitions"].items()]
    if values.shape[1] != len(defined):
        raise PartonfitError(
            f"{path} defines {len(defined)} uncertainties, but its bins hold {values.shape[1]}."
        )
    for definition in defined:
        _check_definition(path, *definition)
    if by_name:
        values = values[:, _columns(path, [name for name, _, _ in defined], list(map(str, keys)))]
    return defined, values


def _check_definition(path: Path, source: str, treatment: str, kind: str) -> None:
    if kind not in _TYPES and names_a_type(kind):
        raise PartonfitError(
            f"{path}: the type of {source} is {kind}, which would name a fully correlated source. "
            f"Write one of {', '.join(_TYPES)}, in capitals, or a name that datasets share."
        )
    if source.lower() == "stat" and kind not in UNCORRELATED:
        raise PartonfitError(f"{path}: {source} must have the type UNCORR, or another name.")
    if treatment not in ("ADD", "MULT"):
        raise PartonfitError(f"{path}: the treatment of {source} must be ADD or MULT.")


def _columns(path: Path, names: list[str], keys: list[str]) -> list[int]:
    """Return the position among the bins' `keys` of each name that is defined.

    NNPDF's files spell some names differently in the two places. Those pair by position, which is
    safe only while every other name is in its place too.
    """
    position = {key.lower(): i for i, key in enumerate(keys)} | {k: i for i, k in enumerate(keys)}
    found = [position.get(name, position.get(name.lower())) for name in names]
    if set(found) == set(range(len(keys))):
        return [column for column in found if column is not None]
    if all(column in (None, i) for i, column in enumerate(found)):
        return list(range(len(keys)))
    missing = [name for name in names if name not in keys]
    raise PartonfitError(
        f"{path}: the bins list the uncertainties in another order than the definitions, and lack "
        f"{', '.join(missing[:5])}. Use the same names in both."
    )


def _plain_bins(body: str) -> np.ndarray | None:
    """Read bins that repeat the same `key: number` lines, or return None for other layouts.

    These files reach 19 MB, on which even libyaml spends many seconds.
    """
    lines = body.rstrip().splitlines()
    count = body.count("\n- ") + 1
    keys = [line[: line.rfind(": ") + 2] for line in lines[: len(lines) // count]]
    indents = ["- "] + ["  "] * (len(keys) - 1)
    if [key[:2] for key in keys] != indents or len(lines) != len(keys) * count:
        return None
    keys *= count
    if not all(map(str.startswith, lines, keys)):
        return None
    try:
        values = np.fromiter(map(float, map(str.removeprefix, lines, keys)), float)
    except ValueError:
        return None
    return values.reshape(count, -1)
