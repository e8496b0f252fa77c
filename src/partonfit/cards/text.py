"""Cards as YAML text: read within limits, and written in full."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from partonfit.cards.foreign import refuse_file
from partonfit.cards.schema import Card
from partonfit.errors import PartonfitError

MAX_BYTES = 256_000
MAX_DEPTH = 20
MAX_VALUES = 100_000


def _within_limits(root: Node) -> bool:
    """Count values with aliases expanded, since a few lines of those can stand for billions."""
    level, count = [root], 1
    for _ in range(MAX_DEPTH):
        below: list[Node] = []
        for node in level:
            if isinstance(node, SequenceNode):
                below += node.value
            elif isinstance(node, MappingNode):
                below += (part for pair in node.value for part in pair)
            if count + len(below) > MAX_VALUES:
                return False
        level, count = below, count + len(below)
    return not level


def parse(text: str | bytes, origin: str) -> Any:
    """Return the plain values of a YAML 1.2 document. A repeated key is refused."""
    yaml = YAML(typ="safe", pure=True)
    too_large = f"{origin} exceeds a card's limit of {MAX_DEPTH} levels or {MAX_VALUES} values."
    try:
        if (root := yaml.compose(text)) is None:
            return None
        if not _within_limits(root):
            raise PartonfitError(too_large)
        return yaml.constructor.construct_document(root)
    except RecursionError:
        raise PartonfitError(too_large) from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else error
        raise PartonfitError(
            f"{origin} is not valid YAML in UTF-8, indented with spaces: {problem}"
        ) from error


def _mapping(content: bytes, path: Path) -> dict[str, Any]:
    if len(content) > MAX_BYTES:
        raise PartonfitError(f"{path} exceeds a card's limit of {MAX_BYTES // 1000} kB.")
    values = parse(content, str(path))
    if not isinstance(values, dict):
        raise PartonfitError(f"{path} is not a card: it must hold lines of `key: value`.")
    return values


def read_mapping(path: Path) -> dict[str, Any]:
    """Return the keys of a card file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PartonfitError(f"Cannot read the card {path}: {error.strerror}.") from error
    try:
        return _mapping(content, path)
    except PartonfitError:
        refuse_file(path, content)
        raise


def _styled(value: Any) -> Any:
    """Put each entry of a list on one line, without the keys that it leaves unset."""
    if isinstance(value, dict):
        return {key: _styled(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if not any(isinstance(item, dict) for item in value):
        (line := CommentedSeq(value)).fa.set_flow_style()
        return line
    entries = [CommentedMap((k, v) for k, v in item.items() if v is not None) for item in value]
    for entry in entries:
        entry.fa.set_flow_style()
    return entries


def dump_card(card: Card) -> str:
    """Return YAML that states every setting, and loads as the same card."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = MAX_BYTES
    yaml.dump(_styled(card.model_dump(mode="json")), text)
    return text.getvalue()
