"""Adds up the measured use of a job that has ended, for the history."""

from collections.abc import Iterator
from typing import NamedTuple

from alerter.core.condition import WHOLE_JOB
from alerter.core.ended_job import ZERO, EndedJob
from alerter.core.job import Gpu, Job, Node
from alerter.core.metric import METRICS
from alerter.core.sources import Seen, believed
from alerter.core.view import View


class _Part(NamedTuple):
    """One node or GPU over the whole run."""

    node: Node
    mean: float
    peak: float
    used: float  # the mean times the seconds for which it stood
    measured: float


def measure_ended(job: Job, view: View) -> EndedJob:
    """Returns the history's row for a job that has an end and is still in view."""
    ended_job = EndedJob.unmeasured(job)
    if nodes := _believed(job, view, "cpu.cores"):
        ended_job.cpu_used = sum(part.used for part in nodes)
        ended_job.cpu_measured = (
            sum(part.measured * part.node.cores for part in nodes) / ended_job.cores
        )
        ended_job.cpu_peak = sum(part.peak for part in nodes)
    if nodes := _believed(job, view, "mem.used"):
        ended_job.mem_peak = sum(part.peak for part in nodes)
        ended_job.mem_mean = sum(part.mean for part in nodes)
        # The job's peak is known only if every node was measured.
        ended_job.mem_measured = (
            min(p.measured for p in nodes) if len(nodes) == len(job.nodes) else 0
        )
    if job.gpus and (gpus := _believed(job, view, "gpu.util")):
        ended_job.gpu_used = sum(part.used for part in gpus) / 100
        ended_job.gpu_measured = sum(part.measured for part in gpus) / job.gpus
        ended_job.gpu_zero = sum(part.measured for part in gpus if part.mean < ZERO)
        ended_job.gpu_peak = max(part.peak for part in gpus)
    if job.gpus and (gpus := _believed(job, view, "gpu.power")):
        ended_job.gpu_energy = sum(part.used for part in gpus)
        ended_job.power_measured = sum(part.measured for part in gpus) / job.gpus
    if job.out_of_memory:
        ended_job.set_out_of_memory()
    return ended_job


def _offers(job: Job, view: View, metric: str) -> Iterator[list[_Part]]:
    """Yields, for each source of the metric, the job's nodes or GPUs that it measured."""
    assert job.end is not None
    wall = job.end - job.start
    asleep = wall - job.elapsed(job.end)  # samples of that time are not the job's idleness
    held = view.roster.parts(view.roster.slots[job.key], METRICS[metric].per)
    for usage in view.measuring(metric):
        means, peaks = (usage.read(metric, stat, WHOLE_JOB) for stat in ("mean", "max"))
        parts = []
        for row, node, gpu in held:
            heard = min(float(means.samples[row]) * usage.interval, wall)
            if heard > asleep and (gpu is None or _is_its_own(gpu, metric)):
                mean, peak = float(means.value[row]), float(peaks.value[row])
                parts.append(_Part(node, mean, peak, mean * heard, heard - asleep))
        yield parts


def _is_its_own(gpu: Gpu, metric: str) -> bool:
    """Other jobs add to a shared GPU's figures, and a slice shows its whole card's power."""
    return gpu.kind != "share" and (gpu.kind, metric) != ("slice", "gpu.power")


def _believed(job: Job, view: View, metric: str) -> list[_Part]:
    def seen(parts: list[_Part]) -> Seen:
        return Seen(sum(part.used for part in parts), sum(part.measured for part in parts))

    return believed(_offers(job, view, metric), seen) or []
