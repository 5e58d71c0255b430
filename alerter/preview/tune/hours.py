"""What acting on a notice would have freed and destroyed, from the job's measured samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.review.whole_run import PartSeries
from alerter.core.roster import Floats
from alerter.core.sources import Seen, believed
from alerter.core.units import HOUR
from alerter.metrics.runs.series import fetch_series
from alerter.observation.known_jobs import KnownJobs
from alerter.observation.observer import Observer

METRIC_OF = {"gpu": "gpu.util", "cpu": "cpu.cores"}  # by resource
_BATCH_JOBS = 100  # more ids and hosts would not fit into a query
_BATCH_CELLS = 200_000  # parts times intervals of the jobs that are fetched together


class Hours(NamedTuple):
    """GPU-hours or core-hours, for one job or summed over several."""

    freed: float = 0  # held and not used, from the first notice to the end
    lost: float = 0  # used in that time
    redone: float = 0  # used before the notice, by a job that went on to work


@dataclass(frozen=True)
class Timeline:
    """One job's idle and used hours of one resource, added up to each of some times."""

    times: Floats
    idle: Floats
    used: Floats

    @classmethod
    def of(cls, job: Job, end: float, resource: str, series: PartSeries) -> "Timeline":
        """From the job's series. A gap adds to neither sum."""
        level = series.stats["mean"].astype(float)
        if resource == "gpu":
            held = np.array([gpu.kind != "share" for node in job.nodes for gpu in node.gpus]) * 1.0
            level /= 100
        else:
            held = np.array([node.cores for node in job.nodes])
        times = ((series.first + np.arange(len(level) + 1)) * series.interval).clip(job.start, end)
        used, hours = np.minimum(level, held), np.diff(times) / HOUR
        idle_sum, used_sum = (
            np.append(0, np.cumsum(np.nansum(it, axis=1) * hours)) for it in (held - used, used)
        )
        return cls(times, idle_sum, used_sum)

    def split_at(self, notice: float, worked_again: bool) -> Hours:
        """The hours if the job had been ended at that time."""
        idle, used = (float(np.interp(notice, self.times, it)) for it in (self.idle, self.used))
        freed, lost = float(self.idle[-1]) - idle, float(self.used[-1]) - used
        return Hours(freed, lost, used if worked_again else 0)


def timelines(
    jobs: Sequence[Job], ends: Mapping[str, float], observer: Observer, known: KnownJobs
) -> Iterator[tuple[Job, dict[str, Timeline]]]:
    """Each job with its timeline for each measured resource. Raises Failure."""
    interval = min(cache.interval for cache in observer.caches)
    for batch in _batches(jobs, ends, interval):
        since, until = batch[0].start, max(ends[job.key] for job in batch)
        others = known.on_nodes({node.name for job in batch for node in job.nodes}, since, until)
        sources = []
        for cache in observer.caches:
            section, spans = cache.section, [(job, float(job.start)) for job in batch]
            stats = {name: {"mean"} for name in METRIC_OF.values() if name in section.series}
            try:
                if stats:
                    store = cache.reader.store
                    sources.append(fetch_series(section, store, stats, spans, others, until))
            except Failure as failure:
                raise Failure(f"{section.name}: {section.without_secrets(str(failure))}") from None
        for job in batch:
            found = {}
            for resource, metric in METRIC_OF.items():
                offers = (it[job.key][metric] for it in sources if metric in it[job.key])
                if best := believed(offers, _seen):
                    found[resource] = Timeline.of(job, ends[job.key], resource, best)
            yield job, found


def _seen(series: PartSeries) -> Seen:
    return Seen.in_series(series.stats["mean"], series.interval)


def _batches(
    jobs: Sequence[Job], ends: Mapping[str, float], interval: float
) -> Iterator[list[Job]]:
    batch: list[Job] = []
    for job in sorted(jobs, key=lambda it: it.start):
        together = [*batch, job]
        intervals = (max(ends[it.key] for it in together) - together[0].start) / interval
        cells = intervals * sum(max(len(it.nodes), it.gpus) for it in together)
        if batch and (cells > _BATCH_CELLS or len(batch) == _BATCH_JOBS):
            yield batch
            batch = []
        batch.append(job)
    if batch:
        yield batch
