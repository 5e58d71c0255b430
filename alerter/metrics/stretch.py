"""A few consecutive intervals of a ring. Only rows with a sample in them take room."""

from dataclasses import dataclass

import numpy as np

from alerter.core.roster import Floats, Ints, grown

LINES = 32  # stretch n begins with interval n * LINES


@dataclass
class Stretch:
    column: Ints  # by row. Column 0 is all gaps, and stands for every row that has no other.
    values: Floats  # interval by column

    @classmethod
    def empty(cls, width: int) -> "Stretch":
        return cls(np.zeros(width, np.int32), np.full((LINES, 1), np.nan, np.float32))

    def write(self, line: int, block: Floats) -> None:
        """The block's gaps leave what is there."""
        present = block == block
        column = self.column[: block.shape[1]]
        if len(new := np.flatnonzero(present.any(axis=0) & (column == 0))):
            taken = self.values.shape[1]
            column[new] = np.arange(taken, taken + len(new))
            self.values = grown(self.values, taken + len(new), np.nan)
        for target, values, mask in zip(self.values[line:], block, present, strict=False):
            target[column[mask]] = values[mask]

    def clear(self, rows: Ints, width: int) -> None:
        self.column = grown(self.column, width, 0)
        self.column[rows] = 0
        # Giving the room back takes a copy, so it waits until there is some to give.
        if np.count_nonzero(self.column) + 1 < 0.9 * self.values.shape[1]:
            used = np.flatnonzero(self.column)
            self.values = self.values.take(np.append(0, self.column[used]), axis=1)
            self.column[used] = np.arange(1, len(used) + 1)
