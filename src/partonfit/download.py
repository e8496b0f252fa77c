"""Download an archive and unpack it as one folder, which appears whole or not at all."""

import io
import json
import os
import shutil
import tarfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote

from partonfit import progress
from partonfit.errors import PartonfitError, warn
from partonfit.files import atomic

_CHUNK = 2**18
_TIMEOUT_SECONDS = 60


class Unavailable(PartonfitError):
    """A server did not deliver a file, which another may."""


class _Bar:
    """Turns the calls that pooch makes on a progress bar into a task."""

    def __init__(self, description: str, stack: ExitStack) -> None:
        self.total = 0
        self._description, self._stack = description, stack
        self._advance: progress.Advance | None = None
        self._done = 0

    def update(self, amount: int) -> None:
        if self._advance is None:
            task = progress.task(self._description, self.total or None)
            self._advance = self._stack.enter_context(task)
        # Pooch rounds each chunk up, and at the end counts the total once more.
        amount = min(amount, self.total - self._done) if self.total else amount
        self._done += amount
        self._advance(amount)

    def reset(self) -> None:
        """Keep the count."""

    def close(self) -> None:
        """Leave the task to the stack, which also closes it after a failure."""


def _get(url: str, file: IO[bytes]) -> None:
    import pooch
    import requests

    with ExitStack() as stack:
        bar = _Bar(f"Downloading {url.rpartition('/')[2]}", stack)
        try:
            pooch.HTTPDownloader(bar, _CHUNK, timeout=_TIMEOUT_SECONDS)(url, file, None)
        except requests.RequestException as error:
            status = "" if error.response is None else error.response.status_code
            raise Unavailable(f"{url}: {type(error).__name__} {status}".rstrip()) from error


def address(base: str, file: str) -> str:
    """Return the URL of a file in a server's folder."""
    return f"{base.rstrip('/')}/{quote(file)}"


def indexed(base: str, index: str, stem: str) -> str:
    """Return the URL of the archive `stem.*` that one of NNPDF's JSON indexes lists."""
    url, content = address(base, index), io.BytesIO()
    _get(url, content)
    try:
        files = [f for f in json.loads(content.getvalue())["files"] if f.startswith(f"{stem}.t")]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unavailable(f"{url}: not an index of files") from error
    if not files:
        raise Unavailable(f"{url}: does not list {stem}")
    return address(base, files[0])


def _inside(name: str) -> PurePosixPath | None:
    """Return a member's path, unless it leaves the archive's folder."""
    path = PurePosixPath(os.path.normpath(name))
    return None if path.is_absolute() or ".." in path.parts else path


def _unpack(archive: Path, folder: Path) -> None:
    """Write only plain files. Links become copies, so that no path can lead outside."""
    links = {}
    with tarfile.open(archive) as tar:
        for member in tar:
            if (name := _inside(member.name)) is None:
                raise tarfile.TarError(f"{member.name} lies outside its folder")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if member.isdir():
                (folder / name).mkdir(exist_ok=True)
            elif member.issym() or member.islnk():
                links[name] = _inside(
                    str((name.parent if member.issym() else Path()) / member.linkname)
                )
            elif source := tar.extractfile(member):
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(source, file)
        # Reading to the end verifies the checksum, and shows whether a bad header hid members.
        while tar.fileobj and (rest := tar.fileobj.read(_CHUNK)):
            if any(rest):
                raise tarfile.TarError("a member's header is damaged")
    for name, target in links.items():
        if target is not None and (folder / target).is_file():
            shutil.copyfile(folder / target, folder / name)
        else:
            warn(f"The link {name} leads to no file in the archive, and is left out.")


def _install(url: str, folder: Path, verify: Callable[[Path], object]) -> None:
    with atomic(folder) as staged:
        archive, unpacked = (staged.with_name(f".{name}") for name in ("archive", "unpacked"))
        with archive.open("wb") as file:
            _get(url, file)
        try:
            _unpack(archive, unpacked)
        except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
            raise Unavailable(f"{url}: cannot unpack it: {error}") from error
        # Archives made on macOS carry hidden companions of their files.
        tops = [path for path in unpacked.glob("*") if not path.name.startswith(".")]
        if len(tops) != 1 or not tops[0].is_dir():
            raise Unavailable(f"{url}: the archive does not hold one folder")
        tops[0].rename(staged)
        try:
            verify(staged)
        except PartonfitError as error:
            raise Unavailable(f"{url}: {error}") from error


def fetch_folder(
    sources: Iterable[Callable[[], str]], folder: Path, verify: Callable[[Path], object]
) -> None:
    """Fill `folder` from the first source whose URL gives an archive that `verify` accepts."""
    failures = []
    for source in sources:
        try:
            return _install(source(), folder, verify)
        except Unavailable as error:
            failures.append(f"  {error}\n")
        except OSError as error:
            raise PartonfitError(f"Cannot write {folder}: {error.strerror}.") from error
    raise PartonfitError(
        f"Could not fetch {folder.name}:\n{''.join(failures)}"
        "Nothing was changed. Check the name and the network, and run the command again."
    )
