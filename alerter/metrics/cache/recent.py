"""The latest intervals of one statistic of one metric, for every row.

A window moves by an interval or so in a cycle. So what is known of its middle is remembered for
some cycles, and each of those reads only its two ends. The results are exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from alerter.core.roster import Floats, Ints, Mask, grown

LINES = 32  # the intervals in a chunk: chunk n begins with interval n * LINES
_ENDS = 32  # the most intervals of a window that lie outside its middle
_BAND = 2 * _ENDS + 2  # of the middle's sorted values, those that the ends can make the percentile
_SORTED_CELLS = 2**20  # bounds the copy that sorting needs


@dataclass
class Chunk:
    """The values of `LINES` intervals. Only a row that has a value in them takes up room."""

    column: Ints  # by row. Column 0 is all gaps, and stands for every row that has no other.
    values: Floats  # interval by column

    @classmethod
    def empty(cls, width: int) -> "Chunk":
        """Returns a chunk for so many rows, with no value yet."""
        return cls(np.zeros(width, np.int32), np.full((LINES, 1), np.nan, np.float32))

    def write(self, line: int, block: Floats) -> None:
        """Stores a block from that line on. Where the block has a gap, the old value stays."""
        present = block == block
        column = self.column[: block.shape[1]]
        if len(new := np.flatnonzero(present.any(axis=0) & (column == 0))):
            taken = self.values.shape[1]
            column[new] = np.arange(taken, taken + len(new))
            self.values = grown(self.values, taken + len(new), np.nan)
        for target, values, mask in zip(self.values[line:], block, present, strict=False):
            target[column[mask]] = values[mask]

    def clear(self, rows: Ints, width: int) -> None:
        """Forgets these rows' values, and makes room for `width` rows."""
        self.column = grown(self.column, width, 0)
        self.column[rows] = 0
        # Freeing columns takes a copy, so it waits until a tenth of them are unused.
        if np.count_nonzero(self.column) + 1 < 0.9 * self.values.shape[1]:
            used = np.flatnonzero(self.column)
            self.values = self.values.take(np.append(0, self.column[used]), axis=1)
            self.column[used] = np.arange(1, len(used) + 1)


@dataclass(frozen=True)
class _Middle:
    first: int
    last: int
    counts: Ints  # by row, as is the next
    values: Floats  # the statistic, or for a percentile the `_BAND` sorted values around it


class RecentValues:
    """The last `depth` intervals of one statistic, in chunks."""

    def __init__(self, stat: str, depth: int) -> None:
        self.stat, self.depth, self.width = stat, depth, 0
        self.chunks: dict[int, Chunk] = {}
        self._middles: dict[tuple[int, float | None], _Middle] = {}  # by length and percentile

    def clear(self, rows: Ints, width: int) -> None:
        """Forgets these rows' values, and makes room for `width` rows."""
        if width > self.width:
            self.width = width
            self._middles.clear()
        for chunk in self.chunks.values():
            chunk.clear(rows, self.width)
        for middle in self._middles.values():
            middle.counts[rows], middle.values[rows] = 0, np.nan

    def write(self, first: int, block: Floats, due: Ints, end: int) -> None:
        """Stores each row's intervals from its `due` on, and drops those too old for `end`."""
        oldest = end - self.depth
        for number in [number for number in self.chunks if number < oldest // LINES]:
            del self.chunks[number]
        for number, start, stop in _pieces(max(first, oldest), first + len(block)):
            wanted = np.arange(start, stop)[:, None] >= due[: block.shape[1]]
            if number not in self.chunks:
                self.chunks[number] = Chunk.empty(self.width)
            lines = np.where(wanted, block[start - first : stop - first], np.float32("nan"))
            self.chunks[number].write(start % LINES, lines)
        self._middles = {key: it for key, it in self._middles.items() if it.last <= first}

    def lines(self, first: int, last: int, rows: Ints | list[int] | None = None) -> Floats:
        """Returns those intervals' values, by interval and row. A gap is NaN."""
        lines = np.full((last - first, self.width if rows is None else len(rows)), np.nan, "f")
        for start, values, column in self._kept(first, last):
            chosen = column if rows is None else column[rows]
            lines[start - first : start - first + len(values)] = values.take(chosen, axis=1)
        return lines

    def heard(self, first: int, last: int) -> Mask:
        """By row: whether one of those intervals has a value."""
        heard = np.zeros(self.width, bool)
        for _, lines, column in self._kept(first, last):
            heard |= np.logical_or.reduce(lines == lines).take(column)
        return heard

    def _kept(self, first: int, last: int) -> Iterator[tuple[int, Floats, Ints]]:
        for number, start, stop in _pieces(first, last):
            if chunk := self.chunks.get(number):
                yield start, chunk.values[start % LINES :][: stop - start], chunk.column

    def statistic(self, first: int, last: int) -> tuple[Ints, Floats]:
        """By row: how many intervals have a value, and the statistic over them."""
        middle = self._middle(first, last, None)
        counts, values = middle.counts.copy(), middle.values.copy()
        self._add(first, middle.first, counts, values)
        self._add(middle.last, last, counts, values)
        if self.stat == "mean":
            values /= np.where(counts, counts, np.nan)
        return counts, values

    def _add(self, first: int, last: int, counts: Ints, values: Floats) -> None:
        for _, lines, column in self._kept(first, last):
            counts += np.add.reduce((lines == lines).view(np.uint8), 0, np.uint8).take(column)
            if self.stat == "mean":
                # No valid reading is negative, so this turns only the gaps into zeros.
                np.fmax(values, 0, out=values)
                values += np.add.reduce(np.fmax(lines, 0), 0, np.float64).take(column)
            else:
                extreme = np.fmax if self.stat == "max" else np.fmin
                extreme(values, extreme.reduce(lines).take(column), out=values)

    def percentile(self, first: int, last: int, percent: float) -> tuple[Ints, Floats]:
        """By row: how many intervals have a value, and that percentile of them."""
        middle = self._middle(first, last, percent)
        ends = np.concatenate((self.lines(first, middle.first), self.lines(middle.last, last)))
        counts = middle.counts + (ends == ends).sum(axis=0)
        ordered = np.concatenate((middle.values, ends.T), axis=1)
        ordered.sort(axis=1)  # gaps go last
        rank = np.maximum(counts - 1, 0) * percent / 100
        skipped = _below_band(middle.counts, middle.last - middle.first, percent)
        below, above = (
            ordered[np.arange(self.width), side(rank).astype(np.intp) - skipped]
            for side in (np.floor, np.ceil)
        )
        return counts, below + (above - below) * (rank % 1)

    def _middle(self, first: int, last: int, percent: float | None) -> _Middle:
        key = last - first, percent
        known = self._middles.get(key)
        if known and first <= known.first and known.last <= last:
            return known
        start = min(first + _ENDS, last)
        counts = np.zeros(self.width, np.int32)
        if percent is None:
            values: Floats = np.full(self.width, np.nan)
            self._add(start, last, counts, values)
        else:
            values = np.empty((self.width, min(_BAND, last - start)), np.float32)
            step = max(_SORTED_CELLS // (last - first), 1)
            for rows in np.split(np.arange(self.width), range(step, self.width, step)):
                ordered = np.ascontiguousarray(self.lines(start, last, rows).T)
                ordered.sort(axis=1)
                counts[rows] = (ordered == ordered).sum(axis=1)
                skipped = _below_band(counts[rows], last - start, percent)
                band = skipped[:, None] + np.arange(values.shape[1])
                values[rows] = np.take_along_axis(ordered, band, axis=1)
        self._middles[key] = _Middle(start, last, counts, values)
        return self._middles[key]


def _pieces(first: int, last: int) -> Iterator[tuple[int, int, int]]:
    """Each chunk's number, with the first and last of those intervals that lie in it."""
    while first < last:
        number = first // LINES
        stop = min((number + 1) * LINES, last)
        yield number, first, stop
        first = stop


def _below_band(counts: Ints, length: int, percent: float) -> Ints:
    """How many of a middle's lowest values stay below the percentile, whatever the ends hold."""
    lowest = ((counts - 1) * percent / 100).astype(np.intp) - _ENDS
    skipped: Ints = np.maximum(np.minimum(lowest, length - _BAND), 0)
    return skipped
