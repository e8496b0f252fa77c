"""Read a dataset from a folder in NNPDF's commondata format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.cache import Arrays, cached
from partonfit.data.measurement import UNCORRELATED, WITHIN_DATASET, Measurement, Recipe
from partonfit.data.names import entry, observable, parse_yaml
from partonfit.data.settings import DatasetSpec
from partonfit.errors import PartonfitError, suggestion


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
    name: str, variants: Sequence[str], folder: Path, meta: dict[str, Any]
) -> Measurement:
    """Return every point of one observable of `folder`, whose `metadata.yaml` holds `meta`."""
    about, block = entry(name, meta), observable(name, meta)
    known = ", ".join(about.variants) or "none"
    for variant in variants:
        if variant not in about.variants:
            hint = suggestion(variant, about.variants)
            raise PartonfitError(f"{name} has no variant {variant}.{hint} It has: {known}.")
        block = block | block["variants"][variant]

    files = {"kinematics": [folder / block["kinematics"]["file"]]}
    if not name.startswith("NNPDF"):  # Positivity and integrability sets measure nothing.
        if not block.get("data_uncertainties") or not block.get("data_central"):
            raise PartonfitError(
                f"{name} lacks values or uncertainties as it stands. Name a variant, as in "
                f"{{dataset: {name}, variant: ...}}. It has: {known}."
            )
        files["central"] = [folder / block["data_central"]]
        files["uncertainties"] = [folder / file for file in block["data_uncertainties"]]

    arrays = cached(
        "commondata",
        (files, about.size),
        lambda: _read_arrays(files, about.size),
        code=["data/commondata.py"],
    )
    variables, kinematics = arrays.pop("variables").tolist(), arrays.pop("kinematics")
    return Measurement(
        name=name,
        variant=", ".join(variants) or None,
        experiment=block.get("experiment") or about.experiment,
        process=about.process,
        process_type=about.process_type,
        description=about.description,
        kinematics=dict(zip(variables, kinematics.T, strict=True)),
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


def _recipe(theory: dict[str, Any]) -> Recipe:
    return Recipe(
        operands=tuple(tuple(map(str, operand)) for operand in theory["FK_tables"]),
        operation=(theory.get("operation") or "NULL").upper(),
        shifts={table: int(n) for table, n in (theory.get("shifts") or {}).items()},
        normalisations={t: float(n) for t, n in (theory.get("normalization") or {}).items()},
        conversion=float(theory.get("conversion_factor", 1)),
    )


def _read_arrays(files: dict[str, list[Path]], size: int) -> Arrays:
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
            defined, values = _uncertainties(path)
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


def _uncertainties(path: Path) -> tuple[list[tuple[str, str, str]], np.ndarray]:
    """Return each source's name, treatment and type, and the values [point, source].

    Values pair with definitions by position: in several files their names disagree.
    """
    text = path.read_text("utf-8-sig")
    head, _, body = text.partition("\nbins:\n")
    values = _plain_bins(body)
    content = parse_yaml(text if values is None else head, path)
    if values is None:
        keys = list(dict.fromkeys(key for point in content["bins"] for key in point))
        values = np.array([[point.get(key) for key in keys] for point in content["bins"]], float)
    defined = [(str(k), d["treatment"], str(d["type"])) for k, d in content["definitions"].items()]
    if values.shape[1] != len(defined):
        raise PartonfitError(
            f"{path} defines {len(defined)} uncertainties, but its bins hold {values.shape[1]}."
        )
    for source, treatment, kind in defined:
        if kind != kind.upper() and kind.upper() in ("SKIP", *UNCORRELATED, *WITHIN_DATASET):
            raise PartonfitError(f"{path}: write the type of {source} in capitals.")
        if treatment not in ("ADD", "MULT"):
            raise PartonfitError(f"{path}: the treatment of {source} must be ADD or MULT.")
    return defined, values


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
