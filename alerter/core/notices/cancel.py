"""A cancel's safeguards, and what is recorded and told once its outcome is known."""

from collections import defaultdict

from msgspec.structs import replace

from alerter.core.job import Job
from alerter.core.memory.alerts import CancelFailed
from alerter.core.memory.events import EventKind
from alerter.core.memory.mail import Cancel, CancelledMail, CancelOutcome
from alerter.core.memory.tables import Changes, Memory
from alerter.core.notices import posts
from alerter.core.notices.outbox import Envelope, about_jobs, envelope, tell_admins
from alerter.core.notices.plan import Situation
from alerter.core.policy import JOB, Policy
from alerter.core.rules.judge import snooze_claimed
from alerter.core.units import HOUR, MINUTE

PATIENCE = 5 * MINUTE  # for the scheduler to end a job


def room(policy: Policy, memory: Memory, now: float) -> int:
    """How many more cancels this hour allows. Failed ones count."""
    recent = sum(now - cancel.at < HOUR for cancel in memory.cancels.values())
    return policy.cancels_per_hour - recent


def objection(judged: Job, again: Job | None) -> str:
    """Why a job, read again just before a cancel or a command, must be left alone."""
    if again is None or again.end is not None or again.key != judged.key:
        return "it has ended or been requeued"
    again = again.after(judged, 0)
    if again.suspended or again.resumed != judged.resumed:
        return "it has been suspended"
    if snooze_claimed(again) != snooze_claimed(judged):
        return "its owner has changed its snooze"
    return "" if again == judged else "its record has changed"


def follow_up(situation: Situation, changes: Changes) -> None:
    """Settles the cancels whose outcome was not seen at once, as after a crash of ours."""
    policy, roster, now = situation.policy, situation.view.roster, situation.now
    if situation.view.listing_error:
        return
    gone = []
    for key, stored in situation.memory.cancels.items():
        asked = changes.cancels.get(key) or stored
        running = (job := roster.get(key)) is not None and job.runs_at(now)
        if asked.outcome is CancelOutcome.PENDING:
            if not running:
                gone.append(asked)
            elif now - asked.at > PATIENCE:
                fail(asked, "it is still running", policy, changes, now)
        elif now - asked.at >= HOUR and (asked.outcome is CancelOutcome.FAILED or not running):
            changes.cancels[key] = None
    confirm(gone, policy, changes, now)


def confirm(cancels: list[Cancel], policy: Policy, changes: Changes, now: float) -> None:
    """Records that these jobs are gone, and tells each owner in one mail."""
    mails: dict[Envelope, list[Cancel]] = defaultdict(list)
    for cancel in cancels:
        job = cancel.notice.job
        changes.cancels[job.key] = replace(cancel, outcome=CancelOutcome.CANCELLED)
        mails[envelope(job, cancel.to, policy)].append(cancel)
    for same in mails.values():
        notices = [cancel.notice for cancel in same]
        mail = about_jobs(CancelledMail, notices, same[0].to, policy, now)
        changes.post(mail)
        for it in same:
            changes.record(it.notice, EventKind.CANCELLED, now, deadline=it.deadline, mail=mail.id)
    for channel in {name for cancel in cancels for name in cancel.notify} - {JOB}:
        notices = [cancel.notice for cancel in cancels if channel in cancel.notify]
        posts.about_jobs(CancelledMail, channel, notices, policy, changes, now)


def fail(cancel: Cancel, why: str, policy: Policy, changes: Changes, now: float) -> None:
    """Records that the job still runs, and tells the admins. It is tried again after an hour."""
    job = cancel.notice.job
    changes.cancels[job.key] = replace(cancel, outcome=CancelOutcome.FAILED, for_waiting=[])
    changes.record(cancel.notice, EventKind.CANCEL_FAILED, now, why, deadline=cancel.deadline)
    tell_admins(CancelFailed(job.label, job.user, why), policy, changes, now)
