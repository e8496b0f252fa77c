"""Unpack an archive from the network as plain files, none of which can land outside its folder."""

import os
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path

from partonfit.errors import warn

_CHUNK = 2**18
_LONGEST_CHAIN = 40
"""Links to links are followed so far, as in Linux."""


def unpack(archive: Path, folder: Path, choose: Callable[[Path], Path]) -> Path:
    """Unpack into `folder`, and return the subfolder that `choose` picks.

    Its links become copies, so that it can be moved away from the rest.
    """
    links: dict[Path, Path] = {}

    def admit(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        name = _normal(folder / member.name)
        if not name.is_relative_to(folder):
            raise tarfile.TarError(f"{member.name} lies outside its folder")
        if not (member.issym() or member.islnk()):
            return tarfile.data_filter(member, destination)
        links[name] = _normal((name.parent if member.issym() else folder) / member.linkname)
        name.parent.mkdir(parents=True, exist_ok=True)
        return None

    folder = _normal(folder.absolute())
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter=admit)
        # Reading to the end verifies the checksum, and shows whether a bad header hid members.
        while tar.fileobj and (rest := tar.fileobj.read(_CHUNK)):
            if any(rest):
                raise tarfile.TarError("a member's header is damaged")
    chosen = choose(folder)
    for name in (name for name in links if name.is_relative_to(chosen)):
        target = _followed(name, links)
        if target.is_relative_to(folder) and target.is_file():
            shutil.copyfile(target, name)
        else:
            link = name.relative_to(folder)
            warn(f"The link {link} leads to no file in the archive, and is left out.")
    return chosen


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _followed(path: Path, links: dict[Path, Path]) -> Path:
    for _ in range(_LONGEST_CHAIN):
        if (link := next((p for p in (path, *path.parents) if p in links), None)) is None:
            break
        path = links[link] / path.relative_to(link)
    return path
