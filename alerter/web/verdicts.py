"""What each rule makes of one job, in words, and what its owner can do.

A running job's verdicts are the cycle's own. The words come from judging it again, alone and at
the same moment, as the cycle's cache has moved on by the time that a page is asked for.
"""

from dataclasses import dataclass, field

from alerter.core.condition import WHOLE_JOB, Fact, Measure
from alerter.core.memory.mail import Notice
from alerter.core.memory.tracks import track_key
from alerter.core.notices.next_step import next_step
from alerter.core.notices.plan import Situation
from alerter.core.notices.promises import with_snooze
from alerter.core.policy import Rule
from alerter.core.rules.counts import BY_URGENCY
from alerter.core.rules.judge import Judgement
from alerter.core.rules.reasons import Detail, Reasons
from alerter.core.units import HOUR
from alerter.core.verdict import EXEMPT, LOW, NONE, Verdict
from alerter.mail.entry import Entry, entry, full_time
from alerter.observation.known_jobs import KnownJobs
from alerter.preview.one_job import judge_job
from alerter.web.access import Viewer
from alerter.web.page_job import PageJob


@dataclass
class Ruling:
    rule: Rule
    verdict: Verdict
    note: str = ""
    details: dict[Fact | Measure, Detail] = field(default_factory=dict)
    next: str = ""
    threat: float | None = None  # the time of a cancel, as its owner was warned


@dataclass(frozen=True)
class Verdicts:
    rulings: list[Ruling]
    advice: Entry | None  # where a rule finds the job low: as a mail would put it
    failure: str = ""
    otherwise: str = "No rule applies to this job."  # said where there is no ruling


def verdicts_of(page_job: PageJob, viewer: Viewer) -> Verdicts:
    if page_job.ended_job:  # too little is known of it to judge it
        return Verdicts([], None)
    cycle, job = page_job.cycle, page_job.job
    config, at = cycle.config, cycle.at if page_job.position is not None else page_job.end - 1
    rulings = _of_the_cycle(page_job, viewer)
    windows = [measure.window for measure in config.policy.measures()]
    reach = max((at - job.start if each == WHOLE_JOB else each for each in windows), default=0)
    if min(reach, at - job.start) > page_job.affordable:
        note = 'The job is too large for figures here: "alerter explain" has them.'
        for ruling in rulings.values():
            ruling.note = note
        return Verdicts(_ordered(rulings), None, otherwise=note)

    others = page_job.neighbours(max(at - reach - HOUR, job.start))
    error = cycle.failures.get("jobs", "") if page_job.position is not None else ""
    observer = page_job.observe(config, others, at)
    judged = judge_job(
        observer,
        job,
        KnownJobs([*cycle.ended, *others, *cycle.jobs], page_job.state),
        page_job.state,
        cycle.memory,
        at,
        error,
    )
    slot, reasons, notices = judged.slot, judged.reasons, []
    for name, judgement in judged.plan.judgements.items():
        rule, again = judgement.rule, judgement.verdict(slot)
        if page_job.position is None and again is not NONE:
            rulings[name] = Ruling(rule, again)
        if name in rulings:
            _put_in_words(rulings[name], judgement, reasons, slot, viewer)
            review = judged.reviews.get(track_key(job.key, name))
            if rulings[name].verdict is LOW and not rule.shadow and review and review.evidence:
                advice_text = rule.advice_for(review.evidence.cause)
                notice = Notice(viewer.shown(job), name, 0, review.evidence, advice_text)
                situation = Situation(config.policy, judged.view, cycle.memory, at)
                notices.append(with_snooze(notice, situation, judged.plan.judgements, slot))
    advice = entry(notices, at, config.timezone, "") if notices else None
    return Verdicts(
        _ordered(rulings),
        advice,
        "; ".join(why for name, why in judged.failures.items() if name != "jobs"),
    )


def _ordered(rulings: dict[str, Ruling]) -> list[Ruling]:
    return sorted(rulings.values(), key=lambda it: (it.rule.shadow, -BY_URGENCY.index(it.verdict)))


def _of_the_cycle(page_job: PageJob, viewer: Viewer) -> dict[str, Ruling]:
    if page_job.position is None:
        return {}
    cycle, slot = page_job.cycle, int(page_job.cycle.slots[page_job.position])
    return {
        name: _with_next_step(Ruling(it.rule, it.verdict(slot)), page_job, slot, viewer)
        for name, it in cycle.plan.judgements.items()
        if it.verdict(slot) is not NONE
    }


def _with_next_step(ruling: Ruling, page_job: PageJob, slot: int, viewer: Viewer) -> Ruling:
    cycle, config, job = page_job.cycle, page_job.cycle.config, page_job.job
    if track := cycle.memory.tracks.get(track_key(job.key, ruling.rule.name)):
        ahead = next_step(
            job, slot, ruling.rule, config.policy, cycle.memory, cycle.plan,
            lambda time: full_time(time, config.timezone),
        )  # fmt: skip
        ruling.next = viewer.told(ahead)
        if ruling.verdict is LOW and config.policy.arms(ruling.rule, job.leader):
            ruling.threat = track.deadline
    return ruling


def _put_in_words(
    ruling: Ruling, judgement: Judgement, reasons: Reasons, slot: int, viewer: Viewer
) -> None:
    again = judgement.verdict(slot)
    result = judgement.when
    ruling.details = dict(zip(result.parts, reasons.details(result, slot), strict=True))
    if slot in judgement.objections and again is not EXEMPT:
        # The daemon makes its own review before it takes a step, and would object as well.
        ruling.verdict, ruling.threat = again, None
        ruling.note = f"On a second look, {judgement.objections[slot]}."
    elif again != ruling.verdict:
        ruling.note = f"That is the last cycle's verdict. A fresh look gives {again or 'none'}."
    elif again == EXEMPT or reasons.view.listing_error or reasons.roster[slot].suspended:
        words = reasons.reason(judgement, slot)
        # What follows the colon names users, and holds what an admin wrote of them.
        words = words if viewer.sees_all else words.partition(": ")[0]
        ruling.note = f"{words[0].upper()}{words[1:]}."
