"""The queue as it was, so that a replay and `--at` can use it."""

import zlib
from bisect import bisect_right

from msgspec import json

from alerter.core.queue import Queue
from alerter.core.units import HOUR, MINUTE
from alerter.state.database import explained
from alerter.state.state import State

_AT_MOST_EVERY = 5 * MINUTE  # on a busy cluster it changes in every cycle
_AT_LEAST_EVERY = HOUR
_VALID_FOR = _AT_LEAST_EVERY + 15 * MINUTE  # after that, the daemon must have been down


class QueueRecorder:
    """Stores the queue when it has changed, and at once when jobs begin or cease to wait."""

    def __init__(self) -> None:
        self._last: tuple[float, Queue | None] | None = None

    def add(self, state: State, queue: Queue | None, now: float) -> None:
        """None is a queue that could not be read."""
        if self._last:
            age, last = abs(now - self._last[0]), self._last[1]
            flipped = (queue and bool(queue.waiting)) != (last and bool(last.waiting))
            if not flipped and age < (_AT_LEAST_EVERY if queue == last else _AT_MOST_EVERY):
                return
        self._last = now, queue
        state.queue(
            "REPLACE INTO queues VALUES (?, ?, ?)", [(now, zlib.compress(json.encode(queue)))]
        )


class RecordedQueues:
    """The stored queues of one period."""

    def __init__(self, state: State, since: float, until: float) -> None:
        sql = "SELECT at FROM queues WHERE cluster=? AND at > ? AND at <= ? ORDER BY at"
        self._state = state
        self._read: tuple[float, Queue | None] = 0, None
        self._times: list[float] = [at for (at,) in state.select(sql, since - _VALID_FOR, until)]

    def at(self, time: float) -> Queue | None:
        """The queue at that time, or None if none was recorded."""
        position = bisect_right(self._times, time)
        if not position or time - (stored := self._times[position - 1]) > _VALID_FOR:
            return None
        if self._read[0] != stored:
            rows = self._state.select("SELECT queue FROM queues WHERE cluster=? AND at=?", stored)
            with explained(self._state.path):
                self._read = (
                    stored,
                    json.decode(zlib.decompress(rows[0][0]), type=Queue | None) if rows else None,
                )
        return self._read[1]
