"""A store for a source that knows only the present: its past is what `run` has asked and kept."""

import hashlib
import logging
import time
from pathlib import Path

from alerter.config.metrics import MetricsSection
from alerter.core.errors import Failure
from alerter.core.units import MINUTE
from alerter.metrics.stores import polls
from alerter.metrics.stores.polls import Poll, PollFolder, Readings
from alerter.metrics.stores.query import MetricStore, Points, Query, Tags

log = logging.getLogger(__name__)
_LONGEST_CYCLE = 10 * MINUTE


class PolledStore(MetricStore):
    """A subclass names its `tags`, and implements `poll`."""

    tags: Tags

    def __init__(self, section: MetricsSection) -> None:
        self.section = section
        series = [each for alternatives in section.series.values() for each in alternatives]
        fields = {name for each in series for name in (*each.field, *each.per)}
        self.fields = sorted(fields | {count.field for each in series for count in each.cpus_from})
        self._counts = any(each.counter for each in series)
        self._cycle_began = 0.0
        self._may_poll = True  # if not, it has only what the daemon has kept
        self._folder: PollFolder | None = None
        self._unsaved: dict[int, Poll] = {}
        self._polled = -1  # in which interval
        self._unwritable = False

    def poll(self) -> Readings:
        """Returns the values that are fresh now, or raises Failure."""
        raise NotImplementedError

    def begin_cycle(self, now: float) -> None:
        self._cycle_began = now

    def attach(self, state: Path, poll: bool) -> None:
        self._may_poll = poll
        name = hashlib.sha256(self.section.name.encode()).hexdigest()[:8]
        folder = state.with_name(f"{state.name}.samples")
        self._folder = PollFolder(folder / f"{self.section.source}-{name}")

    def fetch(self, query: Query, start: float, end: float) -> Points:
        section, now, folder = self.section, time.time(), self._folder
        if 0 <= now - self._cycle_began < section.interval:
            # A slow listing must not push the sample into the next interval.
            now = self._cycle_began
        times = {*(folder.times() if folder else ()), *self._unsaved}
        present = end > now - section.lag - section.interval - _LONGEST_CYCLE
        if self._may_poll and present and now // section.interval != self._polled:
            self._take(now, times)
        wanted = sorted(at for at in times | self._unsaved.keys() if start <= at / 1000 < end)
        found = (self._unsaved.get(at) or (folder.read(at) if folder else None) for at in wanted)
        return polls.points(query, filter(None, found))

    def _take(self, now: float, times: set[int]) -> None:
        readings, interval = self.poll(), self.section.interval
        self._polled = int(now // interval)
        if self._counts:
            # A rate needs true times, and two readings close together would make it zero.
            millis = int(now * 1000)
            if any(0 <= millis - at < 500 * interval for at in times):
                return
        else:
            # The poll is dated to the interval that has just ended, so that rules see it at once.
            millis = round(self._polled * interval * 1000) - 1
        self._unsaved[millis] = polls.taken(millis, self.tags, self.fields, readings)

    def keep(self, since: float) -> None:
        assert self._folder
        # After the clock is put back, some polls lie in the future.
        wanted = range(int(since * 1000), int(time.time() * 1000) + 1)
        self._unsaved = {at: each for at, each in self._unsaved.items() if at in wanted}
        try:
            for at in self._folder.times():
                if at not in wanted:
                    self._folder.remove(at)
            for at in list(self._unsaved):
                self._folder.write(self._unsaved[at])
                del self._unsaved[at]
        except (OSError, Failure) as error:
            if not self._unwritable:
                log.warning("%s: cannot save its samples: %s", self.section.name, error)
        self._unwritable = bool(self._unsaved)
