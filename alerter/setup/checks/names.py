"""Does every name under `match` and `except` fit some job? One that is mistyped spares nobody."""

from collections.abc import Iterator, Sequence

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.preview.names import unmatched_entries
from alerter.setup.check_result import CheckResult, fault, ok

_FIX = "Correct it or remove it. A name that is right needs no change: it may have had no job yet."


def known(config: Config, listed: Sequence[Job], now: float) -> Iterator[CheckResult]:
    """Checks each name against the listed jobs and the history."""
    try:
        warnings = unmatched_entries(config, [listed], now)
    except Failure:  # The check of the state reports a state that cannot be read.
        return
    for warning in warnings:
        yield fault("names", warning, _FIX, grave=False)
    if config.entries() and not warnings:
        yield ok("names", 'every name under "match" and "except" fits a known job')
