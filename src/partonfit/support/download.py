"""Download an archive and unpack it as one folder, which appears whole or not at all."""

import hashlib
import json
import os
import shutil
import tarfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote

import platformdirs
from filelock import FileLock

from partonfit.errors import PartonfitError
from partonfit.support.files import NO_ROOM, atomic
from partonfit.support.transfer import Transfer, Unavailable, request
from partonfit.support.unpacking import unpack

Verify = Callable[[Path], object]
Choose = Callable[[Path], Path]


def address(base: str, file: str) -> str:
    """Return the URL of a file in a server's folder."""
    return f"{base.rstrip('/')}/{quote(file)}"


def indexed(base: str, index: str, stem: str) -> str:
    """Return the URL of the archive `stem.*` that one of NNPDF's JSON indexes lists."""
    with request(url := address(base, index)) as response:
        response.raise_for_status()
        content = response.content
    try:
        files = [f for f in json.loads(content)["files"] if f.startswith(f"{stem}.t")]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unavailable(f"{url}: not an index of files") from error
    if not files:
        raise Unavailable(f"{url}: does not list {stem}")
    return address(base, files[0])


def only_folder(unpacked: Path) -> Path:
    """Return the one folder that an archive held."""
    # Archives made on macOS carry hidden companions of their files.
    tops = [path for path in unpacked.glob("*") if not path.name.startswith(".")]
    if len(tops) != 1 or not tops[0].is_dir():
        raise PartonfitError("the archive does not hold one folder")
    return tops[0]


def fetch_folder(
    sources: Iterable[Callable[[], str]], folder: Path, verify: Verify, choose: Choose = only_folder
) -> None:
    """Fill `folder` from the first source whose URL gives an archive that `verify` accepts.

    `choose` picks the part of the unpacked archive to keep.
    """
    failures = []
    for source in sources:
        try:
            return _fetch(source(), folder, verify, choose)
        except Unavailable as error:
            failures.append(f"  {error}\n")
        except OSError as error:
            if error.errno in NO_ROOM:
                raise PartonfitError(error.strerror) from error
            raise PartonfitError(f"Cannot write {folder}: {error.strerror}.") from error
    raise PartonfitError(
        f"Could not fetch {folder.name}:\n{''.join(failures)}"
        "Nothing was changed. Check the name and the network. The same command resumes."
    )


def _fetch(url: str, folder: Path, verify: Verify, choose: Choose) -> None:
    """Keep the archive while the network or the disk is at fault, and no longer."""
    unfinished = Path(platformdirs.user_data_dir("partonfit")) / "downloads"
    for needed in (unfinished, folder.parent):  # Fail before the download, if at all.
        needed.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(url.encode()).hexdigest()[:32]
    transfer = Transfer(url, unfinished / f"{name}.part")
    with FileLock(unfinished / f"{name}.lock"):
        while True:
            inherited = transfer.size
            transfer.complete()
            try:
                _install(transfer.path, folder, verify, choose)
            except PartonfitError as error:
                transfer.discard()
                if not inherited:  # Otherwise its beginning may have come from an older file.
                    raise Unavailable(f"{url}: {error}") from error
            else:
                return transfer.discard()


def _install(archive: Path, folder: Path, verify: Verify, choose: Choose) -> None:
    with atomic(folder) as staged:
        try:
            unpack(archive, staged.with_name(".unpacked"), choose).rename(staged)
        except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise
            raise PartonfitError(f"cannot unpack it: {error}") from error
        verify(staged)
        # What the user has added to an earlier download stays, such as their own C-factors.
        for path in sorted(folder.rglob("*")):
            if not os.path.lexists(kept := staged / path.relative_to(folder)):
                if path.is_dir() and not path.is_symlink():
                    kept.mkdir()
                else:
                    shutil.copy2(path, kept, follow_symlinks=False)
