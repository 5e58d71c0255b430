"""A simulated cluster that is always full. Its jobs and samples are functions of the time.

It is made of lanes. A lane is a fixed allocation, in which one job follows another.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alerter.core.job import Gpu, Job, Node
from alerter.core.units import GIB

MINUTE, HOUR, DAY = 60, 3600, 86400
MONDAY = 1_772_409_600  # 2 March 2026. InfluxDB's shards last a week, from a Monday.
CORES, NODE_CORES, MEM = 10, 64, 64 * GIB  # a job holds CORES and MEM on each of its nodes
TIME_LIMIT = 5 * DAY
# Ten lanes fill a pair of nodes, of which the first has four GPUs: (nodes, GPUs).
SHAPES = [
    ((0,), (0, 1)),
    ((0,), (2,)),
    ((0,), (3,)),
    ((0,), ()),
    *[((0, 1), ())] * 2,
    *[((1,), ())] * 4,
]
_RUN_TIMES = np.array([6, 12, 24, 48, 72, 96]) * HOUR
# By measurement: the most that a working job reads, and the decimals that are stored.
MEASUREMENTS = {"cpu": (CORES, 2), "mem": (MEM, 0), "gpu_util": (100, 0), "gpu_mem": (80_000, 0)}


def tags_of(measurement):
    return ("host", "job", "gpu") if measurement.startswith("gpu") else ("host", "job")


def _noise(numbers):
    """From 0 to 1, and the same for the same number."""
    mixed = numbers.astype(np.uint32) * np.uint32(0x9E3779B1)
    mixed = (mixed ^ (mixed >> 15)) * np.uint32(0x85EBCA6B)
    return (mixed ^ (mixed >> 13)) / 2**32


@dataclass(frozen=True)
class Run:
    id: int
    lane: int
    start: int
    end: int
    user: str

    @property
    def shape(self):
        return self.lane % len(SHAPES)

    @property
    def hosts(self):
        return [f"n{self.lane // len(SHAPES) * 2 + n:05}" for n in SHAPES[self.shape][0]]

    @property
    def job(self):
        """As the state would remember it."""
        gpus = tuple(Gpu(index, "a100") for index in SHAPES[self.shape][1])
        nodes = tuple(Node(host, CORES, CORES, MEM, gpus, NODE_CORES) for host in self.hosts)
        name, partition = str(self.id), "gpu" if gpus else "cpu"
        known = {"end": self.end, "time_limit": TIME_LIMIT, "partition": partition}
        return Job(name, name, self.user, self.start, nodes, **known)


@dataclass(frozen=True)
class Samples:
    """Ordered by series, then by time."""

    keys: list  # each series' tags
    series: np.ndarray
    times: np.ndarray
    values: np.ndarray

    def only(self, points):
        """Those points, given as a mask, and the series that they belong to."""
        kept, series = np.unique(self.series[points], return_inverse=True)
        keys = [self.keys[each] for each in kept.tolist()]
        return Samples(keys, series, self.times[points], self.values[points])

    def lines(self, measurement):
        """InfluxDB's line protocol, with times in seconds."""
        head = ",".join([measurement, *(f"{tag}=%s" for tag in tags_of(measurement))])
        heads = [head % key for key in self.keys]
        columns = self.series.tolist(), self.values.tolist(), self.times.tolist()
        return (f"{heads[s]} value={v} {t}" for s, v, t in zip(*columns, strict=True))


class Cluster:
    def __init__(self, jobs=10_000, idle_share=0.03):
        """`jobs` run at any time, on a fifth as many nodes, with two fifths as many GPUs."""
        self.jobs, self.users = jobs, max(jobs // 20, 1)
        self.idle_share = idle_share
        random = np.random.default_rng(4)
        self._length = random.choice(_RUN_TIMES, jobs)
        self._origin = MONDAY - 30 * DAY - random.integers(0, self._length)

    @cached_property
    def _parts(self):
        """By tags and host: the lane, the host and any GPU of each series."""
        nodes, gpus = defaultdict(list), defaultdict(list)
        for lane in range(self.jobs):
            hosts = Run(0, lane, 0, 0, "").hosts
            for host in hosts:
                nodes[host].append((lane, host))
            for index in SHAPES[lane % len(SHAPES)][1]:
                gpus[hosts[0]].append((lane, hosts[0], str(index)))
        return {tags_of("cpu"): nodes, tags_of("gpu_util"): gpus}

    def _turns(self, lanes, times):
        return (times - self._origin[lanes]) // self._length[lanes]

    def runs(self, since, until=None):
        """The jobs that run at that time, or at some time in that span."""
        lanes = np.arange(self.jobs)
        firsts, lasts = (self._turns(lanes, int(t)).tolist() for t in (since, until or since))
        lengths, origins = self._length.tolist(), self._origin.tolist()
        for lane in range(self.jobs):
            for turn in range(firsts[lane], lasts[lane] + 1):
                start, user = origins[lane] + turn * lengths[lane], (lane + turn) % self.users
                yield Run(turn * self.jobs + lane, lane, start, start + lengths[lane], f"u{user}")

    def run(self, number):
        """The job with that id."""
        turn, lane = divmod(number, self.jobs)
        length, user = int(self._length[lane]), (lane + turn) % self.users
        start = int(self._origin[lane]) + turn * length
        return Run(number, lane, start, start + length, f"u{user}")

    def answer(self, query, start, end):
        """The samples that a store would give for this query."""
        if not query.where:
            return self.samples(query.measurement, start, end)
        tags = tags_of(query.measurement)
        on_host = re.compile(dict(query.where).get("host", "//")[1:-1]).search
        found = self.samples(query.measurement, start, end, on_host=on_host)
        chosen = [query.selects(dict(zip(tags, key, strict=True))) for key in found.keys]
        return found.only(np.array(chosen, bool)[found.series])

    def samples(self, measurement, start, end, step=MINUTE, on_host=bool):
        """From `start` up to but without `end`. A few jobs idle from their start to their end."""
        by_host, (most, decimals) = self._parts[tags_of(measurement)], MEASUREMENTS[measurement]
        parts = [part for host in filter(on_host, by_host) for part in by_host[host]]
        lanes = np.array([part[0] for part in parts], int)[:, None]
        times = np.arange(-(-int(start) // step) * step, int(end), step)
        ids = (self._turns(lanes, times) * self.jobs + lanes).ravel()
        part, times = np.repeat(np.arange(len(parts)), len(times)), np.tile(times, len(parts))
        first = (np.diff(ids, prepend=-1) != 0) | (np.diff(part, prepend=-1) != 0)
        series, level = np.cumsum(first) - 1, _noise(ids[first])
        level = np.where(level < self.idle_share, 0.002, 0.5 + level / 2)[series]
        # A sample must not depend on which other series were asked for.
        own = np.array([int("".join(part[1:])[1:]) * 104_729 for part in parts], int)
        values = most * level * (0.7 + 0.3 * _noise(ids * 7919 + times // MINUTE + own[part]))
        pairs = zip(part[first].tolist(), ids[first].tolist(), strict=True)
        keys = [(parts[each][1], str(job), *parts[each][2:]) for each, job in pairs]
        return Samples(keys, series, times, values.round(decimals))

    def lines(self, start, end, step=MINUTE):
        """All measurements, in InfluxDB's line protocol."""
        for measurement in MEASUREMENTS:
            yield from self.samples(measurement, start, end, step).lines(measurement)
