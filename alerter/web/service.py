"""The service's own health: a page of it, and what every page must own up to."""

import time
from typing import Any

from alerter.core.tally import count
from alerter.core.units import span
from alerter.status import overdue, status
from alerter.web.snapshot import Snapshot
from alerter.web.visit import Visit


def health_page(visit: Visit) -> dict[str, Any]:
    visit.admins_only()
    snapshot = visit.snapshot
    with visit.state() as state:
        found = status(state, snapshot.config, time.time())
    rules = [
        (it.rule, count(it.verdicts[snapshot.slots])) for it in snapshot.plan.judgements.values()
    ]
    oldest = min((mail.created for mail in snapshot.memory.outbox.values()), default=0)
    return {"status": found, "every": snapshot.config.every, "rules": rules, "oldest": oldest}


def warnings(snapshot: Snapshot, now: float) -> list[str]:
    found = []
    if overdue(now - snapshot.at, snapshot.config.every):
        found.append(
            f"No cycle has finished for {span(now - snapshot.at)}, so this is out of date."
        )
    if "jobs" in snapshot.failures:
        found.append("The scheduler does not answer. Jobs are shown as they were last listed.")
    if snapshot.failures.keys() - {"jobs"}:
        found.append("A metric store does not answer. What it measures is unknown, not idle.")
    if snapshot.plan.tripped:
        found.append("Many jobs fell idle at once, which points to an outage. Notices are held.")
    return found
