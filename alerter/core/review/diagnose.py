"""From a job's symptoms to its diagnosis: the cause, the idle parts, and a request that fits."""

import numpy as np

from alerter.core.memory.diagnosis import Cause, Diagnosis, Need, Resource
from alerter.core.review import need, sizing
from alerter.core.review.causes import TESTS, Words
from alerter.core.review.symptoms import Symptoms


def diagnose(job: Symptoms, contradicted: bool) -> Diagnosis:
    """Where some of the evidence is `contradicted`, no cause is named and no request is made."""
    cause, words = None, Words("", "")
    if job.about is not Resource.NONE and not contradicted:
        fitting = ((name, found) for name, test in TESTS.items() if (found := test(job)))
        cause, words = next(fitting, (cause, words))
    idle, idle_from, exact = job.idle, None, False
    if cause is Cause.SPINNING and job.gpus:
        idle = job.low & np.isfinite(job.spinning_since)
        idle_from = float(job.spinning_since[idle].max())
        exact = idle_from > job.gpus.seen_since[idle].max()
    elif job.parts and idle.any():
        parts = job.parts
        idle_from = float(parts.quiet_since[idle].max())
        exact = idle_from <= np.maximum(parts.last_work, parts.held_from)[idle].max()
    return Diagnosis(
        about=job.about,
        cause=cause,
        happened=words.happened,
        remedy=words.remedy,
        idle=job.chosen(idle),
        idle_from=idle_from,
        exact=bool(exact),
        need=None if contradicted else _need(job, cause),
    )


def _need(job: Symptoms, cause: Cause | None) -> Need | None:
    """Only a job that is at its usual work shows what it needs."""
    run, nodes = job.run, job.job.nodes
    if cause is Cause.FIRST_NODE_ONLY:
        first = job.gpu_node == 0 if job.about is Resource.GPU else np.arange(len(nodes)) == 0
        if not job.working[first].any():
            return None
        gpus = int((~job.idle[first]).sum()) if job.about is Resource.GPU else None
        return Need(nodes=1, gpus=gpus)
    if cause is Cause.TOO_MANY_GPUS:
        on_each = np.bincount(job.gpu_node, ~job.idle, len(nodes))
        return Need(gpus=int(on_each.sum())) if np.ptp(on_each) == 0 else None
    gpu_use = float(np.nan_to_num(job.gpus.mean_within(job.a_while)).max()) if job.gpus else 0
    if not sizing.is_at_work(job.cores_lately, gpu_use):
        return None
    if job.about is Resource.CPU and cause in (Cause.SERIAL, None):
        return need.cores_needed(job.job, need.peaks_of(run).cores)
    unsure = need.too_early_for_memory(run) or need.misses_shared_memory(run)
    if cause is Cause.EXCESS_MEMORY and not unsure:
        return need.memory_needed(job.job, need.peaks_of(run).mem)
    return None
