"""The metrics and facts that a condition can name."""

from dataclasses import dataclass
from typing import Literal

from alerter.core.units import Kind

Per = Literal["node", "gpu"]


def per_of(metric: str) -> Per:
    """Whether the metric of that name is measured for each GPU or for each node."""
    return "gpu" if metric.startswith("gpu.") else "node"


@dataclass(frozen=True)
class Metric:
    """A quantity that a rule can name, for each node or for each GPU."""

    name: str
    kind: Kind
    per: Per
    base: str = ""  # the collected metric, if this is that one's share of the allocation

    @property
    def collected(self) -> str:
        """The name of the metric that a source must have for it."""
        return self.base or self.name

    @property
    def adds_up(self) -> bool:
        """Whether the job's figure is the sum of its parts, rather than their average."""
        return self.per == "node" and (self.kind is not Kind.PERCENT or bool(self.base))


METRICS = {
    metric.name: metric
    for metric in (
        Metric("cpu.util", Kind.PERCENT, "node", base="cpu.cores"),
        Metric("cpu.cores", Kind.NUMBER, "node"),
        Metric("mem.util", Kind.PERCENT, "node", base="mem.used"),
        Metric("mem.used", Kind.SIZE, "node"),
        Metric("gpu.util", Kind.PERCENT, "gpu"),
        Metric("gpu.mem", Kind.SIZE, "gpu"),
        Metric("gpu.mem_util", Kind.PERCENT, "gpu"),
        Metric("gpu.power", Kind.POWER, "gpu"),
    )
}

# What every mail shows, whatever its rule, and the statistic over time that it shows.
CONTEXT = {"cpu.cores": "mean", "mem.used": "max", "gpu.util": "mean", "gpu.mem": "max"}

FACTS = {
    "elapsed": Kind.DURATION,
    "time_left": Kind.DURATION,
    "time_limit": Kind.DURATION,
    "cpus": Kind.NUMBER,
    "gpus": Kind.NUMBER,
    "nodes": Kind.NUMBER,
    "mem": Kind.SIZE,
    "cpus_per_gpu": Kind.NUMBER,
    "mem_per_gpu": Kind.SIZE,
    "mem_per_cpu": Kind.SIZE,
    "gpus_per_node": Kind.NUMBER,
    "cpus_per_node": Kind.NUMBER,
    "waiting_jobs": Kind.NUMBER,
    "waiting_gpus": Kind.NUMBER,
}
