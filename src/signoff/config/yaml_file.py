"""Reading a YAML file within limits, and finding the line of a key for an error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from signoff.core.errors import UsageError, clip
from signoff.inputs.text import read_text

MOST_CHARACTERS = 1_000_000
MOST_VALUES = 200_000
"""With every YAML alias expanded."""
MOST_NESTING = 50

_NO_BREAK = "[\u00a0\u202f]"
_PASTED_SPACE = re.compile(rf"^(?: |- |-?{_NO_BREAK})+|[:,](?: |{_NO_BREAK})+", re.MULTILINE)
"""Text copied from a page has no-break spaces where YAML needs plain ones."""

Keys = tuple[str | int, ...]


class YamlFile:
    """`kind` is what errors call it, as in "a team file". `fix` ends an error about its syntax."""

    def __init__(
        self, path: Path, encoding: str | None, kind: str, fix: str = "", text: str | None = None
    ) -> None:
        """`text` is for a file of which only a part is YAML."""
        self.path, self._kind, self._fix = path, kind, fix
        text = read_text(path, encoding) if text is None else text
        if len(text) > MOST_CHARACTERS:
            raise UsageError(f"{path}: {kind} may have {MOST_CHARACTERS:,} characters.")
        self.text = _PASTED_SPACE.sub(_plain_spaces, text)
        self._yaml = YAML(typ="safe", pure=True)
        with self._parsing():
            self.tree: Node | None = self._yaml.compose(self.text)
        self._measure()

    def data(self) -> Any:
        with self._parsing():
            return self._yaml.constructor.construct_document(self.tree)

    def locate(self, keys: Keys) -> tuple[int, Keys]:
        """The line of the deepest of these keys that the file has, and the keys that lead there."""
        node, found = self.tree, []
        line = node.start_mark.line if node else 0
        for key in keys:
            for name, marker, child in _children(node):
                if name == key:
                    line, node = marker.start_mark.line, child
                    found.append(key)
                    break
        return line + 1, tuple(found)

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        try:
            yield
        except (YAMLError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            problem = clip(getattr(error, "problem", None) or str(error))
            where = f"{self.path}:{mark.line + 1 if mark else 1}"
            raise UsageError(f"{where}: not valid YAML: {problem}{self._fix}") from None
        except RecursionError:
            raise UsageError(f"{self.path}: {self._kind} may nest {MOST_NESTING} deep.") from None

    def _measure(self) -> None:
        waiting, count = [(self.tree, 1)] if self.tree else [], 0
        while waiting:
            node, depth = waiting.pop()
            count += 1
            if count > MOST_VALUES or depth > MOST_NESTING:
                raise UsageError(
                    f"{self.path}:{node.start_mark.line + 1}: with its aliases expanded, "
                    f"{self._kind} may hold {MOST_VALUES:,} values and nest {MOST_NESTING} deep."
                )
            waiting += [(child, depth + 1) for _, _, child in _children(node)]


def _plain_spaces(found: re.Match[str]) -> str:
    return re.sub(_NO_BREAK, " ", found[0])


def _children(node: Node | None) -> list[tuple[Any, Node, Node]]:
    """Each child's key, the node that marks its line, and the child."""
    if isinstance(node, MappingNode):
        return [(key.value, key, value) for key, value in node.value]
    if isinstance(node, SequenceNode):
        return [(index, value, value) for index, value in enumerate(node.value)]
    return []
