"""The rolling cache of one metric source.

Every row knows the next interval that it lacks, and a fill fetches from the oldest of them. So
the first backfill, a steady cycle, the gap after an outage and a job that is listed late are all
the same thing.
"""

import gc
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from alerter.config.metrics import MetricsSection
from alerter.config.series import NODE_SHARE
from alerter.core import units
from alerter.core.condition import WHOLE_JOB
from alerter.core.errors import Failure
from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.metric import Per
from alerter.core.roster import Floats, Ints, grown
from alerter.core.view import Reading
from alerter.metrics.cache import samples
from alerter.metrics.cache.attribution import Owned, RowIndex
from alerter.metrics.cache.cached_metric import NEVER, CachedMetric
from alerter.metrics.cache.needs import (
    Need,
    SeriesQuery,
    TagLayout,
    intervals,
    per_of,
    queries_for,
)
from alerter.metrics.cache.samples import Block, Carry, Span
from alerter.metrics.stores.query import MetricStore, Query

_SLICE_CELLS = 400_000  # rows times intervals in one query, which bounds its memory
_LEAST_SLICE = 16  # intervals: each query pays for finding its series, here and in the store
_LONGEST_GAP = units.DAY  # made up for the totals' sake, where no window reaches so far
_LONGEST_JOB = 60 * units.DAY


@dataclass(frozen=True)
class _Fetched:
    """Fetched and not yet final: a replay reads ahead of its clock."""

    span: Span
    blocks: dict[str, Block]


class Cache:
    def __init__(
        self,
        section: MetricsSection,
        needs: dict[str, Need],
        row_index: RowIndex,
        limit: float,
        store: MetricStore,
        only: Job | None = None,
    ) -> None:
        self.section, self.row_index, self.roster, self.limit = (
            section,
            row_index,
            row_index.roster,
            limit,
        )
        self.name, self.interval, self.lag = section.name, section.interval, section.lag
        self.store = store
        self.cached_metrics = {metric: CachedMetric(need) for metric, need in needs.items()}
        self.series_queries = queries_for(list(needs), section, only)
        layouts = (each.layout for each in self.series_queries)
        self.node_wide = any(it.per == "node" and it.job is None for it in layouts)
        self.error = ""
        self.end = 0  # the first interval that is not final
        self._renamed = {short_name(a): short_name(b) for a, b in section.hosts.items()}
        self._born: dict[Per, Ints] = {"node": np.zeros(0, int), "gpu": np.zeros(0, int)}
        self._carried: dict[SeriesQuery, tuple[int, Carry]] = {}
        self._fetched: _Fetched | None = None
        # Points in an interval. A row can be a hundred parts, so with those it starts high.
        self._density = (
            _SLICE_CELLS
            // 8
            * any(series_query.series.parts for series_query in self.series_queries)
        )
        self._readings: dict[tuple[str, str, float], Reading] = {}

    @property
    def until(self) -> float:
        return self.end * self.interval

    @property
    def reach(self) -> float:
        """How far before now its oldest window begins."""
        depth = max((cached.depth for cached in self.cached_metrics.values()), default=0)
        return (depth + 1) * self.interval + self.lag

    def end_at(self, now: float) -> int:
        return math.floor((now - self.lag) / self.interval)

    def has(self, metric: str) -> bool:
        return metric in self.cached_metrics

    def read(self, metric: str, stat: str, window: float) -> Reading:
        if (key := (metric, stat, window)) not in self._readings:
            length = window if window in (0, WHOLE_JOB) else intervals(window, self.interval)
            self._readings[key] = self.cached_metrics[metric].read(stat, length, self.end)
        return self._readings[key]

    def series(self, metric: str, rows: Ints | list[int], window: float, stat: str) -> Floats:
        return self.cached_metrics[metric].series(
            rows, intervals(window, self.interval), stat, self.end
        )

    def obstacle(self, metric: str, slot: int) -> str:
        series_queries = [
            series_query for series_query in self.series_queries if series_query.metric == metric
        ]
        needs_size = any(series_query.series.unit == NODE_SHARE for series_query in series_queries)
        return self.row_index.obstacle(
            slot, [series_query.layout for series_query in series_queries], needs_size
        )

    def admit(self, now: float) -> None:
        """Make room for the roster's new rows."""
        end, rows = self.end_at(now), self.roster.rows
        # An ended job's samples lie where those of its successors do not.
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
            self._fill(end, end if ahead is None else self.end_at(ahead))
            self.end, self.error = end, ""
        except Failure as failure:
            self.error = f"{self.name}: {self.section.without_secrets(str(failure))}"
        if ahead is None or self.error:
            self._fetched = None
        self._readings.clear()

    def _fill(self, end: int, horizon: int) -> None:
        # With nothing due the store is asked all the same, so that its failure shows.
        unproven = end > self.end or bool(self.error)
        while True:
            due = {
                metric: cached.due(end - max(cached.depth, self._longest(cached)))
                for metric, cached in self.cached_metrics.items()
            }
            first = min((*due.values(), end - unproven))
            if first >= end:
                return
            fetched = self._fetched
            if fetched is None or not fetched.span.first <= first < fetched.span.last:
                self._fetched = None
                last = min(first + self._slice(), horizon)
                wanted = [metric for metric, start in due.items() if start < last] or list(due)
                fetched = self._fetched = self._fetch(Span(first, last, self.interval), wanted)
            part = slice(first - fetched.span.first, end - fetched.span.first)
            for metric, block in fetched.blocks.items():
                self.cached_metrics[metric].add(first, {s: b[part] for s, b in block.items()}, end)
            unproven = False

    def _slice(self) -> int:
        """How many intervals to ask for at once."""
        rows = max(1, *map(len, self.roster.rows.values()))
        return max(max(_SLICE_CELLS, _LEAST_SLICE * rows) // max(self._density, rows), 1)

    def _longest(self, cached: CachedMetric) -> int:
        return intervals(_LONGEST_JOB if cached.whole else _LONGEST_GAP, self.interval)

    def _fetch(self, span: Span, metrics: list[str]) -> _Fetched:
        by_query: dict[Query, list[SeriesQuery]] = defaultdict(list)
        for series_query in self.series_queries:
            if series_query.metric in metrics:
                by_query[series_query.query].append(series_query)
        found: dict[SeriesQuery, Block] = {}
        self._density //= 16  # not to 0: an empty stretch says little of the next
        for query, series_queries in by_query.items():
            gc.disable()  # a reply is a million objects, none in a cycle, and all gone on return
            try:
                found |= self._run(query, series_queries, span)
            finally:
                gc.enable()
        blocks = {metric: self._merged(metric, found, span) for metric in metrics}
        return _Fetched(span, blocks)

    def _run(
        self, query: Query, series_queries: list[SeriesQuery], span: Span
    ) -> dict[SeriesQuery, Block]:
        counters = [series_query for series_query in series_queries if series_query.series.counter]
        carried = all(
            self._carried.get(series_query, (None,))[0] == span.first for series_query in counters
        )
        start = span.first - (0 if carried else samples.COUNTER_REACH)
        points = self.store.fetch(query, start * self.interval, span.last * self.interval)
        self._density = max(self._density, len(points.times) // (span.last - start))
        owners: dict[TagLayout, Owned] = {}
        found = {}
        for series_query in series_queries:
            values = samples.readings(series_query, points)
            if series_query.series.counter:
                carry = self._carried[series_query][1] if carried else {}
                values, carry = samples.rates(points, values, carry, span)
                self._carried[series_query] = span.last, carry
            if not np.isnan(values).all():
                if series_query.layout not in owners:
                    owners[series_query.layout] = self.row_index.own(
                        points, series_query.layout, self._renamed
                    )
                rows, stats = (
                    self.roster.rows[series_query.layout.per],
                    self.cached_metrics[series_query.metric].stats,
                )
                found[series_query] = samples.block(
                    series_query, points, values, owners[series_query.layout], rows, span, stats
                )
        return found

    def _merged(self, metric: str, found: dict[SeriesQuery, Block], span: Span) -> Block:
        """In each interval, the first feed that has a value."""
        cached, width = self.cached_metrics[metric], len(self.roster.rows[per_of(metric)])
        merged: Block = {s: np.full((len(span), width), np.nan, np.float32) for s in cached.stats}
        slots, named = self.roster.rows["gpu"].slot, None  # by interval and slot
        for series_query in self.series_queries:
            if series_query.metric == metric and series_query in found:
                taken = np.isnan(merged["mean"]) & ~np.isnan(found[series_query]["mean"])
                if series_query.layout.gpu and series_query.layout.job is not None:
                    if named is None:
                        named = np.zeros((len(span), len(self.roster)), bool)
                    when, row = taken.nonzero()
                    named[when, slots[row]] = True
                elif series_query.layout.gpu and named is not None:
                    # Where the collector names a job's GPUs, no other is guessed by its index.
                    taken &= ~named[:, slots]
                for stat, values in merged.items():
                    np.copyto(values, found[series_query][stat], where=taken)
                if series_query.layout.pooled:
                    cached.by_row["pooled"] |= taken.any(axis=0)
        return merged
