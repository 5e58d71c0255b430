"""What each rule makes of one job, in words, and what its owner can do.

A running job's verdicts are the cycle's own. The words come from judging it again, alone and at
the same moment, as the cycle's cache has moved on by the time that a page is asked for.
"""

import dataclasses
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from alerter.core.condition import WHOLE_JOB, Fact, Measure
from alerter.core.memory.evidence import Evidence
from alerter.core.memory.mail import Notice
from alerter.core.memory.tracks import track_key
from alerter.core.notices.ladder import Ladder
from alerter.core.notices.next_step import next_step, until_judged
from alerter.core.notices.plan import Situation
from alerter.core.notices.promises import with_promises, with_waiting
from alerter.core.policy import Rule
from alerter.core.rules.counts import BY_URGENCY
from alerter.core.rules.judge import Judgement
from alerter.core.rules.reasons import Detail
from alerter.core.text import capitalised
from alerter.core.units import HOUR
from alerter.core.verdict import EXEMPT, LOW, NONE, OK, UNKNOWN, YOUNG, Verdict
from alerter.core.view import View
from alerter.mail.entry import Entry, entry, full_time
from alerter.observation.known_jobs import KnownJobs
from alerter.observation.queue import with_queue
from alerter.preview.diagnoses import leading_evidence
from alerter.preview.one_job import JudgedJob, judge_job
from alerter.state.queues import RecordedQueues
from alerter.web.access import Viewer
from alerter.web.page_job import PageJob
from alerter.web.words import without_store_name

_MEANINGS = {
    LOW: "The rule's condition holds, on enough data.",
    OK: "The rule has no complaint.",
    YOUNG: "The job has not run long enough for this rule to judge it.",
    UNKNOWN: "The data cannot tell, so nothing is held against the job.",
    EXEMPT: "The rule leaves this job alone.",
}


@dataclass
class Ruling:
    """One rule's verdict on the job, in words."""

    rule: Rule
    verdict: Verdict
    why: str = ""  # whole sentences, where more is known than the verdict
    details: dict[Fact | Measure, Detail] = field(default_factory=dict)
    next: str = ""

    @property
    def words(self) -> str:
        """What the verdict means for this job."""
        return self.why or _MEANINGS[self.verdict]


@dataclass(frozen=True)
class Verdicts:
    """The rulings that the viewer may see, the most urgent first, and a low job's diagnosis."""

    rulings: list[Ruling]
    advice: Entry | None = None  # the diagnosis, as a mail puts it
    evidence: list[Evidence] = field(default_factory=list)  # of the rules behind the diagnosis
    failure: str = ""
    otherwise: str = "No rule applies to this job."  # said where there is no ruling


def verdicts_of(page_job: PageJob, viewer: Viewer) -> Verdicts:
    """Judges the job: a running one as the last cycle did, an ended one at its last moment."""
    if page_job.ended_job:  # too little is known of it to judge it
        return Verdicts([])
    cycle, job, running = page_job.cycle, page_job.job, page_job.position is not None
    config, at = cycle.config, cycle.at if running else page_job.end - 1
    rulings = _of_the_cycle(page_job, viewer)
    windows = [measure.window for measure in config.policy.measures()]
    reach = max((at - job.start if each == WHOLE_JOB else each for each in windows), default=0)
    if min(reach, at - job.start) > page_job.affordable:
        note = 'The job is too large for figures here: "alerter explain" has them.'
        for ruling in rulings.values():
            ruling.why = f"{ruling.words} {note}"
        return Verdicts(_ordered(rulings, viewer), otherwise=note)

    others = page_job.neighbours(max(at - reach - HOUR, job.start))
    judged = judge_job(
        page_job.observe(config, others, at),
        job,
        KnownJobs([*cycle.ended, *others, *cycle.jobs], page_job.state),
        page_job.state,
        cycle.memory,
        at,
        cycle.failures.get("jobs", "") if running else "",
        partial(_with_queue, page_job, at),
    )
    for name, judgement in judged.plan.judgements.items():
        if not running and name in judged.applying:
            rulings[name] = Ruling(judgement.rule, judgement.verdict(judged.slot))
        if name in rulings:
            _put_in_words(rulings[name], judgement, judged, page_job, viewer)
    ordered = _ordered(rulings, viewer)
    low = [it.rule for it in ordered if it.verdict is LOW]
    notices = _notices([it for it in low if not it.shadow] or low, judged, page_job, viewer)
    return Verdicts(
        ordered,
        entry(notices, at, config.timezone, "") if notices else None,
        [notice.evidence for notice in notices],
        "; ".join(why for name, why in judged.failures.items() if name not in ("jobs", "queue")),
    )


def _with_queue(page_job: PageJob, at: float, view: View) -> View:
    """The view with the last cycle's queue, or with the one recorded at an ended job's end."""
    if page_job.position is None:
        return with_queue(view, RecordedQueues(page_job.state, at, at).at(at))
    error = page_job.cycle.failures.get("queue", "")
    return with_queue(dataclasses.replace(view, queue_error=error), page_job.cycle.queue)


def _notices(
    rules: list[Rule], judged: JudgedJob, page_job: PageJob, viewer: Viewer
) -> list[Notice]:
    """What a mail of each of these rules would say now. The one that says most comes first."""
    job, plan, memory = judged.job, judged.plan, page_job.cycle.memory
    policy, notices = page_job.cycle.config.policy, []
    situation = Situation(policy, judged.view, memory, judged.at)
    for rule in rules:
        key = track_key(job.key, rule.name)
        if not (review := judged.reviews.get(key)) or not review.evidence:
            continue
        advice = rule.advice_for(review.evidence.cause)
        notice = Notice(viewer.shown(job), rule.name, 0, review.evidence, advice)
        track = memory.tracks.get(key) or plan.changes.tracks.get(key)
        if track and page_job.position is not None and not rule.shadow:
            ladder = Ladder.of(rule, policy, job.leader)
            # The promises are those of the latest step. They need the job with its names.
            latest = replace(notice, job=job, step=max(track.step - 1, 0))
            latest = with_waiting(latest, judged.view)
            latest = with_promises(latest, situation, plan.judgements, judged.slot, ladder, track)
            # A cancel or a command has a time only once its owner has been warned.
            notice = replace(
                latest,
                job=notice.job,
                wait=latest.wait if track.deadline else None,
                run_wait=latest.run_wait if track.run_from else None,
            )
        notices.append(notice)
    reviews = {notice.track: judged.reviews[notice.track] for notice in notices}
    leading = leading_evidence(job, judged.slot, plan, reviews)
    return sorted(notices, key=lambda notice: notice.evidence is not leading)


def _ordered(rulings: dict[str, Ruling], viewer: Viewer) -> list[Ruling]:
    """Those that the viewer may see. The first one has the verdict of the job's tile."""
    shown = (it for it in rulings.values() if viewer.admin or not it.rule.shadow)
    return sorted(shown, key=lambda it: (-BY_URGENCY.index(it.verdict), it.rule.shadow))


def _of_the_cycle(page_job: PageJob, viewer: Viewer) -> dict[str, Ruling]:
    """The last cycle's verdicts on a running job, each with its next step."""
    if page_job.position is None:
        return {}
    cycle, config, job = page_job.cycle, page_job.cycle.config, page_job.job
    slot, when = int(cycle.slots[page_job.position]), partial(full_time, zone=config.timezone)
    rulings = {}
    for name, judgement in cycle.plan.judgements.items():
        if (verdict := judgement.verdict(slot)) is NONE:
            continue
        rulings[name] = Ruling(judgement.rule, verdict)
        if track_key(job.key, name) in cycle.memory.tracks:
            ahead = next_step(
                job, slot, judgement.rule, config.policy, cycle.memory, cycle.plan, cycle.at, when
            )
            rulings[name].next = viewer.told(ahead)
    return rulings


def _put_in_words(
    ruling: Ruling, judgement: Judgement, judged: JudgedJob, page_job: PageJob, viewer: Viewer
) -> None:
    """Adds to a ruling what a fresh look at the job has found."""
    slot, reasons, memory = judged.slot, judged.reasons, page_job.cycle.memory
    again, result = judgement.verdict(slot), judgement.when
    if not judged.job.suspended:
        ruling.details = dict(zip(result.parts, reasons.details(result, slot), strict=True))
    if slot in judgement.objections and again is not EXEMPT:
        # The daemon makes its own review before it takes a step, and would object as well.
        ruling.verdict, ruling.next = again, ""
        ruling.why = f"{ruling.words} On a second look, {judgement.objections[slot]}."
        return
    if ruling.verdict is LOW and again is OK:
        # The plots show this work, and the daemon's review would see it before any step.
        ruling.verdict, ruling.next = again, ""
        ruling.why = f"{ruling.words} The last cycle found it low, but data has come since."
        return
    if again != ruling.verdict:
        fresh = f"That is the last cycle's verdict. A fresh look gives {again or 'none'}."
        ruling.why = f"{ruling.words} {fresh}"
        return
    if again is EXEMPT:
        exemption = reasons.exemption(judgement, slot, memory.snoozed)
        covers = f": {exemption.covers}" if exemption.covers and viewer.sees_all else ""
        ruling.why = f"{capitalised(exemption.words)}{covers}."
    elif again is YOUNG:
        ruling.why = f"{capitalised(reasons.cause(judgement, slot))}."
    elif again is UNKNOWN:
        cause = without_store_name(reasons.cause(judgement, slot))
        ruling.why = f"The data cannot tell: {cause}. Nothing is held against the job."
    if page_job.position is not None:
        when = partial(full_time, zone=page_job.cycle.config.timezone)
        ruling.next = until_judged(judgement, slot, reasons, memory, when) or ruling.next
