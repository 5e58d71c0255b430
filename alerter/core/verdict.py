"""The five verdicts, and the logic that combines them."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from alerter.core.roster import Ints

# Ordered so that `or` is the maximum.
NONE, OK, UNKNOWN, YOUNG, LOW, EXEMPT = range(6)
NAMES = ("", "ok", "unknown", "young", "low", "exempt")


def _strongest(verdicts: Sequence[Ints], weakest_first: tuple[int, ...]) -> Ints:
    if len(verdicts) == 1:
        return verdicts[0]
    rank = np.zeros(len(NAMES), np.int8)
    rank[list(weakest_first)] = range(len(weakest_first))
    strongest: Ints = np.array(weakest_first, np.int8)[
        reduce(np.maximum, (rank[each] for each in verdicts))
    ]
    return strongest


def either(verdicts: Sequence[Ints]) -> Ints:
    return _strongest(verdicts, (OK, UNKNOWN, YOUNG, LOW))


def both(verdicts: Sequence[Ints]) -> Ints:
    return _strongest(verdicts, (LOW, UNKNOWN, OK, YOUNG))


def across_sources(verdicts: Sequence[Ints]) -> Ints:
    """A collector can miss work but does not invent it, so the one that saw work is believed."""
    return _strongest(verdicts, (UNKNOWN, YOUNG, LOW, OK))
