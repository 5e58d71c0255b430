"""The host's clock, which can step ahead or back."""

import logging
import time

from alerter.core.units import span
from alerter.state import notes
from alerter.state.state import State

log = logging.getLogger(__name__)

_JITTER = 2  # seconds by which two clocks may seem to differ with no step


class HostClock:
    """Finds steps by comparing the wall clock with the host's uptime, also across restarts."""

    def __init__(self, state: State) -> None:
        self.last_reading = state.note(notes.CLOCKS)
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        """The host's time, except that a step shows only after the next `read`."""
        return time.monotonic() + self._offset

    def read(self, state: State) -> float | None:
        """Returns the seconds that a step has skipped: 0 for a step back, and None for no step."""
        wall, uptime = time.time(), time.monotonic()
        last_wall, last_uptime = self.last_reading or (wall, uptime)
        self._offset, self.last_reading = wall - uptime, (wall, uptime)
        state.set_note(notes.CLOCKS, self.last_reading)
        # Of the time around a reboot, only the part after it is sure to have passed.
        passed = uptime - last_uptime if uptime >= last_uptime else uptime
        skipped = wall - last_wall - passed
        if skipped > _JITTER:
            message = "the clock has stepped %s ahead, or the host was down: cancels move with it"
            log.warning(message, span(skipped))
            return skipped
        if wall < last_wall:
            log.warning("the clock has stepped back by %s", span(-skipped))
            return 0
        return None
