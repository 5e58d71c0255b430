"""A metric store for simulated jobs. The demo and rule tests share it."""

from collections.abc import Callable, Iterable

import numpy as np

from alerter.config.metrics import MetricsSection
from alerter.demo import cluster
from alerter.demo.simulated_job import SimulatedJob
from alerter.metrics.stores.query import MetricStore, Points, Query, Tags


class SimulatedStore(MetricStore):
    """Its measurements are named after the metrics, and tagged host, job and gpu."""

    def __init__(self, between: Callable[[float, float], Iterable[SimulatedJob]], interval: float):
        self.between, self.interval = between, interval

    def fetch(self, query: Query, start: float, end: float) -> Points:
        times = self.interval * np.arange(
            np.ceil(start / self.interval), np.ceil(end / self.interval)
        )
        keys: list[Tags] = []
        values = []
        for simulated in self.between(start, end):
            job, curves = simulated.job, simulated.curves.get(query.measurement, ())
            parts: list[Tags] = [(node.name, job.id) for node in job.nodes]
            if query.measurement.startswith("gpu."):
                parts = [(n.name, job.id, str(gpu.index)) for n in job.nodes for gpu in n.gpus]
            for position, key in enumerate(parts if curves else ()):
                if query.where and not query.selects(dict(zip(query.tags, key, strict=False))):
                    continue
                keys.append(key)
                values.append(curves[min(position, len(curves) - 1)](times - job.start))
        series = np.repeat(np.arange(len(keys)), len(times))
        return Points(keys, series, np.tile(times, len(keys)), np.array(values).reshape(-1, 1))


class DemoStore(SimulatedStore):
    """The measurements of the demo's cluster."""

    def __init__(self, section: MetricsSection) -> None:
        super().__init__(cluster.between, section.interval)
