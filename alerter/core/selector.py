"""One entry of `match` or `except`, or an admin's snooze."""

import fnmatch
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from alerter.core.job import Job


def _values(job: "Job", key: str) -> Iterable[str]:
    match key:
        case "node":
            return (node.name for node in job.nodes)
        case "gpu_model":
            return (gpu.model for node in job.nodes for gpu in node.gpus)
        case "job":
            return (job.id, job.label, job.array, job.label.partition("+")[0])
        case _:
            return (getattr(job, key),)


@dataclass(frozen=True, eq=False)
class Selector:
    patterns: Mapping[str, list[str]] = field(default_factory=dict)
    interactive: bool | None = None
    until: float = math.inf
    first: float = math.inf  # it applies for this much of a job's run time
    reason: str = ""

    @cached_property
    def _compiled(self) -> list[tuple[str, re.Pattern[str]]]:
        return [
            (key, re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE))
            for key, patterns in self.patterns.items()
        ]

    def fits(self, job: "Job") -> bool:
        """Whatever the time: `until` and `first` are for the caller to apply."""
        if self.interactive is not None and self.interactive != job.interactive:
            return False
        return all(any(map(pattern.match, _values(job, key))) for key, pattern in self._compiled)

    def __str__(self) -> str:
        words = [
            f"{key} {', '.join(patterns[:3])}{', …' if len(patterns) > 3 else ''}"
            for key, patterns in self.patterns.items()
        ]
        if self.interactive is not None:
            words.append("interactive jobs" if self.interactive else "batch jobs")
        selected = " and ".join(words) or "every job"
        return f"{selected} ({self.reason})" if self.reason else selected
