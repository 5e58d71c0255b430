"""Runs Slurm's programs, and knows the forms in which they take and print jobs and times."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from alerter import process
from alerter.core.job import Job

# Variables that begin like this add filters to squeue and sacct, and options to scancel.
_UNSET = ("SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SLURM_TIME_FORMAT", "SLURM_CLUSTERS")
_DURATION = re.compile(r"(?:(?:([0-9]{1,9})-)?([0-9]{1,2}):)?([0-9]{1,2}):([0-9]{2})")


def output(
    command: Sequence[str], timeout: float, name: str = "", env: Mapping[str, str] | None = None
) -> Iterator[bytes]:
    """Like `process.output`, without the variables that change what Slurm's programs do."""
    return process.output(command, timeout, name, env, _UNSET)


def sacct_period(since: float, until: float) -> list[str]:
    """Returns the options that name this period to a sacct that runs with TZ=UTC."""
    start, end = (f"{datetime.fromtimestamp(t, UTC):%Y-%m-%dT%H:%M:%S}" for t in (since, until))
    return ["-S", start, "-E", end]


def selector(job: Job) -> str:
    """Returns the argument that names this job alone to squeue or scancel.

    One task's raw id is the whole array's. The label of a heterogeneous job's component is no
    better: beside a filter, scancel drops its offset, and ends all the components.
    """
    return job.label if job.array else job.id


def squeue_seconds(duration: str) -> float | None:
    """Returns None for a word such as INVALID, which squeue prints for more than a year."""
    if not (found := _DURATION.fullmatch(duration)):
        return math.inf if duration == "UNLIMITED" else None
    days, hours, minutes, seconds = map(int, found.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
