"""Reads a span of one source's samples, as one value for each interval and row of the roster."""

import gc
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from alerter.config.metrics import MetricsSection
from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.metric import per_of
from alerter.core.roster import Floats, Mask, grown
from alerter.metrics.cache import samples
from alerter.metrics.cache.attribution import Owned, RowIndex
from alerter.metrics.cache.cpu_counts import CpuCounts
from alerter.metrics.cache.needs import SeriesQuery, TagLayout, queries_for
from alerter.metrics.cache.samples import Block, Carry, Span
from alerter.metrics.stores.query import MetricStore, Points, Query

_SLICE_CELLS = 400_000  # rows times intervals in one query, which bounds its memory
_LEAST_SLICE = 16  # intervals: each query pays for finding its series, here and in the store


@dataclass(frozen=True)
class Fetched:
    """Some metrics over one span."""

    span: Span
    blocks: dict[str, Block]
    pooled: dict[str, Mask]  # by metric and row: it has the average of a node's GPUs
    misses_shared_memory: dict[str, Mask]  # by metric and row: it has a value that leaves that out
    # By interval: the store had some sample, whether or not it belongs to a job.
    heard: Mask = field(default_factory=lambda: np.zeros(0, bool))


class BlockReader:
    """Asks the store, gives each sample to its row, and merges the series of each metric."""

    def __init__(
        self,
        section: MetricsSection,
        stats: Mapping[str, Collection[str]],
        row_index: RowIndex,
        store: MetricStore,
        only: Sequence[Job] = (),
    ) -> None:
        """`stats` has each metric's statistics. `only` narrows the queries to some jobs."""
        self.store, self.row_index, self.roster = store, row_index, row_index.roster
        self.ways = queries_for(list(stats), section, only)
        self._stats, self._interval = stats, section.interval
        self._renamed = {short_name(a): short_name(b) for a, b in section.hosts.items()}
        self._carried: dict[SeriesQuery, tuple[int, Carry]] = {}
        self._cpu_counts = {
            way: CpuCounts(way.cpu_counts, section.interval) for way in self.ways if way.cpu_counts
        }
        self._sized: Mask = np.zeros(0, bool)  # by row: its node's size was known when last needed
        # The points in one interval. A row can have a hundred parts, so with those it starts high.
        self._density = _SLICE_CELLS // 8 if any(way.series.parts for way in self.ways) else 0

    def slice_length(self) -> int:
        """How many intervals to read at once."""
        rows = max(1, *map(len, self.roster.rows.values()))
        return max(max(_SLICE_CELLS, _LEAST_SLICE * rows) // max(self._density, rows), 1)

    def knows_size(self, slot: int) -> bool:
        """Whether the size of each of the job's nodes was known in the latest span with data."""
        sized = grown(self._sized, len(self.roster.rows["node"]), False)
        return bool(sized[self.roster.rows_of(slot, "node")].all())

    def read(self, span: Span, metrics: Collection[str]) -> Fetched:
        """Fetches these metrics. Raises Failure."""
        by_query: dict[Query, list[SeriesQuery]] = defaultdict(list)
        for way in self.ways:
            if way.metric in metrics:
                by_query[way.query].append(way)
        found: dict[SeriesQuery, Block] = {}
        fetched = Fetched(span, {}, {}, {}, np.zeros(len(span), bool))
        self._density //= 16  # not to 0, as an empty span says little of the next
        for query, ways in by_query.items():
            gc.disable()  # a reply is a million objects, none in a cycle, and all gone on return
            try:
                found |= self._run(query, ways, span, fetched.heard)
            finally:
                gc.enable()
        for metric in metrics:
            self._merge(metric, found, fetched)
        return fetched

    def _run(
        self, query: Query, ways: list[SeriesQuery], span: Span, heard: Mask
    ) -> dict[SeriesQuery, Block]:
        """Returns the block of each way that has data, and marks the intervals in `heard`."""
        counters = [way for way in ways if way.series.counter]
        carried = all(self._carried.get(way, (None,))[0] == span.first for way in counters)
        start = span.first - (0 if carried else samples.COUNTER_REACH)
        points = self.store.fetch(query, start * self._interval, span.last * self._interval)
        self._density = max(self._density, len(points.times) // (span.last - start))
        if not heard.all():
            position = (points.times // span.interval).astype(np.intp) - span.first
            heard[position[(position >= 0) & (position < len(span))]] = True
        owners: dict[TagLayout, Owned] = {}
        found = {}
        for way in ways:
            values = samples.readings(way, points)
            if way.series.counter:
                carry = self._carried[way][1] if carried else {}
                values, carry = samples.rates(points, values, carry, span)
                self._carried[way] = span.last, carry
            if not np.isnan(values).all():
                if way.layout not in owners:
                    owners[way.layout] = self.row_index.own(points, way.layout, self._renamed)
                rows, stats = self.roster.rows[way.layout.per], self._stats[way.metric]
                owned = owners[way.layout]
                sizes = self._host_cpus(way, points, owned)
                found[way] = samples.block(way, points, values, owned, rows, span, stats, sizes)
        return found

    def _host_cpus(self, way: SeriesQuery, points: Points, owned: Owned) -> Floats | None:
        if way not in self._cpu_counts or not len(owned.row):
            return None
        rows = self.roster.rows[way.layout.per]
        sizes = self._cpu_counts[way].by_row(self.store, points, owned, rows)
        self._sized = sizes > 0
        return sizes

    def _merge(self, metric: str, found: dict[SeriesQuery, Block], into: Fetched) -> None:
        """Takes, in each interval and row, the value of the first series that has one."""
        span, width = into.span, len(self.roster.rows[per_of(metric)])
        merged = {s: np.full((len(span), width), np.nan, np.float32) for s in self._stats[metric]}
        into.blocks[metric] = merged
        pooled = into.pooled[metric] = np.zeros(width, bool)
        partial = into.misses_shared_memory[metric] = np.zeros(width, bool)
        slots, named = self.roster.rows["gpu"].slot, None  # `named` is by interval and slot
        for way in self.ways:
            if way.metric == metric and way in found:
                taken = np.isnan(merged["mean"]) & ~np.isnan(found[way]["mean"])
                if way.layout.gpu and way.layout.job is not None:
                    if named is None:
                        named = np.zeros((len(span), len(self.roster)), bool)
                    when, row = taken.nonzero()
                    named[when, slots[row]] = True
                elif way.layout.gpu and named is not None:
                    # Where the collector names a job's GPUs, no other is guessed by its index.
                    taken &= ~named[:, slots]
                for stat, values in merged.items():
                    np.copyto(values, found[way][stat], where=taken)
                if way.layout.pooled:
                    pooled |= taken.any(axis=0)
                if way.series.misses_shared_memory:
                    partial |= taken.any(axis=0)
