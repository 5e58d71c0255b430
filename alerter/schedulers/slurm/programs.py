"""Runs Slurm's programs, unaffected by the variables of the account that runs alerter."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from alerter import process

# Variables that begin like this add filters to squeue and sacct, and options to scancel.
_UNSET = ("SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SLURM_TIME_FORMAT", "SLURM_CLUSTERS")


def output(
    command: Sequence[str], timeout: float, name: str = "", env: Mapping[str, str] | None = None
) -> Iterator[bytes]:
    """Like `process.output`, without the variables that change what Slurm's programs do."""
    return process.output(command, timeout, name, env, _UNSET)


def sacct_period(since: float, until: float) -> list[str]:
    """Returns the options that name this period to a sacct that runs with TZ=UTC."""
    start, end = (f"{datetime.fromtimestamp(t, UTC):%Y-%m-%dT%H:%M:%S}" for t in (since, until))
    return ["-S", start, "-E", end]
