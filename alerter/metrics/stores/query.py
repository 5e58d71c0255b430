"""What the cache asks of a metric store, and what it gets back."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from alerter.config.series import is_pattern
from alerter.core.roster import Floats, Ints

Tags = tuple[str, ...]


@dataclass(frozen=True)
class Join:
    """A query's `tag` is a label of another metric, or its value if it is that metric's name."""

    tag: str
    field: str
    match: tuple[tuple[str, str], ...]  # a series' own label, and the other metric's
    where: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Query:
    """Asks for some fields of one measurement, series by series."""

    measurement: str
    fields: tuple[str, ...]
    tags: Tags  # those that tell its series apart
    where: tuple[tuple[str, str], ...]  # a tag and its value, or a /pattern/ to search it for
    plus: tuple[str, ...] = ()  # further measurements, whose fields are added
    join: Join | None = None

    def selects(self, tags: Mapping[str, str]) -> bool:
        """Whether a series with these tags passes `where`."""
        return all(
            re.search(wanted[1:-1], tags.get(tag, ""))
            if is_pattern(wanted)
            else tags.get(tag, "") == wanted
            for tag, wanted in self.where
        )


@dataclass(frozen=True)
class Points:
    """Raw samples. Those of one series are in the order of time."""

    keys: list[Tags]  # each series' values of the query's tags; "" where it lacks one
    series: Ints  # by point, as are the next two: its position in `keys`
    times: Floats
    values: Floats  # point by field; NaN where it lacks one


class MetricStore(ABC):
    """A source of samples. Only a store that has no past of its own needs more than `fetch`."""

    @abstractmethod
    def fetch(self, query: Query, start: float, end: float) -> Points:
        """Returns all samples from `start` up to but without `end`, or raises Failure.

        A range that is too large for the server is read in pieces.
        """

    def attach(self, state: Path, poll: bool) -> None:  # noqa: B027
        """Says where the state lies, and whether the store may ask its source for the present."""

    def begin_cycle(self, now: float) -> None:  # noqa: B027
        """Says at what time the cycle began to which the next fetches belong."""

    def keep(self, since: float) -> None:  # noqa: B027
        """Saves the samples that the store has taken itself, and forgets those before `since`."""


def moments(series: Ints, times: Floats) -> tuple[Ints, Ints]:
    """Numbers the pairs of a series and a time, in that order.

    Returns one sample of each pair, and each sample's number.
    """
    order = np.lexsort((times, series))
    new = (np.diff(series[order], prepend=-1) != 0) | (np.diff(times[order], prepend=0) != 0)
    numbers = np.empty(len(order), np.intp)
    numbers[order] = np.cumsum(new) - 1
    return order[new], numbers


def _total(terms: Sequence[Points]) -> Points:
    """A point that lacks a term has no value, since the rest would read as a dip."""
    keys: dict[Tags, int] = {}
    renumbered = [np.array([keys.setdefault(k, len(keys)) for k in t.keys], np.intp) for t in terms]
    series = np.concatenate([own[t.series] for own, t in zip(renumbered, terms, strict=True)])
    times = np.concatenate([term.times for term in terms])
    firsts, numbers = moments(series, times)
    table = np.full((len(terms), len(firsts), terms[0].values.shape[1]), np.nan)
    which = np.repeat(np.arange(len(terms)), [len(term.times) for term in terms])
    table[which, numbers] = np.concatenate([term.values for term in terms])
    return Points(list(keys), series[firsts], times[firsts], table.sum(axis=0))


class AddingStore(MetricStore):
    """Does a query's `plus` for a store that reads one measurement at a time."""

    def __init__(self, store: MetricStore) -> None:
        self.store = store

    def fetch(self, query: Query, start: float, end: float) -> Points:
        terms = [
            self.store.fetch(replace(query, measurement=name, plus=()), start, end)
            for name in (query.measurement, *query.plus)
        ]
        return _total(terms) if query.plus else terms[0]
