"""Do the servers, the nodes and this host agree on the time?"""

import time
from collections.abc import Iterator, Sequence
from email.utils import parsedate_to_datetime

import requests

from alerter.config.jobs import JobsSection
from alerter.config.metrics import MetricsSection
from alerter.config.site import Config
from alerter.core.job import Job
from alerter.core.units import span
from alerter.http import NETWORK_ERRORS
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.survey import Survey

_TOLERANCE = 30
_FIX = "Synchronise the clocks with NTP: skew shifts every window, and eats into the lag."


def skew(
    config: Config, running: Sequence[Job], surveys: Sequence[Survey]
) -> Iterator[CheckResult]:
    sections: list[JobsSection | MetricsSection] = [config.jobs, *(it.section for it in surveys)]
    servers = {each.url: each for each in sections}
    offsets = {url: it for url, each in servers.items() if (it := _offset(each)) is not None}
    skews = [
        f"the clock of {url} is {span(abs(offset))} {'ahead of' if offset > 0 else 'behind'} ours"
        for url, offset in offsets.items()
        if abs(offset) > _TOLERANCE
    ]
    now = time.time()
    if (ahead := max((job.start - now for job in running), default=0)) > _TOLERANCE:
        skews.append(f"the scheduler's clock is ahead: a job started {span(ahead)} from now")
    # The simulated cluster knows its own future.
    heard = [item for it in surveys if it.section.source != "demo" for item in it.nodes().items()]
    if fast := {node: at - now for node, at in heard if at - now > _TOLERANCE}:
        skews.append(
            f"samples of {some(fast)} are dated {span(max(fast.values()))} or more "
            "ahead of our clock"
        )
    for text in skews:
        yield fault("clocks", f"clock skew: {text}", _FIX)
    if offsets and not skews:
        yield ok("clocks", f"within {_TOLERANCE} s of {some(offsets)}")


def _offset(section: JobsSection | MetricsSection) -> float | None:
    """By the Date of any reply, so it needs no login. None where there is none."""
    if not section.url.lower().startswith(("http://", "https://")):
        return None
    trust, before = str(section.ca_file) if section.ca_file else True, time.time()
    try:
        reply = requests.head(section.url, timeout=min(section.timeout, 5), verify=trust)
        theirs = parsedate_to_datetime(reply.headers["Date"]).timestamp()
    except (*NETWORK_ERRORS, KeyError, ValueError):
        return None
    return theirs - (before + time.time()) / 2
