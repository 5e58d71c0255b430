"""A real InfluxDB that holds a stretch of the simulated cluster."""

import time
from contextlib import contextmanager
from itertools import islice

from bench.cluster import HOUR, MINUTE
from bench.figures import cpu_of
from tests.support.influx import InfluxServer

_BATCH = 10_000  # lines: on a busy machine, more would outlast the server's time limit


class Server:
    def __init__(self, influxd, cluster):
        self.pid, self.database, self.cluster = influxd.process.pid, influxd.database(), cluster

    def load(self, start, end, step=MINUTE):
        stride = HOUR // MINUTE * step
        for first in range(start, end, stride):
            lines = self.cluster.lines(first, min(first + stride, end), step)
            while batch := list(islice(lines, _BATCH)):
                self.database.write(batch)

    def settle(self, seconds=0.3):
        """Compacting what was written is no query's cost."""
        before = -1
        while before != (before := cpu_of(self.pid)):
            time.sleep(seconds)


@contextmanager
def serving(folder, cluster):
    with InfluxServer(folder) as influxd:
        yield Server(influxd, cluster)
