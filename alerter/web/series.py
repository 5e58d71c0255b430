"""One job's use over a period, in few enough points to draw."""

import math
from dataclasses import dataclass, field

import numpy as np

from alerter.core.job import Gpu, Job, Node
from alerter.core.metric import CONTEXT, Metric
from alerter.core.review.use import Use, held_of, use_of
from alerter.core.roster import Floats, Ints
from alerter.core.units import DAY, HOUR
from alerter.core.view import SILENCE, View
from alerter.web.page_job import MOST_SAMPLES, PageJob

PERIODS = {"1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "job": math.inf}
MOST_POINTS = 360


class Series:
    """One metric of one node or GPU."""

    def __init__(self, metric: Metric, node: Node, gpu: Gpu | None, points: int) -> None:
        self.metric, self.node, self.gpu, self.held = metric, node, gpu, held_of(metric, node)
        self.heard = -math.inf  # the end of the latest interval with a sample
        self._sums, self._counts = np.zeros(points), np.zeros(points)
        self._peaks = np.full(points, np.nan)

    def add(self, use: Use, start: float, step: float, since: float, until: float) -> None:
        """Adds the samples from `since` to `until`. The first point begins at `start`."""
        times = use.end - use.interval * np.arange(len(use.values), 0, -1)
        taken = (since <= times) & (times < until) & ~np.isnan(use.values)
        points, values = ((times[taken] - start) // step).astype(np.intp), use.values[taken]
        self._sums += np.bincount(points, values, len(self._sums))
        self._counts += np.bincount(points, minlength=len(self._sums))
        np.fmax.at(self._peaks, points, values)
        self.heard = (times[taken] + use.interval).max(initial=self.heard)

    @property
    def values(self) -> Floats:
        """Each point's peak for memory, else its mean. NaN for a point without any sample."""
        means: Floats = self._sums / np.where(self._counts, self._counts, np.nan)
        return self._peaks if CONTEXT[self.metric.name] == "max" else means

    def merged(self, firsts: Ints) -> Floats:
        """As `values`, for groups of points. `firsts` has the first point of each group."""
        if CONTEXT[self.metric.name] == "max":
            return np.fmax.reduceat(self._peaks, firsts)
        sums, counts = (np.add.reduceat(each, firsts) for each in (self._sums, self._counts))
        means: Floats = sums / np.where(counts, counts, np.nan)
        return means

    @property
    def mean(self) -> float:
        """The mean of all samples."""
        return float(self._sums.sum() / (self._counts.sum() or math.nan))

    @property
    def peak(self) -> float:
        """The highest sample."""
        return float(np.fmax.reduce(self._peaks, initial=np.nan))


@dataclass
class UseOverTime:
    """A job's series, which all have the same points in time."""

    start: float
    step: float
    points: int
    shortened: bool  # the period holds more samples than a page may fetch
    series: list[Series] = field(default_factory=list)
    silent: list[str] = field(default_factory=list)
    obstacles: dict[str, str] = field(default_factory=dict)  # why a metric can have no data
    failure: str = ""

    @property
    def end(self) -> float:
        """The end of the last point."""
        return self.start + self.points * self.step

    @property
    def has_samples(self) -> bool:
        """Whether anything at all was measured."""
        return not all(math.isnan(each.peak) for each in self.series)


def use_over_time(page_job: PageJob, period: float) -> UseOverTime:
    """Fetches the last `period` seconds of the job's final data."""
    job, config, now = page_job.job, page_job.sources, page_job.cycle.at
    interval = max((source.interval for source in config.metrics), default=60)
    lag = max((source.lag for source in config.metrics), default=0)
    end = min(math.ceil(page_job.end / interval), math.floor((now - lag) / interval)) * interval
    wanted = max(min(period, end - job.start // interval * interval), 0)
    length = min(wanted, page_job.affordable)
    step = interval * (math.ceil(length / interval / MOST_POINTS) or 1)
    points = math.ceil(length / step)
    use = UseOverTime(end - points * step, step, points, length < wanted)
    if not points:
        return use

    series: dict[str, list[Series]] = {}
    others = page_job.neighbours(max(use.start, job.start))
    # Every neighbour takes a row of the cache, so a long span with many is fetched in pieces.
    width = sum(max(len(other.nodes), other.gpus) for other in others)
    pieces = math.ceil(math.sqrt(width * length / interval / MOST_SAMPLES)) or 1
    stride = math.ceil(points / pieces) * step
    for since in np.arange(use.start, end, stride).tolist():
        until = min(since + stride, end)
        beside = [it for it in others if it.start < until and (it.end or math.inf) > since]
        observer = page_job.observe(config, beside, until + lag, until + lag - since)
        view = observer.view(None, now)
        slot = view.roster.slots[job.key]
        uses = use_of(view, slot, math.inf)
        for name in dict.fromkeys(part.metric.name for part in uses):
            own = [part for part in uses if part.metric.name == name]
            fresh = [Series(part.metric, part.node, part.gpu, points) for part in own]
            for each, part in zip(series.setdefault(name, fresh), own, strict=True):
                each.add(part, use.start, step, since, until)
        if view.failures:
            use.failure = "; ".join(view.failures.values())
            break
    use.series = [each for name in CONTEXT for each in series.get(name, ())]
    if page_job.ended_job and not use.has_samples:
        use.series = []  # no node was silent: the job is older than the store, or too short
    _explain_gaps(use, job, view, end - SILENCE * interval)
    return use


def _explain_gaps(use: UseOverTime, job: Job, view: View, lately: float) -> None:
    """For series with no sample after `lately`, notes the obstacle, or else the silent node."""
    if use.failure or job.suspended or max(job.start, job.resumed) > lately:
        return
    heard: dict[str, bool] = {}
    for each in use.series:
        name = each.metric.name
        if each.heard <= lately and name not in use.obstacles:
            found = [it.obstacle(name, view.roster.slots[job.key]) for it in view.measuring(name)]
            use.obstacles[name] = found[0] if all(found) else ""
        if each.heard > lately or not use.obstacles[name]:
            heard[each.node.name] = heard.get(each.node.name, False) or each.heard > lately
    use.silent = [node for node, any_sample in heard.items() if not any_sample]
