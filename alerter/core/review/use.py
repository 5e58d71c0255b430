"""A job's measured use, node by node and GPU by GPU, for people to look at."""

from dataclasses import dataclass

import numpy as np

from alerter.core.job import Gpu, Node
from alerter.core.metric import CONTEXT, METRICS, Metric
from alerter.core.review.arrays import mean_of, peak_of
from alerter.core.roster import Floats, Roster
from alerter.core.sources import Seen, believed, believed_figures
from alerter.core.view import View

GAUGES = ("cpu.cores", "mem.used", "gpu.util")  # what a glance at a job shows


def held_of(metric: Metric, node: Node) -> float | None:
    """What full use would read."""
    return {"cpu.cores": node.cores, "mem.used": node.mem, "gpu.util": 100}.get(metric.name) or None


@dataclass(frozen=True)
class Use:
    """One metric on one node or GPU of a job, over time."""

    metric: Metric
    node: Node
    gpu: Gpu | None
    values: Floats  # one for each interval, oldest first; NaN where nothing was measured
    interval: float
    end: float

    @property
    def held(self) -> float | None:
        """What full use would read."""
        return held_of(self.metric, self.node)

    @property
    def mean(self) -> float:
        """The mean of what was measured."""
        return float(mean_of(self.values))

    @property
    def peak(self) -> float:
        """The highest value that was measured."""
        return float(peak_of(self.values))


def use_of(view: View, slot: int, window: float) -> list[Use]:
    """The job's use over the last `window` seconds: one entry for each metric and part."""
    roster, found = view.roster, []
    for name, stat in CONTEXT.items():
        parts = roster.parts(slot, METRICS[name].per)
        rows = [row for row, _, _ in parts]
        offers = [
            (usage, usage.series(name, rows, min(window, usage.until - roster[slot].start), stat))
            for usage in view.measuring(name)
            if not usage.error
        ]
        if rows and (best := believed(offers, lambda it: Seen.in_series(it[1], it[0].interval))):
            usage, series = best
            found += [
                Use(METRICS[name], node, gpu, series[:, column], usage.interval, usage.until)
                for column, (_, node, gpu) in enumerate(parts)
            ]
    return found


def latest(view: View, name: str) -> Floats:
    """By row: the latest figure of that metric, or NaN."""
    nothing = np.full(len(view.roster.rows[METRICS[name].per]), np.nan)
    working = (usage for usage in view.measuring(name) if not usage.error)
    return believed_figures([nothing, *(usage.read(name, "last", 0).value for usage in working)])


def by_job(roster: Roster, metric: Metric, by_row: Floats) -> Floats:
    """By slot: the figure for each job as a whole, or NaN unless all its parts have one."""
    owner = roster.rows[metric.per].slot
    parts = np.bincount(owner, minlength=len(roster))
    whole: Floats = np.bincount(owner, by_row, len(roster)) / np.where(
        parts, 1 if metric.adds_up else parts, np.nan
    )
    return whole


def current(view: View, name: str) -> Floats:
    """By slot: each job's latest figure of that metric, or NaN."""
    return by_job(view.roster, METRICS[name], latest(view, name))
