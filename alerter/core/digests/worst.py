"""The worst jobs in a digest, and the request that would have been enough for them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from alerter.core.digests.sums import hours_of
from alerter.core.ended_job import EndedJob
from alerter.core.memory.letters import SimilarJobs
from alerter.core.review import sizing

WORST = 5
SEEN = 0.95  # of a run must be measured to speak of all of it: the rest might hold its peak
_WORTH_LISTING = 0.1  # of the measured hours were idle


@dataclass
class _Tally:
    similar: SimilarJobs
    most: float = 0  # idle hours of the worst
    need: float = 0
    seen: bool = False  # whether one was measured at work, from its start to its end


class WorstJobs:
    """Collects jobs, and groups those of the same owner, name and size."""

    def __init__(self, about: str, low_use: float) -> None:
        self.about, self._low_use = about, low_use
        self._found: dict[tuple[object, ...], _Tally] = {}

    def add(self, job: EndedJob, counted: EndedJob) -> None:
        """Adds a job. `counted` is the same job without its exempt time."""
        hours = hours_of(counted, self.about)
        key = job.user, job.name, job.cpus, job.gpus, job.mem, job.time_limit
        tally = self._found.get(key) or self._found.setdefault(key, _Tally(SimilarJobs(job)))
        tally.similar.count += 1
        tally.similar.hours.add(hours)
        if hours.idle > tally.most:
            tally.similar.worst, tally.most = job, hours.idle
        if measured := _measured_at_work(job, self.about):
            tally.need = max(tally.need, _need(job, self.about))
            tally.seen |= measured >= SEEN * job.seconds and not job.failed

    def entries(self) -> Iterator[SimilarJobs]:
        """The groups with the most idle hours, the worst first."""
        wasteful = filter(self._is_wasteful, self._found.values())
        ranked = sorted(wasteful, key=lambda it: (-it.similar.hours.idle, it.similar.worst.id))
        for tally in ranked[:WORST]:
            yield replace(tally.similar, enough=tally.need if self._needs_less(tally) else None)

    def _is_wasteful(self, tally: _Tally) -> bool:
        """A large job that works well leaves many hours unused too, and must not be named."""
        hours = tally.similar.hours
        if hours.idle <= _WORTH_LISTING * hours.measured:
            return False
        low = round(hours.util or 0, 6) <= self._low_use
        return low or self.about == "zero" or self._needs_less(tally)

    def _needs_less(self, tally: _Tally) -> bool:
        return tally.seen and _is_worth_saying(tally.need, tally.similar.worst, self.about)


def _is_worth_saying(need: float, job: EndedJob, about: str) -> bool:
    asked = {"cpu": job.cores, "mem": job.mem, "time": job.time_limit}
    return sizing.is_worth_saying(need, asked[about]) if about in asked else need < job.gpus


def _cores(job: EndedJob) -> float:
    return job.cpu_used / (job.cpu_measured or math.inf)


def _measured_at_work(job: EndedJob, about: str) -> float:
    """For how many seconds the job was measured, if it got to its usual work, and otherwise 0."""
    if about == "time":
        return job.seconds
    if not sizing.is_at_work(_cores(job), 100 * job.gpu_used / (job.gpu_measured or math.inf)):
        return 0
    return {"cpu": job.cpu_measured, "mem": job.mem_measured}.get(about, job.gpu_measured)


def _need(job: EndedJob, about: str) -> float:
    """How much would have been enough for this job. It is infinite where that cannot be told."""
    if about == "time":
        return sizing.time_needed(job.seconds)
    if about == "mem":
        # The nodes of a larger job may differ, and only their sum is kept.
        alone = len(job.job().nodes) == 1
        return sizing.memory_needed(job.mem_peak) if alone else math.inf
    if about == "cpu":
        peak = job.cpu_peak or (1 if sizing.fits_one_core(_cores(job)) else 0)
        return sizing.cores_needed(peak, job.gpus) if peak else math.inf
    working = job.gpus - job.idle_gpus
    # A burst of work vanishes in the mean of a long run.
    return working if working or job.gpu_peak < sizing.WORKING_GPU else math.inf
