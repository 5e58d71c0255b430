"""What the cache asks of a metric store, and what it gets back."""

from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from alerter.config.metrics import METRIC_SOURCES, MetricsSection
from alerter.core.roster import Floats, Ints

Tags = tuple[str, ...]


@dataclass(frozen=True)
class Query:
    measurement: str
    fields: tuple[str, ...]
    tags: Tags  # those that tell its series apart
    where: tuple[tuple[str, str], ...]  # a tag and its value, or a /pattern/ to search it for


@dataclass(frozen=True)
class Points:
    """Raw samples. Those of one series are in the order of time."""

    keys: list[Tags]  # each series' values of the query's tags; "" where it lacks one
    series: Ints  # by point, as are the next two: its position in `keys`
    times: Floats
    values: Floats  # point by field; NaN where it lacks one


class MetricStore(Protocol):
    def fetch(self, query: Query, start: float, end: float) -> Points:
        """All samples from `start` up to but without `end`, or a Failure: never a part."""


def open_store(section: MetricsSection) -> MetricStore:
    store: MetricStore = import_module(METRIC_SOURCES[section.source]).Store(section)
    return store
