"""The service's own health: its page, and the warnings at the top of every page."""

import time
from typing import Any

from alerter.core.memory.tracks import held_groups
from alerter.core.rules.counts import count
from alerter.core.units import span
from alerter.state.attention import overdue
from alerter.state.status import status
from alerter.web.joblist.tiles import tiles_of
from alerter.web.published import PublishedCycle
from alerter.web.visit import Visit


def health_page(visit: Visit) -> dict[str, Any]:
    """What `alerter status` says, and the verdicts of each rule."""
    visit.admins_only()
    cycle = visit.cycle
    with visit.state() as state:
        found = status(state, cycle.config, time.time())
    rules = [(it.rule, count(it.verdicts[cycle.slots])) for it in cycle.plan.judgements.values()]
    return {
        "status": found,
        "every": cycle.config.every,
        "tiles": tiles_of(cycle, visit.viewer).count(),
        "rules": rules,
        "oldest": min((mail.created for mail in cycle.memory.outbox.values()), default=0),
    }


def warnings(cycle: PublishedCycle, now: float) -> list[str]:
    """Why a page may be out of date or incomplete, and whether notices are held."""
    found = []
    if overdue(now - cycle.at, cycle.config.every):
        found.append(f"No cycle has finished for {span(now - cycle.at)}, so this is out of date.")
    if "jobs" in cycle.failures:
        found.append("The scheduler does not answer. Jobs are shown as they were last listed.")
    if "queue" in cycle.failures:
        found.append("The queue cannot be read. No step is taken for the sake of waiting jobs.")
    if cycle.store_failed:
        found.append("A metric store does not answer. What it measures is unknown, not idle.")
    if cycle.plan.tripped:
        found.append("Many jobs fell idle at once, which points to an outage. Notices are held.")
    elif held_groups(cycle.memory.trips):
        found.append(
            "Some jobs fell idle at once, which points to an outage. Their notices are held."
        )
    return found
