"""Takes ended jobs from accounting on a thread, so that no cycle waits for it."""

import logging
import math
import os
import threading
from pathlib import Path

from alerter.config.jobs import LOCAL_SLURM
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.schedulers.gridengine.follow import follow
from alerter.schedulers.slurm.sacct_poll import has_answered, poll
from alerter.schedulers.threads import Threads
from alerter.state.notes import Note
from alerter.state.state import State

log = logging.getLogger(__name__)
# When accounting was last asked, and what went wrong then.
_NOTE = Note[tuple[float, str]]("accounting", tuple[float, str], (0, ""))


def _accounting_file(config: Config) -> Path | None:
    root = os.environ.get("SGE_ROOT")
    if config.history.accounting_file or config.jobs.source != "gridengine" or not root:
        return config.history.accounting_file
    common = Path(root, os.environ.get("SGE_CELL", "default"), "common")
    return common / ("accounting" + ".jsonl" * os.path.lexists(common / "accounting.jsonl"))


class AccountingImporter:
    def __init__(self, config: Config, state: State) -> None:
        self.config, self._file = config, _accounting_file(config)
        chosen = config.history.sacct
        self._sacct = config.jobs.source in LOCAL_SLURM if chosen is None else chosen
        # Stored, so that under `run --once` too a trouble is logged once.
        self._tried, self._trouble = state.note(_NOTE)
        self.threads = Threads(config.jobs, state)
        self._thread: threading.Thread | None = None
        self._state: State | None = None  # the thread's own

    @property
    def tried(self) -> float:
        """What had ended by then is in the history, unless accounting failed."""
        return self._tried if self._file or self._sacct else math.inf

    def turn(self, now: float, wanted: float = 0) -> None:
        """Starts a look if one is due, or if there has been none since the time `wanted`."""
        if self._thread:
            rests = wanted <= self._tried <= now < self._tried + self.config.history.every
            if self._thread.is_alive() or (self._sacct and rests):
                return
        if self._file or self._sacct:
            self._thread = threading.Thread(target=self._look, args=(now,), daemon=True)
            self._thread.start()

    def wait(self, seconds: float | None = None) -> None:
        if self._thread:
            self._thread.join(seconds)

    def _look(self, now: float) -> None:
        try:
            state = self._state or State(self.config.state, self.config.cluster, write=True)
            self._state = state
            self._fill(state, now)
            state.set_note(_NOTE, (now, self._trouble))
            state.commit()
        except Failure as failure:
            self._note(str(failure))
        finally:
            self._tried = now

    def _fill(self, state: State, now: float) -> None:
        section = self.config.history
        try:
            if self._file:
                follow(self._file, self.config, state)
            if self._sacct:
                poll(self.config, state, self.threads, now)
        except Failure as failure:
            # Many sites keep no accounting, which is no fault.
            expected = bool(section.sacct or section.accounting_file or has_answered(state))
            self._note(str(failure), logging.WARNING if expected else logging.INFO)
        else:
            self._note("")

    def _note(self, trouble: str, level: int = logging.WARNING) -> None:
        if trouble and not self._trouble:
            message = "without accounting, the history has only the jobs that we see: %s"
            log.log(level, message, trouble)
        elif self._trouble and not trouble:
            log.info("accounting: working again")
        self._trouble = trouble
