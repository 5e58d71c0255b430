"""A metric store for jobs whose use is a function of time. The demo and rule tests share it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from alerter.core.job import Job
from alerter.core.roster import Floats
from alerter.metrics.store import Points, Query, Tags

Curve = Callable[[Floats], Floats]  # from seconds since the job's start to readings, or NaN


@dataclass(frozen=True)
class Simulated:
    job: Job
    curves: Mapping[str, Sequence[Curve]]  # by metric, for each node or GPU; the last is repeated


class SimulatedStore:
    """Its measurements are named after the metrics, and tagged host, job and gpu."""

    def __init__(self, between: Callable[[float, float], Iterable[Simulated]], interval: float):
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
                keys.append(key)
                values.append(curves[min(position, len(curves) - 1)](times - job.start))
        series = np.repeat(np.arange(len(keys)), len(times))
        return Points(keys, series, np.tile(times, len(keys)), np.array(values).reshape(-1, 1))
