"""What a digest tells a user: their worst jobs, and what would have done, if the data tells."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct, field
from msgspec.structs import replace

from alerter.core.digests.facts import hours_of
from alerter.core.ended_job import EndedJob
from alerter.core.review.sizing import (
    CORES_PER_GPU,
    WORKING_CORES,
    WORKING_GPU,
    cores_for,
    gigabytes_for,
)
from alerter.core.totals import ResourceHours
from alerter.core.units import GIB, HOUR

WORST = 5
_SEEN = 0.95  # of a run: the rest might hold its peak
_ONE_CORE = 1.05
_TIME_MARGIN = 1.5
_WORTH_LISTING = 0.1  # of the measured hours were idle
_WORTH_SAYING = 0.6  # of what was asked for


class SimilarJobs(Struct):
    """Jobs of one name and size: a thousand short ones are one entry. Stored in the outbox."""

    worst: EndedJob
    count: int = 0
    hours: ResourceHours = field(default_factory=ResourceHours)
    # GPUs, cores, bytes or seconds that would have done for each of them.
    enough: float | None = None


class Letter(Struct):
    """What one digest tells of one user. Stored in the outbox."""

    digest: str
    user: str
    to: tuple[str, ...]
    account: str  # with the most waste: its sponsor is meant
    since: float
    until: float
    times: int  # periods in a row
    about: str
    jobs: int
    hours: ResourceHours
    worst: list[SimilarJobs]
    reason: str
    advice: str


@dataclass
class _Tally:
    similar: SimilarJobs
    most: float = 0  # idle hours of the worst
    need: float = 0
    seen: bool = False  # whether one was measured at work, from its start to its end


class Worst:
    def __init__(self, about: str) -> None:
        self.about = about
        self._found: dict[tuple[object, ...], _Tally] = {}
        self.by_account: dict[str, float] = {}

    def add(self, job: EndedJob, counted: EndedJob) -> None:
        """`counted` lacks the part of the job that is exempt."""
        hours = hours_of(counted, self.about)
        key = job.name, job.cpus, job.gpus, job.mem, job.time_limit
        tally = self._found.get(key) or self._found.setdefault(key, _Tally(SimilarJobs(job)))
        tally.similar.count += 1
        tally.similar.hours.add(hours)
        if hours.idle > tally.most:
            tally.similar.worst, tally.most = job, hours.idle
        if measured := _measured_at_work(job, self.about):
            tally.need = max(tally.need, _need(job, self.about))
            tally.seen |= measured >= _SEEN * job.seconds and not job.failed
        self.by_account[job.account] = self.by_account.get(job.account, 0) + hours.idle

    def entries(self) -> Iterator[SimilarJobs]:
        ranked = sorted(
            self._found.values(), key=lambda it: (-it.similar.hours.idle, it.similar.worst.id)
        )
        for tally in ranked[:WORST]:
            if (similar := tally.similar).hours.idle > _WORTH_LISTING * similar.hours.measured:
                less = tally.seen and tally.need <= _most_worth_saying(similar.worst, self.about)
                yield replace(similar, enough=tally.need if less else None)


def _most_worth_saying(job: EndedJob, about: str) -> float:
    asked = {"cpu": job.cores, "mem": job.mem, "time": job.time_limit}
    return _WORTH_SAYING * asked[about] if about in asked else job.gpus - 1


def _cores(job: EndedJob) -> float:
    return job.cpu_used / (job.cpu_measured or math.inf)


def _measured_at_work(job: EndedJob, about: str) -> float:
    """Seconds. A job that never got to its usual work says nothing of its needs."""
    if about == "time":
        return job.seconds
    at_work = _cores(job) >= WORKING_CORES or job.gpu_used > job.gpu_measured * WORKING_GPU / 100
    return at_work * {"cpu": job.cpu_measured, "mem": job.mem_measured}.get(about, job.gpu_measured)


def _need(job: EndedJob, about: str) -> float:
    """Infinite where it cannot be told."""
    if about == "time":
        step = HOUR if job.seconds > HOUR else HOUR / 4
        return math.ceil(_TIME_MARGIN * job.seconds / step) * step
    if about == "mem":
        # The nodes of a larger job may differ, and only their sum is kept.
        alone = len(job.job().nodes) == 1
        return gigabytes_for(job.mem_peak) * GIB if alone else math.inf
    if about == "cpu":
        peak = job.cpu_peak or (1 if _cores(job) <= _ONE_CORE else 0)
        return max(cores_for(peak), CORES_PER_GPU * job.gpus) if peak else math.inf
    working = job.gpus - round(job.gpu_zero / job.gpu_measured)
    # A burst of work vanishes in the mean of a long run.
    return working if working or job.gpu_peak < WORKING_GPU else math.inf
