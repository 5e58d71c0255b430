"""One job's use over a period, in few enough points to draw."""

import math
from dataclasses import dataclass, field

import numpy as np

from alerter.core.job import Gpu, Job, Node
from alerter.core.metric import CONTEXT, Metric
from alerter.core.roster import Floats
from alerter.core.units import DAY, HOUR
from alerter.core.use import Use, held_of, use_of
from alerter.core.view import SILENCE, View
from alerter.web.subject import MOST_SAMPLES, Subject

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
        times = use.end - use.interval * np.arange(len(use.values), 0, -1)
        taken = (since <= times) & (times < until) & ~np.isnan(use.values)
        points, values = ((times[taken] - start) // step).astype(np.intp), use.values[taken]
        self._sums += np.bincount(points, values, len(self._sums))
        self._counts += np.bincount(points, minlength=len(self._sums))
        np.fmax.at(self._peaks, points, values)
        self.heard = (times[taken] + use.interval).max(initial=self.heard)

    @property
    def values(self) -> Floats:
        """NaN for a point without any sample."""
        means: Floats = self._sums / np.where(self._counts, self._counts, np.nan)
        return self._peaks if CONTEXT[self.metric.name] == "max" else means

    @property
    def mean(self) -> float:
        return float(self._sums.sum() / (self._counts.sum() or math.nan))

    @property
    def peak(self) -> float:
        return float(np.fmax.reduce(self._peaks, initial=np.nan))


@dataclass
class Course:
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
        return self.start + self.points * self.step


def course_of(subject: Subject, period: float) -> Course:
    job, config, now = subject.job, subject.sources, subject.snapshot.at
    interval = max((source.interval for source in config.metrics), default=60)
    lag = max((source.lag for source in config.metrics), default=0)
    end = min(math.ceil(subject.end / interval), math.floor((now - lag) / interval)) * interval
    wanted = max(min(period, end - job.start // interval * interval), 0)
    length = min(wanted, subject.affordable)
    step = interval * (math.ceil(length / interval / MOST_POINTS) or 1)
    points = math.ceil(length / step)
    course = Course(end - points * step, step, points, length < wanted)
    if not points:
        return course

    series: dict[str, list[Series]] = {}
    others = subject.neighbours(max(course.start, job.start))
    # Every neighbour takes a row of the cache, so a long span with many is fetched in pieces.
    width = sum(max(len(other.nodes), other.gpus) for other in others)
    pieces = math.ceil(math.sqrt(width * length / interval / MOST_SAMPLES)) or 1
    stride = math.ceil(points / pieces) * step
    for since in np.arange(course.start, end, stride).tolist():
        until = min(since + stride, end)
        beside = [it for it in others if it.start < until and (it.end or math.inf) > since]
        observer = subject.observe(config, beside, until + lag, until + lag - since)
        view = observer.view(None, now)
        slot = view.roster.slots[job.key]
        uses = use_of(view, slot, math.inf)
        for name in dict.fromkeys(use.metric.name for use in uses):
            own = [use for use in uses if use.metric.name == name]
            fresh = [Series(use.metric, use.node, use.gpu, points) for use in own]
            for each, use in zip(series.setdefault(name, fresh), own, strict=True):
                each.add(use, course.start, step, since, until)
        if view.failures:
            course.failure = "; ".join(view.failures.values())
            break
    course.series = [each for name in CONTEXT for each in series.get(name, ())]
    if subject.summary and all(math.isnan(each.peak) for each in course.series):
        course.series = []  # no node was silent: the job is older than the store, or too short
    _explain_gaps(course, job, view, end - SILENCE * interval)
    return course


def _explain_gaps(course: Course, job: Job, view: View, lately: float) -> None:
    if course.failure or job.suspended or max(job.start, job.resumed) > lately:
        return
    heard: dict[str, bool] = {}
    for each in course.series:
        name = each.metric.name
        if each.heard <= lately and name not in course.obstacles:
            found = [it.obstacle(name, view.roster.slots[job.key]) for it in view.measuring(name)]
            course.obstacles[name] = found[0] if all(found) else ""
        if each.heard > lately or not course.obstacles[name]:
            heard[each.node.name] = heard.get(each.node.name, False) or each.heard > lately
    course.silent = [node for node, any_sample in heard.items() if not any_sample]
