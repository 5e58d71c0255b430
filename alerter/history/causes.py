"""Counts the jobs that rules wrote about, and their idle hours, by cause."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from alerter.core.memory.events import Event, EventKind
from alerter.core.memory.log import LogEntry
from alerter.core.units import HOUR

NO_CAUSE = "none"
HOW_COUNTED = (
    "Each job counts once. Its hours are those of its wholly idle GPUs and nodes, from when they "
    "fell idle until the job worked again or ended."
)


@dataclass
class CauseTotals:
    """The jobs that have one cause."""

    cause: str
    jobs: int = 0
    idle_gpu_hours: float = 0
    idle_cpu_hours: float = 0  # in cores, of nodes that were wholly idle

    def as_json(self) -> dict[str, Any]:
        """Returns the public fields."""
        hours = {
            name: round(getattr(self, name), 6) for name in ("idle_gpu_hours", "idle_cpu_hours")
        }
        return {"cause": self.cause, "jobs": self.jobs, **hours}


class Followed(NamedTuple):
    """What is known of a job beyond its notices."""

    events: Sequence[Event]
    end: float  # or when it was last seen
    # What was measured as idle in its whole run. Time without data must not add to that.
    most_gpu_hours: float = math.inf
    most_cpu_hours: float = math.inf


def of_each_job(
    entries: Iterable[LogEntry], follow: Callable[[str], Followed], since: float, until: float
) -> Iterator[CauseTotals]:
    """Yields the totals of each job that has a notice, under the first cause that one gave it.

    Only hours between `since` and `until` count. `follow` takes a job's key.
    """
    notices: dict[str, list[LogEntry]] = defaultdict(list)
    for entry in entries:
        if entry.what in (EventKind.MAILED, EventKind.SHADOW) and entry.job:
            notices[entry.job].append(entry)
    for key, own in notices.items():
        own.sort(key=attrgetter("at"))
        causes = (entry.evidence.cause for entry in own if entry.evidence)
        followed = follow(key)
        gpus, cores = (
            _hours(own, attrgetter(parts), followed, since, until)
            for parts in ("idle_gpus", "idle_cores")
        )
        yield CauseTotals(
            str(next(filter(None, causes), NO_CAUSE)),
            1,
            min(gpus, followed.most_gpu_hours),
            min(cores, followed.most_cpu_hours),
        )


def by_cause(jobs: Iterable[CauseTotals]) -> list[CauseTotals]:
    """Adds up the jobs of each cause. The cause with the most idle hours comes first."""
    found: dict[str, CauseTotals] = {}
    for job in jobs:
        totals = found.setdefault(job.cause, CauseTotals(job.cause))
        totals.jobs += job.jobs
        totals.idle_gpu_hours += job.idle_gpu_hours
        totals.idle_cpu_hours += job.idle_cpu_hours
    return sorted(found.values(), key=lambda it: (-it.idle_gpu_hours, -it.idle_cpu_hours, it.cause))


def _hours(
    notices: list[LogEntry],
    parts_of: Callable[[LogEntry], float],
    followed: Followed,
    since: float,
    until: float,
) -> float:
    """Time that several notices cover counts once, with the most parts that any of them names."""
    spans = []
    for entry in notices:
        diagnosis = entry.evidence.diagnosis if entry.evidence else None
        if diagnosis and diagnosis.idle_from is not None:
            end = min(_idle_until(entry, followed), until)
            spans.append((max(diagnosis.idle_from, since), end, parts_of(entry)))
    times = sorted({time for start, end, _ in spans for time in (start, end)})
    seconds = sum(
        (high - low) * max((parts for start, end, parts in spans if start <= low < end), default=0)
        for low, high in pairwise(times)
    )
    return seconds / HOUR


def _idle_until(notice: LogEntry, followed: Followed) -> float:
    ends = (
        event.at
        for event in followed.events
        if event.at >= notice.at
        and (
            event.what is EventKind.CANCELLED
            or (event.rule, event.what) == (notice.rule, EventKind.RECOVERED)
        )
    )
    return min((followed.end, *ends))
