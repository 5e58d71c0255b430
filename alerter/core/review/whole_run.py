"""One job's whole run, fetched anew: all that the review knows of it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from alerter.core.condition import WHOLE_JOB
from alerter.core.job import Job
from alerter.core.metric import per_of
from alerter.core.queue import Demands
from alerter.core.review.arrays import peak_of, statistic
from alerter.core.roster import Floats, Ints, Mask, Roster, grown
from alerter.core.sources import Seen, believed
from alerter.core.view import SILENCE, Reading, View


@dataclass(frozen=True)
class PartSeries:
    """One metric from one source, on each of the job's nodes or GPUs. A gap is NaN."""

    first: int  # the number of its first interval, counted from the epoch
    interval: float
    stats: Mapping[str, Floats]  # by mean, max and min: interval by part
    pooled: Mask  # by part: it has the average of its node's GPUs
    misses_shared_memory: Mask  # by part

    def lines(self, first: int, last: int, stat: str = "mean") -> Floats:
        """Those intervals, by part. What was not fetched is a gap."""
        values = self.stats[stat if stat in self.stats else "mean"]
        found = np.full((max(last - first, 0), values.shape[1]), np.nan, np.float32)
        start, stop = max(first, self.first), min(last, self.first + len(values))
        if start < stop:
            found[start - first : stop - first] = values[start - self.first : stop - self.first]
        return found

    def between(self, since: float, until: float, stat: str = "mean") -> Floats:
        """All intervals that hold some of that time."""
        return self.lines(int(since // self.interval), math.ceil(until / self.interval), stat)

    def at(self, times: Floats) -> Floats:
        """The means of the intervals that hold these times, which are in rising order."""
        numbers = (times // self.interval).astype(np.intp)
        means: Floats = self.lines(numbers[0], numbers[-1] + 1)[numbers - numbers[0]]
        return means

    def without(self, parts: Mask) -> "PartSeries":
        """The same, as if these parts had not been measured."""
        stats = {stat: np.where(parts, np.float32("nan"), it) for stat, it in self.stats.items()}
        return replace(self, stats=stats)


@dataclass(frozen=True)
class CardSeries:
    """Raw samples of one GPU's use, whoever holds it."""

    host: str  # the scheduler's name, shortened
    card: int | str  # the collector's number for it, or its label where that is no number
    job: str  # the id that the series is labelled with, if any
    times: Floats
    values: Floats


@dataclass(frozen=True)
class SourceRun:
    """What one source has of the run. It is a `Usage` whose rows are the job's parts."""

    name: str
    interval: float
    lag: float
    end: int  # the first interval that is not final; the series go on to the present
    began: int  # the interval in which the job started
    metrics: Mapping[str, PartSeries]
    cards: list[CardSeries] = field(default_factory=list)  # of its nodes, lately and before it
    sharers_cores: Mapping[str, PartSeries] = field(default_factory=dict)  # by the sharer's key
    widths: Mapping[str, int] = field(default_factory=dict)  # the roster's rows, by node and gpu
    error: str = ""
    node_wide: bool = False

    @property
    def until(self) -> float:
        return self.end * self.interval

    def has(self, metric: str) -> bool:
        return metric in self.metrics

    def read(self, metric: str, stat: str, window: float) -> Reading:
        series = self.metrics[metric]
        length = self._length(window) if window else SILENCE
        values = series.lines(self.end - length, self.end, stat)
        present = values == values
        alive, samples = present[-SILENCE:].any(axis=0), present.sum(axis=0)
        if stat == "last":
            newest = len(values) - 1 - present[::-1].argmax(axis=0)
            value, samples, length = values[newest, np.arange(len(newest))], alive, 1
        else:
            value = statistic(values, stat)
        if window == WHOLE_JOB:
            alive &= present[:SILENCE].any(axis=0)
        width = self.widths[per_of(metric)]
        return Reading(
            grown(value, width, np.nan),
            grown(samples * 1.0, width, 0),
            np.full(width, float(length)),
            grown(alive, width, False),
            grown(series.pooled, width, False),
        )

    def series(self, metric: str, rows: Ints | list[int], window: float, stat: str) -> Floats:
        return self.metrics[metric].lines(self.end - self._length(window), self.end, stat)[:, rows]

    def obstacle(self, metric: str, slot: int) -> str:
        return ""

    def _length(self, window: float) -> int:
        if window == WHOLE_JOB:
            return max(self.end - self.began, 1)
        return max(math.ceil(window / self.interval - 1e-9), 1)


@dataclass(frozen=True)
class WholeRun:
    """A job, what each source has measured of it up to `at`, and who else was on its nodes."""

    job: Job
    at: float
    since: float  # from when it was fetched: its start, unless it is too large for that
    sources: list[SourceRun]
    neighbours: list[Job] = field(default_factory=list)
    demands: Demands | None = None

    @cached_property
    def roster(self) -> Roster:
        """A roster of this job alone. Its rows are the parts of each series, in order."""
        roster = Roster()
        roster.put(self.job)
        return roster

    @property
    def slot(self) -> int:
        """The job's slot in that roster."""
        return self.roster.slots[self.job.key]

    @property
    def lag(self) -> float:
        """The longest time by which a source's final data is older than `at`."""
        return max((self.at - source.until for source in self.sources), default=0)

    def view(self, to_the_present: bool = False) -> View:
        """The run as rules read it: its final data, or also the samples that are newer."""
        widths: dict[str, int] = {per: len(rows) for per, rows in self.roster.rows.items()}
        sources = [replace(source, widths=widths) for source in self.sources]
        if to_the_present:
            sources = [replace(it, end=math.ceil(self.at / it.interval), lag=0) for it in sources]
        return View(self.roster, sources, demands=self.demands, partial=True)

    def source_of(self, metric: str) -> SourceRun | None:
        """The source that is believed on this metric, if any has a sample of it."""

        def seen(source: SourceRun) -> Seen:
            return Seen.in_series(source.metrics[metric].stats["mean"], source.interval)

        best = believed((source for source in self.sources if source.has(metric)), seen)
        return best if best and seen(best).measured else None

    def series_of(self, metric: str) -> PartSeries | None:
        """That source's series."""
        source = self.source_of(metric)
        return source.metrics[metric] if source else None

    def without(self, metrics: Collection[str], parts: Mask) -> "WholeRun":
        """The same run, as if these metrics had not been measured on these parts."""

        def kept(source: SourceRun) -> dict[str, PartSeries]:
            every = source.metrics.items()
            return {name: it.without(parts) if name in metrics else it for name, it in every}

        return replace(self, sources=[replace(it, metrics=kept(it)) for it in self.sources])

    def only_measured_since(self, time: float) -> "WholeRun":
        """The same run, without each part that has no sample from the interval of that time on."""

        def kept(source: SourceRun) -> dict[str, PartSeries]:
            first = math.ceil(time / source.interval) - 1
            last = math.ceil(self.at / source.interval)
            every = source.metrics.items()
            return {
                name: it.without(np.isnan(peak_of(it.lines(first, last)))) for name, it in every
            }

        return replace(self, sources=[replace(it, metrics=kept(it)) for it in self.sources])
