"""What alerter asks of a source of jobs."""

from typing import Protocol

from alerter.core.job import Job

MOST_GPUS = 1024  # on one node: no source believes a larger number


class JobSource(Protocol):
    """One way to reach a scheduler. A method raises Failure if its answer may be incomplete."""

    def listing(self, now: float) -> list[Job]:
        """Returns the jobs that hold an allocation, and the ended ones that are still listed."""

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        """Returns the jobs that ran in that time, from accounting. `only` names a single job."""

    def cancel(self, job: Job) -> None:
        """Asks the scheduler to end exactly this job. The caller checks that it has ended."""
