"""HEPData's CSV download, turned back into the layout of its YAML."""

import re
from dataclasses import dataclass, field

from partonfit.data.tables.csv_rows import split_cells
from partonfit.data.tables.hepdata import Document
from partonfit.errors import PartonfitError

_COMMENT = re.compile(r'[\s,;]*"?#:\s*')
_METADATA = re.compile(r"(table_doi|name|description|data_file|data_license|keyword \w+):", re.I)


@dataclass
class _Block:
    """The lines of one dependent variable."""

    qualifiers: list[str]
    header: str
    rows: list[tuple[int, str]] = field(default_factory=list)


def is_hepdata_csv(text: str) -> bool:
    return bool(re.search(r'(?mi)^[ \t,;]{0,9}"?#: ?(table_doi|name|data_file):', text))


def table_name(text: str) -> str | None:
    """Return the name that the file gives its table."""
    found = re.search(r'(?mi)^[ \t,;]{0,9}"?#: ?name:(.*)', text)
    return found[1].strip(' \t\r",;') if found else None


def _blocks(text: str) -> list[_Block]:
    blocks: list[_Block] = []
    qualifiers: list[str] = []
    # A title may stand above the comments, and a description runs on without their mark.
    in_prose, after_comment = True, False
    for number, line in enumerate(text.splitlines(), start=1):
        if mark := _COMMENT.match(line):
            metadata = _METADATA.match(line, mark.end())
            in_prose, after_comment = bool(metadata and metadata[1] == "description"), True
            qualifiers += [] if metadata else [line]
        elif in_prose or not line.strip(' \t,;"') or line.lstrip().startswith("# "):
            continue
        elif after_comment or line[:60].split(",")[0] == blocks[0].header[:60].split(",")[0]:
            blocks.append(_Block(qualifiers, line))
            qualifiers, after_comment = [], False
        else:
            blocks[-1].rows.append((number, line))
    if not blocks or not all(block.rows for block in blocks):
        raise PartonfitError("it lacks a header with rows below it. Download it again.")
    return blocks


def _columns(block: _Block, separator: str) -> list[tuple[str, list[str]]]:
    header = split_cells(block.header, separator)
    rows = []
    for number, line in block.rows:
        cells = split_cells(line, separator)
        cells += [""] * (len(header) - len(cells))
        filled = [i for i, cell in enumerate(cells) if cell]
        last = max(i for i, heading in enumerate(header) if heading)
        if filled[-1] > last or len(split_cells(line, separator)) <= last:
            raise PartonfitError(f"line {number} has another number of cells than its header.")
        rows.append(cells)
    columns = [(heading, [row[i] for row in rows]) for i, heading in enumerate(header)]
    return [(heading, cells) for heading, cells in columns if heading or any(cells)]


def _independent(columns: list[tuple[str, list[str]]]) -> list[Document]:
    entries: list[Document] = []
    for heading, cells in columns:
        stem, _, end = heading.rpartition(" ")
        is_edge = end.lower() in ("low", "high")
        name, key = (stem, end.lower()) if is_edge else (heading, "value")
        if not (is_edge and entries and entries[-1]["header"]["name"] == name):
            entries.append({"header": {"name": name}, "values": [{} for _ in cells]})
        for row, cell in zip(entries[-1]["values"], cells, strict=True):
            row[key] = cell
    return entries


def _dependent(columns: list[tuple[str, list[str]]], qualifiers: list[list[str]]) -> Document:
    (heading, values), *errors = columns
    rows: list[Document] = [{"value": value, "errors": []} for value in values]
    sides = dict(errors)
    for label, ups in errors:
        stem, sign = label[:-1], label[-1:]
        if (
            sign not in ("+", "-")
            or len(sides) < len(errors)
            or {stem + "+", stem + "-"} - {*sides}
        ):
            raise PartonfitError(
                f"the column {label!r:.60} follows the values, but is not one of a pair such as "
                "`sys +` and `sys -`."
            )
        for row, up, down in zip(rows, ups, sides[stem + "-"], strict=True) if sign == "+" else ():
            if not (up or down) and row["value"] not in ("", "-"):
                raise PartonfitError(f"the column {label!r:.60} has an empty cell.")
            row["errors"].append({"label": stem.strip(), "asymerror": {"plus": up, "minus": down}})
    return {
        "header": {"name": heading},
        "values": rows,
        "qualifiers": [
            {"name": _COMMENT.sub("", cells[0]), "value": ",".join(cells[1:])}
            for cells in qualifiers
        ],
    }


def csv_document(text: str) -> Document:
    """Return the table, with a dependent variable for each block of rows."""
    blocks = _blocks(text)
    separator = max(",;\t", key=lambda mark: len(split_cells(blocks[0].header, mark)))
    independent, dependent = [], []
    for block in blocks:
        columns = _columns(block, separator)
        signed = (i for i, (heading, _) in enumerate(columns) if heading.endswith((" +", " -")))
        values = next(signed, len(columns)) - 1
        if values < 0 or (values and columns[values][0].upper().endswith((" LOW", " HIGH"))):
            raise PartonfitError("no column of values stands between the bins and the errors.")
        independent.append(_independent(columns[:values]))
        qualifiers = [
            list(
                filter(
                    None,
                    split_cells(line, separator if separator in line.rstrip(separator) else ","),
                )
            )
            for line in block.qualifiers
        ]
        dependent.append(_dependent(columns[values:], qualifiers))
    if any(each != independent[0] for each in independent):
        raise PartonfitError("its blocks have different bins. Keep each table in its own file.")
    return {
        "independent_variables": independent[0],
        "dependent_variables": dependent,
        "decimal_commas": separator != ",",
    }
