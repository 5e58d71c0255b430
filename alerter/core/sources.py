"""Which source is believed, where several measure the same thing.

There is one rule. A collector can miss work, but it does not invent any, so the source that saw
most work is believed. Of two that saw as much, the one that measured more is.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from alerter.core.roster import Floats, Ints
from alerter.core.verdict import LOW, OK, UNKNOWN, YOUNG, strongest

T = TypeVar("T")


class Seen(NamedTuple):
    """What one source saw of one job. The source with the greater tuple is believed."""

    work: float
    measured: float

    @classmethod
    def in_series(cls, series: Floats, interval: float) -> "Seen":
        """From one value for each interval and part, with NaN for a gap."""
        return cls(float(np.nansum(series)) * interval, float((series == series).sum()) * interval)


def believed(accounts: Iterable[T], seen: Callable[[T], Seen]) -> T | None:
    """The account of one job that is believed, or None where there is none."""
    return max(accounts, key=seen, default=None)


def believed_figures(by_source: Sequence[Floats]) -> Floats:
    """The same rule for one figure of every row, which is NaN where no source has one."""
    return reduce(np.fmax, by_source)


def believed_verdicts(by_source: Sequence[Ints]) -> Ints:
    """The same rule for one comparison's verdict on every job."""
    return strongest(by_source, (UNKNOWN, YOUNG, LOW, OK))
