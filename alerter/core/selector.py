"""One entry of `match` or `except`, or an admin's snooze."""

import fnmatch
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from alerter.core import job_ids
from alerter.core.job import Job


def values_of(job: Job, key: str) -> Iterable[str]:
    """Returns the job's names that a pattern under this key is compared with."""
    match key:
        case "node":
            return (node.name for node in job.nodes)
        case "gpu_model":
            return (gpu.model for node in job.nodes for gpu in node.gpus)
        case "job":
            return (job.id, job.label, job.array, job.label.partition("+")[0])
        case _:
            return (getattr(job, key),)


def split_names(text: str) -> list[str]:
    """Splits `alice, bob` into two names. A comma inside a pattern's [...] does not split."""
    return re.split(r"\s*,\s*(?![^\[]*\])", text)


def snoozed_names(key: str, text: str) -> list[str]:
    """Splits what an admin gave to `snooze` into single ids, users or accounts."""
    return job_ids.split(text) if key == "job" else list(filter(None, split_names(text)))


def compile_patterns(patterns: Iterable[str]) -> re.Pattern[str]:
    """Makes one expression that matches what any of the shell patterns does, in any letter case."""
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.IGNORECASE)


class _KeyTest:
    """Tests a job against the patterns under one key."""

    def __init__(self, key: str, patterns: list[str]) -> None:
        self._key = key
        self._tasks: list[job_ids.Tasks] = []
        if key in ("job", "user", "account"):
            # A snooze is stored as it was typed, so one pattern can be a whole list.
            patterns = [name for text in patterns for name in snoozed_names(key, text) or [text]]
        if key == "job":
            ids, patterns = filter(None, patterns), []
            for item in ids:
                with suppress(ValueError):  # A stored id that cannot be read fits no job.
                    if tasks := job_ids.tasks_of(item):
                        self._tasks.append(tasks)
                    else:
                        patterns.append(item)
        self._match = compile_patterns(patterns).match

    def fits(self, job: Job) -> bool:
        """Whether any of the patterns fits the job."""
        if any(map(self._match, values_of(job, self._key))):
            return True
        return bool(self._tasks) and any(tasks.fits(job) for tasks in self._tasks)


@dataclass(frozen=True, eq=False)
class Selector:
    """Picks jobs by their names, such as user and partition, for a limited time or for good."""

    patterns: Mapping[str, list[str]] = field(default_factory=dict)
    interactive: bool | None = None
    until: float = math.inf
    first: float = math.inf  # it applies for this much of a job's run time
    reason: str = ""

    @cached_property
    def _tests(self) -> list[_KeyTest]:
        return [_KeyTest(key, patterns) for key, patterns in self.patterns.items()]

    def fits(self, job: Job) -> bool:
        """Whether the job fits every key. The caller applies the limits in time."""
        if self.interactive is not None and self.interactive != job.interactive:
            return False
        return all(test.fits(job) for test in self._tests)

    def __str__(self) -> str:
        words = [
            f"{key} {', '.join(patterns[:3])}{', …' if len(patterns) > 3 else ''}"
            for key, patterns in self.patterns.items()
        ]
        if self.interactive is not None:
            words.append("interactive jobs" if self.interactive else "batch jobs")
        selected = " and ".join(words) or "every job"
        return f"{selected} ({self.reason})" if self.reason else selected
