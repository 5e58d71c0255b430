"""A job's measured use, node by node and GPU by GPU, for people to look at."""

from dataclasses import dataclass

import numpy as np

from alerter.core.evidence import mean_of, peak_of
from alerter.core.job import Gpu, Node
from alerter.core.metric import CONTEXT, METRICS, Metric
from alerter.core.roster import Floats
from alerter.core.view import View


@dataclass(frozen=True)
class Use:
    metric: Metric
    node: Node
    gpu: Gpu | None
    values: Floats  # one for each interval, oldest first; NaN where nothing was measured
    interval: float
    end: float

    @property
    def held(self) -> float | None:
        """What full use would read."""
        amounts = {"cpu.cores": self.node.cores, "mem.used": self.node.mem, "gpu.util": 100}
        return amounts.get(self.metric.name) or None

    @property
    def mean(self) -> float:
        return float(mean_of(self.values))

    @property
    def peak(self) -> float:
        return float(peak_of(self.values))


def use_of(view: View, slot: int, window: float) -> list[Use]:
    """Each metric from the source that has most of it."""
    roster, found = view.roster, []
    for name, stat in CONTEXT.items():
        parts = roster.parts(slot, METRICS[name].per)
        rows = [row for row, _, _ in parts]
        offers = [
            (usage, usage.series(name, rows, min(window, usage.until - roster[slot].start), stat))
            for usage in view.measuring(name)
            if not usage.error
        ]
        if rows and offers:
            usage, series = max(offers, key=lambda offer: float(np.mean(~np.isnan(offer[1]))))
            found += [
                Use(METRICS[name], node, gpu, series[:, column], usage.interval, usage.until)
                for column, (_, node, gpu) in enumerate(parts)
            ]
    return found


def current(view: View, name: str) -> Floats:
    """By slot: the latest figure for each job as a whole, or NaN unless all its parts have one."""
    metric, roster = METRICS[name], view.roster
    rows, figures = roster.rows[metric.per], np.full(len(roster), np.nan)
    parts = np.bincount(rows.slot, minlength=len(roster))
    for usage in view.measuring(name):
        if not usage.error:
            total: Floats = np.bincount(rows.slot, usage.read(name, "last", 0).value, len(roster))
            total = total / np.where(parts, 1 if metric.adds_up else parts, np.nan)
            figures = np.fmax(figures, total)
    return figures
