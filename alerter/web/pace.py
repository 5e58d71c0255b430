"""Keeps pages from starving the cycle, with which they share one interpreter."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from werkzeug.exceptions import ServiceUnavailable

_LONGEST_REST = 3  # times a page's CPU time: the remainder was probably a store's
_PATIENCE = 20  # seconds


class Pace:
    """Lets few pages run at a time, with a rest after each."""

    def __init__(self) -> None:
        # Pages that ask a store queue apart, so that one that hangs does not block the others.
        self._lanes = {True: threading.Semaphore(2), False: threading.Semaphore(1)}
        self._lock = threading.Lock()
        self._rested_at = 0.0

    @contextmanager
    def turn(self, fetches: bool) -> Iterator[None]:
        """Waits for a page's turn. `fetches` says that the page may wait for a store."""
        if not self._lanes[fetches].acquire(timeout=_PATIENCE):
            raise ServiceUnavailable("The site is busy. Try again in a moment.", retry_after=10)
        try:
            time.sleep(max(self._rested_at - time.monotonic(), 0))
            began, used = time.monotonic(), time.thread_time()
            try:
                yield
            finally:
                # By the clock, so that pages yield more while a cycle or a busy host slows them.
                now = time.monotonic()
                rest = min(now - began, _LONGEST_REST * (time.thread_time() - used))
                with self._lock:
                    self._rested_at = max(self._rested_at, now) + rest
        finally:
            self._lanes[fetches].release()
