import re
import runpy
from pathlib import Path

from partonfit.cards import load_card

ROOT = Path(__file__).parents[2]


def test_the_generated_tables_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/card_reference.py")["pages"]().items():
        assert path.read_text("utf-8") == text, "Run `python scripts/card_reference.py`."


def test_the_examples_load(tmp_path):
    pages = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("cards.md", "data.md"))
    for name, table in re.findall(r"```csv\n# (\S+)\n(.*?)```", pages, re.DOTALL):
        (tmp_path / name).write_text(table)
    examples = re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)
    assert len(examples) > 3
    for example in examples:
        (tmp_path / "card.yaml").write_text(example, "utf-8")
        assert load_card(tmp_path) != load_card()
