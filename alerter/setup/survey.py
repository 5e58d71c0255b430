"""The latest raw samples of one metric source, whoever they belong to."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from alerter.config.metrics import MetricsSection
from alerter.config.series import Series
from alerter.core.errors import Failure
from alerter.core.hostlist import short_name
from alerter.core.job import Job
from alerter.core.metric import per_of
from alerter.core.roster import Floats, Ints
from alerter.core.units import MINUTE
from alerter.core.view import SILENCE
from alerter.metrics.cache import samples
from alerter.metrics.cache.needs import SeriesQuery, TagLayout, queries_for
from alerter.metrics.stores.query import MetricStore, Points, Query, Tags
from alerter.metrics.stores.registry import open_store
from alerter.setup.catalogue import measurements

MAIN = ("cpu.cores", "gpu.util")
STOPPED = 30 * MINUTE  # beyond the lag: data that is older still is not merely late
_AHEAD = 5 * MINUTE  # so that a clock that runs fast shows


@dataclass(frozen=True)
class RawSamples:
    """The samples of one `SeriesQuery` as the collector wrote them, by series and then by time."""

    series_query: SeriesQuery
    keys: list[Tags]
    series: Ints  # for each sample, the position of its series in `keys`
    times: Floats
    values: Floats

    @property
    def definition(self) -> Series:
        """The entry under `series` that these samples were fetched for."""
        return self.series_query.series

    @property
    def query(self) -> Query:
        """What the store was asked."""
        return self.series_query.query

    @property
    def layout(self) -> TagLayout:
        """Which of the tags in `keys` name the job and the GPU."""
        return self.series_query.layout

    @cached_property
    def newest(self) -> dict[Tags, float]:
        """The time of each series' last sample."""
        lasts = np.flatnonzero(np.diff(self.series, append=-1))
        return {self.keys[self.series[last]]: float(self.times[last]) for last in lasts.tolist()}

    @cached_property
    def follows(self) -> Ints:
        """The positions of the samples that come after another of their series."""
        return np.flatnonzero((np.diff(self.series) == 0) & (np.diff(self.times) > 0)) + 1

    def spacings(self) -> list[float]:
        """Returns each series' usual time between two samples."""
        gaps = self.times[self.follows] - self.times[self.follows - 1]
        series = self.series[self.follows]
        _, firsts, counts = np.unique(series, return_index=True, return_counts=True)
        return list(gaps[np.lexsort((gaps, series))][firsts + (counts - 1) // 2])


@dataclass(frozen=True)
class StoreSurvey:
    """The latest samples that one entry under `metrics` finds in its store."""

    section: MetricsSection
    now: float
    by_metric: dict[str, list[RawSamples]]  # only the metrics that have samples

    def samples_of(self, *metrics: str) -> list[RawSamples]:
        """Returns the samples of these metrics, or of all if none is named."""
        return [
            each for metric in metrics or self.by_metric for each in self.by_metric.get(metric, ())
        ]

    @cached_property
    def _renamed(self) -> dict[str, str]:
        return {short_name(theirs): short_name(ours) for theirs, ours in self.section.hosts.items()}

    def node(self, host: str) -> str:
        """Returns the scheduler's name for a host that the collector names."""
        return self._renamed.get(short_name(host), short_name(host))

    def nodes(self, *metrics: str) -> dict[str, float]:
        """Returns the time of each node's last sample of these metrics, or of any."""
        found: dict[str, float] = {}
        for each in self.samples_of(*metrics):
            for key, time in each.newest.items():
                node = self.node(key[0])
                found[node] = max(time, found.get(node, 0))
        return found

    def age(self, *metrics: str) -> float:
        """Returns the age of the newest sample of these metrics, or of any."""
        return self.now - max(self.nodes(*metrics).values(), default=-math.inf)

    @property
    def stopped(self) -> bool:
        """Whether even the newest sample is too old to be only late."""
        return self.age() > self.section.lag + STOPPED

    @cached_property
    def interval(self) -> float | None:
        """The time between the slower series' samples. A shorter one would show false gaps."""
        spacings = filter(None, (each.spacings() for each in self.samples_of()))
        slow = [float(np.percentile(each, 90, method="higher")) for each in spacings]
        return max(round(max(slow)), 1) if slow else None

    def names_jobs(self, metric: str) -> bool:
        """Whether the metric is collected only for jobs, so that an empty node has none."""
        return all(each.layout.job is not None for each in self.samples_of(metric))

    def due(self, metric: str, jobs: Iterable[Job]) -> set[str]:
        """Returns the nodes of these jobs that should have a sample of the metric by now."""
        wait = self.section.lag + 2 * self.section.interval if self.names_jobs(metric) else 0
        return {
            short_name(node.name)
            for job in jobs
            if not job.suspended and max(job.start, job.resumed) + wait <= self.now
            for node in job.nodes
            if node.gpus or per_of(metric) == "node"
        }

    def shared_node_names(self) -> dict[str, set[str]]:
        """Returns the node names that several of the store's clusters use, with those clusters."""
        if self.section.source == "demo":  # it has only its own tags
            return {}
        store, clusters = open_store(self.section), defaultdict(set)
        for raw in self.samples_of(*MAIN):
            query, newest = raw.query, float(raw.times.max())
            since = newest - max(SILENCE * self.section.interval, 2 * MINUTE)
            with suppress(Failure):
                named = replace(query, tags=(query.tags[0], "cluster"), join=None)
                for host, cluster in store.fetch(named, since, newest + 1).keys:
                    if cluster:
                        clusters[self.node(host)].add(cluster)
        return {node: names for node, names in clusters.items() if len(names) > 1}


def survey(
    section: MetricsSection, now: float, reach: float = 0, only: Collection[str] = ()
) -> StoreSurvey:
    """Fetches the latest samples of the section's metrics, or of those in `only`.

    A metric with no recent sample is looked for as far back as `reach`. Only short periods are
    read, ever further apart, as a day of a cluster's data is too much.
    """
    store, width = open_store(section), max(section.lag + SILENCE * section.interval, 10 * MINUTE)
    by_metric: dict[str, list[RawSamples]] = {}
    start, end, silent = now - width, now + _AHEAD, now + _AHEAD
    wanted = queries_for(sorted(section.series.keys() & (only or section.series)), section)
    while wanted and now - end < reach:
        found = _fetch(store, wanted, start, end)
        answered = [each for each in wanted if each.metric in found]
        if found and not any(len(each.follows) for own in found.values() for each in own):
            found |= _fetch(store, answered, start - 5 * width, end)  # a slow collector
        low, high = end, silent
        while found and low < high:  # bisect for the time at which the samples stopped
            middle = max(low, (low + high - width) / 2)
            later = _fetch(store, answered, middle, middle + width)
            found |= later
            low, high = (middle + width, high) if later else (low, middle)
        by_metric |= found
        wanted = [each for each in wanted if each.metric not in found]
        if wanted and reach and end > now:
            wanted = _worth_a_search(section, wanted)
        silent, end = start, min(start, now - 1.4 * (now - end))
        start = end - width
    return StoreSurvey(
        section, now, {name: by_metric[name] for name in section.series if name in by_metric}
    )


def _worth_a_search(
    section: MetricsSection, series_queries: list[SeriesQuery]
) -> list[SeriesQuery]:
    """Leaves out the measurements that an InfluxDB has never had, which saves many queries."""
    if section.source == "influx":
        with suppress(Failure):
            known = measurements(section)
            return [each for each in series_queries if each.query.measurement in known]
    return series_queries


def _fetch(
    store: MetricStore, series_queries: Iterable[SeriesQuery], start: float, end: float
) -> dict[str, list[RawSamples]]:
    replies: dict[Query, Points] = {}
    found: dict[str, list[RawSamples]] = defaultdict(list)
    for series_query in series_queries:
        if series_query.query not in replies:
            replies[series_query.query] = store.fetch(series_query.query, start, end)
        points = replies[series_query.query]
        values = samples.readings(series_query, points)
        valid = np.flatnonzero(~np.isnan(values))
        if len(order := valid[np.argsort(points.series[valid], kind="stable")]):
            columns = points.series[order], points.times[order], values[order]
            found[series_query.metric].append(RawSamples(series_query, points.keys, *columns))
    return dict(found)
