"""The order and the page of a table, as the URL's query states them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from werkzeug.exceptions import BadRequest

from alerter.core.errors import likely

T = TypeVar("T")


def chosen(query: Mapping[str, str], key: str, choices: Collection[str], default: str = "") -> str:
    """The query's value for that key, which must be one of the choices."""
    value = query.get(key, "").strip().lower()
    if value and value not in choices:
        raise BadRequest(f'Unknown {key} "{value[:40]}". {likely(value[:40], choices)}')
    return value or default


def order_of(query: Mapping[str, str], keys: Collection[str], default: str) -> tuple[str, bool]:
    """`sort=user` rises and `sort=-user` falls. Returns the key, and whether it falls."""
    sort = chosen(query, "sort", [sign + key for key in keys for sign in ("", "-")], default)
    return sort.removeprefix("-"), sort.startswith("-")


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a longer list. `number` and `first` count from 1."""

    items: Sequence[T]
    number: int
    pages: int
    first: int
    total: int
    key: str  # of the query, for the page's number


def page_of(
    items: Sequence[T], query: Mapping[str, str], size: int = 50, key: str = "page"
) -> Page[T]:
    """The page of these items that the query asks for."""
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text := query.get(key, "1")):
        raise BadRequest(f'"{text[:40]}" is not a page\'s number.')
    pages = max(-(-len(items) // size), 1)
    number = min(int(text), pages)  # the list may have shrunk since the link was made
    first = (number - 1) * size
    return Page(items[first : first + size], number, pages, first + 1, len(items), key)
