"""Rewrite the generated tables of docs/cards.md and docs/n3fit.md from the schema.

python scripts/card_reference.py
"""

import json
import typing
from pathlib import Path

from pydantic_core import to_jsonable_python

from partonfit.cards import Card, FolderTheory, GridTheory, MixedTheory, n3fit
from partonfit.cards.validation import settings_types

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- scripts/card_reference.py writes the rest of this page. -->\n"
THEORIES = {
    FolderTheory: " with `id` or `path`",
    GridTheory: " with `grids`",
    MixedTheory: " with `rest`",
}


def text(value):
    return " ".join((value or "").split()).replace("|", "\\|")


def choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for part in typing.get_args(annotation) for choice in choices(part)]


def shown(value):
    return f"`{json.dumps(to_jsonable_python(value)).replace(chr(34), '')}`"


def default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    kind = type(value)
    if not hasattr(kind, "model_fields"):
        return "" if value in (None, "") else shown(value)
    changed = value.model_dump(exclude_defaults=True)
    return shown(changed) if changed else "see below"


def row(name, field):
    options = dict.fromkeys(choices(field.annotation))
    listed = f" One of {', '.join(map(shown, options))}." if len(options) > 1 else ""
    return f"| `{name}` | {default(field)} | {text(field.description)}{listed} |"


def collect(kind, key, found):
    """Map each block of settings to the keys under which it can stand."""
    found.setdefault(kind, {})[key] = None
    for name, field in kind.model_fields.items():
        for inner in settings_types(field.annotation):
            collect(inner, f"{key}.{name}".lstrip("."), found)
    return found


def card_reference():
    lines, blocks = [], collect(Card, "", {})
    for kind, keys in blocks.items():
        title = ", ".join(f"`{key}`" for key in keys if key) or "Top level"
        if keys.keys() <= {"model", "method", "parameters"}:
            title += f" of kind {shown(kind.model_fields['kind'].default)}"
        parent = kind.__base__.model_fields if kind in (GridTheory, MixedTheory) else {}
        lines += [f"\n### {title}{THEORIES.get(kind, '')}\n", text(kind.__doc__), ""]
        lines += ["| key | default | meaning |", "|---|---|---|"]
        lines += [
            row(name, field)
            for name, field in kind.model_fields.items()
            if name not in parent or field.default != parent[name].default
        ]
    return lines


def n3fit_keys():
    return [
        "\n## Keys that run\n\n| n3fit | partonfit |\n|---|---|",
        *(f"| `{key}` | `{ours}` |" for key, ours in n3fit.RENAMED.items()),
        *(f"| `{key}` | {ours} |" for key, ours in n3fit.CONVERTED.items()),
        "\n## Keys that get a notice\n\nThese have no effect. One warning lists those present.\n",
        ", ".join(f"`{key}`" for key in n3fit.NOTICED) + ".",
        "\n## Keys that are refused\n\nUnless they are false or empty:\n",
        "| n3fit | what it asks for |\n|---|---|",
        *(f"| `{key}` | {what} |" for key, what in n3fit.REFUSED.items()),
    ]


def pages():
    """Return the current text of each page."""
    generated = {DOCS / "cards.md": card_reference(), DOCS / "n3fit.md": n3fit_keys()}
    return {
        path: path.read_text("utf-8").partition(MARKER)[0] + MARKER + "\n".join(lines) + "\n"
        for path, lines in generated.items()
    }


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, "utf-8")
