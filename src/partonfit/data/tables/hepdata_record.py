"""Find the tables of a HEPData record: a file, a folder, or an archive of either."""

import gzip
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import IO

import yaml

from partonfit.data.ownyaml import vet
from partonfit.data.tables.hepdata import Document, column_names, read_column
from partonfit.data.tables.hepdata_csv import csv_document, is_hepdata_csv, table_name
from partonfit.data.tables.numbers import MAX_BYTES, read_text
from partonfit.data.tables.table import Table
from partonfit.errors import PartonfitError, suggestion

Choice = int | str
"""A table or a column, by its name or its number."""

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".yaml.gz")
_SUBMISSION = "submission.yaml"
_ENDINGS = (".yaml", ".yml", ".csv")
_MAX_ARCHIVE_BYTES = 10 * MAX_BYTES
_DOWNLOAD_PREFIX = re.compile(r"^HEPData-(ins)?\d+-v\d+-", re.I)
_LISTED = 40

_Files = dict[str, Callable[[], str]]
"""A function that gives the text of each file."""


def is_hepdata(text: str) -> bool:
    """Tell whether a file's text is a HEPData table or the index of a record."""
    keys = r"""(?m)^[ {]{0,9}["']?((in)?dependent_variables|data_file)["']?:"""
    return is_hepdata_csv(text) or bool(re.search(keys, text))


def _is_wanted(name: str) -> bool:
    return name.lower().endswith(_ENDINGS) and not PurePosixPath(name).name.startswith(".")


def _members(path: Path) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile | None]]:
    if path.name.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            yield from (
                (name, archive.open(name)) for name in filter(_is_wanted, archive.namelist())
            )
    elif path.name.lower().endswith(".yaml.gz"):
        with gzip.open(path) as file:
            yield path.stem, file
    else:
        with tarfile.open(path) as tar:
            yield from (
                (m.name, tar.extractfile(m)) for m in tar if m.isfile() and _is_wanted(m.name)
            )


def _archived(path: Path) -> _Files:
    """Read an archive's tables into memory. Nothing is unpacked onto the disk."""
    files: _Files = {}
    left = _MAX_ARCHIVE_BYTES
    try:
        for member, file in _members(path):
            content = file.read(MAX_BYTES + 1) if file else b""
            if len(content) > MAX_BYTES or (left := left - len(content)) < 0:
                raise PartonfitError(
                    f"it exceeds the limits of {MAX_BYTES // 10**6} MB for a table and "
                    f"{_MAX_ARCHIVE_BYTES // 10**6} MB in all. Unpack the tables that you need."
                )
            if (name := PurePosixPath(member).name) in files:
                raise PartonfitError(f"it holds {name} twice. Unpack it, and name one folder.")
            files[name] = partial(content.decode, "utf-8-sig")
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise PartonfitError(
            "it is cut short, damaged or no archive. Download it again."
        ) from error
    return files


def _files(path: Path) -> _Files:
    if path.name.lower().endswith(ARCHIVES) and path.is_file():
        return _archived(path)
    folder = path.parent if path.name == _SUBMISSION else path
    if not folder.is_dir():
        return {path.name: partial(read_text, path)}
    files = [file for file in folder.iterdir() if _is_wanted(file.name) and file.is_file()]
    if not files and len(inner := list(folder.glob("HEPData-*/"))) == 1:
        return _files(inner[0])
    return {file.name: partial(read_text, file) for file in files}


def _documents(text: str, name: str) -> list[Document]:
    if is_hepdata_csv(text):
        return [csv_document(text)]
    try:
        vet(text)
        return [each for each in yaml.load_all(text, yaml.CBaseLoader) if isinstance(each, dict)]
    except (yaml.YAMLError, ValueError) as error:
        raise PartonfitError(f"{name} is not valid YAML: {error}") from error


def _key(name: str) -> str:
    """`Table 6`, `Table_6` and `table6` are one name."""
    return re.sub(r"[\s_]", "", name.casefold())


def _in_natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + (", ..." if len(names) > _LISTED else "")


class Record:
    """The tables of a record, by name. Each is read when it is first asked for."""

    def __init__(self, path: Path) -> None:
        self._files = _files(path)
        self._tables: dict[str, Callable[[], Document]] = {}
        self._descriptions: dict[str, str] = {}
        """What the record's index says of each table."""
        with _explained("it"):
            if _SUBMISSION in self._files or len(self._files) == 1:
                self._read_index(_SUBMISSION if _SUBMISSION in self._files else min(self._files))
            else:
                for name in sorted(self._files, key=_in_natural_order):
                    if is_hepdata(self._files[name]()):
                        self._add(self._name_of(name), partial(self._only_table, name))
        if not self._tables:
            raise PartonfitError(
                "it holds no HEPData table in YAML or CSV, and no metadata.yaml of commondata."
            )

    def _name_of(self, file: str) -> str:
        stem = _DOWNLOAD_PREFIX.sub("", file.rpartition(".")[0] or file)
        return table_name(self._files[file]()) or stem.replace("_", " ")

    def _add(self, name: str, read: Callable[[], Document]) -> None:
        if name in self._tables:
            raise PartonfitError(f"two of its tables are called {name}. Keep one of them.")
        self._tables[name] = cache(read)

    def _read_index(self, file: str) -> None:
        """An index names the file of each table or, in a record of one file, holds the table."""
        for entry in _documents(self._files[file](), file):
            if "data_file" in entry:
                self._add(entry["name"], partial(self._only_table, entry["data_file"]))
            elif "dependent_variables" in entry:
                self._add(entry.get("name") or self._name_of(file), entry.copy)
            self._descriptions[entry.get("name", "")] = " ".join(
                entry.get("description", "").split()
            )

    def _only_table(self, file: str) -> Document:
        if file not in self._files:
            raise PartonfitError(f"the record lacks its file {file}. Download it again.")
        tables = [d for d in _documents(self._files[file](), file) if "dependent_variables" in d]
        if len(tables) != 1:
            raise PartonfitError(f"{file} has {len(tables)} lists of dependent_variables, not 1.")
        return tables[0]

    @property
    def names(self) -> list[str]:
        return list(self._tables)

    def contents(self) -> list[tuple[str, str]]:
        """Return each table's name, with its description or else the headings of its values."""
        return [(n, self._descriptions.get(n) or "; ".join(self.columns(n))) for n in self.names]

    def _find(self, choice: Choice) -> str:
        keys = {_key(name): name for name in self.names}
        if found := keys.get(_key(str(choice))) or keys.get(f"table{choice}"):
            return found
        numbered = any(re.fullmatch(r"table\d+", key) for key in keys)
        if isinstance(choice, int) and not numbered and 1 <= choice <= len(self.names):
            return self.names[choice - 1]
        raise PartonfitError(
            f"it has no table {choice}.{suggestion(str(choice), self.names)} It has "
            f"{_listed(self.names)}."
        )

    def _chosen(self, tables: Sequence[Choice]) -> list[str]:
        if not tables and len(self.names) > 1:
            raise PartonfitError(
                f"it has {len(self.names)} tables: {_listed(self.names)}. Name one as `table`, or "
                "a list of them to be joined in that order."
            )
        names = list(map(self._find, tables)) or self.names
        if len(set(names)) < len(names):
            raise PartonfitError("`table` names one of its tables twice.")
        return names

    def columns(self, table: Choice) -> list[str]:
        """Name a table's columns of values by their headings and the qualifiers that differ."""
        name = self._find(table)
        with _explained(name):
            words = column_names(self._tables[name]())
        telling = [[w for w in own[1:] if not all(w in each for each in words)] for own in words]
        return [", ".join([own[0], *more]) for own, more in zip(words, telling, strict=True)]

    def read(
        self, tables: Sequence[Choice], columns: Sequence[Choice], *, every: bool = False
    ) -> list[list[Table]]:
        """Return the chosen columns of each chosen table. With `every`, the default is all."""
        found = []
        for name in self._chosen(tables):
            with _explained(name):
                document, labels = self._tables[name](), self.columns(name)
                words = column_names(document)
                numbers = [_column(choice, words, labels) for choice in columns]
                if not numbers and len(labels) != 1 and not every:
                    raise PartonfitError(f"name one of its columns as `column`: {_menu(labels)}.")
                found.append([read_column(document, n) for n in numbers or range(len(labels))])
        return found


def _menu(labels: Sequence[str]) -> str:
    return _listed([f"{number} ({label})" for number, label in enumerate(labels, start=1)])


def _column(choice: Choice, words: Sequence[Sequence[str]], labels: Sequence[str]) -> int:
    """Return the position of the one column with this number, heading or qualifier."""
    if isinstance(choice, int):
        found = [choice - 1] * (1 <= choice <= len(words))
    else:
        names = [[*own, own[0].partition(" [")[0]] for own in words]
        found = [i for i, own in enumerate(names) if _key(choice) in map(_key, own)]
    if len(found) != 1:
        raise PartonfitError(f"{len(found)} columns match {choice!r}. It has {_menu(labels)}.")
    return found[0]


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Report whatever goes wrong in using a document as a mistake in that table."""
    try:
        yield
    except PartonfitError as error:
        if name == "it" or str(error).startswith(f"{name}: "):
            raise
        raise PartonfitError(f"{name}: {error}") from error
    except KeyError as error:
        raise PartonfitError(f"{name} lacks the key {error}, which HEPData requires.") from error
    except (TypeError, AttributeError, IndexError) as error:
        raise PartonfitError(f"{name} does not follow HEPData's format: {error}.") from error
