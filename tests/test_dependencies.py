"""Fits and predictions need none of the libraries in the extra `tabulate`."""

import re
from pathlib import Path

import partonfit


def test_no_source_imports_them_or_asks_for_their_versions():
    names = "eko|ekore|yadism|LeProHQ"
    use = re.compile(rf'^ *(import|from) ({names})\b|"({names})"', re.MULTILINE)
    sources = Path(partonfit.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if use.search(path.read_text())] == []
