"""One job, or one array, as a mail shows it. These names are the templates' variables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from alerter.core import units
from alerter.core.job import Job
from alerter.core.memory.diagnosis import LAUNCHER, Resource
from alerter.core.memory.evidence import Evidence, Strip
from alerter.core.memory.mail import Notice
from alerter.core.review.evidence import MOST_STRIPS
from alerter.core.rules.spoken import noun
from alerter.core.schedule import moment_in_words
from alerter.core.text import capitalised, counted, plain
from alerter.core.units import Kind, number, show, size, span
from alerter.mail.finding import cores_of, diagnosis_of, finding, waste
from alerter.schedulers.registry import commands_for

_BARS = "▁▂▃▄▅▆▇█"
_NOT_MEASURED = "·"
_LONGEST_NAME = 800  # characters for an array's tasks; a longer one names only the first few
_MOST_NAMED = 50


@dataclass(frozen=True)
class Row:
    """One GPU or node of an entry."""

    label: str
    sparkline: str
    levels: list[float | None]  # from 0 to 1
    mean: str
    peak: str
    gpu_mem: str
    low: bool


@dataclass(frozen=True)
class Entry:
    """One job, or some tasks of one array. A field that does not apply is empty."""

    id: str  # as the scheduler's commands take it
    name: str
    count: int  # of array tasks
    named: int  # of those, how many `id` and the commands name; fewer only for very many
    example: str  # the job whose figures are shown
    holds: str
    headline: str
    observed: str
    measured: str  # what the rows show
    start: str
    end: str
    rows: list[Row]
    more_rows: int
    context: str
    cause: str
    remedy: str
    waste: str
    waiting: str  # a sentence on the other users' jobs that wait for what it holds
    findings: list[str]
    advice: list[str]
    stop: str
    stop_also_ends: str
    stop_waiting: str
    request: str  # flags to add where that is enough, and otherwise the same as `edit`
    edit: str
    snooze: str
    snooze_for: str
    snooze_until: str
    snooze_replaces: str
    cancel_at: str
    cancel_if: str
    action_at: str  # from when the site's own command may be started for the job
    url: str
    action_first: bool  # whether both are threatened, and the command comes before the cancel
    unused: bool  # whether the finding is of too little use, and not of some other policy


def sparkline(levels: Sequence[float | None]) -> str:
    """Levels from 0 to 1 as a line of bars. Anything above 2% rises off the floor."""
    return "".join(
        _NOT_MEASURED if level is None else _BARS[min(max(math.ceil(level * 7 - 0.14), 0), 7)]
        for level in levels
    )


def day_and_time(time: float, now: float, zone: tzinfo) -> str:
    """As in "tomorrow at 14:05"."""
    moment, today = datetime.fromtimestamp(time, zone), datetime.fromtimestamp(now, zone).date()
    days = {today: "today", today + timedelta(days=1): "tomorrow"}
    return (
        f"{days.get(moment.date(), f'on {moment:%a} {moment.day} {moment:%b}')} at {moment:%H:%M}"
    )


def full_time(time: float, zone: tzinfo) -> str:
    """As in "Mon 4 Jan 14:05 UTC"."""
    moment = datetime.fromtimestamp(time, zone)
    return f"{moment:%a} {moment.day} {moment:%b %H:%M %Z}"


def entry(
    notices: Sequence[Notice], now: float, zone: tzinfo, site: str, most_rows: int = MOST_STRIPS
) -> Entry:
    """Words the notices of one job or one array, which may be under several rules."""
    warnings = [notice for notice in notices if notice.wait is not None]
    actions = [notice.run_wait for notice in notices if notice.run_wait is not None]
    lead = min(notices, key=lambda it: (it.wait is None, not it.evidence.metric))
    job, evidence, commands = lead.job, lead.evidence, commands_for(lead.job)
    jobs = list({notice.job.key: notice.job for notice in notices}.values())
    named = jobs if len(commands.name(jobs)) <= _LONGEST_NAME else jobs[:_MOST_NAMED]
    diagnosis, found = diagnosis_of(evidence), finding(job, evidence, now, zone)
    edit = commands.edit(job, diagnosis.need) if diagnosis.need else None
    seconds, until = _snooze(notices, now)
    snooze = commands.snooze(named, seconds) if seconds else ""
    cancel_time = now + min((it.earliest_cancel for it in warnings), default=math.inf)
    action_time = now + min(actions, default=math.inf)
    first = min(warnings, key=lambda it: it.wait or 0, default=None)
    strips = sorted(evidence.strips, key=lambda strip: not strip.low)[:most_rows]
    clock = "%H:%M" if evidence.shown < 20 * units.HOUR else "%a %H:%M"
    return Entry(
        id=commands.name(named),
        name=plain(job.name, 60),
        count=len(jobs),
        named=len(named),
        example=job.label,
        holds=holds(job),
        headline=found.headline,
        observed=found.observed,
        measured=capitalised(noun(evidence.metric)),
        start=f"{datetime.fromtimestamp(evidence.end - evidence.shown, zone):{clock}}",
        end=f"{datetime.fromtimestamp(evidence.end, zone):{clock}}",
        rows=[_row(strip, job, evidence.kind) for strip in evidence.strips if strip in strips],
        more_rows=evidence.parts - len(strips),
        context=_context(job, evidence),
        cause=plain(diagnosis.happened),
        remedy=diagnosis.remedy.replace(LAUNCHER, commands.launcher or "a parallel launcher"),
        waste=waste(job, evidence, now),
        waiting=_waiting(lead, now, zone),
        findings=[
            f"{it.rule}: {'; '.join(it.evidence.findings)}"
            for it in notices
            if it.job.key == job.key
        ],
        advice=list(dict.fromkeys(notice.advice for notice in notices if notice.advice)),
        stop=commands.stop(named),
        stop_also_ends=commands.stop_also_ends(job),
        stop_waiting=commands.stop_waiting_tasks(job),
        request=edit.flags_or_words if edit else "",
        edit=edit.words if edit else "",
        snooze=snooze,
        snooze_for=span(until - now) if snooze else "",
        snooze_until=full_time(until, zone) if snooze else "",
        snooze_replaces=commands.snooze_replaces if snooze else "",
        cancel_at=full_time(cancel_time, zone) if first else "",
        cancel_if=first.cancel_if if first and all(it.cancel_if for it in warnings) else "",
        action_at=full_time(action_time, zone) if actions else "",
        url=site and f"{site}/jobs/{job.id}",
        action_first=action_time <= cancel_time < math.inf,
        unused=diagnosis.about is not Resource.NONE,
    )


def _waiting(notice: Notice, now: float, zone: tzinfo) -> str:
    if not (jobs := notice.waiting_jobs):
        return ""
    since, today = (datetime.fromtimestamp(each, zone) for each in (notice.waiting_since, now))
    time = (
        f"{since:%H:%M}"
        if since.date() == today.date()
        else moment_in_words(notice.waiting_since, now, zone)
    )
    nodes = "this node" if len(notice.job.nodes) == 1 else "these nodes"
    what = "for GPUs like these" if notice.waiting_for_gpus else f"that could run on {nodes}"
    if jobs == 1:
        return f"1 job is waiting {what}, since {time}."
    return f"{jobs:,} jobs are waiting {what}, the oldest since {time}."


def _snooze(notices: Sequence[Notice], now: float) -> tuple[float, float]:
    """The snooze to claim, and until when at least it protects every one of these jobs."""
    offers = [notice for notice in notices if notice.snooze]
    if {notice.job.key for notice in offers} != {notice.job.key for notice in notices}:
        return 0, now
    seconds = min(notice.snooze for notice in offers)
    until = min(now + seconds, *(notice.snooze_until or math.inf for notice in offers))
    return (seconds, until) if until > now else (0, now)


def holds(job: Job) -> str:
    """As in "4 H100 GPUs and 32 cores on gpu01"."""
    models = {gpu.model for node in job.nodes for gpu in node.gpus}
    model = plain(models.pop()).upper() if len(models) == 1 else ""
    things = [counted(job.gpus, f"{model} GPU".strip())] if job.gpus else []
    things.append(cores_of(job))
    where = counted(len(job.nodes), "node") if len(job.nodes) > 1 else plain(job.nodes[0].name)
    return f"{' and '.join(things)} on {where}"


def _row(strip: Strip, job: Job, kind: Kind) -> Row:
    label = plain(strip.node) if strip.gpu is None or len(job.nodes) > 1 else ""
    levels = [None if level is None else min(level / strip.full, 1) for level in strip.levels]
    return Row(
        label=f"{label} {'' if strip.gpu is None else f'GPU {strip.gpu}'}".strip(),
        sparkline=sparkline(levels),
        levels=levels,
        mean="no data" if strip.mean is None else show(strip.mean, kind),
        peak="" if strip.peak is None else show(strip.peak, kind),
        gpu_mem="" if strip.gpu_mem is None else size(strip.gpu_mem),
        low=strip.low,
    )


def _context(job: Job, evidence: Evidence) -> str:
    said = []
    if evidence.cores_mean is not None:
        said.append(f"CPU: {number(evidence.cores_mean)} of {cores_of(job)}.")
    if evidence.mem_peak is not None:
        held = f" of {size(job.mem)}" if job.mem else ""
        said.append(f"Memory: peak {size(evidence.mem_peak)}{held}.")
    if evidence.gpu_mean is not None and evidence.metric != "gpu.util":
        said.append(f"GPU: {show(evidence.gpu_mean, Kind.PERCENT)}.")
    if said and evidence.context < evidence.end - evidence.start:
        said.insert(0, f"In the last {span(evidence.context)}:")
    return " ".join(said)
