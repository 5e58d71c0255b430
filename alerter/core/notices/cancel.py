"""What a cancel leaves behind: its record, and word of it."""

from collections import defaultdict

from msgspec.structs import replace

from alerter.core.job import Job
from alerter.core.memory.tables import Cancel, Changes, Memory
from alerter.core.notices.outbox import envelope, new_mail, tell_admins
from alerter.core.policy import Policy
from alerter.core.rules.judge import snooze_claimed
from alerter.core.units import HOUR, MINUTE

PATIENCE = 5 * MINUTE  # for the scheduler to end a job


def room(policy: Policy, memory: Memory, now: float) -> int:
    """How many more cancels this hour allows. Failed ones count."""
    recent = sum(now - cancel.at < HOUR for cancel in memory.cancels.values())
    return policy.cancels_per_hour - recent


def objection(judged: Job, again: Job | None) -> str:
    """Why a job, read again just before its cancel, must be left alone."""
    if again is None or again.end is not None or again.key != judged.key:
        return "it has ended or been requeued"
    again = again.after(judged, 0)
    if again.suspended or again.resumed != judged.resumed:
        return "it has been suspended"
    if snooze_claimed(again) != snooze_claimed(judged):
        return "its owner has changed its snooze"
    return "" if again == judged else "its record has changed"


def confirm(cancels: list[Cancel], policy: Policy, changes: Changes, now: float) -> None:
    """These jobs are gone: record it, and tell each owner in one mail."""
    mails: dict[tuple[object, ...], list[Cancel]] = defaultdict(list)
    for cancel in cancels:
        job = cancel.notice.job
        changes.cancels[job.key] = replace(cancel, outcome="cancelled")
        changes.events.append(cancel.notice.event("cancelled", now))
        mails[envelope(job, cancel.to, policy)].append(cancel)
    for same in mails.values():
        mail = new_mail(policy, "cancelled", same[0].to, now, [cancel.notice for cancel in same])
        changes.outbox[mail.id] = mail


def fail(cancel: Cancel, why: str, policy: Policy, changes: Changes, now: float) -> None:
    """The job lives on. It is tried again once this record has aged out of the hourly cap."""
    job = cancel.notice.job
    changes.cancels[job.key] = replace(cancel, outcome="failed")
    changes.events.append(cancel.notice.event("cancel failed", now, why))
    tell_admins(policy, changes, now, topic="cancel failed", job=job.label, owner=job.user, why=why)
