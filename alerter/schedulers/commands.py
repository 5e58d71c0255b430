"""What a mail tells its reader to type. Each scheduler has its own words for it."""

import math
from collections.abc import Sequence

from alerter.core.job import Job
from alerter.core.review.sizing import Request


class Commands:
    """Offers no command, as is right for a scheduler that we do not know.

    `jobs` is always one job, or some tasks of one array.
    """

    launcher = ""  # the program that starts a process on each of a job's nodes

    def name(self, jobs: Sequence[Job]) -> str:
        """Names exactly these jobs, in the form that the scheduler's commands take."""
        return ",".join(job.label for job in jobs)

    def stop(self, jobs: Sequence[Job]) -> str:
        """The command that ends these jobs."""
        return ""

    def snooze(self, jobs: Sequence[Job], seconds: float) -> str:
        """The command with which their owner pauses the notices about these jobs."""
        return ""

    def request(self, job: Job, request: Request) -> str:
        """What to ask for next time, in place of what this job asked for."""
        return ""


def snooze_claim(seconds: float) -> str:
    """The text that asks for a snooze when it stands in a job's comment."""
    whole = math.ceil(seconds)
    unit, size = next(it for it in (("h", 3600), ("m", 60), ("s", 1)) if whole % it[1] == 0)
    return f"alerter:snooze={whole // size}{unit}"
