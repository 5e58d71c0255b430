"""What a job's steps tell of its use. Its own line in sacct has no figure for memory."""

import math
import re
from contextlib import suppress
from itertools import accumulate

from msgspec import Struct

from alerter.schedulers.slurm.sacctfields import Clock, count, duration, size

_USED_CPU = re.compile(r"(?:^|,)cpu=([^,]*)")


class Steps(Struct, gc=False):
    any: bool = False
    batch: bool = False
    complete: bool = True
    lowest: float = math.inf  # of their numbers
    cpu: float = 0  # by Slurm's samples: TotalCPU can lack the processes of a step that was killed
    _always: float = 0  # bytes of the steps that last as long as the job
    _changes: list[tuple[int, float]] | None = None

    def add(
        self, clock: Clock, kind: str, rss: str, ntasks: str, usage: str, start: str, end: str
    ) -> None:
        largest, self.any = size("MaxRSS", rss), True
        if usage and (found := _USED_CPU.search(usage)):
            with suppress(ValueError):
                self.cpu += duration("", found[1])
        if (kind := kind.lower()) in ("batch", "extern", "interactive"):
            self._always += largest if ntasks == "1" else largest * (count("NTasks", ntasks) or 1)
            self.batch |= kind == "batch"
            return
        tasks = count("NTasks", ntasks)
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
        if not self.complete:
            return 0
        if not self._changes:
            return self._always
        return self._always + max(accumulate(change for _, change in sorted(self._changes)))
