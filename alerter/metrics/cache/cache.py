"""The rolling cache of one metric source.

Every row knows the next interval that it lacks, and a fill fetches from the oldest of them. So
the first backfill, a steady cycle, the gap after an outage and a job that is listed late are all
the same thing. Only a span in which the whole source was silent is fetched a second time.
"""

import logging
import math
from collections.abc import Sequence

import numpy as np

from alerter.config.metrics import POLLED, MetricsSection
from alerter.config.series import NODE_SHARE
from alerter.core import units
from alerter.core.condition import WHOLE_JOB
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.metric import Per, per_of
from alerter.core.roster import Floats, Ints, Mask, grown
from alerter.core.view import Reading
from alerter.metrics.cache.attribution import RowIndex
from alerter.metrics.cache.cached_metric import NEVER, CachedMetric
from alerter.metrics.cache.needs import Need, intervals
from alerter.metrics.cache.reader import BlockReader, Fetched
from alerter.metrics.cache.samples import Span
from alerter.metrics.cache.silences import Silence
from alerter.metrics.stores.query import MetricStore

log = logging.getLogger(__name__)
_LONGEST_GAP = units.DAY  # so much of a gap is fetched for the totals, even if no window needs it
_LONGEST_JOB = 60 * units.DAY
_EMPTY_SLICES = 3  # after so many empty replies, the rest of a silent span waits for the next try


class Cache:
    """One source's windows for all rows. It is what `core.view.Usage` describes."""

    def __init__(
        self,
        section: MetricsSection,
        needs: dict[str, Need],
        row_index: RowIndex,
        limit: float,
        store: MetricStore,
        only: Sequence[Job] = (),
    ) -> None:
        self.section, self.roster, self.limit = section, row_index.roster, limit
        self.name, self.interval, self.lag = section.name, section.interval, section.lag
        self.cached_metrics = {metric: CachedMetric(need) for metric, need in needs.items()}
        stats = {metric: cached.stats for metric, cached in self.cached_metrics.items()}
        self.reader = BlockReader(section, stats, row_index, store, only)
        layouts = (way.layout for way in self.reader.ways)
        self.node_wide = any(it.per == "node" and it.job is None for it in layouts)
        self.error = ""
        self.end = 0  # the first interval that is not final
        self._born: dict[Per, Ints] = {"node": np.zeros(0, int), "gpu": np.zeros(0, int)}
        self._fetched: Fetched | None = None  # not yet final: a replay reads ahead of its clock
        self._readings: dict[tuple[str, str, float], Reading] = {}

    @property
    def until(self) -> float:
        """The time at which its windows end."""
        return self.end * self.interval

    @property
    def reach(self) -> float:
        """How far before now its oldest window begins."""
        depth = max((cached.depth for cached in self.cached_metrics.values()), default=0)
        return (depth + 1) * self.interval + self.lag

    def end_at(self, now: float) -> int:
        """The first interval that is not final at that time."""
        return math.floor((now - self.lag) / self.interval)

    def has(self, metric: str) -> bool:
        """Whether it keeps this metric."""
        return metric in self.cached_metrics

    def read(self, metric: str, stat: str, window: float) -> Reading:
        """Returns a statistic over the window that ends at `until`, for every row."""
        if (key := (metric, stat, window)) not in self._readings:
            length = window if window in (0, WHOLE_JOB) else intervals(window, self.interval)
            self._readings[key] = self.cached_metrics[metric].read(stat, length, self.end)
        return self._readings[key]

    def series(self, metric: str, rows: Ints | list[int], window: float, stat: str) -> Floats:
        """Returns these rows' values in the window, by interval and row. A gap is NaN."""
        return self.cached_metrics[metric].series(
            rows, intervals(window, self.interval), stat, self.end
        )

    def obstacle(self, metric: str, slot: int) -> str:
        """Says why this job cannot have data of the metric, or returns an empty text."""
        ways = [way for way in self.reader.ways if way.metric == metric]
        needs_size = any(way.series.unit == NODE_SHARE for way in ways)
        needs_size = needs_size and not self.reader.knows_size(slot)
        return self.reader.row_index.obstacle(slot, [way.layout for way in ways], needs_size)

    def admit(self, now: float) -> None:
        """Make room for the roster's new rows."""
        end, rows = self.end_at(now), self.roster.rows
        # Ended jobs are not counted: the jobs that follow them have no samples of that time.
        running = self.roster.running(now)
        size = sum(
            recent.depth * int(running[rows[per_of(metric)].slot].sum()) * 4
            for metric, cached in self.cached_metrics.items()
            for recent in cached.recents.values()
        )
        if size > self.limit:
            raise Failure(
                f"the rules' windows need {units.size(size)} of cache for these jobs. Shorten the "
                f'longest, or raise "interval", or raise "cache_limit" ({units.size(self.limit)})'
            )
        for per, own in rows.items():
            # After the clock is put back, what is kept lies in the future.
            known = grown(self._born[per], len(own), -1) if end >= self.end else -1
            if len(new := np.flatnonzero(own.born != known)):
                starts = self.roster.start[own.slot[new]] / self.interval
                began = np.minimum(starts, NEVER).astype(np.int64)
                for metric, cached in self.cached_metrics.items():
                    if per_of(metric) == per:
                        cached.admit(new, began, len(own), end)
                self._born[per], self._fetched = own.born.copy(), None
        self.end = min(self.end, end)
        self._readings.clear()

    def fill(self, now: float, ahead: float | None = None) -> None:
        """Fetch what has become final. A replay passes the time up to which it knows all jobs."""
        end = self.end_at(now)
        try:
            # A replay's past does not change, and neither does what we have polled ourselves.
            final = ahead is not None or self.section.source in POLLED
            self._fill(end, end if ahead is None else self.end_at(ahead), final)
            if not final:
                self._ask_again(end)
            self.end, self.error = end, ""
        except Failure as failure:
            self.error = f"{self.name}: {self.section.without_secrets(str(failure))}"
        if ahead is None or self.error:
            self._fetched = None
        self._readings.clear()

    def _fill(self, end: int, horizon: int, final: bool) -> None:
        # With nothing due the store is asked all the same, so that its failure shows.
        unproven = end > self.end or bool(self.error)
        while True:
            due = {
                metric: cached.due(self._earliest(cached, end))
                for metric, cached in self.cached_metrics.items()
            }
            first = min((*due.values(), end - unproven))
            if first >= end:
                return
            fetched = self._fetched
            if fetched is None or not fetched.span.first <= first < fetched.span.last:
                self._fetched = None
                last = min(first + self.reader.slice_length(), horizon)
                wanted = [metric for metric, start in due.items() if start < last] or list(due)
                fetched = self._fetched = self.reader.read(Span(first, last, self.interval), wanted)
            part = slice(first - fetched.span.first, end - fetched.span.first)
            silent = not final and not fetched.heard[part].all()
            for metric, block in fetched.blocks.items():
                cached = self.cached_metrics[metric]
                if silent:
                    cached.note_silence(first, fetched.heard[part], end)
                cached.add(first, {stat: values[part] for stat, values in block.items()}, end)
                cached.by_row["pooled"] |= fetched.pooled[metric]
            unproven = False

    def _ask_again(self, end: int) -> None:
        """Asks for the latest silent span whose turn has come. A cycle pays for at most one."""
        patience = intervals(_LONGEST_GAP, self.interval)
        due = {
            metric: span
            for metric, cached in self.cached_metrics.items()
            if (span := cached.silences.due(end, patience))
        }
        if not due:
            return
        last = max(span.last for span in due.values())
        due = {metric: span for metric, span in due.items() if span.last == last}
        earliest = min(self._earliest(self.cached_metrics[metric], end) for metric in due)
        first = min(max(min(span.first for span in due.values()), earliest), last)
        # A counter had no rate in the interval after the silence, so the windows get that too.
        heard = np.zeros(min(last + 1, end) - first, bool)
        try:
            self._read_again(due, first, heard, end)
        except Failure as failure:
            # The present was read in full, so the source still counts as working.
            why = self.section.without_secrets(str(failure))
            log.warning("%s: cannot ask again for a time without samples: %s", self.name, why)
        for metric, span in due.items():
            self.cached_metrics[metric].silences.answered(span, first, heard, end)

    def _read_again(self, due: dict[str, Silence], first: int, heard: Mask, end: int) -> None:
        """Reads the intervals of `heard`, newest first, and marks those that now have samples."""
        stop, empty = first + len(heard), 0
        while stop > first and empty < _EMPTY_SLICES:
            start = max(stop - self.reader.slice_length(), first)
            fetched = self.reader.read(Span(start, stop, self.interval), due)
            for metric, span in due.items():
                cached = self.cached_metrics[metric]
                cached.add_again(span, start, fetched.blocks[metric], end)
                cached.by_row["pooled"] |= fetched.pooled[metric]
            heard[start - first : stop - first] = fetched.heard
            stop, empty = start, empty + (not fetched.heard.any())

    def _earliest(self, cached: CachedMetric, end: int) -> int:
        """The oldest interval that is worth fetching for a metric."""
        longest = intervals(_LONGEST_JOB if cached.whole else _LONGEST_GAP, self.interval)
        return end - max(cached.depth, longest)
