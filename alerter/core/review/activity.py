"""When each GPU or node of a job worked, over its whole run."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alerter.core.metric import Per
from alerter.core.review.arrays import mean_of
from alerter.core.review.doubts import WORKED, false_zeros
from alerter.core.review.whole_run import WholeRun
from alerter.core.roster import Floats, Mask
from alerter.core.units import MINUTE
from alerter.core.view import SILENCE

START_UP = 5 * MINUTE  # a program loads its libraries and opens its GPUs, which is not yet work
_LONGEST_GAP = 15 * MINUTE  # of data, across which a part still counts as idle
_JUST_NOW = 5 * MINUTE
_START_UP_USE = 10  # percent of a GPU


@dataclass(frozen=True)
class Activity:
    """The job's GPUs, or the CPUs of its nodes. The arrays are interval by part."""

    ends: Floats  # when each interval ends
    interval: float
    level: Floats  # percent of a GPU, or cores; NaN for a gap
    worked: Mask
    starting_up: Mask  # the work that is only the program's start
    held_from: Floats  # by part: when the job got it
    doubted: Mask  # the use read 0 while another signal showed work; `level` has a gap there

    @classmethod
    def of(cls, run: WholeRun, per: Per) -> "Activity | None":
        """From the source that is believed, or None where no source has a sample."""
        job, metric = run.job, "gpu.util" if per == "gpu" else "cpu.cores"
        if (source := run.source_of(metric)) is None:
            return None
        series, interval = source.metrics[metric], source.interval
        # Samples from the time that the job was suspended say nothing about it.
        first = max(series.first, job.resumed // interval + 1 if job.resumed else 0)
        level = series.lines(int(first), source.end)
        if not len(level) or series.pooled.any():
            return None
        ends = (np.arange(first, source.end) + 1) * interval
        nodes = [node for node in job.nodes for _ in (node.gpus if per == "gpu" else [node])]
        held_from = np.array([node.since or job.start for node in nodes], float)
        early = ends[:, None] - interval < held_from + START_UP
        if per == "gpu":
            peaks = series.lines(int(first), source.end, "max")
            # Such a time is neither work nor idleness, and no idle time reaches back across it.
            doubted = false_zeros(run, source, ends - interval / 2)
            level[doubted] = np.nan
            starting_up = early & (peaks < _START_UP_USE)
            return cls(ends, interval, level, peaks >= WORKED, starting_up, held_from, doubted)
        # The system's own processes keep a large node slightly busy.
        least = np.clip([node.cores / 100 for node in nodes], 0.2, 0.5)
        return cls(ends, interval, level, level >= least, early, held_from, np.zeros_like(early))

    @property
    def until(self) -> float:
        """The end of the data."""
        return float(self.ends[-1])

    @cached_property
    def measured(self) -> Mask:
        """Whether each interval has a sample."""
        return ~np.isnan(self.level)

    @cached_property
    def last_work(self) -> Floats:
        """By part: the end of the last interval in which it worked, or minus infinity."""
        last: Floats = np.where(self.worked, self.ends[:, None], -np.inf).max(axis=0)
        return last

    @property
    def first_work(self) -> float:
        """When the first interval began in which any part worked, or infinity."""
        return float(self.ends[self.worked.any(axis=1)].min(initial=np.inf)) - self.interval

    @property
    def seen_from_the_start(self) -> bool:
        """Whether every part has a sample from the first minutes for which the job held it."""
        early = self.ends[:, None] - self.interval < self.held_from + START_UP
        return bool((self.measured & early).any(axis=0).all())

    @property
    def just_now(self) -> float:
        """The seconds before the end of the data of which a mail may speak as the present."""
        return max(_JUST_NOW, SILENCE * self.interval)

    @cached_property
    def seen_since(self) -> Floats:
        """By part: since when it has been measured with no long gap. Infinite if it is silent."""
        since = np.full(self.level.shape[1], np.inf)
        longest = max(_LONGEST_GAP, SILENCE * self.interval)
        for part in np.flatnonzero(self.measured[-SILENCE:].any(axis=0)):
            ends = self.ends[self.measured[:, part]]
            after_gaps = ends[1:][np.diff(ends) - self.interval > longest]
            since[part] = (after_gaps[-1] if len(after_gaps) else ends[0]) - self.interval
        since = np.where(since < self.held_from + SILENCE * self.interval, self.held_from, since)
        last_doubt = np.where(self.doubted, self.ends[:, None], -np.inf).max(axis=0)
        return np.where(last_doubt > since, last_doubt, since)

    @property
    def quiet_since(self) -> Floats:
        """By part: since when it is known to have done no work."""
        since: Floats = np.maximum(self.last_work, self.seen_since)
        return since

    @property
    def seen_whole(self) -> Mask:
        """By part: it has been measured for as long as the job has held it."""
        return self.seen_since <= self.held_from

    @cached_property
    def has_worked(self) -> Mask:
        """By part: it has done more than start up."""
        return np.array((self.worked & ~self.starting_up).any(axis=0))

    @property
    def never_worked(self) -> Mask:
        """By part: it is known to have done nothing but start up."""
        return self.seen_whole & ~self.has_worked

    def quiet_for(self, seconds: float) -> Mask:
        """By part: it is known to have done no work for so long."""
        return self.quiet_since <= np.maximum(self.until - seconds, self.held_from)

    def worked_within(self, seconds: float) -> Mask:
        """By part: it has worked in the last so many seconds."""
        return self.last_work > self.until - seconds

    def mean_within(self, seconds: float) -> Floats:
        """By part: its mean level in the last so many seconds, or NaN."""
        return mean_of(self.level[self.ends > self.until - seconds])

    def pauses(self, parts: Mask, least: float) -> list[tuple[float, float]]:
        """The start and end of each time of at least that length between two times of work."""
        busy = np.flatnonzero((self.worked & ~self.starting_up)[:, parts].any(axis=1))
        measured = np.cumsum(self.measured[:, parts].all(axis=1))
        lengths = np.diff(busy) - 1
        seen: Floats = measured[busy[1:] - 1] - measured[busy[:-1]]
        real = (lengths * self.interval >= least) & (seen >= 0.8 * lengths)
        return [
            (float(self.ends[before]), float(self.ends[after - 1]))
            for before, after in zip(busy[:-1][real], busy[1:][real], strict=True)
        ]
