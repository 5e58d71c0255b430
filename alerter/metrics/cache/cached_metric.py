"""All that is kept of one metric from one source: its rings, and totals since each job's start."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from alerter.core.condition import WHOLE_JOB
from alerter.core.roster import Floats, Ints, grown
from alerter.core.view import SILENCE, Reading
from alerter.metrics.cache.needs import Need, kept_as
from alerter.metrics.cache.recent import RecentValues
from alerter.metrics.cache.samples import Block

NEVER = 2**62
# By row. `due` is the next interval for the rings, and `counted` the next for the totals.
_FRESH: dict[str, Any] = {
    "due": NEVER,
    "counted": 0,
    "began": NEVER,  # the interval in which the job started
    "first": NEVER,  # the first with a sample
    "count": 0.0,
    "sum": 0.0,
    "max": np.nan,
    "min": np.nan,
    "pooled": False,
}


class CachedMetric:
    def __init__(self, need: Need) -> None:
        self.whole = need.whole
        self.recents = {stat: RecentValues(stat, depth) for stat, depth in need.depths.items()}
        self.depth = max(need.depths.values())
        self.stats = {"mean", "max", *need.depths}
        self.by_row: dict[str, NDArray[Any]] = {
            name: np.full(0, fresh) for name, fresh in _FRESH.items()
        }

    def admit(self, rows: Ints, began: Ints, width: int, end: int) -> None:
        """These rows have new owners, which started in these intervals. Free rows never do."""
        for recent in self.recents.values():
            recent.clear(rows, width)
        for name, fresh in _FRESH.items():
            self.by_row[name] = grown(self.by_row[name], width, fresh)
            self.by_row[name][rows] = fresh
        self.by_row["began"][rows] = began
        self.by_row["due"][rows] = began if self.whole else np.maximum(began, end - self.depth)

    def due(self, earliest: int) -> int:
        """The oldest interval that some row lacks. What lies before `earliest` is given up."""
        np.maximum(self.by_row["due"], earliest, out=self.by_row["due"])
        return int(self.by_row["due"].min(initial=NEVER))

    def add(self, first: int, block: Block, end: int) -> None:
        means, by_row = block["mean"], self.by_row
        for stat, recent in self.recents.items():
            recent.write(first, block[stat], by_row["due"], end)
        last, own = first + len(means), {name: it[: means.shape[1]] for name, it in by_row.items()}
        fresh = np.arange(first, last)[:, None] >= np.maximum(own["counted"], own["due"])
        fresh &= means == means
        counts = fresh.sum(axis=0)
        own["count"] += counts
        own["sum"] += means.sum(axis=0, dtype=np.float64, where=fresh)
        for stat, extreme in ("max", np.fmax), ("min", np.fmin):
            if stat in block:
                found = extreme.reduce(block[stat], axis=0, initial=np.nan, where=fresh)
                extreme(own[stat], found, out=own[stat])
        new = np.flatnonzero((own["first"] == NEVER) & (counts > 0))
        own["first"][new] = first + fresh[:, new].argmax(axis=0)
        np.maximum(own["counted"], last, out=own["counted"], where=own["due"] < last)
        np.maximum(own["due"], last, out=own["due"])

    def read(self, stat: str, length: float, end: int) -> Reading:
        """`length` is in intervals."""
        by_row, recent = self.by_row, self.recents["mean"]
        since = end - int(min(SILENCE, length or SILENCE))
        alive = recent.heard(since, end)
        expected: Floats = np.full(len(alive), length or 1.0)
        if stat == "last":
            samples, (value, *later) = alive * 1.0, recent.lines(since, end)
            for line in later:
                np.copyto(value, line, where=line == line)
        elif length == WHOLE_JOB:
            samples, expected = by_row["count"], np.maximum(end - by_row["began"], 1.0)
            value = by_row["sum"] / np.where(samples, samples, np.nan)
            value = value if stat == "mean" else by_row[stat]
            alive &= by_row["first"] - by_row["began"] < SILENCE
        elif stat.startswith("p"):
            samples, value = recent.percentile(end - int(length), end, int(stat[1:]))
        else:
            samples, value = self.recents[stat].statistic(end - int(length), end)
        return Reading(value, samples, expected, alive, by_row["pooled"])

    def series(self, rows: Ints | list[int], length: int, stat: str, end: int) -> Floats:
        """From the ring of that statistic if it is deep enough, else from the deepest."""
        recent = self.recents.get(kept_as(stat))
        if recent is None or recent.depth < min(length, self.depth):
            recent = max(self.recents.values(), key=lambda each: each.depth)
        return recent.lines(end - min(length, recent.depth), end, rows)
