"""The pages of the manual, and their examples."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    """Return the text of a page's fenced blocks in one language."""
    text = PAGES[page].read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(page):
    """Return the arguments of each `partonfit` command in a page's shell blocks."""
    indented = re.findall(r"^    (.*\n)", PAGES[page].read_text("utf-8"), re.MULTILINE)
    text = "".join(blocks(page, "(?:sh|console)") + indented).replace("\\\n", " ")
    lines = re.findall(r"^(?:\$ )?partonfit (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def run_python(page):
    """Run a page's Python blocks in turn, and return the names that they define."""
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    return names
