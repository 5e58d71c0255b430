"""Where a collector keeps one metric. Presets and a site's own `series:` share this form."""

import re
from typing import Annotated, Any

from alerter.config.fields import (
    Filled,
    Flag,
    Many,
    Misplaced,
    Number,
    Section,
    Text,
    choice,
    reads,
)
from alerter.core.metric import METRICS, Metric
from alerter.core.units import UNITS, Kind

NODE_SHARE = "% of node"
_CPU_TIME = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_UNITS: dict[Kind, dict[str, float]] = {
    Kind.PERCENT: {"%": 1, "ratio": 100},
    Kind.SIZE: UNITS[Kind.SIZE],
    Kind.POWER: {"w": 1, "mw": 1e-3},
    Kind.NUMBER: {"number": 1, "cores": 1, "% of a core": 0.01, NODE_SHARE: 0.01, **_CPU_TIME},
}
# Far above any real reading, and below the numbers that DCGM and cgroups use for "no value".
_CEILINGS = {Kind.PERCENT: 100.5, Kind.SIZE: 2.0**46, Kind.POWER: 1e5, Kind.NUMBER: 1e9}


def pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None
    return text


def is_pattern(value: str) -> bool:
    return len(value) > 1 and value[0] == value[-1] == "/"


def _tag_value(text: str) -> str:
    if is_pattern(text):
        pattern(text[1:-1])
    return text


TagValue = Annotated[str, reads(_tag_value)]


class JobFrom(Section):
    """A second Prometheus metric, which says whose a series is."""

    field: Text
    match: Annotated[dict[str, Text], Filled]  # its label, by the series' own that must equal it


class Series(Section):
    measurement: Text = ""
    plus: Many[Text] = []  # further measurements, whose fields are added
    field: Annotated[Many[Text], Filled]  # several are added up
    per: Many[Text] = []  # fields to divide by, added up
    unit: Annotated[str, choice(*(unit for units in _UNITS.values() for unit in units))]
    counter: Flag = False
    scale: Number = 1
    offset: Number = 0
    min: Number = -1e-6  # rounding can leave an idle node a hair below zero
    max: Number | None = None
    where: dict[str, TagValue] = {}
    host_tag: Many[Text] = []
    gpu_tag: Many[Text] | None = None
    job_tag: Text = ""
    job_pattern: Annotated[str, reads(pattern)] = ""
    job_from: JobFrom | None = None  # `job_tag` is then its label, or its name for its value
    parts: Many[Text] = []
    not_alone: dict[str, Many[Text]] = {}
    slices: Flag = False

    @property
    def kind(self) -> Kind:
        return next(kind for kind, units in _UNITS.items() if self.unit in units)

    @property
    def factor(self) -> float:
        return _UNITS[self.kind][self.unit]

    @property
    def ceiling(self) -> float:
        """The largest possible reading, in the metric's own unit."""
        if self.max is not None:
            return self.max * self.factor
        if self.unit == NODE_SHARE:
            return 1.005
        return 1e5 if self.kind is Kind.NUMBER and self.unit != "number" else _CEILINGS[self.kind]


def metric_for(name: str, alternatives: list[Series]) -> Metric:
    """The metric that these series feed, built in or the site's own."""
    if not re.fullmatch(r"[a-z][a-z0-9_.]*", name):
        raise Misplaced("a metric's name has letters, digits, dots and underscores", name)
    per_gpu = name.startswith("gpu.")
    metric = METRICS.get(name) or Metric(name, alternatives[0].kind, "gpu" if per_gpu else "node")
    if metric.base:
        raise Misplaced(f"{name} is worked out from {metric.base}: map that one", name)
    for number, series in enumerate(alternatives):
        if series.kind is not metric.kind:
            fitting = ", ".join(_UNITS[metric.kind])
            raise Misplaced(f"{name} takes one of these units: {fitting}", name, number, "unit")
        if series.unit in _CPU_TIME and not series.counter:
            raise Misplaced('CPU time adds up: set "counter: true"', name, number, "unit")
        if series.job_from and not series.job_tag:
            raise Misplaced('this needs a "job_tag" beside it', name, number, "job_from")
        if not set(series.not_alone) <= set(series.parts):
            raise Misplaced('its tags must be among "parts"', name, number, "not_alone")
    return metric


def overlay(preset: Any, own: Any) -> Any:
    """A site's entry with a field and a unit replaces the preset's. Any other amends it."""
    if not preset or not isinstance(own, dict) or {"field", "unit"} <= set(own):
        return own
    return [each | own for each in (preset if isinstance(preset, list) else [preset])]
