"""A real InfluxDB that holds a stretch of the simulated cluster."""

import math
import time
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace
from unittest import mock

import numpy as np

from alerter.metrics.stores.influx import InfluxStore
from bench.cluster import HOUR, MINUTE
from bench.figures import Meter, cpu_of
from tests.support.metrics.influx import InfluxServer

_BATCH = 10_000  # lines: on a busy machine, more would outlast the server's time limit


class Server:
    """Loading days of every series would take an hour. So it holds the time since `whole_from`,
    and gains the earlier samples of a series just before a review first asks for them.
    """

    def __init__(self, influxd, cluster):
        self.pid, self.database, self.cluster = influxd.process.pid, influxd.database(), cluster
        self.whole_from = math.inf
        self.completing, self._completing_seconds = Meter(self.pid), 0.0
        self._held_from = {}  # by measurement and series

    def load(self, start, end, step=MINUTE):
        stride = HOUR // MINUTE * step
        for first in range(start, end, stride):
            self._write(self.cluster.lines(first, min(first + stride, end), step))
        if step == MINUTE:
            self.whole_from = min(self.whole_from, start)

    def _write(self, lines):
        while batch := list(islice(lines, _BATCH)):
            self.database.write(batch)

    def complete(self, query, start):
        """Writes what the server lacks of the series that this query names, from that time on."""
        began = time.monotonic()
        with self.completing.running():
            found = self.cluster.answer(query, start, max(self.whole_from, start))
            names = [(query.measurement, key) for key in found.keys]
            held_from = np.array([self._held_from.get(name, math.inf) for name in names])
            if (lacking := found.times < held_from[found.series]).any():
                self._write(found.only(lacking).lines(query.measurement))
                self._held_from.update(zip(names, np.minimum(held_from, start), strict=True))
                self.settle(0.05)
        self._completing_seconds += time.monotonic() - began

    def clock(self):
        """Monotonic seconds, which stand still during `complete`."""
        return time.monotonic() - self._completing_seconds

    def settle(self, seconds=0.3):
        """Compacting what was written is no query's cost."""
        before = -1
        while before != (before := cpu_of(self.pid)):
            time.sleep(seconds)


class ServerStore(InfluxStore):
    """The real store, which finds each job's whole run. It counts the points of the reviews."""

    def __init__(self, section, server):
        super().__init__(section)
        self.server, self.reviewed_points = server, 0

    def fetch(self, query, start, end):
        if not query.where:
            return super().fetch(query, start, end)
        self.server.complete(query, start)
        points = super().fetch(query, start, end)
        self.reviewed_points += len(points.times)
        return points


@contextmanager
def serving(folder, cluster):
    with InfluxServer(folder) as influxd:
        server = Server(influxd, cluster)
        # The time for a cycle's reviews must not be spent on loading their data.
        with mock.patch("alerter.service.cycle.time", SimpleNamespace(monotonic=server.clock)):
            yield server
