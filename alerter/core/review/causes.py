"""The causes. Each is a test on a job's symptoms, which gives its words if the cause fits.

To add one, name it in `Cause`, write its test here, and give it its place in `TESTS`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from alerter.core import units
from alerter.core.memory.diagnosis import LAUNCHER, Cause, Resource
from alerter.core.review import need, sizing
from alerter.core.review.activity import START_UP
from alerter.core.review.arrays import nth_highest, statistic
from alerter.core.review.symptoms import Symptoms
from alerter.core.text import capitalised, counted
from alerter.core.units import HOUR, MINUTE, rough_span

_SESSION = re.compile(
    r"jupyter|notebook|rstudio|ondemand|sys/dashboard|code.?server|vs.?code"
    r"|(?<![a-z])(?<!non[-_ ])(ood|desktop|vnc|interactive)(?![a-z])",
    re.IGNORECASE,
)
_NOT_STARVED = 80  # percent of a GPU
_LOOK_AT_OUTPUT = "Look at the end of its output and error files."


class Words(NamedTuple):
    """What the owner is told."""

    happened: str
    remedy: str


def _idle_session(job: Symptoms) -> Words | None:
    session = job.job.interactive or _SESSION.search(job.job.name)
    # A notebook server that waits for its user is not quite still.
    unused = job.gpus_quiet and not job.cores_lately >= sizing.WORKING_CORES
    if not (session and unused and job.idle.any()):
        return None
    return Words(
        "This looks like an interactive session or a notebook that was left open.",
        "If you have finished, save your work and close it. Closing the browser or the terminal "
        "may not end the job.",
    )


def _pauses(job: Symptoms) -> Words | None:
    if (
        not job.parts
        or job.about is Resource.MEMORY
        or (job.about is Resource.CPU and job.job.gpus)
    ):
        return None
    parts = job.idle if job.idle.any() else job.low
    parts = np.ones_like(parts) if job.gpus_quiet and job.about is Resource.GPU else parts
    pauses = job.parts.pauses(parts, min(max(job.window / 3, 10 * MINUTE), HOUR))
    if len(pauses) == 1 and pauses[0][0] < job.job.start + START_UP:
        return None  # it was only loading its input
    if not pauses:
        return None
    if not (job.idle.any() or (job.on_compute and pauses[-1][1] > job.parts.until - job.window)):
        return None
    shortest, longest = (rough_span(pick(b - a for a, b in pauses)) for pick in (min, max))
    times = {1: "once", 2: "twice"}.get(len(pauses), f"{len(pauses)} times")
    length = longest if shortest == longest else f"{shortest} to {longest}"
    return Words(
        f"It has paused {times} before, for {length}, and then gone back to work. "
        "It may be a server that waits for requests, or it may work in bursts.",
        "Submit each burst as a job of its own, or stop the server when nobody needs it. During a "
        "pause, nobody else can use what the job holds.",
    )


def _part_stopped(job: Symptoms) -> Words | None:
    if not job.parts or job.about is Resource.MEMORY or not job.parts.has_worked.all():
        return None
    if not job.idle.any() or not job.parts.worked_within(job.parts.just_now).any():
        return None
    last = job.parts.last_work[job.idle]
    when = (
        f"at {job.time(last.max())}" if np.ptp(last) < 10 * MINUTE else f"by {job.time(last.max())}"
    )
    if (job.parts.seen_since[job.idle] > last).any():
        when = f"by {job.time(job.parts.quiet_since[job.idle].max())}"
    spin = job.about is Resource.GPU and np.isfinite(job.spinning_since[job.working]).all()
    others = "waits at full use but does little work" if spin else "still shows activity"
    return Words(
        f"{capitalised(job.named(job.idle))} worked, and then stopped {when}. The rest of the "
        f"job {others}. One of its processes has probably died, and the others may wait for it.",
        f"{_LOOK_AT_OUTPUT} If a process has failed, stop the job and start it again from its last "
        "checkpoint.",
    )


def _spinning(job: Symptoms) -> Words | None:
    if job.about is not Resource.GPU or job.idle.any():
        return None
    if not (spinning := job.low & np.isfinite(job.spinning_since)).any():
        return None
    return Words(
        f"Since {job.time(job.spinning_since[spinning].max())}, the use reads full, but the power "
        "or activity is far below what this job showed at work. The job probably waits in a "
        "collective operation (NCCL or MPI) for a process that has failed.",
        "Check whether its output still grows. If not, stop the job and start it again from its "
        "last checkpoint. A timeout for collective operations ends such a wait by itself.",
    )


def _never_started(job: Symptoms) -> Words | None:
    measured = [activity for activity in (job.gpus, job.cpus) if activity]
    if not (job.all_quiet and job.idle.any() and all(it.never_worked.all() for it in measured)):
        return None
    what = "The job has" if job.cpus else "Its GPUs have" if job.job.gpus > 1 else "Its GPU has"
    return Words(
        f"{what} done no work since the start. The program may wait for something, such as input, "
        "a licence or a download, or it may have failed at once.",
        _LOOK_AT_OUTPUT,
    )


def _stopped(job: Symptoms) -> Words | None:
    measured = [activity for activity in (job.gpus, job.cpus) if activity]
    if job.about is Resource.MEMORY or not (job.all_quiet and job.idle.any()):
        return None
    if not any(activity.has_worked.any() for activity in measured):
        return None
    last = max(activity.last_work.max() for activity in measured)
    quiet = max(activity.quiet_since.max() for activity in measured)
    when = (
        f"at {job.time(last)}"
        if quiet <= last
        else f"between {job.time(last)} and {job.time(quiet)}"
    )
    what, length = "The job" if job.cpus else "The GPU work", ""
    if quiet <= last and all(activity.seen_from_the_start for activity in measured):
        first = max(min(activity.first_work for activity in measured), job.job.start)
        length = f" for {rough_span(last - first)}"
    return Words(
        f"{what} ran{length} and then stopped, {when}. The program may hang, "
        "or it may have finished without exiting.",
        f"{_LOOK_AT_OUTPUT} If it is done or stuck, stop the job.",
    )


def _first_node_only(job: Symptoms) -> Words | None:
    if (
        len(job.job.nodes) < 2
        or not job.parts
        or job.about is Resource.MEMORY
        or not job.idle.any()
    ):
        return None
    node_of = job.gpu_node if job.about is Resource.GPU else np.arange(len(job.job.nodes))
    if len(working := np.unique(node_of[job.working])) != 1:
        return None
    others = np.arange(len(job.job.nodes)) != working[0]
    if not job.parts.never_worked[others[node_of]].all() or not job.idle[others[node_of]].any():
        return None
    if job.cpus and not job.cpus.never_worked[others].all():
        return None
    return Words(
        f"Only one of its {len(job.job.nodes)} nodes, {job.job.nodes[working[0]].name}, has "
        "worked. A program does not spread to other nodes by itself.",
        f"Start it with {LAUNCHER}, if it is made for several nodes. Otherwise ask for one node.",
    )


def _too_many_gpus(job: Symptoms) -> Words | None:
    if job.about is not Resource.GPU or not job.gpus or not job.idle.any() or job.idle.all():
        return None
    if not job.gpus.never_worked[job.idle].all() or not job.working[~job.idle].all():
        return None
    return Words(
        f"{capitalised(job.named(job.idle))} never worked. The program seems to use only "
        f"{counted((~job.idle).sum(), 'GPU')}.",
        "Start one process for each GPU (in PyTorch, with torchrun), or ask for fewer GPUs.",
    )


def _cpu_phase(job: Symptoms) -> Words | None:
    if not _only_cpus_work(job) or not job.gpus or not job.gpus.has_worked.any():
        return None
    return Words(
        "The GPU work has stopped, and now only the CPUs work.",
        "Run this phase as a job of its own, without a GPU. A job dependency can start it when the "
        "GPU job has ended.",
    )


def _gpu_not_used(job: Symptoms) -> Words | None:
    if not _only_cpus_work(job) or not job.gpus or not job.gpus.never_worked.all():
        return None
    if job.held_gpu_memory:
        return None
    return Words(
        "The CPUs work, but no GPU has worked since the start. The program did not find a GPU, or "
        "it has no use for one, or none yet.",
        "Check that it is built for GPUs and that it finds one (in PyTorch, with "
        "torch.cuda.is_available()). If it needs none, submit it without a GPU.",
    )


def _only_cpus_work(job: Symptoms) -> bool:
    if not job.cpus or not job.cpus.worked_within(job.cpus.just_now).any():
        return False
    busy = job.cores_lately >= sizing.WORKING_CORES
    return job.about is Resource.GPU and bool(job.idle.any()) and job.gpus_quiet and busy


def _starved(job: Symptoms) -> Words | None:
    if job.about is not Resource.GPU or not job.on_compute or not job.gpus or not job.cpus:
        return None
    a_little = job.working.all() and (job.gpus.mean_within(job.window) < 50).all()
    if (job.gpus.mean_within(job.gpus.just_now) >= _NOT_STARVED).any():
        return None  # it has been loading, and now it works
    cores = np.array([node.cores for node in job.job.nodes])
    if not a_little or not (job.cpus.mean_within(job.window) >= 0.85 * cores).all():
        return None
    each = units.number(job.job.cores / job.job.gpus)
    return Words(
        "All its cores are busy while the GPU works only a little, so the GPU probably waits for "
        "its input.",
        f"Give the data loader more workers, and ask for more cores to run them. Now it has {each} "
        "for each GPU.",
    )


def _serial(job: Symptoms) -> Words | None:
    if job.about is not Resource.CPU or not job.cpus or job.job.cores < 2:
        return None
    cores = job.cpus.mean_within(job.window).sum()
    if not (cores >= 0.7 and sizing.fits_one_core(cores)):
        return None
    if not statistic(job.cpus.level, "p95").sum() < 1.5:
        return None
    # A short time on many cores has the same mean as a long time on one.
    lately = job.cpus.level[job.cpus.ends > job.cpus.until - job.window]
    if (nth_highest(lately, 3) >= 2).any():
        return None
    return Words(
        "The program works on about one core, however many it is given.",
        "If it can run in parallel, turn its threads on: that is often an option, or the variable "
        "OMP_NUM_THREADS. Otherwise ask for fewer cores.",
    )


def _excess_memory(job: Symptoms) -> Words | None:
    peak, asked = need.peaks_of(job.run).mem, max(node.mem for node in job.job.nodes)
    if job.about is not Resource.MEMORY or peak is None or not peak <= asked / 2:
        return None
    where = " on any one node" if len(job.job.nodes) > 1 else ""
    happened = (
        f"Its peak so far is {units.size(peak)}{where}, of the {units.size(asked)} that it holds."
    )
    if need.misses_shared_memory(job.run):
        happened += " Shared memory, such as files in /dev/shm, is not in that figure."
    if need.too_early_for_memory(job.run):
        return Words(happened, "It may need more later, so check its peak once it has ended.")
    return Words(happened, "Ask for a little more than the largest peak of such jobs.")


# The first that fits is the cause.
TESTS: dict[Cause, Callable[[Symptoms], Words | None]] = {
    Cause.IDLE_SESSION: _idle_session,
    Cause.PAUSES: _pauses,
    Cause.PART_STOPPED: _part_stopped,
    Cause.SPINNING: _spinning,
    Cause.NEVER_STARTED: _never_started,
    Cause.STOPPED: _stopped,
    Cause.FIRST_NODE_ONLY: _first_node_only,
    Cause.TOO_MANY_GPUS: _too_many_gpus,
    Cause.CPU_PHASE: _cpu_phase,
    Cause.GPU_NOT_USED: _gpu_not_used,
    Cause.STARVED: _starved,
    Cause.SERIAL: _serial,
    Cause.EXCESS_MEMORY: _excess_memory,
}
