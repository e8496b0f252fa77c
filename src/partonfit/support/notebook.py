"""The HTML with which results show themselves in Jupyter. Users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

_ROWS_SHOWN = 100


def table_html(caption: str, header: Sequence[str], rows: Sequence[Iterable[object]]) -> str:
    """Return a table. A long one shows its first and last rows."""

    def row_html(cells: Iterable[object], tag: str = "td") -> str:
        texts = (f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    if len(rows) > _ROWS_SHOWN:
        caption += f" ({len(rows)} rows)"
        rows = [*rows[:10], ["…"] * len(header), *rows[-10:]]
    body = row_html(header, "th") + "".join(map(row_html, rows))
    # These classes keep a notebook from reading a user's dollars as a formula.
    classes = "tex2jax_ignore mathjax_ignore"
    return f"<div class='{classes}'><p>{escape(caption)}</p><table>{body}</table></div>"


def report_html(result: object, page: Path) -> str:
    """Return a result's one line, and its whole report in a frame that needs no file or server."""
    line = f"<pre>{escape(repr(result))}</pre>"
    if not page.is_file():
        return line
    source = page.read_text("utf-8", "replace").replace("&", "&amp;").replace("'", "&#39;")
    style = "width: 100%; height: 45rem; border: 1px solid #ccc"
    return f"{line}<iframe title='Report' style='{style}' srcdoc='{source}'></iframe>"
