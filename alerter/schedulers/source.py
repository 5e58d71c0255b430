"""What alerter asks of a scheduler."""

from typing import Protocol

from alerter.core.job import Job


class JobSource(Protocol):
    """Each method raises Failure rather than give an answer that may be incomplete."""

    def listing(self, now: float) -> list[Job]:
        """Jobs that hold an allocation, and those that the scheduler still knows to have ended."""

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        """What accounting has on the jobs that ran in that time, or only on the one so named."""

    def cancel(self, job: Job) -> None:
        """Ask for the end of exactly this job. The caller looks whether it came."""
