"""Do the servers, the nodes and this host agree on the time?"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from email.utils import parsedate_to_datetime

from alerter import http
from alerter.config.jobs import JobsSection
from alerter.config.metrics import MetricsSection
from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.units import span
from alerter.setup.check_result import CheckResult, fault, ok, some
from alerter.setup.survey import StoreSurvey

_TOLERANCE = 30
_FIX = "Synchronise the clocks with NTP: skew shifts every window, and eats into the lag."


def skew(
    config: Config, running: Sequence[Job], surveys: Sequence[StoreSurvey]
) -> Iterator[CheckResult]:
    """Compares our clock with the servers', with the jobs' starts and with the samples' times."""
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
    last_seen = [
        item for it in surveys if it.section.source != "demo" for item in it.nodes().items()
    ]
    if fast := {node: at - now for node, at in last_seen if at - now > _TOLERANCE}:
        skews.append(
            f"samples of {some(fast)} are dated {span(max(fast.values()))} or more "
            "ahead of our clock"
        )
    for text in skews:
        yield fault("clocks", f"clock skew: {text}", _FIX)
    if offsets and not skews:
        yield ok("clocks", f"within {_TOLERANCE} s of {some(offsets)}")


def _offset(section: JobsSection | MetricsSection) -> float | None:
    """Returns how far the server's clock is ahead, or None. Its Date header needs no login."""
    if not section.url.lower().startswith(("http://", "https://")):
        return None
    direct = isinstance(section, JobsSection)  # as the job sources reach their servers
    client = http.Client(section.url, min(section.timeout, 5), section.ca_file, direct=direct)
    before = time.time()
    try:
        with closing(client):
            reply = client.request("HEAD")
            reply.text()  # it is empty, but reading it gives the connection back
        theirs = parsedate_to_datetime(reply.headers["Date"]).timestamp()
    except (Failure, KeyError, ValueError):
        return None
    return theirs - (before + time.time()) / 2
