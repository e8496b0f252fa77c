"""Runs the Python code that a card names, as `module:name` or `path/file.py:name`."""

import importlib
import importlib.util
import runpy
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from partonfit.errors import PartonfitError, suggestion

_IMPORTING = threading.RLock()
"""Held while `sys.path` and `sys.modules`, which all threads share, are changed."""


def load(reference: str, key: str) -> Any:
    """Run the user's file as it now stands, and return the object that `reference` names.

    `key` is the card key that holds the reference. The file may import the modules beside it,
    which run afresh too. None of them stays in `sys.modules`, so cloudpickle sends the object to
    a cluster's workers together with its code.
    """
    module, _, name = reference.rpartition(":")
    file = source_file(reference, key)
    importlib.invalidate_caches()
    with blaming(reference):
        if not module.endswith(".py"):
            found = runpy.run_module(module)
        else:
            packages = [folder.name for folder in reversed(_import_folders(reference)[:-1])]
            dotted = ".".join([*packages, file.stem]) if packages else None
            found = runpy.run_path(module, run_name=dotted)
    if name not in found:
        raise PartonfitError(f"{key}: {file} has no {name}.{suggestion(name, found)}")
    return found[name]


def source_file(reference: str, key: str) -> Path:
    """Return the file that `reference` names."""
    module = reference.rpartition(":")[0]
    file: str | None = module
    with blaming(reference):
        if not module.endswith(".py"):
            file = getattr(importlib.util.find_spec(module), "origin", None)
        if not (file and Path(file).is_file()):
            raise PartonfitError(
                f"{key}: there is no {module}. Put its file beside the card, or give its path."
            )
    return Path(file)


@contextmanager
def blaming(reference: str) -> Iterator[None]:
    """Surround a call of the user's code, so that a fault becomes one message with its line.

    Within it, the code can import the modules beside its file.
    """
    folders: list[Path] = []
    try:
        folders = _import_folders(reference)
        with _fresh_imports(folders):
            yield
    except PartonfitError:
        raise
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))} {e['msg']}".strip() for e in error.errors())
        raise PartonfitError(f"{reference}: {'; '.join(faults)}.") from error
    except (Exception, SystemExit) as error:
        stem = Path(reference.rpartition(":")[0].removesuffix(".py").replace(".", "/")).name
        places = [
            f" at line {frame.lineno}" + ("" if file.stem == stem else f" of {file.name}")
            for frame in traceback.extract_tb(error.__traceback__)
            if (file := Path(frame.filename).absolute()).stem == stem or file.parent in folders
        ]
        raise PartonfitError(
            f"{reference} failed{''.join(places[-1:])}: {type(error).__name__}: "
            + str(error).partition("\n")[0]
        ) from error


def _import_folders(reference: str) -> list[Path]:
    """Return the folder of the user's file and, if that is a package, those up to its root."""
    module = reference.rpartition(":")[0]
    file: str | None = module
    if not module.endswith(".py"):
        top = module.partition(".")[0]
        file = getattr(importlib.util.find_spec(top), "origin", None)
        if not (file and _is_editable(top, file)):
            return []
    folders = [Path(str(file)).absolute().parent]
    while (folders[-1] / "__init__.py").is_file() and folders[-1].name:
        folders.append(folders[-1].parent)
    return folders


@contextmanager
def _fresh_imports(folders: list[Path]) -> Iterator[None]:
    """Import the user's modules from their present source, and forget them afterwards."""
    paths = [str(folder) for folder in folders]
    with _IMPORTING:
        earlier = _forget({name for name in _packages() if _lies_in(name, paths)})
        known, no_bytecode = _packages(), sys.dont_write_bytecode
        # Python would reuse its bytecode after an edit that keeps a file's size and second.
        sys.dont_write_bytecode = True
        search_path, sys.path = sys.path, paths + sys.path
        try:
            yield
        finally:
            _forget(_packages() - known)
            # What the code itself added to the path stays, for its later imports.
            search_path += [entry for entry in sys.path if entry not in paths + search_path]
            sys.path, sys.dont_write_bytecode = search_path, no_bytecode
            sys.modules.update(earlier)


def _packages() -> set[str]:
    """Name the top-level modules that are imported."""
    return {name for name in sys.modules.copy() if "." not in name}


def _file_of(name: str) -> str:
    """Return the file of an imported module, or the folder of a package that has no file."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return str(spec.origin or next(iter(spec.submodule_search_locations or ()), "")) if spec else ""


def _lies_in(name: str, folders: list[str]) -> bool:
    file = _file_of(name)
    return bool(file) and any(
        Path(file) in (Path(folder, f"{name}.py"), Path(folder, name, "__init__.py"))
        for folder in folders
        if file.startswith(folder)
    )


def _is_editable(name: str, file: str) -> bool:
    """Tell a user's module from Python's own, from ours and from an installed library's."""
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not (installed or name in sys.stdlib_module_names or name in ("partonfit", "__main__"))


def _forget(packages: set[str]) -> dict[str, Any]:
    """Take the user's own among `packages` out of `sys.modules`, and return their modules."""
    forgotten: dict[str, Any] = {}
    for package in packages:
        if (file := _file_of(package)) and _is_editable(package, file):
            names = [name for name in sys.modules.copy() if name.partition(".")[0] == package]
            # Compiled code cannot be loaded twice.
            if not any(_file_of(name).endswith(tuple(EXTENSION_SUFFIXES)) for name in names):
                forgotten |= {name: sys.modules.pop(name) for name in names}
    return forgotten
