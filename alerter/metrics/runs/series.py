"""Fetches the series of some jobs from one source, by the same way of reading as the cache."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from alerter.config.metrics import MetricsSection
from alerter.core.job import Job
from alerter.core.metric import per_of
from alerter.core.review.whole_run import PartSeries
from alerter.core.roster import Roster
from alerter.metrics.cache.attribution import RowIndex
from alerter.metrics.cache.reader import BlockReader
from alerter.metrics.cache.samples import Span
from alerter.metrics.stores.query import MetricStore, Points, Query


def fetch_series(
    section: MetricsSection,
    store: MetricStore,
    stats: Mapping[str, Collection[str]],
    wanted: Sequence[tuple[Job, float]],
    neighbours: Sequence[Job],
    now: float,
) -> dict[str, dict[str, PartSeries]]:
    """By job key and metric: each wanted job's series from its time on. Raises Failure.

    The samples are raw, and are reduced here. On the server, a counter, a sum of steps or an
    impossible value could not be treated as the cache treats it.
    """
    roster, interval = Roster(), section.interval
    for job in (*neighbours, *(job for job, _ in wanted)):
        roster.put(job)
    row_index = RowIndex(roster)
    row_index.update()
    reader = BlockReader(section, stats, row_index, _UpTo(store, now), [job for job, _ in wanted])

    found: dict[str, dict[str, PartSeries]] = {job.key: {} for job, _ in wanted}
    last, columns = math.ceil(now / interval), []
    for job, since in wanted:
        first = min(int(since // interval), last)
        for metric, own in stats.items():
            if rows := roster.rows_of(roster.slots[job.key], per_of(metric)):
                gaps = {
                    stat: np.full((last - first, len(rows)), np.nan, np.float32) for stat in own
                }
                found[job.key][metric] = PartSeries(
                    first, interval, gaps, *np.zeros((2, len(rows)), bool)
                )
                columns.append((metric, rows, found[job.key][metric]))

    start = min((series.first for _, _, series in columns), default=last)
    while start < last:
        span = Span(start, min(start + reader.slice_length(), last), interval)
        fetched = reader.read(span, stats)
        for metric, rows, series in columns:
            if (begin := max(series.first, span.first)) < span.last:
                series.pooled[:] |= fetched.pooled[metric][rows]
                series.misses_shared_memory[:] |= fetched.misses_shared_memory[metric][rows]
                for stat, values in series.stats.items():
                    block = fetched.blocks[metric][stat][begin - span.first :, rows]
                    values[begin - series.first : span.last - series.first] = block
        start = span.last
    return found


class _UpTo(MetricStore):
    """Hides what comes after a moment, so that a replay cannot see into its future."""

    def __init__(self, store: MetricStore, now: float) -> None:
        self.store, self.now = store, now

    def fetch(self, query: Query, start: float, end: float) -> Points:
        return self.store.fetch(query, start, min(end, self.now))
