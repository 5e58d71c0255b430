"""Turns the steps that are due into mails, posts and actions, or says why one has to wait."""

from collections import defaultdict

from msgspec.structs import replace

from alerter.core.memory.events import EventKind
from alerter.core.memory.mail import Cancel, CancelOutcome, Mail, MailKind, Notice, NoticeMail
from alerter.core.memory.tracks import Track, array_key
from alerter.core.notices import cancel, outbox, posts, runs, waiting
from alerter.core.notices.ladder import told
from alerter.core.notices.plan import Plan, Situation
from alerter.core.notices.promises import with_promises, with_waiting
from alerter.core.notices.reviews import case_of
from alerter.core.notices.tracks import DueStep
from alerter.core.policy import JOB, OWNER
from alerter.core.queue import Waiting
from alerter.core.rules.judge import ConditionResult


def take(situation: Situation, plan: Plan, due: list[DueStep], unsent: list[Mail]) -> None:
    """Adds the due steps to the plan, the longest idle first. `unsent` is the outbox's mail."""
    policy, roster, changes = situation.policy, situation.view.roster, plan.changes
    owed = {mail.user for mail in unsent if outbox.is_unsent_notice(mail) and OWNER in mail.to}
    room = cancel.room(policy, situation.memory, situation.now)
    batches: dict[outbox.Envelope, list[DueStep]] = defaultdict(list)
    notified: dict[str, list[Notice]] = defaultdict(list)
    for each in sorted(due, key=lambda each: (_idle_from(situation, each), each.track.key)):
        job, step, track = roster[each.slot], each.step, each.track
        if passed := _told_with_its_array(situation, each):
            changes.tracks[track.key] = passed
        elif step.run and (
            _run_id(each) in situation.memory.runs or each.ladder.leaves_out_command(track)
        ):
            changes.tracks[track.key] = replace(track, step=each.number + 1, clock=situation.now)
        elif why := _why_wait(situation, plan, each, room, owed) or _unconfirmed(
            situation, plan, each
        ):
            plan.held[track.key] = why
        elif not step.is_for(_cause(situation, each)):
            _pass_over(situation, plan, each)
        elif step.run:
            _run(situation, plan, each)
        elif step.cancel and (track.shadow or not each.ladder.armed):
            changes.tracks[track.key] = replace(track, step=each.number + 1)
            changes.record(_notice(situation, plan, each), EventKind.WOULD_CANCEL, situation.now)
        elif step.cancel:
            _cancel(situation, plan, each)
        elif track.shadow:
            _mail_in_shadow(situation, plan, each)
        else:
            batches[outbox.envelope(job, step.to, policy)].append(each)
    cancelled = {order.notice.job.key for order in plan.cancel}
    for batch in batches.values():
        if left := [each for each in batch if each.track.job not in cancelled]:
            _tell(situation, plan, left, notified)
    for channel, notices in notified.items():
        posts.about_jobs(NoticeMail, channel, notices, policy, changes, situation.now)


def _cause(situation: Situation, due: DueStep) -> str | None:
    diagnosis = situation.reviews[due.track.key].diagnosis
    return diagnosis.cause if diagnosis else None


def _pass_over(situation: Situation, plan: Plan, due: DueStep) -> None:
    """Leaves out a step that is for other causes than the job's."""
    track, now = due.track, situation.now
    if due.number < track.step:
        track = replace(track, told=track.told | {due.number: (now, track.told[due.number][1])})
    elif due.step.cancel and due.ladder.armed:
        # The cause can change again. Then the next reminder is a new warning.
        track = replace(track, deadline=None)
    else:
        track = replace(track, step=due.number + 1, clock=now)
    plan.changes.tracks[track.key] = track
    causes, found = " or ".join(due.step.causes), _cause(situation, due) or "not known"
    plan.held[track.key] = f"that step is only for {causes}, and the cause is {found}"


def _once_for(due: DueStep) -> str:
    """A command starts once for a job, or as often as one rule names it."""
    earlier = sum(step.run == due.step.run for step in due.ladder.rule.steps[: due.number])
    return f"{due.track.job} {earlier}"


def _run_id(due: DueStep) -> str:
    return runs.run_id(due.step.run, _once_for(due))


def _run(situation: Situation, plan: Plan, due: DueStep) -> None:
    track, now, notice = due.track, situation.now, _notice(situation, plan, due)
    about = outbox.about_jobs(NoticeMail, [notice], (), situation.policy, now)
    run = runs.new(due.step.run, about, _once_for(due), now)
    if track.shadow or not due.ladder.runs:
        plan.changes.tracks[track.key] = replace(track, step=due.number + 1, clock=now)
        runs.only_record(run, plan.changes, now)
    elif all(other.id != run.id for other in plan.run):
        if _queue_conditions(situation, plan, due):
            later = due.ladder.rule.steps[due.number + 1 :]
            until_cancel = sum(step.after for step in later) if track.deadline else 0
            run = replace(run, makes_room_for=until_cancel + waiting.PATIENCE)
        plan.run.append(run)


def _queue_conditions(situation: Situation, plan: Plan, due: DueStep) -> list[ConditionResult]:
    """The conditions of the rule and of this step, if one of them asks about waiting jobs."""
    judgement = plan.judgements[due.track.rule]
    found = list(filter(None, (judgement.when, judgement.steps.get(due.number))))
    return found if situation.view.demands and any(it.condition.reads_queue for it in found) else []


def _still_needed(situation: Situation, plan: Plan, due: DueStep) -> list[Waiting] | None:
    """The waiting jobs that this action is for, or None if other actions make room for them."""
    conditions, demands = _queue_conditions(situation, plan, due), situation.view.demands
    if not conditions or demands is None:
        return []
    job = situation.view.roster[due.slot]
    going = {order.notice.job.key: order.notice.job for order in plan.cancel}
    if due.step.run:
        # A cancel does not count commands, since it must follow one that only saves the work.
        going |= runs.making_room(situation.memory, plan.run, situation.now)
    others = [it for key, it in going.items() if key != job.key]
    return waiting.still_needed(conditions, job, due.slot, demands, others)


def _idle_from(situation: Situation, due: DueStep) -> float:
    """Since when a job that is due for an action is idle, and otherwise its start."""
    review = situation.reviews.get(due.track.key) if due.step.acts else None
    if review and review.diagnosis and review.evidence:
        return review.diagnosis.idle_from or review.evidence.start
    return situation.view.roster[due.slot].start


def _cancel(situation: Situation, plan: Plan, due: DueStep) -> None:
    if (helped := _still_needed(situation, plan, due)) is None:
        plan.held[due.track.key] = "other cancels already make room for the jobs that wait"
        return
    notice, deadline = _notice(situation, plan, due), due.track.deadline
    order = Cancel(
        notice,
        situation.now,
        due.step.to,
        deadline=deadline,
        for_waiting=helped,
        notify=due.step.notify,
    )
    plan.changes.cancels[due.track.job] = order
    plan.cancel.append(order)


def _told_with_its_array(situation: Situation, due: DueStep) -> Track | None:
    """The track moved past this step, if a recent mail about the same array has taken it.

    A task that can be acted on always gets a warning of its own, and so does its own output.
    """
    job, rule, track = situation.view.roster[due.slot], due.ladder.rule, due.track
    only_its_output = due.step.notify == (JOB,) and not due.step.to
    if not job.array or due.ladder.acts or due.step.acts or only_its_output:
        return None
    last = situation.memory.array_told.get(array_key(job, track, due.number))
    if last is None or situation.now >= last[0] + rule.repeat_after(last[1]):
        return None
    track = told(track, due.number, situation.now, OWNER in due.step.to)
    return replace(track, told=track.told | {due.number: last})


def _why_wait(situation: Situation, plan: Plan, due: DueStep, room: int, owed: set[str]) -> str:
    """Why a due step cannot be taken now. `owed` are the owners for whom a notice waits."""
    job, step = situation.view.roster[due.slot], due.step
    if due.track.shadow:
        closed = OWNER in step.to and not step.cancel and not situation.in_sending_hours
        return "it is outside the sending hours" if closed else ""
    asked = plan.changes.cancels.get(job.key, situation.memory.cancels.get(job.key))
    if asked and (step.cancel or asked.outcome is not CancelOutcome.FAILED):
        return "its cancel has been asked for"
    if step.cancel:
        used_up = due.ladder.armed and len(plan.cancel) >= room
        return "the hour's cancels are used up" if used_up else ""
    if step.run and due.ladder.runs:
        if len(plan.run) >= runs.room(situation.policy, situation.memory, situation.now):
            return "the hour's commands are used up"
        if _still_needed(situation, plan, due) is None:
            return "steps for other jobs already make room for the jobs that wait"
    if step.run:
        return ""
    if why := outbox.why_held(situation, plan, MailKind.NOTICE, job.user, step.to):
        return why
    if OWNER in step.to and job.user in owed and situation.policy.at_most_every:
        return "an earlier mail to its owner is still waiting"
    return ""


def _unconfirmed(situation: Situation, plan: Plan, due: DueStep) -> str:
    """Why the review does not let this step go ahead. If it has not been asked, it now is."""
    if (review := situation.reviews.get(due.track.key)) is None:
        job = situation.view.roster[due.slot]
        plan.to_review.append(case_of(job, due.ladder.rule, due.track))
        return "it waits for its second look"
    if review.failure:
        return "its data could not be fetched for a second look"
    return review.holds.get(due.number, "")


def _tell(
    situation: Situation, plan: Plan, batch: list[DueStep], notified: dict[str, list[Notice]]
) -> None:
    """Makes one mail for steps with the same envelope, and adds their notices to `notified`."""
    now, to = situation.now, batch[0].step.to
    notices = [_notice(situation, plan, each) for each in batch]
    mail = outbox.about_jobs(NoticeMail, notices, to, situation.policy, now)
    if to:
        plan.changes.post(mail)
    for each, notice in zip(batch, notices, strict=True):
        track, number = each.track, each.number
        # A step falls due again if its mail is dropped. Its channels must not hear of it twice.
        copies = track.copies.get(number, {})
        repeat = each.ladder.rule.repeat_after(track.told.get(number, (0, 0))[1] + 1)
        channels = [it for it in each.step.notify if it not in copies or now >= copies[it] + repeat]
        for channel in channels:
            notified[channel].append(notice)
        if not to:
            _told_at_once(situation, plan, each, None)
            continue
        if channels:
            copies = copies | dict.fromkeys(channels, now)
            track = replace(track, copies=track.copies | {number: copies})
        plan.changes.tracks[track.key] = replace(track, waiting=mail.id)


def _mail_in_shadow(situation: Situation, plan: Plan, due: DueStep) -> None:
    """A shadow rule's mail is only recorded, and counts as accepted at once."""
    notice = _notice(situation, plan, due)
    _told_at_once(situation, plan, due, notice)
    whom = ", ".join((*due.step.to, *due.step.notify))
    plan.changes.record(notice, EventKind.SHADOW, situation.now, whom)


def _told_at_once(situation: Situation, plan: Plan, due: DueStep, warning: Notice | None) -> None:
    track = told(due.track, due.number, situation.now, OWNER in due.step.to, warning)
    plan.changes.tracks[track.key] = track
    if (job := situation.view.roster[due.slot]).array:
        plan.changes.array_told[array_key(job, track, due.number)] = track.told[due.number]


def _notice(situation: Situation, plan: Plan, due: DueStep) -> Notice:
    rule, evidence = due.ladder.rule, situation.reviews[due.track.key].evidence
    assert evidence  # a review without it has objected, and then the job is not low
    notice = Notice(
        job=situation.view.roster[due.slot],
        rule=rule.name,
        step=due.number,
        evidence=evidence,
        advice=rule.advice_for(evidence.cause),
        thread=due.track.thread,
        rule_text=rule.text,
    )
    notice = with_waiting(notice, situation.view)
    return with_promises(notice, situation, plan.judgements, due.slot, due.ladder, due.track)
