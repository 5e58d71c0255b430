"""What a mail tells its reader to type. Each scheduler has its own words for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from alerter.core.job import Job
from alerter.core.memory.diagnosis import Need


@dataclass(frozen=True)
class Edit:
    """A change to a job's own submission."""

    words: str  # as in "replace --gres=gpu:a100:4 by --gres=gpu:a100:1"
    remove: tuple[str, ...] = ()  # the long names of the options to drop
    add: tuple[str, ...] = ()  # empty where the scheduler's options are the site's own
    adding_is_enough: bool = False  # after the job's own options, `add` alone has the same effect

    @property
    def flags_or_words(self) -> str:
        """What to print after "Next time ask for"."""
        return " ".join(self.add) if self.adding_is_enough else self.words.removeprefix("ask for ")


class Commands:
    """Offers no command, as is right for a scheduler that we do not know.

    `jobs` is always one job, or some tasks of one array.
    """

    launcher = ""  # the program that starts a process on each of a job's nodes
    snooze_replaces = ""  # what the command to snooze overwrites

    def name(self, jobs: Sequence[Job]) -> str:
        """Names exactly these jobs, in the form that the scheduler's commands take."""
        return ",".join(job.label for job in jobs)

    def stop(self, jobs: Sequence[Job]) -> str:
        """The command that ends these jobs."""
        return ""

    def snooze(self, jobs: Sequence[Job], seconds: float) -> str:
        """The command with which their owner pauses the notices about these jobs."""
        return ""

    def stop_also_ends(self, job: Job) -> str:
        """What else the command to stop this job ends, in words."""
        return ""

    def stop_waiting_tasks(self, job: Job) -> str:
        """The command that ends the tasks of this job's array that have not started."""
        return ""

    def edit(self, job: Job, need: Need) -> Edit | None:
        """How to ask for only that much next time, or None where no edit is known to be safe."""
        return None


def snooze_claim(seconds: float) -> str:
    """The text that asks for a snooze when it stands in a job's comment."""
    whole = math.ceil(seconds)
    unit, size = next(it for it in (("h", 3600), ("m", 60), ("s", 1)) if whole % it[1] == 0)
    return f"alerter:snooze={whole // size}{unit}"
