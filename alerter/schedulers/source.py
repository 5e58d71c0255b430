"""What alerter asks of a source of jobs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from alerter.core.errors import Failure
from alerter.core.job import Job

MOST_GPUS = 1024  # on one node: no source believes a larger number


class JobSource(ABC):
    """One way to reach a scheduler. A method raises Failure if its answer may be incomplete."""

    # Whether `listing` shows at once that a job's `mail_user` has changed. `reread` always does.
    lists_new_addresses = True

    @abstractmethod
    def listing(self, now: float) -> list[Job]:
        """Returns the jobs that hold an allocation, and the ended ones that are still listed."""

    def reread(self, jobs: Sequence[Job], now: float) -> list[Job]:
        """Like `listing`, with every fact read anew. It may leave out all but these jobs."""
        return self.listing(now)

    @abstractmethod
    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        """Returns the jobs that ran in that time, from accounting. `only` names a single job."""

    @abstractmethod
    def cancel(self, job: Job) -> None:
        """Asks the scheduler to end exactly this job. The caller checks that it has ended."""

    def notify(self, job: Job, line: str) -> None:
        """Writes one line to the job's terminal or error output. It may run in another thread."""
        raise Failure("this source of jobs cannot write to a job's output")

    def restore(self, state: Path) -> None:  # noqa: B027
        """Takes up what `save` left beside this state. The next `save` goes there too."""

    def save(self) -> None:  # noqa: B027
        """Saves what would spare the next process work. Losing it costs only time."""
