"""The five verdicts, and the logic that combines them."""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import product

import numpy as np

from alerter.core.roster import Ints

# Ordered so that `or` is the maximum.
NONE, OK, UNKNOWN, YOUNG, LOW, EXEMPT = range(6)
NAMES = ("", "ok", "unknown", "young", "low", "exempt")


@cache
def _stronger(weakest_first: tuple[int, ...]) -> Ints:
    """By two verdicts, as the digits of one number."""
    rank = {verdict: place for place, verdict in enumerate(weakest_first)}
    pairs = product(range(len(NAMES)), repeat=2)
    return np.array([weakest_first[max(rank.get(a, 0), rank.get(b, 0))] for a, b in pairs], np.int8)


def _strongest(verdicts: Sequence[Ints], weakest_first: tuple[int, ...]) -> Ints:
    return reduce(lambda a, b: _stronger(weakest_first).take(a * len(NAMES) + b), verdicts)


def either(verdicts: Sequence[Ints]) -> Ints:
    return _strongest(verdicts, (OK, UNKNOWN, YOUNG, LOW))


def both(verdicts: Sequence[Ints]) -> Ints:
    return _strongest(verdicts, (LOW, UNKNOWN, OK, YOUNG))


def across_sources(verdicts: Sequence[Ints]) -> Ints:
    """A collector can miss work but does not invent it, so the one that saw work is believed."""
    return _strongest(verdicts, (UNKNOWN, YOUNG, LOW, OK))
