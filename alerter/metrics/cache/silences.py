"""The spans in which a whole source had no sample, which are asked for again.

An empty reply is not always the truth: Thanos leaves out a store that is down, and does not warn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from alerter.core.roster import Ints, Mask, grown

_MOST = 8  # spans that are remembered for one metric; the shortest are given up


@dataclass(frozen=True, eq=False)
class Silence:
    """Intervals `first` up to but without `last`. All its numbers are intervals."""

    first: int
    last: int
    noticed: int  # where the cache ended when the span last grew
    asked: int  # where it ended when the span was last asked for
    # By row: the part that its totals lack. A row may have counted the rest from an earlier reply.
    lacks_from: Ints
    lacks_until: Ints

    def is_due(self, end: int) -> bool:
        """Whether to ask again. Each wait is as long as all the waits before it."""
        return end > self.asked and end - self.noticed >= 2 * (self.asked - self.noticed)

    def lacking(self, first: int, last: int, width: int) -> Mask:
        """Returns, by interval and row, which of these intervals the totals lack."""
        numbers = np.arange(first, last)[:, None]
        return (numbers >= self.lacks_from[:width]) & (numbers < self.lacks_until[:width])

    def part(self, first: int, last: int) -> "Silence":
        """Returns this silence, cut to a span that lies inside it."""
        since, until = (np.clip(it, first, last) for it in (self.lacks_from, self.lacks_until))
        return replace(self, first=first, last=last, lacks_from=since, lacks_until=until)

    def joined(self, later: "Silence") -> "Silence | None":
        """Returns both as one, or None if they lie apart or some row has counted between them."""
        none_here, none_there = (it.lacks_from >= it.lacks_until for it in (self, later))
        seamless = none_here | none_there | (self.lacks_until == later.lacks_from)
        if later.first > self.last or self.first > later.last or not seamless.all():
            return None
        return replace(
            later,
            first=min(self.first, later.first),
            last=max(self.last, later.last),
            lacks_from=np.where(none_here, later.lacks_from, self.lacks_from),
            lacks_until=np.where(none_there, self.lacks_until, later.lacks_until),
        )


class Silences:
    """The silent spans of one metric."""

    def __init__(self) -> None:
        self.spans: list[Silence] = []

    def clear(self, rows: Ints, width: int) -> None:
        """Forgets what these rows lacked, as they have new owners."""
        for number, span in enumerate(self.spans):
            since, until = grown(span.lacks_from, width, 0), grown(span.lacks_until, width, 0)
            since[rows] = until[rows] = 0
            self.spans[number] = replace(span, lacks_from=since, lacks_until=until)

    def note(self, first: int, heard: Mask, due: Ints, counted: Ints, end: int) -> None:
        """Remembers the silent intervals of a reply that begins at `first`.

        By row, `due` and `counted` are the next intervals for its windows and for its totals.
        """
        for start, stop in _silent_runs(first, heard):
            if (due < stop).any():
                since = np.clip(np.maximum(due, counted), start, stop)
                new = Silence(start, stop, end, end, since, np.full(len(due), stop))
                for old in list(self.spans):
                    if both := old.joined(new):
                        self.spans.remove(old)
                        new = both
                self._keep([new])

    def due(self, end: int, patience: int) -> Silence | None:
        """Returns the latest span to ask for now. One is given up after `patience` intervals."""
        self.spans = [span for span in self.spans if 0 <= end - span.noticed <= patience]
        due = (span for span in self.spans if span.is_due(end))
        return max(due, key=lambda span: span.last, default=None)

    def answered(self, span: Silence, first: int, heard: Mask, end: int) -> None:
        """Keeps only what is still silent of a span. `heard` begins at the interval `first`."""
        self.spans.remove(span)
        start = max(first, span.first)
        runs = _silent_runs(start, heard[start - first : max(span.last - first, 0)])
        # A collector that is a little slower than `interval` leaves single intervals empty.
        self._keep([replace(span.part(a, b), asked=end) for a, b in runs if b - a > 1])

    def _keep(self, spans: list[Silence]) -> None:
        ranked = sorted([*self.spans, *spans], key=lambda it: (it.last - it.first, it.last))
        self.spans = ranked[-_MOST:]


def _silent_runs(first: int, heard: Mask) -> Iterator[tuple[int, int]]:
    edges = (np.flatnonzero(np.diff(heard, prepend=True, append=True)) + first).tolist()
    return zip(edges[::2], edges[1::2], strict=True)
