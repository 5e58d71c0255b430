"""When a rule test runs a cycle. One of digests spans weeks, in most of which nothing runs."""

import math
from collections.abc import Iterator, Sequence

from alerter.config.site import Config
from alerter.core.job import Job


def cycles(config: Config, jobs: Sequence[Job], begins: float, expected: float) -> list[float]:
    """Until each digest has seen the last job, and at least until the last that is `expected`."""
    settled = max((each.lag + each.interval for each in config.metrics), default=0) + config.every
    ends = max(job.end or begins for job in jobs)
    spans = [(begins, ends)]
    if config.digests:
        spans = [(job.start, (job.end or begins) + settled) for job in jobs]
        spans += [(begins, begins), *_appointments(config, begins, ends, expected, settled)]
    turns = {
        turn
        for first, last in spans
        for turn in range(
            *(math.floor((it - begins) / config.every) for it in (first, last + config.every))
        )
    }
    return [begins + turn * config.every for turn in sorted(turns)]


def _appointments(
    config: Config, begins: float, ends: float, expected: float, settled: float
) -> Iterator[tuple[float, float]]:
    calendar = config.policy.calendar
    for digest in config.policy.digests.values():
        time, last = begins, max(digest.following(ends - 1, calendar.zone), expected)
        while (time := digest.following(time, calendar.zone)) <= last:
            for opens in time, calendar.next_open(time), calendar.next_open(time + settled):
                yield opens, opens + settled
