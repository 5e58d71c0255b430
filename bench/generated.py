"""The simulated cluster without servers, for sizes that would take hours to load."""

import msgspec
import numpy as np

from alerter.metrics.stores import influx
from alerter.metrics.stores.query import MetricStore, Points
from alerter.schedulers.slurm.source import SlurmSource
from bench import squeue
from bench.figures import Meter

_CHUNK = 10_000  # rows, as InfluxDB sends them


class GeneratedStore(MetricStore):
    """A metric store for the series of bench/rules.yaml."""

    def __init__(self, cluster):
        self.cluster = cluster

    def fetch(self, query, start, end):
        found = self.cluster.answer(query, start, end)
        return Points(found.keys, found.series, found.times * 1.0, found.values[:, None])


class GeneratedReplies(influx.InfluxStore):
    """The real decoder, on replies made here. `making` has the time that this took."""

    def __init__(self, section, cluster):
        super().__init__(section)
        self.cluster, self.making, self.spans = cluster, Meter(), []

    def fetch(self, query, start, end):
        if not query.where:  # a review names its jobs, and reads further back than the cache
            self.spans.append((start, end))
        with self.making.running():
            found = self.cluster.answer(query, start, end)
            grouped = self.statement(query, start, end)[1]
            series = _grouped(found, query.tags) if grouped else _as_columns(found)
            self._reply = [_chunk(each, partial=True) for each in series] + [_chunk(None)]
            del found
        return super().fetch(query, start, end)

    def reply(self, statement):
        self._reply.reverse()
        while self._reply:
            yield b"".join(self._reply.pop() for _ in range(min(len(self._reply), 256)))


def _chunk(series, **more):
    result = {"statement_id": 0, "series": [series] if series else [], **more}
    return msgspec.json.encode({"results": [result]}) + b"\n"


def _rows(found, which):
    return zip((found.times[which] * 1000).tolist(), found.values[which].tolist(), strict=True)


def _grouped(found, tags):
    bounds = np.searchsorted(found.series, np.arange(len(found.keys) + 1))
    for key, first, last in zip(found.keys, bounds, bounds[1:], strict=False):
        values = list(_rows(found, slice(first, last)))
        yield {"tags": dict(zip(tags, key, strict=True)), "values": values}


def _as_columns(found):
    order = np.argsort(found.times, kind="stable")
    for first in range(0, len(order), _CHUNK):
        which = order[first : first + _CHUNK]
        pairs = zip(_rows(found, which), found.series[which].tolist(), strict=True)
        yield {"values": [(*row, *found.keys[series]) for row, series in pairs]}


class GeneratedListing(SlurmSource):
    """The real reader, without a process for each listing."""

    def __init__(self, section, cluster):
        super().__init__(section)
        self.cluster = cluster

    def _read(self, now):
        return self._reader.read(squeue.listing(self.cluster.runs(now)))
