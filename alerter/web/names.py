"""Filters by name: a user, an account, a partition or a node."""

import re
from collections.abc import Collection
from dataclasses import dataclass

_MOST_SUGGESTED = 2000
_DIGITS = re.compile(r"([0-9]+)")


def natural(name: str) -> tuple[str, str]:
    """A key that ignores letter case, and sorts cpu2 before cpu10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), name.casefold()), name


@dataclass(frozen=True)
class NameFilter:
    """What was typed into one field, and the names that it stands for."""

    field: str
    typed: str
    matches: list[str]
    by_part: bool  # no name is the typed one, so the matches only contain it
    suggestions: list[str]


def name_filter(field: str, typed: str, names: Collection[str]) -> NameFilter:
    """Matches the whole name, or else each name that contains the text. Case is ignored."""
    typed = typed.strip()
    text = typed.casefold()
    whole = [name for name in names if name.casefold() == text] if text else []
    parts = [name for name in names if text in name.casefold()] if text and not whole else []
    suggestions = [name for name in names if name][:_MOST_SUGGESTED]
    return NameFilter(field, typed, whole or parts, bool(parts), suggestions)
