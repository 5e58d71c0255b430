"""The latest intervals of one statistic of one metric, for every row."""

import numpy as np

from alerter.core.roster import Floats, Ints, grown

_STRETCH = 32  # intervals whose summary is remembered, so that a long window is cheap


class Ring:
    def __init__(self, stat: str, depth: int) -> None:
        self.stat, self.depth = stat, depth
        self.values: Floats = np.zeros((depth, 0), np.float32)  # interval n lies at n % depth
        self._stretches: dict[int, tuple[Floats, Floats]] = {}

    def clear(self, rows: Ints, width: int) -> None:
        if width > self.values.shape[1]:
            self.values = grown(self.values, width, np.nan)
            self._stretches.clear()
        self.values[:, rows] = np.nan
        for counts, summary in self._stretches.values():
            counts[rows], summary[rows] = 0, 0 if self.stat == "mean" else np.nan

    def write(self, first: int, block: Floats, due: Ints, end: int) -> None:
        """Each row takes the intervals from its `due` on. `end` is where the ring will end."""
        width = block.shape[1]
        for number in range(max(first, end - self.depth), first + len(block)):
            line = self.values[number % self.depth, :width]
            np.copyto(line, block[number - first], where=due[:width] <= number)
            self._stretches.pop(number // _STRETCH, None)
        self._stretches.pop((end - self.depth) // _STRETCH - 1, None)
        if len(self._stretches) > self.depth // _STRETCH + 2:
            self._stretches.clear()

    def lines(self, first: int, last: int, rows: Ints | list[int] | None = None) -> Floats:
        start, stop = first % self.depth, first % self.depth + last - first
        pieces = self.values[start:stop], self.values[: max(stop - self.depth, 0)]
        if rows is not None:
            pieces = pieces[0][:, rows], pieces[1][:, rows]
        lines: Floats = np.concatenate(pieces) if len(pieces[1]) else pieces[0]
        return lines

    def summary(self, first: int, last: int) -> tuple[Floats, Floats]:
        """By row: how many intervals have a value, and the ring's statistic over them."""
        inner = range(-(-first // _STRETCH), last // _STRETCH)
        if not inner:
            counts, summary = self._summarise(first, last)
        else:
            for number in inner:
                if number not in self._stretches:
                    bounds = number * _STRETCH, (number + 1) * _STRETCH
                    self._stretches[number] = self._summarise(*bounds)
            parts = [self._stretches[number] for number in inner]
            parts.append(self._summarise(first, inner.start * _STRETCH))
            parts.append(self._summarise(inner.stop * _STRETCH, last))
            counts = np.sum([part[0] for part in parts], axis=0)
            summary = self._fold(np.array([part[1] for part in parts]))
        if self.stat == "mean":
            summary = summary / np.where(counts, counts, np.nan)
        return counts, summary

    def _summarise(self, first: int, last: int) -> tuple[Floats, Floats]:
        lines = self.lines(first, last)
        counts = (lines == lines).sum(axis=0, dtype=np.uint8).astype(np.float32)
        # No valid reading is negative, so this turns only the gaps into zeros.
        return counts, self._fold(np.fmax(lines, 0) if self.stat == "mean" else lines)

    def _fold(self, lines: Floats) -> Floats:
        if self.stat == "mean":
            return np.asarray(lines.sum(axis=0, dtype=np.float64))
        extreme = np.fmax if self.stat == "max" else np.fmin
        return np.asarray(extreme.reduce(lines, axis=0, initial=np.nan))

    def percentile(self, first: int, last: int, percent: float) -> tuple[Floats, Floats]:
        width = self.values.shape[1]
        counts, values = np.zeros(width), np.zeros(width)
        step = max(2**20 // (last - first), 1)  # bounds the copy that sorting needs
        for start in range(0, width, step):
            rows = np.arange(start, min(start + step, width))
            ordered = np.ascontiguousarray(self.lines(first, last, rows).T)
            ordered.sort(axis=1)  # gaps go last
            counts[rows] = (ordered == ordered).sum(axis=1)
            rank = np.maximum(counts[rows] - 1, 0) * percent / 100
            below, above = (
                ordered[rows - start, side(rank).astype(np.intp)] for side in (np.floor, np.ceil)
            )
            values[rows] = below + (above - below) * (rank % 1)
        return counts, values
