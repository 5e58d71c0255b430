"""The one decision. The daemon commits its plan, `dry-run` prints it, a replay repeats it."""

from alerter.core.memory.tables import Changes, Memory, Moment
from alerter.core.notices import (
    breaker,
    cancel,
    outbox,
    posts,
    reviews,
    runs,
    snoozes,
    steps,
    summary,
    tracks,
    waiting,
    watchdog,
)
from alerter.core.notices.plan import Plan, Situation
from alerter.core.notices.sweep import sweep
from alerter.core.policy import Policy
from alerter.core.review.review import Reviews
from alerter.core.rules.judge import Judge
from alerter.core.view import View


def decide(
    policy: Policy, view: View, memory: Memory, now: float, reviewed: Reviews | None = None
) -> Plan:
    """Judges every job, and plans the mails and cancels that are due. It changes no argument.

    No step is taken without a review. The plan names those that it lacks in `to_review`, and the
    caller decides again with the answers.
    """
    changes = Changes()
    view = waiting.after_our_cancels(view, memory, changes, now)
    situation = Situation(policy, view, memory, now, reviewed or {})
    judge = Judge(view, memory.snoozed, now)
    plan = Plan(
        judge.judge(policy, reviews.standing_objections(memory, situation.reviews)), changes
    )
    plan.changes.last[Moment.DECIDED] = now

    plan.tripped = breaker.holds(situation, plan.changes)
    outages = breaker.recent_outages(situation, plan.changes)
    watchdog.watch(situation, plan)
    summary.post_when_due(situation, plan)
    snoozes.note_claims(situation, judge.claimed, plan.changes)
    cancel.follow_up(situation, plan.changes)
    runs.follow_up(situation, plan)
    due = tracks.move(situation, plan, outages)
    unsent = outbox.update_waiting(situation, plan)
    posts.update_waiting(situation, plan)
    steps.take(situation, plan, due, unsent)
    reviews.keep_objections(situation, plan)
    reviews.tell_of_crossed_cards(situation, plan.changes)
    sweep(situation, plan.changes)

    plan.send = [mail for mail in unsent if outbox.is_due(mail, now)]
    plan.send += [mail for mail in plan.changes.mails() if mail.id not in memory.outbox]
    return plan
