"""Grid Engine's own count of each job's CPU seconds."""

from alerter.metrics.stores.polled import PolledStore
from alerter.metrics.stores.polls import Readings
from alerter.schedulers.gridengine.source import cpu_seconds


class GridEngineStore(PolledStore):
    """Asks the scheduler for the CPU time of its running jobs."""

    tags = ("host", "job")

    def poll(self) -> Readings:
        used = cpu_seconds(self.section.timeout)
        return {tags: {"cpu_usage": seconds} for tags, seconds in used.items()}
