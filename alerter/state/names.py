"""The names that the history holds: its users, partitions, nodes and so on."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from alerter.core import hostlist
from alerter.state.state import State

# No index has these names, so only the latest rows are read: so many of `State.pieces`.
_PIECES = 2
_COLUMNS = {"node": "hosts"}
_IN_DAYS = ("user", "account", "partition")


def recorded(state: State, key: str) -> Iterator[set[str]]:
    """Yields the names under a selector's key, the latest jobs' first, in several sets.

    Each set is read only when it is asked for. Older jobs count only with the names that the
    daily sums keep: the user, the account and the partition.
    """
    column = _COLUMNS.get(key, key)
    sql = f'SELECT DISTINCT "{column}" FROM history WHERE cluster=? AND start >= ? AND start < ?'
    for span in islice(state.pieces("history", "start", 0, math.inf), _PIECES):
        yield {name for (text,) in state.select(sql, *span) for name in _names_in(key, text or "")}
    if key in _IN_DAYS:
        sql = f'SELECT DISTINCT "{key}" FROM days WHERE cluster=? AND day >= ? AND day < ?'
        for span in state.pieces("days", "day", 0, math.inf):
            yield {name for (name,) in state.select(sql, *span)}


def is_read_whole(state: State, key: str) -> bool:
    """Whether `recorded` covers the whole history for this key."""
    spans = islice(state.pieces("history", "start", 0, math.inf), _PIECES, None)
    return key in _IN_DAYS or next(spans, None) is None


def _names_in(key: str, text: str) -> list[str]:
    if key == "node" and "[" in text:
        with suppress(ValueError):
            return hostlist.expand(text)
    return text.split(",") if key in ("node", "gpu_model") else [text]
