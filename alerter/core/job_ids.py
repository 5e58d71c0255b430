"""Job ids as people and mails write them: `70`, `70_[2-4,9%2]`, `80+1`, `5.1-9:2`, and lists."""

import re
from dataclasses import dataclass

from alerter.core.job import Job

_NUMBER = "[0-9]{1,12}"
_LIST_ITEM = re.compile(r"(?:\[[^\[\]]*\]|[^,\s])+")
_TASKS = re.compile(rf"({_NUMBER}[_+.])(?:\[([0-9,:%\s-]*)\]|([0-9:-]+))")
_RANGE = re.compile(rf"({_NUMBER})(?:-({_NUMBER})(?::({_NUMBER}))?)?")


@dataclass(frozen=True)
class Tasks:
    """Some tasks of an array, or some components of a heterogeneous job."""

    prefix: str  # the part of their labels before their own number: `70_`, `80+` or `5.`
    ranges: tuple[range, ...]

    def fits(self, job: Job) -> bool:
        """Whether the job is one of them."""
        if not job.label.startswith(self.prefix):
            return False
        number = job.label.removeprefix(self.prefix)
        return number.isdecimal() and any(int(number) in each for each in self.ranges)


def split(text: str) -> list[str]:
    """Splits a list of ids at the commas and spaces that are outside brackets."""
    return _LIST_ITEM.findall(text)


def tasks_of(item: str) -> Tasks | None:
    """Returns the tasks that one id names, or None for a plain id or a pattern.

    Raises ValueError if its brackets or its ranges are wrong.
    """
    if item.count("[") != item.count("]"):
        raise ValueError(f'"{item}" lacks a bracket: write one like 70_[2-4,9]')
    if not (found := _TASKS.fullmatch(item)):
        return None
    # What follows a % is the most tasks that may run at once. It names no task.
    parts = (found[2] or found[3] or "").partition("%")[0].split(",")
    ranges = []
    for part in map(str.strip, parts):
        bounds = _RANGE.fullmatch(part)
        if not bounds or int(bounds[1]) > int(bounds[2] or bounds[1]) or not int(bounds[3] or 1):
            raise ValueError(f'"{part}" in "{item}" is not a number or a rising range like 2-4')
        ranges.append(range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1, int(bounds[3] or 1)))
    return Tasks(found[1], tuple(ranges))
