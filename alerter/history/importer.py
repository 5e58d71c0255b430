"""Takes ended jobs from accounting on a thread, so that no cycle waits for it."""

import logging
import math
import threading

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.schedulers.registry import SCHEDULERS
from alerter.schedulers.threads import ThreadsPerCore
from alerter.state.notes import Note
from alerter.state.state import State

log = logging.getLogger(__name__)
# When accounting was last asked, and what went wrong then.
_NOTE = Note[tuple[float, str]]("accounting", tuple[float, str], (0, ""))


class AccountingImporter:
    """Keeps the history up to date from the accounting of each scheduler that the site has."""

    def __init__(self, config: Config, state: State) -> None:
        self.config = config
        # These are stored, so that a failure is logged only once under `run --once` too.
        self._tried, self._trouble = state.note(_NOTE)
        self.threads = ThreadsPerCore(config.jobs, state)
        offered = (scheduler.accounting(config, self.threads) for scheduler in SCHEDULERS)
        # A failure ends a fetch, so a file is read before a server is asked.
        self._accountings = sorted(filter(None, offered), key=lambda each: each.costly)
        self._thread: threading.Thread | None = None
        self._state: State | None = None  # the thread's own

    @property
    def tried(self) -> float:
        """When the last fetch began. Unless it failed, all that ended before is stored."""
        return self._tried if self._accountings else math.inf

    def turn(self, now: float, wanted: float = 0) -> None:
        """Starts a fetch if one is due, or if there has been none since the time `wanted`."""
        if self._thread:
            costly = any(each.costly for each in self._accountings)
            recent = wanted <= self._tried <= now < self._tried + self.config.history.every
            if self._thread.is_alive() or (costly and recent):
                return
        if self._accountings:
            self._thread = threading.Thread(target=self._run, args=(now,), daemon=True)
            self._thread.start()

    def wait(self, seconds: float | None = None) -> None:
        """Waits for a running fetch to end, for at most so long."""
        if self._thread:
            self._thread.join(seconds)

    def _run(self, now: float) -> None:
        try:
            state = self._state or State(self.config.state, self.config.cluster, write=True)
            self._state = state
            self._fetch(state, now)
            state.set_note(_NOTE, (now, self._trouble))
            state.commit()
        except Failure as failure:
            self._log_change(str(failure))
        finally:
            self._tried = now

    def _fetch(self, state: State, now: float) -> None:
        try:
            for accounting in self._accountings:
                accounting.fetch(state, now)
        except Failure as failure:
            # Many sites keep no accounting, which is no fault.
            expected = any(each.is_expected(state) for each in self._accountings)
            self._log_change(str(failure), logging.WARNING if expected else logging.INFO)
        else:
            self._log_change("")

    def _log_change(self, trouble: str, level: int = logging.WARNING) -> None:
        if trouble and not self._trouble:
            message = "without accounting, the history has only the jobs that we see: %s"
            log.log(level, message, trouble)
        elif self._trouble and not trouble:
            log.info("accounting: working again")
        self._trouble = trouble
