"""Where jobs come from: always the scheduler, since the idlest jobs leave no metrics."""

from importlib import import_module
from typing import Protocol

from alerter.config.jobs import JOB_SOURCES, JobsSection
from alerter.core.job import Job


class JobSource(Protocol):
    """Each method raises Failure rather than give an answer that may be incomplete."""

    def listing(self, now: float) -> list[Job]:
        """Jobs that hold an allocation, and those that the scheduler still knows to have ended."""

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        """What accounting has on the jobs that ran in that time, or only on the one so named."""

    def cancel(self, job: Job) -> None:
        """Ask for the end of exactly this job. The caller looks whether it came."""


def open_source(section: JobsSection) -> JobSource:
    source: JobSource = import_module(JOB_SOURCES[section.source]).Source(section)
    return source
