"""Where LHAPDF sets are found."""

import os
import shutil
import sys
from pathlib import Path

import platformdirs

from partonfit.errors import PartonfitError, suggestion


def expanded(path: str | Path) -> Path:
    """Return the path with `~` replaced. As in a shell, an unknown user's `~name` stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser would raise)


def fetched_dir() -> Path:
    """Return the folder that holds the sets which `partonfit pdf fetch` has downloaded."""
    return Path(platformdirs.user_data_dir("partonfit")) / "lhapdf"


def search_path() -> list[Path]:
    """Return the folders in which a set's name is sought, in order."""
    listed = os.environ.get("LHAPDF_DATA_PATH") or os.environ.get("LHAPATH", "")
    prefixes = [sys.prefix, os.environ.get("CONDA_PREFIX"), "/usr/local", "/usr"]
    if config := shutil.which("lhapdf-config"):
        prefixes.insert(0, str(Path(config).resolve().parent.parent))
    folders = [expanded(folder) for folder in listed.split(os.pathsep) if folder]
    folders += [Path(prefix, "share", "LHAPDF") for prefix in prefixes if prefix]
    return list(dict.fromkeys([*folders, fetched_dir()]))


def find_set(source: str | Path) -> tuple[Path, int | None]:
    """Return the `.info` file of a set's name, its folder or a run folder, and the 3 of `SET/3`."""
    path = expanded(source)
    if info := _locate(path):
        return info, None
    numbered = path.name.isdecimal() and path.parent.name
    if numbered and (info := _locate(path.parent)):
        return info, int(path.name)

    name = path.parent if numbered else path
    if name.exists() or len(name.parts) != 1:
        raise PartonfitError(
            f"{name} is not a PDF set. Give a set's name, a folder with its .info and .dat files, "
            "or the folder of a finished fit."
        )
    known = [info.stem for folder in search_path() for info in folder.glob("*/*.info")]
    raise PartonfitError(
        f"The PDF set {name} is not in {', '.join(map(str, search_path()))}."
        f"{suggestion(str(name), known)} Download it with `partonfit pdf fetch {name}`, or add "
        "the folder that holds it to LHAPDF_DATA_PATH."
    )


def _locate(path: Path) -> Path | None:
    folders = [path, *(folder / path for folder in search_path() if len(path.parts) == 1)]
    for folder in folders:
        for pattern in ("*.info", "lhapdf/*/*.info", "postfit/*/*.info"):
            found = list(folder.glob(pattern))
            named = [info for info in found if info.stem == folder.resolve().name] or found
            if len(named) == 1:
                return named[0]
    return None
