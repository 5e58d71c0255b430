"""What became of the jobs that each rule wrote about. A shadow rule is the control group."""

from collections import defaultdict
from dataclasses import dataclass

from alerter.core.ended_job import EndedJob
from alerter.core.memory.events import Event, EventKind
from alerter.core.units import HOUR, MINUTE
from alerter.state import history
from alerter.state.state import State

SOON = HOUR  # after a mail


@dataclass
class Effect:
    """How many of the jobs that one rule wrote about had each outcome. A job has only one."""

    rule: str
    shadow: bool
    jobs: int = 0
    recovered: int = 0
    ended_soon: int = 0
    snoozed: int = 0
    cancelled: int = 0
    stayed_idle: int = 0  # until it ended
    running: int = 0  # and none of the others so far
    # What was left of the time limits of the jobs that were ended soon or cancelled. Most jobs
    # end before their limit anyway, so these are upper bounds.
    freed_cpu_hours_at_most: float = 0
    freed_gpu_hours_at_most: float = 0
    freed_without_limit: int = 0  # such jobs that had no limit, and so are not in those hours


def add_effects(
    effects: dict[tuple[str, bool], Effect], state: State, since: float, until: float
) -> None:
    """Adds to `effects` the jobs whose first notice under a rule fell in that period."""
    told: dict[str, list[tuple[str, EventKind]]] = defaultdict(list)
    for key, rule, what in state.first_notices(since, until):
        told[key].append((rule, what))
    for key, rules in told.items():
        events, job = state.events(key), history.run_of(state, key)
        for rule, what in rules:
            shadow = what is EventKind.SHADOW
            effect = effects.setdefault((rule, shadow), Effect(rule, shadow))
            mails = [event.at for event in events if (event.rule, event.what) == (rule, what)]
            outcome = _outcome(rule, mails, events, job)
            effect.jobs += 1
            setattr(effect, outcome, getattr(effect, outcome) + 1)
            if job and outcome in ("ended_soon", "cancelled"):
                # We may have seen its end only a cycle after the cancel.
                end = min([job.end, *(it.at for it in events if it.what is EventKind.CANCELLED)])
                left = (
                    job.time_limit and max(job.time_limit - job.seconds + job.end - end, 0) / HOUR
                )
                effect.freed_cpu_hours_at_most += job.cpus * left
                effect.freed_gpu_hours_at_most += job.gpus * left
                effect.freed_without_limit += not job.time_limit


def _outcome(rule: str, mails: list[float], events: list[Event], job: EndedJob | None) -> str:
    later = [event for event in events if event.at >= mails[0]]
    if any(event.what is EventKind.CANCELLED for event in later):
        return "cancelled"
    for event in later:
        if event.what == EventKind.SNOOZED or (event.rule, event.what) == (
            rule,
            EventKind.RECOVERED,
        ):
            return event.what
    if job is None:
        return "running"
    timed_out = 0 < job.time_limit <= job.seconds + MINUTE
    return "ended_soon" if job.end - mails[-1] <= SOON and not timed_out else "stayed_idle"
