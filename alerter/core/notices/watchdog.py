"""Tells the admins when alerter has been unable to judge jobs for a while."""

from alerter.core.memory.alerts import RuleBlind, SourceDown
from alerter.core.memory.tables import Changes
from alerter.core.notices.outbox import tell_admins
from alerter.core.notices.plan import Plan, Situation
from alerter.core.rules.counts import count, count_causes
from alerter.core.verdict import LOW, OK, UNKNOWN


def watch(situation: Situation, plan: Plan) -> None:
    """Posts an alert for each source that stays down, and for each rule that stays blind."""
    policy, view, changes, now = situation.policy, situation.view, plan.changes, situation.now
    limits, failures = policy.watchdog, view.failures
    for name in ("jobs", "queue", *(usage.name for usage in view.usage)):
        if since := lasts(situation, changes, f"down {name}", name in failures, limits.down_for):
            tell_admins(SourceDown(name, since, failures[name]), policy, changes, now)
    # Jobs can be judged without the queue, so its failure must not hide other troubles.
    down = failures.keys() - {"queue"}
    why = next((it.failure for it in situation.reviews.values() if it.failure), "")
    if since := lasts(situation, changes, "down review", bool(why) and not down, limits.down_for):
        tell_admins(SourceDown("the second look", since, why), policy, changes, now)
    if down:
        return
    for name, judgement in plan.judgements.items():
        if view.queue_error and judgement.rule.when.reads_queue:
            continue
        counts = count(judgement.verdicts)
        unknown, due = counts[UNKNOWN], counts[OK] + counts[UNKNOWN] + counts[LOW]
        blind = unknown > limits.unknown * due and not judgement.rule.shadow
        if since := lasts(situation, changes, f"unknown {name}", blind, limits.unknown_for):
            causes = count_causes(judgement, UNKNOWN, situation.reasons)
            tell_admins(RuleBlind(name, since, unknown, due, causes), policy, changes, now)


def lasts(
    situation: Situation, changes: Changes, trouble: str, present: bool, patience: float
) -> float | None:
    """Returns when a trouble began, but only in the one cycle in which admins should hear of it.

    It must be gone for as long before they hear of it again. Otherwise a trouble that comes and
    goes would send many mails.
    """
    began, told = situation.memory.trouble_began, situation.memory.trouble_told
    now = situation.now
    if not present:
        if trouble in began:
            changes.trouble_began[trouble] = None
            if trouble in told:
                changes.trouble_told[trouble] = now
        elif trouble in told and now - told[trouble] >= patience:
            changes.trouble_told[trouble] = None
        return None
    if trouble not in began:
        changes.trouble_began[trouble] = now
    since = began.get(trouble, now)
    if trouble in told or now - since < patience:
        return None
    changes.trouble_told[trouble] = now
    return since
