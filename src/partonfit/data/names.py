"""The datasets of the `nnpdf-data` package: their names, old and new, and their metadata."""

import functools
import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.errors import PartonfitError, suggestion
from partonfit.support.cache import cached


@dataclass(frozen=True)
class Entry:
    """What the catalogue says of one dataset."""

    name: str
    description: str
    experiment: str
    process: str
    process_type: str
    size: int
    """The number of points before cuts."""
    variants: tuple[str, ...]
    url: str
    """The publication, where the metadata name one."""


@functools.cache
def package_folder() -> Path:
    """Locate `nnpdf_data` without importing it, which would import pandas."""
    spec = find_spec("nnpdf_data")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent


def parse_yaml(text: str | bytes, path: Path) -> Any:
    """Parse with libyaml. It leaves `1e-3` as text, so callers convert their own numbers."""
    import yaml

    from partonfit.data.ownyaml import vet

    try:
        if not path.is_relative_to(package_folder()):
            vet(text)
        return yaml.load(text, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise PartonfitError(f"{path} is not valid YAML: {error}") from error


@functools.cache
def _packaged(relative: str) -> Any:
    """Read a small YAML file of the package through the cache."""
    path = package_folder() / "commondata" / relative

    def parse() -> dict[str, np.ndarray]:
        return {"json": np.array(json.dumps(parse_yaml(path.read_bytes(), path), default=str))}

    return json.loads(cached("metadata", path, parse, code=["data/names.py"])["json"].item())


@functools.cache
def _folders() -> dict[str, str]:
    files = sorted(package_folder().glob("commondata/*/metadata.yaml"))
    return {file.parent.name.upper(): file.parent.name for file in files}


def metadata(folder: str) -> dict[str, Any]:
    """Return the `metadata.yaml` of one of the package's folders."""
    return _packaged(f"{folder}/metadata.yaml")


def _names_in(folder: str) -> list[str]:
    observables = metadata(folder)["implemented_observables"]
    return [f"{folder}_{observable['observable_name']}" for observable in observables]


@functools.cache
def _renamed() -> dict[str, tuple[str, str | None]]:
    return {
        old: (new, None) if isinstance(new, str) else (new["dataset"], new.get("variant"))
        for old, new in _packaged("dataset_names.yml").items()
    }


def lookup(name: str) -> tuple[str, str | None] | None:
    """Return a packaged dataset's present name, and the variant that an old name implies."""
    name, variant = _renamed().get(name, (name, None))
    folder = _folders().get(name.upper().rpartition("_")[0])
    known = {new.upper(): new for new in _names_in(folder)} if folder else {}
    return (known[name.upper()], variant) if name.upper() in known else None


def resolve(name: str) -> tuple[str, str | None]:
    """Do as `lookup`, but refuse an unknown name."""
    if found := lookup(name):
        return found
    names = [new for folder in _folders().values() for new in _names_in(folder)]
    raise PartonfitError(
        f"There is no dataset {name}.{suggestion(name, names)} `partonfit data list` shows all."
    )


def old_names(name: str, variant: str | None) -> list[str]:
    """List a dataset's former names, those of this variant first."""
    renamed = _renamed()
    names = [old for old, (new, _) in renamed.items() if new == name]
    return sorted(names, key=lambda old: renamed[old][1] != variant)


def observable(name: str, meta: dict[str, Any]) -> dict[str, Any]:
    """Pick from a folder's metadata the observable that the dataset's name ends in."""
    known = {str(o["observable_name"]).upper(): o for o in meta["implemented_observables"]}
    suffix = name.upper().rpartition("_")[2]
    if suffix not in known:
        raise PartonfitError(f"{name} must end in one of its observables: _{', _'.join(known)}.")
    return known[suffix]


def entry(name: str, meta: dict[str, Any]) -> Entry:
    """Summarise one dataset of a folder's metadata."""
    block, groups = observable(name, meta), meta.get("nnpdf_metadata") or {}
    links = ((meta.get(key) or {}).get("url") for key in ("arXiv", "iNSPIRE", "hepdata"))
    return Entry(
        name=name,
        description=" ".join(str((block.get("observable") or {}).get("description") or "").split()),
        experiment=str(groups.get("experiment") or name.partition("_")[0]),
        process=str(groups.get("nnpdf31_process") or block["process_type"]),
        process_type=str(block["process_type"]).upper(),
        size=int(block["ndata"]),
        variants=tuple(block.get("variants") or ()),
        url=next(filter(None, links), ""),
    )


def describe(name: str) -> Entry:
    """Return the catalogue's entry for a name, old or new."""
    name, _ = resolve(name)
    return entry(name, metadata(name.rpartition("_")[0]))


def catalogue() -> list[Entry]:
    """List every packaged dataset, the positivity and integrability ones included."""
    return [describe(name) for folder in _folders().values() for name in _names_in(folder)]
