"""What was found, in words: a notice's headline, its first sentence, and the waste ahead."""

from datetime import tzinfo
from typing import NamedTuple

from alerter.core.job import Job
from alerter.core.memory.diagnosis import Cause, Diagnosis, Part, Resource
from alerter.core.memory.evidence import Evidence
from alerter.core.review.sizing import NO_REAL_LIMIT
from alerter.core.review.symptoms import parts_in_words
from alerter.core.rules.spoken import noun
from alerter.core.schedule import moment_in_words
from alerter.core.text import capitalised, listed, plain
from alerter.core.units import HOUR, MINUTE, Kind, number, rough_span, show, size, span

_IDLE_PEAK = 5  # percent: the first release called a part with a lower peak idle


class Finding(NamedTuple):
    """One finding, in two forms."""

    headline: str  # "GPUs 1 and 2 idle since Fri 00:00 (17 h)"
    observed: str  # what follows "Your job holds ..., but"


def diagnosis_of(evidence: Evidence) -> Diagnosis:
    """The diagnosis. A notice that the first release stored has none, so its strips stand in."""
    if evidence.diagnosis:
        return evidence.diagnosis
    about = {"gpu": Resource.GPU, "cpu": Resource.CPU, "mem": Resource.MEMORY}
    found = about.get(evidence.metric[:3], Resource.NONE) if "<" in evidence.op else Resource.NONE
    low = (strip for strip in evidence.strips if strip.low and evidence.metric == "gpu.util")
    idle = [Part(it.node, it.gpu) for it in low if it.peak is not None and it.peak < _IDLE_PEAK]
    return Diagnosis(found, idle=idle, idle_from=evidence.start)


def finding(job: Job, evidence: Evidence, now: float, zone: tzinfo) -> Finding:
    """Says which parts are idle and since when, or else how little was used."""
    diagnosis, length = diagnosis_of(evidence), span(evidence.end - evidence.start)
    if diagnosis.idle and diagnosis.idle_from is not None:
        return _idle(job, diagnosis, evidence.end - diagnosis.idle_from, now, zone)
    if used := _used(job, evidence, diagnosis.about):
        if diagnosis.about is Resource.GPU:
            noun_, verb = ("GPU", "has") if job.gpus == 1 else ("GPUs", "have")
            return Finding(
                f"{noun_} {used} busy for {length}",
                f"the {noun_} {verb} been {used} busy for {length}",
            )
        average = " on average" if diagnosis.about is Resource.CPU else ""
        return Finding(
            f"{used} used for {length}", f"it has used {used}{average} in the last {length}"
        )
    why = f": {listed(evidence.in_words)}" if evidence.in_words else ""
    if not evidence.metric:
        return Finding("outside the cluster's policy", f"it is outside this cluster's policy{why}")
    what = noun(evidence.metric)
    return Finding(
        f"{what} outside the cluster's policy for {length}",
        f"its {what} is outside this cluster's policy{why}",
    )


def _idle(job: Job, diagnosis: Diagnosis, seconds: float, now: float, zone: tzinfo) -> Finding:
    parts, several = plain(parts_in_words(diagnosis.idle, job)), len(diagnosis.idle) > 1
    if parts == "node":
        parts, several = ("CPUs", True) if job.cores > 1 else ("CPU", False)
    state = "spinning" if diagnosis.cause is Cause.SPINNING else "idle"
    if (since := diagnosis.idle_since) is None:
        unit = HOUR if seconds >= 3 * HOUR else MINUTE if seconds >= MINUTE else 1
        time = f"for at least {span(seconds // unit * unit)}"
    else:
        time = f"since {moment_in_words(since, now, zone)} ({rough_span(seconds)})"
    subject = f"the {parts}" if parts in ("GPU", "CPU", "CPUs") else parts
    busy = "at full use with little work" if state == "spinning" else ""
    observed = " ".join(
        filter(None, (subject, "have" if several else "has", "been", state, busy, time))
    )
    return Finding(f"{capitalised(parts)} {state} {time}", observed)


def _used(job: Job, evidence: Evidence, about: Resource) -> str:
    if about is Resource.NONE or evidence.op in (">", ">="):
        return ""
    if evidence.mean is None or evidence.peak is None or evidence.low_parts < evidence.parts:
        return ""
    match evidence.metric:
        case "gpu.util":
            return show(evidence.mean, Kind.PERCENT)
        case "cpu.util" | "cpu.cores":
            cores = evidence.mean * (job.cores / 100 if evidence.kind is Kind.PERCENT else 1)
            return f"{number(cores)} of {cores_of(job)}"
        case "mem.util" | "mem.used" if job.mem:
            peak = evidence.peak * (job.mem / 100 if evidence.kind is Kind.PERCENT else 1)
            return f"at most {size(peak)} of {size(job.mem)} of memory"
    return ""


def cores_of(job: Job) -> str:
    """As in "8 cores"."""
    return f"{number(job.cores)} core{'' if job.cores == 1 else 's'}"


def waste(job: Job, evidence: Evidence, now: float) -> str:
    """What stays unused until the time limit if nothing changes, by what the headline says."""
    diagnosis, left = diagnosis_of(evidence), job.limit - job.elapsed(now)
    if not job.limit < NO_REAL_LIMIT or diagnosis.cause is Cause.PAUSES:
        return ""
    unused, unit = 0.0, "GPU-hours" if diagnosis.about is Resource.GPU else "core-hours"
    if diagnosis.about is Resource.GPU and diagnosis.idle:
        unused = len(diagnosis.idle)
    elif diagnosis.about is Resource.GPU and _used(job, evidence, diagnosis.about):
        unused = job.gpus * (1 - (evidence.mean or 0) / 100)
    elif diagnosis.about is Resource.CPU and diagnosis.idle:
        idle = {part.node for part in diagnosis.idle}
        unused = sum(node.cores for node in job.nodes if node.name in idle)
    elif diagnosis.about is Resource.CPU and evidence.cores_mean is not None:
        unused = job.cores - evidence.cores_mean
    return f"{number(hours)} more {unit}" if (hours := unused * left / HOUR) >= 2 else ""
