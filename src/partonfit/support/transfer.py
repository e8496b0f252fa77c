"""Get a file over HTTP, continuing where an earlier attempt stopped."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING

from partonfit.errors import PartonfitError
from partonfit.support import progress
from partonfit.support.files import naming_full_disk

if TYPE_CHECKING:
    from requests import Response

_CHUNK = 2**14
_TIMEOUT_SECONDS = 60


class Unavailable(PartonfitError):
    """A server did not deliver a file, which another may."""


@contextmanager
def request(url: str, headers: dict[str, str] | None = None) -> Iterator["Response"]:
    """Yield a server's answer. Any fault of the network within the block is `Unavailable`."""
    import requests

    try:
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            yield response
    except requests.RequestException as error:
        status = "" if error.response is None else error.response.status_code
        raise Unavailable(f"{url}: {type(error).__name__} {status}".rstrip()) from error


@dataclass(frozen=True)
class Transfer:
    """The download of `url` into `path`, which holds what has arrived so far."""

    url: str
    path: Path

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.is_file() else 0

    @property
    def _version(self) -> Path:
        """Holds the server's mark of the file's version, so that two versions are never joined."""
        return self.path.with_suffix(".version")

    def complete(self) -> None:
        """Get the rest. A broken connection is opened again, as long as each one gains bytes."""
        while True:
            before = self.size
            try:
                with naming_full_disk(self.path):
                    return self._continue()
            except Unavailable as error:
                if self.size > before:
                    continue
                if self.size:
                    raise Unavailable(f"{error}; {self.size / 1e6:.1f} MB are kept") from error
                raise

    def discard(self) -> None:
        for path in (self.path, self._version):
            path.unlink(missing_ok=True)

    def _continue(self) -> None:
        headers = {"Accept-Encoding": "identity"}
        if start := self.size:
            headers["Range"] = f"bytes={start}-"
            if self._version.is_file() and (version := self._version.read_text("latin-1")):
                headers["If-Range"] = version
        with request(self.url, headers) as response:
            if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # Nothing follows what we have.
            response.raise_for_status()
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                start = 0
                self.discard()
                self._version.write_text(_version_of(response), "latin-1")
            length = response.headers.get("Content-Length", "")
            total = start + int(length) if length.isdecimal() else None
            task = progress.task(f"Downloading {self.url.rpartition('/')[2]}", total)
            with task as advance, self.path.open("ab") as file:
                advance(start)
                for chunk in response.iter_content(_CHUNK):
                    advance(file.write(chunk))
        if total and self.size < total:
            raise Unavailable(f"{self.url}: the connection closed early")


def _version_of(response: "Response") -> str:
    tag = response.headers.get("ETag", "")
    # HTTP allows no weak tag, W/"...", as the condition of a range.
    return tag if tag.startswith('"') else response.headers.get("Last-Modified", "")
