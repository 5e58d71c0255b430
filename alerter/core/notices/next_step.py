"""What a rule will do next about one job, in words."""

import math
from collections.abc import Callable

from alerter.core.job import Job
from alerter.core.memory.tables import Memory
from alerter.core.memory.tracks import Track, track_key
from alerter.core.notices.ladder import Ladder
from alerter.core.notices.plan import Plan
from alerter.core.policy import Policy, Rule
from alerter.core.verdict import EXEMPT, LOW, NONE, OK, UNKNOWN, YOUNG

_NOTHING = {
    NONE: "nothing: this rule does not apply to the job",
    OK: "nothing, while the job stays as it is",
    YOUNG: "nothing until the rule can judge the job",
    UNKNOWN: "nothing while the data cannot tell; timers stand still",
    EXEMPT: "nothing while it is exempt; timers stand still",
}


def next_step(
    job: Job,
    slot: int,
    rule: Rule,
    policy: Policy,
    memory: Memory,
    plan: Plan,
    when: Callable[[float], str],
) -> str:
    """Says what this rule will do next about this job. `when` puts a time in words."""
    if (verdict := plan.judgements[rule.name].verdict(slot)) is not LOW:
        return _NOTHING[verdict]
    key = track_key(job.key, rule.name)
    track = plan.changes.tracks.get(key) or memory.tracks[key]
    if any(order.notice.track == key for order in plan.cancel):
        return "it is cancelled in the next cycle"
    if key in plan.held:
        return f"a step is due, but {plan.held[key]}"
    if mail := plan.changes.outbox.get(track.waiting) or memory.outbox.get(track.waiting):
        state = "goes out in the next cycle" if not mail.tries else "is waiting for the relay"
        return f"a mail to {', '.join(mail.to)} {state}"
    words = _ahead(track, Ladder(rule, policy.arms(rule, job.leader)), when)
    return f"{words} (a shadow rule: only recorded)" if rule.shadow else words


def _ahead(track: Track, ladder: Ladder, when: Callable[[float], str]) -> str:
    if track.step >= len(ladder.rule.steps):
        wakes = ladder.wakes_at(track)
        return (
            f"mailed again on {when(wakes)}, if still low" if wakes < math.inf else "nothing more"
        )
    step = ladder.rule.steps[track.step]
    time = when(max(ladder.next_at(track), (step.cancel and track.deadline) or 0))
    condition = f", if still low{f' and {step.when}' if step.when else ''}"
    if not step.cancel:
        return f"a mail to {', '.join(step.to)} from {time}{condition}"
    if not ladder.armed:
        return f"a cancel is recorded, but not carried out, from {time}{condition}"
    if track.deadline is None:
        return "no cancel, as no relay has accepted a warning for its owner"
    return f"cancelled once the data reaches {time}{condition}"
