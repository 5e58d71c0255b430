"""What a job's steps tell of its use. Its own line in sacct has no figure for memory."""

import math
import re
from contextlib import suppress

from alerter.history.sacctfields import Clock, count, duration, size

_USED_CPU = re.compile(r"(?:^|,)cpu=([^,]*)")


class Steps:
    any = batch = False
    complete = True
    lowest = math.inf  # of their numbers
    cpu = 0.0  # by Slurm's samples: TotalCPU can lack the processes of a step that was killed
    _always = 0.0  # bytes of the steps that last as long as the job
    _changes: list[tuple[int, float]] | None = None

    def add(
        self, clock: Clock, kind: str, rss: str, ntasks: str, usage: str, start: str, end: str
    ) -> None:
        largest, tasks, kind = size("MaxRSS", rss), count("NTasks", ntasks), kind.lower()
        self.any, self.batch = True, self.batch or kind == "batch"
        if usage and (found := _USED_CPU.search(usage)):
            with suppress(ValueError):
                self.cpu += duration("", found[1])
        if kind in ("batch", "extern", "interactive"):
            self._always += largest * (tasks or 1)
            return
        self.lowest = min(self.lowest, int(kind) if kind.isdecimal() else 0)
        self.complete = self.complete and tasks > 0
        try:
            first, last = clock.read("", start), clock.read("", end)
        except ValueError:
            first = last = 0
        changes = self._changes = self._changes or []
        changes.append((first, largest * tasks))
        if last:
            changes.append((max(last, first + 1), -largest * tasks))

    def peak(self) -> float:
        """The most that the job can have needed at once. MaxRSS is of a step's largest task."""
        level = highest = 0.0
        for _, change in sorted(self._changes) if self._changes else ():
            highest = max(highest, level := level + change)
        return self._always + highest if self.complete else 0
