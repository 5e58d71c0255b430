"""What each cycle stores for reports: running jobs' use, the live rules, and recoveries."""

from msgspec.structs import replace

from alerter.core.memory.events import EventKind
from alerter.core.memory.tracks import track_key
from alerter.core.notices.plan import Plan, Situation
from alerter.core.review.ended import measure_ended
from alerter.core.units import MINUTE
from alerter.core.verdict import UNKNOWN
from alerter.history.effect import LASTING
from alerter.state import effects, running
from alerter.state.effects import Recovery
from alerter.state.state import State

_JOBS_PER_CYCLE = 250
_LONGEST_WAIT = 15 * MINUTE


def record_cycle(state: State, situation: Situation, plan: Plan, every: float) -> None:
    """Queues these records. Call it once the plan is in the memory."""
    rules, now = situation.policy.rules, situation.now
    effects.note_live_rules(state, sorted(name for name in rules if not rules[name].shadow), now)
    for job, rule, at in effects.due_recoveries(state, now):
        if outcome := _judge_recovery(situation, plan, job, rule, at):
            effects.settle_recovery(state, job, rule, at, outcome)
    # One busy sample clears a job for a whole window, so only what follows that window is proof.
    found = (event for event in plan.changes.events if event.what is EventKind.RECOVERED)
    effects.add_recoveries(state, ((it, now + rules[it.rule].reach + LASTING) for it in found))
    _measure_running(state, situation, every)


def _judge_recovery(situation: Situation, plan: Plan, job: str, rule: str, at: float) -> Recovery:
    roster, track = situation.view.roster, situation.memory.tracks.get(track_key(job, rule))
    if track and track.closed != at:  # it has been opened again
        return Recovery.RELAPSED
    slot = roster.slots.get(job)
    if not slot or roster[slot].end is not None or rule not in plan.judgements:
        return Recovery.UNCLEAR
    when = plan.judgements[rule].when
    if when.verdict(slot) is UNKNOWN:
        return Recovery.PENDING
    return Recovery.LASTED if when.working[slot] else Recovery.RELAPSED


def _measure_running(state: State, situation: Situation, every: float) -> None:
    """This is work for each job, so a large cluster does it in fewer of its cycles."""
    view, now = situation.view, situation.now
    if view.listing_error:  # A job may have ended, and then the time since is not its own.
        return
    wait = min(len(view.roster.slots) // _JOBS_PER_CYCLE * every, _LONGEST_WAIT)
    if abs(now - (state.note(running.MEASURED_AT) or 0)) >= wait:
        jobs = (replace(job, end=job.end or now) for job in view.roster if job.start <= now)
        running.replace_all(state, (measure_ended(job, view) for job in jobs), now)
