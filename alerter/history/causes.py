"""Counts the jobs that rules wrote about, and their idle hours, by cause."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from alerter.core.memory.events import EventKind
from alerter.core.memory.log import LogEntry
from alerter.core.units import HOUR

NO_CAUSE = "none"


@dataclass
class CauseTotals:
    """The field names are public."""

    jobs: int = 0
    idle_gpu_hours: float = 0
    idle_cpu_hours: float = 0  # of nodes that were wholly idle


def by_cause(
    entries: Iterable[LogEntry], idle_until: Callable[[LogEntry], float], since: float, until: float
) -> dict[str, CauseTotals]:
    """The totals of the period, the most idle hours first.

    A job counts once, under the first cause that a notice gave it. Its idle parts count from when
    they fell idle to `idle_until` of that notice: when the job recovered or ended, or now.
    """
    notices: dict[str, list[LogEntry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.at):
        if entry.what in (EventKind.MAILED, EventKind.SHADOW) and entry.job:
            notices[entry.job].append(entry)
    found: dict[str, CauseTotals] = defaultdict(CauseTotals)
    for own in notices.values():
        causes = (entry.evidence.cause for entry in own if entry.evidence)
        totals = found[next(filter(None, causes), NO_CAUSE)]
        totals.jobs += 1
        totals.idle_gpu_hours += _hours(
            [(it, it.idle_gpus) for it in own], idle_until, since, until
        )
        totals.idle_cpu_hours += _hours(
            [(it, it.idle_cores) for it in own], idle_until, since, until
        )
    ranked = sorted(
        found, key=lambda it: (-found[it].idle_gpu_hours, -found[it].idle_cpu_hours, it)
    )
    return {str(cause): found[cause] for cause in ranked}


def _hours(
    notices: list[tuple[LogEntry, float]],
    idle_until: Callable[[LogEntry], float],
    since: float,
    until: float,
) -> float:
    """Time that several notices cover counts once."""
    seconds, reached = 0.0, since
    for entry, parts in notices:
        diagnosis = entry.evidence.diagnosis if entry.evidence else None
        if parts and diagnosis and diagnosis.idle_from is not None:
            end = min(idle_until(entry), until)
            seconds += parts * max(end - max(diagnosis.idle_from, reached), 0)
            reached = max(reached, end)
    return seconds / HOUR
