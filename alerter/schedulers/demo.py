"""The simulated cluster's scheduler."""

from collections.abc import Sequence

from msgspec.structs import replace

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.queue import Queue
from alerter.core.units import DAY, MINUTE
from alerter.demo import cluster
from alerter.schedulers.source import JobSource


class DemoSource(JobSource):
    """The `JobSource` for `source: demo`."""

    def __init__(self, section: JobsSection) -> None:
        pass

    def listing(self, now: float) -> list[Job]:
        return self.past(now - 10 * MINUTE, now)

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        jobs = (each.job for each in cluster.between(max(since, until - 90 * DAY), until))
        return [replace(job, end=None) if job.runs_at(until) else job for job in jobs]

    def cancel(self, job: Job) -> None:
        raise Failure("the simulated cluster's jobs cannot be cancelled")


class DemoQueue:
    """The `QueueSource` for `source: demo`."""

    def __init__(self, section: JobsSection) -> None:
        pass

    def queue(self, now: float, running: Sequence[Job]) -> Queue:
        """The simulated jobs that wait."""
        return cluster.queue(now)
