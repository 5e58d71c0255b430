"""What each rule makes of one job, in words, and what its owner can do.

A running job's verdicts are the cycle's own. The words come from judging it again, alone and at
the same moment, as the cycle's cache has moved on by the time that a page is asked for.
"""

from dataclasses import dataclass, field

from msgspec.structs import replace

from alerter.core import evidence
from alerter.core.condition import WHOLE_JOB, Fact, Measure
from alerter.core.judge import Judge, Judgement
from alerter.core.memory import Notice
from alerter.core.outlook import outlook
from alerter.core.policy import Rule
from alerter.core.reason import Detail, Reasons
from alerter.core.units import HOUR
from alerter.core.verdict import EXEMPT, LOW, NAMES, NONE
from alerter.mail.entry import Entry, entry, full_time
from alerter.web.access import Viewer
from alerter.web.subject import Subject

_PRESSING = ("low", "unknown", "ok", "young", "exempt")


@dataclass
class Ruling:
    rule: Rule
    verdict: str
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


def verdicts_of(subject: Subject, viewer: Viewer) -> Verdicts:
    if subject.summary:  # too little is known of it to judge it
        return Verdicts([], None)
    snapshot, job = subject.snapshot, subject.job
    config, at = snapshot.config, snapshot.at if subject.position is not None else subject.end - 1
    rulings = _of_the_cycle(subject, viewer)
    windows = [measure.window for measure in config.policy.measures()]
    reach = max((at - job.start if each == WHOLE_JOB else each for each in windows), default=0)
    if min(reach, at - job.start) > subject.affordable:
        note = 'The job is too large for figures here: "alerter explain" has them.'
        for ruling in rulings.values():
            ruling.note = note
        return Verdicts(_ordered(rulings), None, otherwise=note)

    others = subject.neighbours(max(at - reach - HOUR, job.start))
    error = snapshot.failures.get("jobs", "") if subject.position is not None else ""
    view = subject.observe(config, others, at).view(subject.state, at, error)
    slot, reasons, notices = view.roster.slots[job.key], Reasons(view, at), []
    for name, judgement in Judge(view, snapshot.memory.snoozed, at).judge(config.policy).items():
        rule, again = judgement.rule, judgement.verdicts[slot]
        if subject.position is None and again != NONE:
            rulings[name] = Ruling(rule, NAMES[again])
        if name in rulings:
            _put_in_words(rulings[name], judgement, reasons, slot, viewer)
            if again == LOW and rulings[name].verdict == "low" and not rule.shadow:
                claimed = at - snapshot.memory.snoozed.get(job.key, at)
                found = evidence.gather(judgement.finding, slot, view, reasons)
                if peaks := snapshot.run_peaks.get(job.key):  # only the daemon saw the whole run
                    found = replace(found, run_mem_peak=peaks[0], run_cores_peak=peaks[1])
                snooze = rule.snooze if claimed < rule.snooze else 0
                notices.append(Notice(viewer.shown(job), name, 0, found, rule.advice, snooze))
    advice = entry(notices, at, config.timezone, "") if notices else None
    return Verdicts(_ordered(rulings), advice, "; ".join(it.error for it in view.usage if it.error))


def _ordered(rulings: dict[str, Ruling]) -> list[Ruling]:
    return sorted(rulings.values(), key=lambda it: (it.rule.shadow, _PRESSING.index(it.verdict)))


def _of_the_cycle(subject: Subject, viewer: Viewer) -> dict[str, Ruling]:
    if subject.position is None:
        return {}
    snapshot, slot = subject.snapshot, int(subject.snapshot.slots[subject.position])
    return {
        name: _with_outlook(Ruling(it.rule, NAMES[it.verdicts[slot]]), subject, slot, viewer)
        for name, it in snapshot.plan.judgements.items()
        if it.verdicts[slot] != NONE
    }


def _with_outlook(ruling: Ruling, subject: Subject, slot: int, viewer: Viewer) -> Ruling:
    snapshot, config, job = subject.snapshot, subject.snapshot.config, subject.job
    if track := snapshot.memory.tracks.get(f"{job.key} {ruling.rule.name}"):
        ahead = outlook(
            job, slot, ruling.rule, config.policy, snapshot.memory, snapshot.plan,
            lambda time: full_time(time, config.timezone),
        )  # fmt: skip
        ruling.next = viewer.told(ahead)
        if ruling.verdict == "low" and config.policy.arms(ruling.rule, job.leader):
            ruling.threat = track.deadline
    return ruling


def _put_in_words(
    ruling: Ruling, judgement: Judgement, reasons: Reasons, slot: int, viewer: Viewer
) -> None:
    again = judgement.verdicts[slot]
    finding = judgement.finding
    ruling.details = dict(zip(finding.parts, reasons.details(finding, slot), strict=True))
    if NAMES[again] != ruling.verdict:
        ruling.note = (
            f"That is the last cycle's verdict. A fresh look gives {NAMES[again] or 'none'}."
        )
    elif again == EXEMPT or reasons.view.listing_error or reasons.roster[slot].suspended:
        words = reasons.reason(judgement, slot)
        # What follows the colon names users, and holds what an admin wrote of them.
        words = words if viewer.sees_all else words.partition(": ")[0]
        ruling.note = f"{words[0].upper()}{words[1:]}."
