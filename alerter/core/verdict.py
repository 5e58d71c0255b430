"""The verdicts, and the logic that combines them."""

from collections.abc import Sequence
from enum import StrEnum
from functools import cache, cached_property, reduce
from itertools import product

import numpy as np

from alerter.core.roster import Ints


class Verdict(StrEnum):
    """What a rule makes of a job, or a digest of a user. The values are public."""

    NONE = ""  # the rule does not apply
    OK = "ok"
    UNKNOWN = "unknown"
    YOUNG = "young"
    LOW = "low"
    EXEMPT = "exempt"

    @cached_property
    def code(self) -> int:
        """The number that stands for this verdict in an array."""
        return _BY_CODE.index(self)

    @staticmethod
    def of(code: int) -> "Verdict":
        """The verdict that an array's entry stands for."""
        return _BY_CODE[code]


_BY_CODE = NONE, OK, UNKNOWN, YOUNG, LOW, EXEMPT = tuple(Verdict)


def codes(*verdicts: Verdict) -> Ints:
    """These verdicts as an array."""
    return np.array([verdict.code for verdict in verdicts], np.int8)


@cache
def _stronger(weakest_first: tuple[Verdict, ...]) -> Ints:
    """A table of the stronger of two verdicts. Its index has their codes as its two digits."""
    rank = {verdict: place for place, verdict in enumerate(weakest_first)}
    pairs = product(Verdict, repeat=2)
    return codes(*(weakest_first[max(rank.get(a, 0), rank.get(b, 0))] for a, b in pairs))


def strongest(verdicts: Sequence[Ints], weakest_first: tuple[Verdict, ...]) -> Ints:
    """For each job, the verdict that comes last in that order."""
    return reduce(lambda a, b: _stronger(weakest_first).take(a * len(_BY_CODE) + b), verdicts)


def either(verdicts: Sequence[Ints]) -> Ints:
    """The verdicts of comparisons that are joined by "or"."""
    return strongest(verdicts, (OK, UNKNOWN, YOUNG, LOW))


def both(verdicts: Sequence[Ints]) -> Ints:
    """The verdicts of lines that are joined by "and"."""
    return strongest(verdicts, (LOW, UNKNOWN, OK, YOUNG))
