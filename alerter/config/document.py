"""A YAML file as text, lists and mappings, with the place of each.

Scalars stay text and each field reads its own, so YAML never turns `1:30:00`, `no` or an account
named `007` into something else.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from alerter.core.errors import Refusal
from alerter.core.text import plain

MOST_BYTES = 512 * 1024
MOST_VALUES = 50_000
MOST_DEPTH = 20
# A bracket, a comma, a dash or a colon, or the key with which an item of a block begins.
_VALUE_START = re.compile(rb"[\[{,]|[-:](?=\s)|(?<![,\[{]\n)^ *[^-\s#\[\]{}]", re.MULTILINE)
_HINTS = {
    "alias": 'Put a pattern that starts with * in quotes, like "*jupyter*".',
    "alphabetic or numeric": 'Put a pattern that starts with * in quotes, like "*".',
    "'\\t'": "Indent with spaces, not tabs.",
    "mapping values": 'Check the indentation, and put text that holds ": " in quotes.',
    "block end": "Check the indentation.",
}

Location = Sequence[str | int]


class Written(str):
    """A value from an included file. A relative path in it starts from that file's folder."""

    folder: Path


def folder_of(value: object, own: Path) -> Path:
    """Returns the folder of the file that holds a value. `own` is that of the main file."""
    return value.folder if isinstance(value, Written) else own


class Merge(Enum):
    """What becomes of a key that both a file and the file that it includes have."""

    KEYS = auto()  # two mappings merge key by key; of other values, the including file's wins
    OWN_KEYS_FIRST = auto()  # the same, for a mapping in which the first key that fits counts
    WHOLE = auto()  # the including file's value wins
    ITEMS = auto()  # the two lists add up


@dataclass(frozen=True, order=True)
class Problem:
    """One mistake in a file, with its line and column."""

    file: Path
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        return plain(f"{self.file}:{self.line}:{self.column}: {self.message}")


class Invalid(Refusal):
    """A file has mistakes. The message lists them all, in the file's order."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def read_bytes(path: Path, most: int) -> bytes:
    """Reads a file, and refuses one that is larger than `most` bytes."""
    try:
        with path.open("rb") as file:
            content = file.read(most + 1)
    except OSError as error:
        raise Refusal(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > most:
        raise Invalid([Problem(path, 1, 1, f"the file is larger than {most // 1024:,} KB")])
    return content


def _problem_at_byte(path: Path, content: bytes, position: int, message: str) -> Problem:
    before = content[:position].split(b"\n")
    return Problem(path, len(before), len(before[-1]) + 1, message)


def undecodable(path: Path, content: bytes, position: int) -> Invalid:
    """Makes the error for a file that is not UTF-8 at the byte `position`."""
    message = "this is not UTF-8 text: save the file as UTF-8"
    return Invalid([_problem_at_byte(path, content, position, message)])


def _refuse_too_many_values(path: Path, content: bytes) -> None:
    """Counts values with a pattern, because parsing a file that is too large takes seconds."""
    if extra := next(islice(_VALUE_START.finditer(content), MOST_VALUES, None), None):
        message = f"too long or too deeply nested: it holds over {MOST_VALUES:,} values"
        raise Invalid([_problem_at_byte(path, content, extra.start(), message)])


class Document:
    """A parsed YAML file: its `data`, and the line and column of each part."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[Problem] = []
        self._values_seen = 0
        self._index: dict[Node, dict[str, tuple[Node, Node]]] = {}
        self._files: dict[Node, Path] = {}  # of the nodes that came from included files
        self._root = self._compose(read_bytes(path, MOST_BYTES))
        self.data: Any = self._to_data(self._root, 0) if self._root else None

    def include(self, shared: "Document", how: Callable[[Location], Merge]) -> None:
        """Adds the values of `shared` where this has none. Each value keeps its file and line."""
        self.problems += shared.problems
        if self._root is None or shared._root is None:
            return
        self._index |= shared._index
        self._files |= dict.fromkeys(shared._nodes(), shared.path)
        self._root = self._merged(shared._root, self._root, (), how)
        self._values_seen = 0
        self.data = self._to_data(self._root, 0)

    def _nodes(self) -> set[Node]:
        found, waiting = set[Node](), [self._root] if self._root else []
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                if isinstance(node, MappingNode):
                    waiting += (each for pair in node.value for each in pair)
                elif isinstance(node, SequenceNode):
                    waiting += node.value
        return found

    def _merged(
        self, shared: Node, own: Node, at: Location, how: Callable[[Location], Merge]
    ) -> Node:
        both_map = isinstance(shared, MappingNode) and isinstance(own, MappingNode)
        merged: Node
        if how(at) is Merge.ITEMS:
            lists = (it.value if isinstance(it, SequenceNode) else [it] for it in (shared, own))
            merged = SequenceNode("", [item for each in lists for item in each], own.start_mark)
        elif how(at) is not Merge.WHOLE and both_map:
            pairs = dict(self._index[shared])
            for name, (key, value) in self._index[own].items():
                if name not in pairs or _is_empty(pairs[name][1]):
                    pairs[name] = key, value
                elif not _is_empty(value):
                    pairs[name] = key, self._merged(pairs[name][1], value, (*at, name), how)
            if how(at) is Merge.OWN_KEYS_FIRST:
                pairs = self._index[own] | pairs
            merged = MappingNode("", list(pairs.values()), own.start_mark)
        else:
            return own
        if own in self._files:
            self._files[merged] = self._files[own]
        return merged

    def problem(
        self, at: Location, message: str, *, on_key: bool = False, offset: int = 0
    ) -> Problem:
        """Makes a problem at the location `at`, or at its nearest parent that the file has."""
        if self._root is None:
            return Problem(self.path, 1, 1, message)
        key = node = self._root
        for part in at:
            if isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
                key = node = node.value[part]
            elif isinstance(node, MappingNode) and isinstance(part, str):
                if not (pair := self._index[node].get(fold(part))):
                    return self._problem_at(key, message)
                key, node = pair
        if on_key or not isinstance(node, ScalarNode) or not node.value:
            return self._problem_at(key, message)
        one_line = node.start_mark.line == node.end_mark.line
        return self._problem_at(
            node, message, offset + bool(node.style) if one_line and offset else 0
        )

    def _problem_at(self, node: Node, message: str, offset: int = 0) -> Problem:
        mark = node.start_mark
        path = self._files.get(node, self.path)
        return Problem(path, mark.line + 1, mark.column + 1 + offset, message)

    def _compose(self, content: bytes) -> Node | None:
        _refuse_too_many_values(self.path, content)
        yaml = YAML(typ="safe", pure=True)
        yaml.max_depth = MOST_DEPTH
        try:
            root: Node | None = yaml.compose(content)
        except ReaderError as error:
            raise undecodable(self.path, content, error.position) from None
        except MarkedYAMLError as error:
            mark, text = error.problem_mark or error.context_mark, str(error.problem)
            if "depth" in text:
                text = f"nested more than {MOST_DEPTH} deep"
            hint = next((hint for sign, hint in _HINTS.items() if sign in text), "")
            if b"\xc2\xa0" in b"".join(content.split(b"\n")[max(mark.line - 1, 0) : mark.line + 1]):
                hint = "This line or the one above has a non-breaking space: type a plain one."
            message = f"not valid YAML: {text}. {hint}".strip()
            raise Invalid([Problem(self.path, mark.line + 1, mark.column + 1, message)]) from None
        return root

    def _count_values(self, node: Node, depth: int, values: int = 1) -> None:
        self._values_seen += values
        if self._values_seen > MOST_VALUES or depth > MOST_DEPTH:
            message = f"aliases expand to over {MOST_VALUES:,} values or {MOST_DEPTH} levels"
            raise Invalid([self._problem_at(node, message)])

    def _pairs(self, mapping: MappingNode, depth: int = 0) -> list[tuple[Node, Node]]:
        """Lists a mapping's own keys and values, then those that `<<` merges in."""
        own, merged = [], []
        for key, value in mapping.value:
            if not isinstance(key, ScalarNode):
                raise Invalid([self._problem_at(key, "a key must be plain text")])
            if key.value != "<<":
                own.append((key, value))
                continue
            for other in value.value if isinstance(value, SequenceNode) else [value]:
                if not isinstance(other, MappingNode):
                    raise Invalid([self._problem_at(other, '"<<" takes a mapping')])
                self._count_values(other, depth, 1 + len(other.value))
                merged += self._pairs(other, depth + 1)
        taken = {fold(key.value) for key, _ in own}
        firsts = {fold(key.value): (key, value) for key, value in reversed(merged)}
        return own + [pair for name, pair in firsts.items() if name not in taken]

    def _to_data(self, node: Node, depth: int) -> Any:
        self._count_values(node, depth)
        if isinstance(node, SequenceNode):
            return [self._to_data(item, depth + 1) for item in node.value]
        if not isinstance(node, MappingNode):
            if str(node.tag).startswith("!"):
                self.problems.append(
                    self._problem_at(node, 'text that starts with "!" needs quotes')
                )
            return None if _is_empty(node) else self._text(node)
        mapping: dict[str, Any] = {}
        index = self._index[node] = {}
        for key, value in self._pairs(node):
            if first := index.get(fold(key.value)):
                line = first[0].start_mark.line + 1
                message = f'"{key.value}" is repeated from line {line}. Keep one, or rename it.'
                self.problems.append(self._problem_at(key, message))
            else:
                index[fold(key.value)] = key, value
                mapping[key.value] = self._to_data(value, depth + 1)
        return mapping

    def _text(self, node: Node) -> str:
        if node not in self._files:
            return str(node.value)
        text = Written(node.value)
        text.folder = self._files[node].parent
        return text


def _is_empty(node: Node) -> bool:
    return str(node.tag).endswith(":null")


def fold(key: str) -> str:
    """Strips a key and puts it in lower case, so that its spellings compare equal."""
    return key.strip().lower()
