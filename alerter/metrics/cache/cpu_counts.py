"""The collector's own count of each node's CPUs, of which a node-wide percentage is a share.

The scheduler's count can be half of it, where the scheduler counts cores with two threads each.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from alerter.core.roster import Floats, Rows
from alerter.core.units import HOUR
from alerter.metrics.cache.attribution import Owned
from alerter.metrics.stores.query import MetricStore, Points, Query

_VALID_FOR = HOUR  # a count is asked for this seldom, so that most cycles pay nothing for it
_REACH = 2  # intervals before a sample in which its node's count is looked for
_MOST_CPUS = 100_000  # a larger number is a marker for "no value"


class CpuCounts:
    """The counts that go with one series, by the collector's name for the host."""

    def __init__(self, queries: Sequence[Query], interval: float) -> None:
        self._queries, self._interval = queries, interval
        self._counts: dict[str, float] = {}
        self._asked: dict[str, float] = {}  # the time for which each host's count was looked up

    def by_row(self, store: MetricStore, points: Points, owned: Owned, rows: Rows) -> Floats:
        """Returns the CPUs of each row's node, or 0 where nothing tells. Raises Failure."""
        hosts = [key[0] for key in points.keys]
        self._renew(store, hosts, points)
        counts = np.array([self._counts.get(host, 0.0) for host in hosts])
        sizes = np.zeros(len(rows))
        np.maximum.at(sizes, owned.part_row, counts[owned.part_series])
        # Turning threads off halves a node's CPUs. A count that is lower still, or lower than what
        # the job holds, is from a collector that sees only a part of the node.
        credible = sizes >= np.maximum(rows.cores, rows.host_cpus / 2)
        return np.where(credible, sizes, rows.host_cpus)

    def _renew(self, store: MetricStore, hosts: list[str], points: Points) -> None:
        """Looks up the counts that are missing or old, at times when their hosts reported."""
        newest = np.full(len(hosts), np.nan)
        np.fmax.at(newest, points.series, points.times)
        asked = np.array([self._asked.get(host, math.inf) for host in hosts])
        wanted = np.abs(newest - asked) >= _VALID_FOR
        while wanted.any():
            end = (newest[wanted].max() // self._interval + 1) * self._interval
            start = end - (_REACH + 1) * self._interval
            covered = (newest >= start + self._interval) & (newest < end)
            names = {hosts[number] for number in np.flatnonzero(covered).tolist()}
            self._counts |= self._look_up(store, names, start, end)
            self._asked |= dict.fromkeys(names, end)
            wanted &= ~covered

    def _look_up(
        self, store: MetricStore, hosts: set[str], start: float, end: float
    ) -> dict[str, float]:
        found: dict[str, float] = {}
        for query in self._queries:
            if hosts - found.keys():
                counts = _counts(query, store.fetch(query, start, end))
                found = {host: counts[host] for host in hosts & counts.keys()} | found
        return found


def _counts(query: Query, points: Points) -> Mapping[str, float]:
    if len(query.tags) > 1:
        return Counter(host for host, _ in points.keys)
    values, highest = points.values[:, 0], np.zeros(len(points.keys))
    valid = values <= _MOST_CPUS
    np.maximum.at(highest, points.series[valid], values[valid])
    return {key[0]: cpus for key, cpus in zip(points.keys, highest.tolist(), strict=True) if cpus}
