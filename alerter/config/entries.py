"""The entries of `match` and `except` with their places, and those that can never match."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from alerter.config.document import Document
from alerter.config.rules import SelectorSection
from alerter.core.text import plain

_MAY_HOLD_SPACES = ("group", "gpu_model")
_CHARACTER_CLASS = re.compile(r"\[[^\[\]]+\]")
_AS_A_LIST = "Write a list, like [a, b]."
_AS_A_PATTERN = "Write a name, or a shell pattern with * and ?."
# What a name holds outside its [...], and what is wrong with that.
_MISTAKES = {
    r"^\^|^/.*/$|\(.*\|.*\)": f"is not read as a regular expression. {_AS_A_PATTERN}",
    r"[;|]": f"is one name, as only a comma separates names. {_AS_A_LIST}",
    r"[{}]": f"holds a brace, and braces are not expanded. {_AS_A_LIST}",
    r"[\[\]]": "has a bracket without its partner.",
    r"^[!~]": 'is not read as "not". Put the name under the other of "match" and "except".',
    r"^[@%]": 'is not read as a group. List its members, or use the key "group".',
    r"^[\"'\u2018\u201c\u201e]": "holds its quotes as a part of the name. Remove them.",
}


class Item(NamedTuple):
    """One value under one key of an entry. A list with commas or a host list has several names."""

    key: str
    position: int
    names: list[str]


@dataclass(frozen=True)
class Entry:
    """One entry of `match` or `except`, and where it stands."""

    section: SelectorSection
    at: tuple[str | int, ...]
    title: str  # such as `"except" of rule "idle"`
    document: Document | None

    def items(self) -> Iterator[Item]:
        """Yields the values under the keys that take names."""
        for key, value in self.section:
            if isinstance(value, list):
                yield from (Item(key, position, names) for position, names in enumerate(value))

    def warning(self, text: str, *inside: str | int) -> str:
        """Puts the file, the line and the entry's title before a text about a part of it."""
        message = f"in {self.title}, {text}"
        if self.document is None:
            return plain(message)
        return str(self.document.problem((*self.at, *inside), message))

    def why_out_of_time(self, now: float) -> str:
        """Warns if `until` or `first` leaves no time in which a job could fit. Else returns ""."""
        if self.section.first <= 0:
            return self.warning('"first" is 0, so this entry fits no job', "first")
        if self.section.until <= now:
            return self.warning('"until" has passed, so this entry fits no running job', "until")
        return ""


def mistake_in(key: str, name: str) -> str:
    """Says why a name under this key is not what its writer meant. Returns "" if it may be."""
    if key == "name":  # A job's name can be any text.
        return ""
    if not name:  # A job can lack most of the names, and the empty pattern fits such a job.
        return "is empty. Remove it, or its comma." if key in ("user", "node") else ""
    if key != "node" and re.search(r"\[[^\[\]]*([0-9]{2}-[0-9]|[0-9]-[0-9]{2}(?!-))", name):
        return 'has a range of numbers, which only "node" takes. Here [...] is one character.'
    outside = _CHARACTER_CLASS.sub("?", name)
    if why := next((why for sign, why in _MISTAKES.items() if re.search(sign, outside)), ""):
        return why
    if len(outside.split()) > 1 and key not in _MAY_HOLD_SPACES:
        words = [word for word in name.split() if word not in ("and", "or", "-")]
        return f"is one name, as a space does not separate names. Write [{', '.join(words)}]."
    return "" if name.isprintable() else "holds a character that does not show. Type it again."


def never_matching(entries: Iterable[Entry], now: float) -> Iterator[str]:
    """Yields a warning for each entry, or name in one, that the file alone shows to fit no job."""
    for entry in entries:
        if warning := entry.why_out_of_time(now):
            yield warning
        for key, position, names in entry.items():
            for name in names:
                if why := mistake_in(key, name):
                    yield entry.warning(f'{key} "{plain(name, 80)}" {why}', key, position)
                    if key == "node":  # The other names of a host list have the same mistake.
                        break
