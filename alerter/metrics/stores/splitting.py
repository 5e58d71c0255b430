"""Reads a range of time in pieces, where a server will not answer for all of it at once."""

import math
from collections.abc import Callable

from alerter.core.errors import Failure

_SAMPLES = 1_000_000  # in one reply: well below the servers' limits, and some 150 MB to decode
_GROWTH = 8  # the most by which a piece is longer than the one before


class TooLarge(Failure):
    """The server gave up on a query, and may answer one for a shorter time."""


def read_in_pieces(
    read: Callable[[float, float], int], start: float, end: float, length: float, least: float
) -> None:
    """Calls `read` for pieces that cover the range once, oldest first. Raises Failure.

    `read` returns how many samples it got, and keeps none if it raises. The first piece has this
    `length`. No piece is split below the length `least`.
    """
    longest = math.inf
    while start < end:
        stop = min(start + length, end)
        try:
            count = read(start, stop)
        except TooLarge:
            if stop - start <= least or length <= least:
                raise
            # The shortest piece comes next, so a server that answers nothing is asked only twice.
            length, longest = least, max((stop - start) // 2, least)
            continue
        growth = min(_SAMPLES / max(count, 1), _GROWTH)
        start, length = stop, min(max(math.ceil(length * growth), least), longest)
