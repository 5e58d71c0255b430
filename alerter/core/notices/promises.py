"""What a notice may offer and foretell. It has to hold under all the rules, not just its own."""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from alerter.core.condition import Fact
from alerter.core.memory.diagnosis import Resource
from alerter.core.memory.mail import Notice
from alerter.core.memory.tracks import Track, track_key
from alerter.core.notices.ladder import Ladder
from alerter.core.notices.plan import Situation
from alerter.core.policy import OWNER, Rule
from alerter.core.queue import QUEUE_FACTS
from alerter.core.rules.judge import Judgement
from alerter.core.rules.spoken import spoken_condition
from alerter.core.verdict import NONE, OK, YOUNG
from alerter.core.view import View

Judgements = Mapping[str, Judgement]
_CHANGING_FACTS = ("elapsed", "time_left", *QUEUE_FACTS)


def with_snooze(notice: Notice, situation: Situation, judgements: Judgements, slot: int) -> Notice:
    """The notice with the longest snooze that every rule which could act on the job honours."""
    own = judgements[notice.rule].rule
    length = min(rule.snooze for rule in (own, *_others(notice, situation, judgements, slot)))
    # A snooze runs from when a claim was first seen, so a second claim gets only what is left.
    seen = situation.memory.snoozed.get(notice.job.key)
    if seen is not None and situation.now >= seen + length:
        return notice
    return replace(notice, snooze=length, snooze_until=seen and seen + length)


def with_waiting(notice: Notice, view: View) -> Notice:
    """The notice with the other users' jobs that wait for what this job holds."""
    if view.demands is None:
        return notice
    demand = view.demands.unadjusted.on(notice.job)
    about = notice.evidence.diagnosis.about if notice.evidence.diagnosis else None
    for_gpus = about is Resource.GPU
    waiting = (demand.for_gpus if demand.waiting_gpus else []) if for_gpus else demand.waiting
    since = min((each.since for each in waiting), default=0)
    jobs = sum(each.jobs for each in waiting)
    return replace(notice, waiting_jobs=jobs, waiting_since=since, waiting_for_gpus=for_gpus)


def with_promises(
    notice: Notice,
    situation: Situation,
    judgements: Judgements,
    slot: int,
    ladder: Ladder,
    track: Track,
) -> Notice:
    """The notice with its next mail, its cancel and its snooze, as far as each can be promised."""
    job, rule, policy, now = notice.job, ladder.rule, situation.policy, situation.now
    others = [
        it for it in _others(notice, situation, judgements, slot) if rule.name not in it.unless
    ]
    cause = notice.evidence.cause
    again = ladder.again(track, notice.step, cause)
    again = again and max(again, policy.at_most_every)
    wait, run_wait = (it(track, notice.step, now, cause) for it in (ladder.wait, ladder.run_wait))
    if run_wait is not None:
        # The mail names one time for any command. This ladder's own still waits for its steps.
        commands = (_soonest_run(judgements[it.name], slot, situation) for it in others)
        run_wait = min((run_wait, *commands))
    notice = replace(notice, again=None if others else again, wait=wait, run_wait=run_wait)
    if wait is not None:
        cancelling = (judgements[it.name] for it in others if policy.arms(it, job.leader))
        ahead = (step.when for step in rule.steps[max(notice.step + 1, track.step) :] if step.when)
        notice = replace(
            notice,
            sooner=min((_soonest_cancel(it, slot, situation) for it in cancelling), default=None),
            cancel_if=", and ".join(dict.fromkeys(map(spoken_condition, ahead))),
        )
    offer = with_snooze(notice, situation, judgements, slot)
    left = (offer.snooze_until or now + offer.snooze) - now
    # A snooze holds a ladder's later steps. A reminder it only holds if it lasts beyond it.
    puts_off_a_mail = (
        again is not None and again < left and not job.limit - job.elapsed(now) <= again
    )
    climbing = any(OWNER in step.to for step in rule.steps[notice.step + 1 :] if not step.cancel)
    threatens = wait is not None or run_wait is not None
    return offer if threatens or climbing or puts_off_a_mail else notice


def _others(notice: Notice, situation: Situation, judgements: Judgements, slot: int) -> list[Rule]:
    """The other rules that could yet mail this job's owner, or cancel it."""
    return [
        judgement.rule
        for name, judgement in judgements.items()
        if name != notice.rule and not judgement.rule.shadow
        if any(OWNER in step.to for step in judgement.rule.steps)
        if judgement.verdict(slot) is not NONE and not _ruled_out(judgement, slot, situation)
    ]


def _ruled_out(judgement: Judgement, slot: int, situation: Situation) -> bool:
    """Whether an exception or a fixed fact keeps this rule off the job for good."""
    job, parts = situation.view.roster[slot], judgement.when.parts
    if any(it.until == it.first == math.inf and it.fits(job) for it in judgement.rule.exceptions):
        return True
    return any(
        all(
            isinstance(part, Fact)
            and part.name not in _CHANGING_FACTS
            and parts[part][slot] == OK.code
            for part in line
        )
        for line in judgement.rule.when.lines
    )


def _soonest_cancel(judgement: Judgement, slot: int, situation: Situation) -> float:
    """The seconds that must pass before this rule could cancel the job."""
    return _soonest(judgement, len(judgement.rule.steps) - 1, slot, situation)


def _soonest_run(judgement: Judgement, slot: int, situation: Situation) -> float:
    """The seconds that must pass before this rule could start a command for the job."""
    job, rule = situation.view.roster[slot], judgement.rule
    track = situation.memory.open.get(track_key(job.key, rule.name))
    ahead = range(track.step if track else 0, len(rule.steps))
    times = (_soonest(judgement, it, slot, situation) for it in ahead if rule.steps[it].run)
    return min(times, default=math.inf)


def _soonest(judgement: Judgement, action: int, slot: int, situation: Situation) -> float:
    job, rule, now = situation.view.roster[slot], judgement.rule, situation.now
    steps = rule.steps[: action + 1]
    if track := situation.memory.open.get(track_key(job.key, rule.name)):
        ahead = track.clock + sum(step.after for step in steps[track.step :])
        named = track.deadline if steps[-1].cancel else track.run_from
        return max(max(ahead, named or 0) - now, 0)
    windows = [it.window for it in rule.when.measures() if math.isfinite(it.window)]
    youth = (
        min(windows, default=0) - job.elapsed(now) if judgement.when.verdict(slot) is YOUNG else 0
    )
    return max(youth, 0) + sum(step.after for step in steps)
