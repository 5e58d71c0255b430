"""All that is kept of one metric from one source: recent values, and totals for each job."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from alerter.core.condition import WHOLE_JOB
from alerter.core.roster import Floats, Ints, Mask, grown
from alerter.core.view import SILENCE, Reading
from alerter.metrics.cache.needs import Need, kept_as
from alerter.metrics.cache.recent import RecentValues
from alerter.metrics.cache.samples import Block
from alerter.metrics.cache.silences import Silence, Silences

NEVER = 2**62
# By row. `due` is the next interval for the windows, and `counted` the next for the totals.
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
    """The recent values of one metric, and its totals since each job's start."""

    def __init__(self, need: Need) -> None:
        self.whole = need.whole
        self.recents = {stat: RecentValues(stat, depth) for stat, depth in need.depths.items()}
        self.depth = max(need.depths.values())
        self.silences = Silences()
        self.stats = {"mean", "max", *need.depths}
        self.by_row: dict[str, NDArray[Any]] = {
            name: np.full(0, fresh) for name, fresh in _FRESH.items()
        }

    def admit(self, rows: Ints, began: Ints, width: int, end: int) -> None:
        """Empties rows for new owners, which started in these intervals. A free row has NEVER."""
        for recent in self.recents.values():
            recent.clear(rows, width)
        self.silences.clear(rows, width)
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
        """Stores a block that begins at the interval `first`. Each row takes what it lacks."""
        length, width = block["mean"].shape
        for stat, recent in self.recents.items():
            recent.write(first, block[stat], self.by_row["due"], end)
        last, due, counted = first + length, self.by_row["due"], self.by_row["counted"]
        due, counted = due[:width], counted[:width]
        self._count(first, block, np.arange(first, last)[:, None] >= np.maximum(counted, due))
        np.maximum(counted, last, out=counted, where=due < last)
        np.maximum(due, last, out=due)

    def note_silence(self, first: int, heard: Mask, end: int) -> None:
        """Remembers in which intervals the source had no sample. Call it before `add`."""
        self.silences.note(first, heard, self.by_row["due"], self.by_row["counted"], end)

    def add_again(self, silence: Silence, first: int, block: Block, end: int) -> None:
        """Stores what the source now has for a span in which it was silent."""
        length, width = block["mean"].shape
        for stat, recent in self.recents.items():
            recent.write(first, block[stat], self.by_row["began"], end)
        self._count(first, block, silence.lacking(first, first + length, width))

    def _count(self, first: int, block: Block, lacking: Mask) -> None:
        """Adds to the totals those of the block's values that they lack."""
        means = block["mean"]
        own = {name: values[: means.shape[1]] for name, values in self.by_row.items()}
        fresh = lacking & (means == means)
        counts = fresh.sum(axis=0)
        own["count"] += counts
        own["sum"] += means.sum(axis=0, dtype=np.float64, where=fresh)
        for stat, extreme in ("max", np.fmax), ("min", np.fmin):
            if stat in block:
                found = extreme.reduce(block[stat], axis=0, initial=np.nan, where=fresh)
                extreme(own[stat], found, out=own[stat])
        new = np.flatnonzero((own["first"] > first) & (counts > 0))
        own["first"][new] = np.minimum(own["first"][new], first + fresh[:, new].argmax(axis=0))

    def read(self, stat: str, length: float, end: int) -> Reading:
        """Returns a statistic over the `length` intervals before `end`, for every row."""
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
        """Returns these rows' latest values, by interval and row.

        They are those of `stat` if enough of them are kept, and else those that reach furthest.
        """
        recent = self.recents.get(kept_as(stat))
        if recent is None or recent.depth < min(length, self.depth):
            recent = max(self.recents.values(), key=lambda each: each.depth)
        return recent.lines(end - min(length, recent.depth), end, rows)
