"""What a running job would have needed, where that can safely be told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alerter.core.ended_job import EndedJob
from alerter.core.job import Job
from alerter.core.memory.diagnosis import Need
from alerter.core.review import sizing
from alerter.core.review.activity import Activity
from alerter.core.review.arrays import figure, nth_highest, peak_of
from alerter.core.review.whole_run import WholeRun
from alerter.core.units import DAY
from alerter.core.view import SILENCE

_ENOUGH_SEEN = 0.8  # of a run


class Peaks(NamedTuple):
    """The most that one job has used. None where its whole run was not seen."""

    nodes: int | None
    gpus: int | None
    cores: float | None  # on its fullest node, as is the next
    mem: float | None


@dataclass(frozen=True)
class Relatives:
    """Other jobs that the same request has to fit."""

    tasks: Sequence[Peaks] = ()  # the other tasks of its array
    out_of_memory: bool = False  # one like it was killed for lack of memory
    earlier_mem: float = 0  # the highest peak of the ended jobs of the same name and size


def peaks_of(run: WholeRun) -> Peaks:
    """The peaks of a running job, so far."""
    gpus, cpus = Activity.of(run, "gpu"), Activity.of(run, "node")
    nodes = cores = None
    if cpus and cpus.seen_whole.all():
        # A minute or two on all cores is a library's start, and not the job's need.
        cores = figure(np.fmax(nth_highest(cpus.level, 3), np.fmin.reduce(cpus.level)).max())
        nodes = int(cpus.has_worked.sum())
    used = None
    if gpus and gpus.seen_whole.all():
        used = int(gpus.has_worked.sum())
        node_of = np.array([n for n, node in enumerate(run.job.nodes) for _ in node.gpus])
        nodes = max(nodes or 0, len(np.unique(node_of[gpus.has_worked])))
    return Peaks(nodes, used, cores, _memory_peak(run))


def peaks_of_task(run: WholeRun) -> Peaks:
    """The peaks of a running task of an array. Memory that may still grow is not known."""
    peaks = peaks_of(run)
    unsure = too_early_for_memory(run) or misses_shared_memory(run)
    return peaks._replace(mem=None) if unsure else peaks


def peaks_of_ended(job: EndedJob) -> Peaks:
    """The peaks of an ended job. The history has only totals, and often only the mean cores."""
    cores = job.cpu_peak or (job.cpu_used / job.cpu_measured if job.cpu_measured else None)
    gpus = job.gpus - job.idle_gpus if job.gpu_measured else None
    nodes = len(job.job().nodes)
    fits_one_node = (
        (cores is not None or gpus is not None)
        and (cores or 0) <= job.cores / nodes
        and (gpus or 0) <= job.gpus / nodes
        and job.mem_peak <= (job.mem or job.mem_peak) / nodes
    )
    return Peaks(
        nodes=1 if fits_one_node else nodes,
        gpus=gpus,
        cores=cores,
        mem=job.mem_peak if job.mem_measured else None,
    )


def _memory_peak(run: WholeRun) -> float | None:
    if (source := run.source_of("mem.used")) is None or run.since > run.job.start:
        return None
    series = source.metrics["mem.used"]
    seen = ~np.isnan(series.lines(source.began, source.end))
    if not len(seen) or (seen.mean(axis=0) < _ENOUGH_SEEN).any() or not seen[:SILENCE].any(0).all():
        return None
    return figure(peak_of(series.stats["max"]).max())


def misses_shared_memory(run: WholeRun) -> bool:
    """Whether the job may hold memory that its collector does not see."""
    series = run.series_of("mem.used")
    return bool(series and series.misses_shared_memory.any())


def too_early_for_memory(run: WholeRun) -> bool:
    """Whether the job's memory may still grow: it is early in its run, or it has just grown."""
    job, series = run.job, run.series_of("mem.used")
    enough = job.limit / 2 if job.limit < sizing.NO_REAL_LIMIT else DAY
    if series is None or job.elapsed(run.at) < enough:
        return True
    peaks = series.stats["max"]
    return bool((peak_of(peaks) > 1.15 * peak_of(peaks[: len(peaks) * 3 // 4])).any())


def cores_needed(job: Job, peak: float | None) -> Need | None:
    """Fewer cores for a job with that peak, if they are enough fewer to be worth saying."""
    if peak is None or len(job.nodes) > 1:
        return None
    cores = sizing.cores_needed(peak, job.gpus)
    return Need(cores=cores) if sizing.is_worth_saying(cores, job.cores) else None


def memory_needed(job: Job, peak: float | None) -> Need | None:
    """Less memory for a job with that peak, if it is enough less to be worth saying."""
    if peak is None:
        return None
    mem, held = sizing.memory_needed(peak), min(node.mem for node in job.nodes)
    return Need(mem=mem) if sizing.is_worth_saying(mem, held) else None


def covering(need: Need, job: Job, relatives: Relatives) -> Need | None:
    """The need of one job, raised to fit its relatives, or None where no smaller request does."""
    tasks = relatives.tasks
    if need.mem is not None:
        peaks = [task.mem for task in tasks if task.mem is not None]
        if relatives.out_of_memory or len(peaks) < len(tasks):
            return None
        theirs = memory_needed(job, max([*peaks, relatives.earlier_mem]))
        return theirs and Need(mem=max(need.mem, theirs.mem or 0))
    if need.cores is not None:
        peaks = [task.cores for task in tasks if task.cores is not None]
        theirs = cores_needed(job, max(peaks, default=0)) if len(peaks) == len(tasks) else None
        return theirs and Need(cores=max(need.cores, theirs.cores or 0))
    for task in tasks:
        if need.gpus is not None and (task.gpus is None or task.gpus > need.gpus):
            return None
        if need.nodes is not None and (task.nodes is None or task.nodes > 1):
            return None
    return need
