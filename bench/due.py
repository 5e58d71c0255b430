"""A tenth of the jobs fall due at once, and each one's whole run comes from a real InfluxDB."""

from unittest import mock

from alerter.observation.reviewer import Reviewer
from bench.cluster import MINUTE, Cluster
from bench.fetch import BEGIN, warm_site
from bench.figures import Meter, Row, progress
from bench.server import serving

_IDLE_SHARE = 0.105  # some idle jobs are too young for any rule
_MOST_CYCLES = 30


def _waiting(site):
    return {case.job.key for case in site.cycle.latest.plan.to_review}


def rows(folder, size):
    with serving(folder, Cluster(size.jobs, _IDLE_SHARE)) as server:
        with mock.patch.object(Reviewer, "review"):  # so every idle job's step waits
            site = warm_site(folder, server, BEGIN)
        server.load(BEGIN - 10 * MINUTE, BEGIN)
        due = waiting = _waiting(site)
        progress(f"{len(due):,} jobs fall due")
        meter, took, mails = Meter(server.pid, aside=server.completing), [], 0
        while waiting and len(took) < _MOST_CYCLES:
            server.load(site.now, site.now + MINUTE)
            server.settle()
            began = server.clock()
            with meter.running():
                site.turn(MINUTE)
            took.append(server.clock() - began)
            waiting = waiting & _waiting(site)
            mails += len(site.cycle.latest.plan.send)
    if not mails:
        raise RuntimeError("no job that fell due got a mail")
    every, points = site.cycle.config.every, site.cache.reader.store.reviewed_points
    measure = f"The longest cycle once {len(due):,} of {size.jobs:,} jobs fall due"
    detail = (
        f"{len(due - waiting):,} are reviewed in {len(took)} cycle(s), which read {points:,} "
        f"points and send {mails:,} mails for {meter.per(1)}"
    )
    met = max(took) < every and not waiting
    yield Row(measure, f"{max(took):.0f} s", f"within `every`, {every:.0f} s", met, detail)
