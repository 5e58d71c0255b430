"""How the service is doing, by what it has stored. These fields are public."""

from typing import Any

from alerter.config.site import Config
from alerter.core.json_fields import iso
from alerter.core.memory.tracks import HOLDING, held_groups
from alerter.core.units import MINUTE
from alerter.state import notes
from alerter.state.state import State


def overdue(age: float, every: float) -> bool:
    """Whether the last cycle, `age` seconds ago, is so old that the daemon seems stopped."""
    return age > 3 * every + MINUTE


def status(state: State, config: Config, now: float) -> dict[str, Any]:
    """The fields of `alerter status --json`."""
    last, halted, memory = state.note(notes.LAST_CYCLE), state.note(notes.LAST_HALT), state.memory()
    failed, jobs = (last.failures, last.jobs) if last else ({}, None)
    sources = last.sources if last else []
    failures = list(failed.values())
    if halted and halted.at > (last.at if last else 0):
        failures.insert(0, f"cycles do not finish: {halted.why}")
    if rejected := state.note(notes.RULES_REJECTED):
        failures.append(f"the old rules are in force: {rejected}")
    cycle = last and {
        "at": iso(last.at, config.timezone),
        "age": round(now - last.at),
        "seconds": round(last.seconds, 3),
        "overdue": overdue(now - last.at, max(config.every, last.seconds)),
    }
    judged = jobs["low"] + jobs["ok"] if jobs else 0
    waiting = [mail.created for mail in memory.outbox.values()]
    held = {job for trip in held_groups(memory.trips).values() for job in trip.jobs}
    return {
        "last_cycle": cycle,
        "sources": [{"name": name, "error": failed.get(name)} for name in sources],
        "jobs": jobs,
        "judged": judged / jobs["running"] if jobs and jobs["running"] else None,
        "outbox": {
            "mails": len(waiting),
            "oldest": iso(min(waiting), config.timezone) if waiting else None,
        },
        "breaker": HOLDING in memory.trips,
        "breaker_jobs": len(held),
        "failures": failures,
    }
