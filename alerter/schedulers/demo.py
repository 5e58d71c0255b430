"""The simulated cluster's scheduler."""

import time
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
        return _as_known_at(now, now - 10 * MINUTE, now)

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        return _as_known_at(max(until, time.time()), max(since, until - 90 * DAY), until)

    def cancel(self, job: Job) -> None:
        raise Failure("the simulated cluster's jobs cannot be cancelled")


def _as_known_at(now: float, since: float, until: float) -> list[Job]:
    jobs = (each.job for each in cluster.between(since, until))
    return [replace(job, end=None) if job.runs_at(now) else job for job in jobs]


class DemoQueue:
    """The `QueueSource` for `source: demo`."""

    def __init__(self, section: JobsSection) -> None:
        pass

    def queue(self, now: float, running: Sequence[Job]) -> Queue:
        """The simulated jobs that wait."""
        return cluster.queue(now)
