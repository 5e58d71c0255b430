"""One job, or one array, as a mail shows it. These names are the templates' variables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo

from alerter.core import units
from alerter.core.job import Job
from alerter.core.memory.evidence import Evidence, Strip
from alerter.core.memory.mail import Notice
from alerter.core.text import counted, plain
from alerter.core.units import Kind, number, show, size, span
from alerter.mail import advice
from alerter.schedulers.registry import commands_for

_BARS = "▁▂▃▄▅▆▇█"
_NOT_MEASURED = "·"


@dataclass(frozen=True)
class Row:
    label: str
    sparkline: str
    levels: list[float | None]  # from 0 to 1
    mean: str
    peak: str
    gpu_mem: str
    low: bool


@dataclass(frozen=True)
class Entry:
    id: str  # as the scheduler's commands take it
    name: str
    count: int  # of array tasks
    example: str  # the job whose figures are shown
    holds: str
    headline: str
    observed: str
    start: str
    end: str
    rows: list[Row]
    more_rows: int
    context: str
    cause: str
    waste: str
    findings: list[str]
    advice: list[str]
    stop: str
    request: str
    snooze: str
    cancel_at: str
    url: str


def sparkline(levels: Sequence[float | None]) -> str:
    """Levels are from 0 to 1. Anything above 2% rises off the floor."""
    return "".join(
        _NOT_MEASURED if level is None else _BARS[min(max(math.ceil(level * 7 - 0.14), 0), 7)]
        for level in levels
    )


def day_and_time(time: float, now: float, zone: tzinfo) -> str:
    moment, today = datetime.fromtimestamp(time, zone), datetime.fromtimestamp(now, zone).date()
    days = {today: "today", today + timedelta(days=1): "tomorrow"}
    return (
        f"{days.get(moment.date(), f'on {moment:%a} {moment.day} {moment:%b}')} at {moment:%H:%M}"
    )


def full_time(time: float, zone: tzinfo) -> str:
    moment = datetime.fromtimestamp(time, zone)
    return f"{moment:%a} {moment.day} {moment:%b %H:%M %Z}"


def entry(notices: Sequence[Notice], now: float, zone: tzinfo, site: str) -> Entry:
    """The notices are of one job or one array, under any rules."""
    waits = [notice.wait for notice in notices if notice.wait is not None]
    lead = min(notices, key=lambda it: (it.wait is None, not it.evidence.metric))
    job, evidence = lead.job, lead.evidence
    commands = commands_for(job)
    jobs = list({notice.job.key: notice.job for notice in notices}.values())
    own = [notice for notice in notices if notice.job.key == job.key]
    # The claim has to quiet the rule that threatens, and is of no use where that allows none.
    snooze = lead.snooze if waits else max(notice.snooze for notice in notices)
    clock = "%H:%M" if evidence.shown < 20 * units.HOUR else "%a %H:%M"
    return Entry(
        id=commands.name(jobs),
        name=plain(job.name, 60),
        count=len(jobs),
        example=job.label,
        holds=holds(job),
        headline=_headline(job, evidence),
        observed=_observed(job, evidence),
        start=f"{datetime.fromtimestamp(evidence.end - evidence.shown, zone):{clock}}",
        end=f"{datetime.fromtimestamp(evidence.end, zone):{clock}}",
        rows=[_row(strip, job, evidence.kind) for strip in evidence.strips],
        more_rows=evidence.parts - len(evidence.strips),
        context=_context(job, evidence),
        cause=advice.cause(job, evidence),
        waste=advice.waste(job, evidence, now),
        findings=[f"{it.rule}: {'; '.join(it.evidence.findings)}" for it in own],
        advice=list(dict.fromkeys(notice.advice for notice in notices if notice.advice)),
        stop=commands.stop(jobs),
        request=commands.request(job, advice.request(job, evidence)),
        snooze=commands.snooze(jobs, snooze) if snooze else "",
        cancel_at=full_time(now + min(waits), zone) if waits else "",
        url=site and f"{site}/jobs/{job.id}",
    )


def holds(job: Job) -> str:
    models = {gpu.model for node in job.nodes for gpu in node.gpus}
    model = plain(models.pop()).upper() if len(models) == 1 else ""
    things = [counted(job.gpus, f"{model} GPU".strip())] if job.gpus else []
    things.append(_cores(job))
    where = counted(len(job.nodes), "node") if len(job.nodes) > 1 else plain(job.nodes[0].name)
    return f"{' and '.join(things)} on {where}"


def _cores(job: Job) -> str:
    return f"{number(job.cores)} core{'' if job.cores == 1 else 's'}"


def _idle_parts(evidence: Evidence) -> int:
    return min(evidence.idle_parts, evidence.low_parts)


def _headline(job: Job, evidence: Evidence) -> str:
    about, length = advice.about_of(evidence), span(evidence.end - evidence.start)
    parts, used = evidence.parts, _used(job, evidence)
    if about == "gpu" and (idle := _idle_parts(evidence)):
        which = f"{idle} of {parts} GPUs" if idle < parts else counted(parts, "GPU")
        return f"{'GPU' if parts == 1 else which} idle for {length}"
    if about == "cpu" and 0 < (idle := _idle_parts(evidence)) < parts:
        return f"{idle} of {parts} nodes idle for {length}"
    if about == "gpu" and used:
        return f"{'GPU' if job.gpus == 1 else 'GPUs'} {used} busy for {length}"
    if about and used:
        return f"{used} used for {length}"
    return evidence.findings[0].partition(": ")[0]


def _used(job: Job, evidence: Evidence) -> str:
    if evidence.mean is None or evidence.peak is None or evidence.low_parts < evidence.parts:
        return ""
    match evidence.metric:
        case "gpu.util":
            return show(evidence.mean, Kind.PERCENT)
        case "cpu.util" | "cpu.cores":
            cores = evidence.mean * (job.cores / 100 if evidence.kind is Kind.PERCENT else 1)
            return f"{number(cores)} of {_cores(job)}"
        case "mem.util" | "mem.used" if job.mem:
            peak = evidence.peak * (job.mem / 100 if evidence.kind is Kind.PERCENT else 1)
            return f"at most {size(peak)} of {size(job.mem)} of memory"
    return ""


def _observed(job: Job, evidence: Evidence) -> str:
    """What follows "Your job holds ..., but"."""
    about, length = advice.about_of(evidence), span(evidence.end - evidence.start)
    if not evidence.metric:
        return "that request is outside this cluster's policy"
    if about == "gpu" and (idle := _idle_parts(evidence)):
        if idle < evidence.parts:
            return f"{idle} of the GPUs {'has' if idle == 1 else 'have'} been idle for {length}"
        return f"{'the GPU has' if idle == 1 else 'the GPUs have'} been idle for {length}"
    if about == "cpu" and 0 < (idle := _idle_parts(evidence)) < evidence.parts:
        return f"{idle} of the nodes {'has' if idle == 1 else 'have'} been idle for {length}"
    if about and (used := _used(job, evidence)):
        if about == "gpu":
            subject = "the GPU has" if job.gpus == 1 else "the GPUs have"
            return f"{subject} been {used} busy for {length}"
        average = " on average" if about == "cpu" else ""
        return f"it has used {used}{average} in the last {length}"
    return f"its {evidence.metric} has been outside this cluster's policy for {length}"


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
        said.append(f"CPU: {number(evidence.cores_mean)} of {_cores(job)}.")
    if evidence.mem_peak is not None:
        held = f" of {size(job.mem)}" if job.mem else ""
        said.append(f"Memory: peak {size(evidence.mem_peak)}{held}.")
    if evidence.gpu_mean is not None and evidence.metric != "gpu.util":
        said.append(f"GPU: {show(evidence.gpu_mean, Kind.PERCENT)}.")
    if said and evidence.context < evidence.end - evidence.start:
        said.insert(0, f"In the last {span(evidence.context)}:")
    return " ".join(said)
