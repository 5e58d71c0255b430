"""A likely cause and a corrected request, only where the evidence supports one."""

import math

from alerter.core.job import Job
from alerter.core.memory.evidence import Evidence
from alerter.core.review import sizing
from alerter.core.review.sizing import NO_REAL_LIMIT, WORKING_CORES, Request
from alerter.core.units import GIB, HOUR, number
from alerter.schedulers.registry import commands_for


def about_of(evidence: Evidence) -> str:
    """ "cpu", "mem" or "gpu" if the rule found too little use of that, and otherwise ""."""
    known = ("cpu.util", "cpu.cores", "mem.util", "mem.used", "gpu.util")
    too_little = evidence.op in ("<", "<=") or (evidence.op, evidence.threshold) == ("==", 0)
    return evidence.metric[:3] if evidence.metric in known and too_little else ""


def _some_idle(evidence: Evidence) -> bool:
    idle, working = evidence.idle_parts, evidence.working_parts
    return idle > 0 and working > 0 and idle + working == evidence.parts


def _stopped(evidence: Evidence) -> bool:
    cores = evidence.cores_peak
    return cores is not None and cores < 0.1 and (evidence.gpu_mean or 0) < 1


def cause(job: Job, evidence: Evidence) -> str:
    """A sentence on the likely cause, or nothing where the evidence fits none."""
    about, cores = about_of(evidence), evidence.cores_mean
    if about in ("cpu", "gpu") and _stopped(evidence):
        if job.interactive:
            return "This often means that an interactive session was left open."
        return "This often means that the program hangs, waits for something, or has finished."
    if about == "gpu" and _some_idle(evidence):
        fewer = "a single GPU" if evidence.working_parts == 1 else "fewer GPUs than the job holds"
        return f"This often means that the program was started for {fewer}."
    if about == "gpu" and evidence.idle_parts == evidence.parts and (cores or 0) >= WORKING_CORES:
        return (
            "The CPUs are working. This often means that the program did not find the GPU, or is "
            "in a CPU phase that could run as a job of its own."
        )
    if about == "gpu" and evidence.idle_parts == 0 and (cores or 0) >= 0.9 * job.cores:
        return "All its cores are busy. This often means that the GPU waits for its input."
    if about == "cpu" and _some_idle(evidence) and evidence.working_parts == 1:
        starter = commands_for(job).launcher or "a parallel launcher"
        return (
            f"Only one node works. This often means that the program was started without {starter}."
        )
    serial = (cores or 0) >= WORKING_CORES and sizing.fits_one_core(evidence.cores_peak or math.inf)
    if about == "cpu" and serial and not sizing.fits_one_core(job.cores):
        return "This often means that the program runs on one thread, whatever it is given."
    return ""


def request(job: Job, evidence: Evidence) -> Request:
    """What to ask for next time. It is empty for a job that is not at its usual work."""
    about = about_of(evidence)
    if about == "gpu":
        at_work = evidence.working_parts > 0
    else:
        at_work = sizing.is_at_work(evidence.cores_mean or 0, evidence.gpu_mean or 0)
    if not about or not at_work:
        return Request()
    gpus = evidence.working_parts if about == "gpu" and _some_idle(evidence) else None
    if len(job.nodes) > 1:
        one = about != "mem" and _some_idle(evidence) and evidence.working_parts == 1
        mem = _memory(job, evidence) if about == "mem" else None
        return Request(nodes=1 if one else None, gpus=gpus, mem_gb=mem)
    cpus = None
    peak = evidence.run_cores_peak or (evidence.cores_peak if about == "cpu" else None)
    if peak and sizing.is_worth_saying(
        cores := sizing.cores_needed(peak, gpus or job.gpus), job.cores
    ):
        cpus = round(cores * job.cpus / job.cores)
    return Request(gpus=gpus, cpus=cpus, mem_gb=_memory(job, evidence))


def _memory(job: Job, evidence: Evidence) -> int | None:
    if evidence.run_mem_peak is None:
        return None
    needed, asked = sizing.memory_needed(evidence.run_mem_peak), max(it.mem for it in job.nodes)
    return needed // GIB if sizing.is_worth_saying(needed, asked) else None


def waste(job: Job, evidence: Evidence, now: float) -> str:
    """What stays unused until the time limit if nothing changes."""
    about, left = about_of(evidence), job.limit - job.elapsed(now)
    if not job.limit < NO_REAL_LIMIT or evidence.mean is None:
        return ""
    if about == "gpu":
        unused, unit = evidence.idle_parts or job.gpus * (1 - evidence.mean / 100), "GPU-hours"
    elif about == "cpu" and evidence.cores_mean is not None:
        unused, unit = job.cores - evidence.cores_mean, "core-hours"
    else:
        return ""
    return f"{number(hours)} more {unit}" if (hours := unused * left / HOUR) >= 2 else ""
