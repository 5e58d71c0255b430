"""How the service is doing, by what it has stored. These fields are public."""

from dataclasses import asdict
from typing import Any

from alerter.config.site import Config
from alerter.core.json_fields import iso
from alerter.core.memory.tracks import HOLDING, held_groups
from alerter.state import notes
from alerter.state.attention import Topic, overdue, troubles
from alerter.state.state import State


def status(state: State, config: Config, now: float) -> dict[str, Any]:
    """The fields of `alerter status --json`."""
    last, memory = state.note(notes.LAST_CYCLE), state.memory()
    failed, jobs = (last.failures, last.jobs) if last else ({}, None)
    sources = last.sources if last else []
    attention = troubles(state, memory, config, now)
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
        "unknown_causes": last.unknown_causes if last else {},
        "outbox": {
            "mails": len(waiting),
            "oldest": iso(min(waiting), config.timezone) if waiting else None,
        },
        "breaker": HOLDING in memory.trips,
        "breaker_jobs": len(held),
        "failures": [it.cause for it in attention if it.topic is Topic.FAILURE],
        "attention": [asdict(it) for it in attention],
        "shadow_rules": [rule.name for rule in config.policy.rules.values() if rule.shadow],
    }
