"""What a rule will do next about one job, in words."""

import math
from collections.abc import Callable

from alerter.core.job import Job
from alerter.core.memory.posts import Post
from alerter.core.memory.tables import Memory
from alerter.core.memory.tracks import Track, track_key
from alerter.core.notices.ladder import Ladder
from alerter.core.notices.plan import Plan
from alerter.core.policy import ADMINS, OWNER, SPONSOR, Policy, Rule
from alerter.core.rules.judge import Judgement
from alerter.core.rules.reasons import Reasons
from alerter.core.rules.spoken import spoken_condition
from alerter.core.text import listed
from alerter.core.verdict import EXEMPT, LOW, NONE, OK, UNKNOWN, YOUNG

_NOTHING = {
    NONE: "nothing: this rule does not apply to the job",
    OK: "nothing, while the job stays as it is",
    YOUNG: "nothing until the rule can judge the job",
    UNKNOWN: "nothing while the data cannot tell. That time does not count against the job",
    EXEMPT: "nothing while the rule leaves the job alone",
}
_ROLES = {OWNER: "its owner", SPONSOR: "the account's sponsor", ADMINS: "the admins"}


def until_judged(
    judgement: Judgement,
    slot: int,
    reasons: Reasons,
    memory: Memory,
    when: Callable[[float], str],
) -> str:
    """Says when this rule will judge a young or exempt job. It is empty if no more can be said."""
    job, verdict, now = reasons.roster[slot], judgement.verdict(slot), reasons.now
    if verdict is YOUNG and job.suspended:
        return "nothing until the job runs again"
    if verdict is YOUNG:
        time = reasons.judged_from(judgement, slot)
        if time == math.inf:
            return "nothing, as this rule cannot judge a job that was suspended"
        if time - now > job.limit - job.elapsed(now):
            return "nothing, as the job reaches its time limit before this rule can judge it"
        return f"nothing until {when(time)}, when this rule can judge the job"
    if verdict is EXEMPT:
        time = reasons.exemption(judgement, slot, memory.snoozed).until
        return f"nothing until {when(time)}, when that ends" if time < math.inf else ""
    return ""


def next_step(
    job: Job,
    slot: int,
    rule: Rule,
    policy: Policy,
    memory: Memory,
    plan: Plan,
    now: float,
    when: Callable[[float], str],
) -> str:
    """Says what this rule will do next about this job. `when` puts a time in words."""
    if (verdict := plan.judgements[rule.name].verdict(slot)) is not LOW:
        return _NOTHING[verdict]
    key = track_key(job.key, rule.name)
    track = plan.changes.tracks.get(key) or memory.tracks[key]
    if order := next((order for order in plan.cancel if order.notice.track == key), None):
        if order.for_waiting:  # A look at one job cannot tell which job has been idle longest.
            return "it is cancelled in the next cycle, unless jobs that were idle longer make room"
        return "it is cancelled in the next cycle"
    if run := next((run for run in plan.run for it in run.about.notices if it.track == key), None):
        unless = ", unless jobs that were idle longer make room" if run.makes_room_for else ""
        return f"the site's command is started for it in the next cycle{unless}"
    if (
        any(it.track == key for post in _new_posts(plan) for it in post.about.notices)
        and not track.waiting
    ):
        return "a notice about it is posted in the next cycle"
    if key in plan.held:
        return f"a step is due, but {plan.held[key]}"
    if mail := plan.changes.outbox.get(track.waiting) or memory.outbox.get(track.waiting):
        state = "goes out in the next cycle" if not mail.tries else "is waiting for the relay"
        return f"a mail to {_recipients(mail.to)} {state}"
    ladder = Ladder.of(rule, policy, job.leader)
    words = _ahead(track, ladder, when)
    if job.limit - job.elapsed(now) < _due_at(track, ladder) - now < math.inf:
        words += ", but the job reaches its time limit first"
    return f"{words} (a shadow rule: only recorded)" if rule.shadow else words


def _new_posts(plan: Plan) -> list[Post]:
    return [post for post in plan.changes.posts.values() if post and not post.tries]


def _recipients(to: tuple[str, ...]) -> str:
    return listed([_ROLES.get(each, each) for each in to])


def _due_at(track: Track, ladder: Ladder) -> float:
    """When the next step falls due, or after the last step, the next reminder."""
    if track.step >= len(ladder.rule.steps):
        return ladder.wakes_at(track)
    acts = ladder.rule.steps[track.step].acts
    return max(ladder.next_at(track), (acts and ladder.announced(track)) or 0)


def _ahead(track: Track, ladder: Ladder, when: Callable[[float], str]) -> str:
    due = _due_at(track, ladder)
    if track.step >= len(ladder.rule.steps):
        return (
            f"another mail on {when(due)}, if nothing changes" if due < math.inf else "nothing more"
        )
    step = ladder.rule.steps[track.step]
    time = when(due)
    also = f" and {spoken_condition(step.when)}" if step.when else ""
    condition = f", if nothing changes{also}"
    if step.causes:
        condition += f", and if its cause is {' or '.join(step.causes)}"
    if step.run and not ladder.runs:
        return f"a command is recorded, but not started, from {time}{condition}"
    if step.run and track.run_from is None:
        return "no command, as no warning of it has reached its owner"
    if step.run:
        return f"the site's command is started for it on {time} or later{condition}"
    if not step.to:
        return f"a notice to {listed(step.notify)} from {time}{condition}"
    if not step.cancel:
        return f"a mail to {_recipients(step.to)} from {time}{condition}"
    if not ladder.armed:
        return f"a cancel is recorded, but not carried out, from {time}{condition}"
    if track.deadline is None:
        return "no cancel, as no warning has reached its owner"
    return f"it is cancelled on {time} or later{condition}"
