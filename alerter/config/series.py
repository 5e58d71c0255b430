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
    """Returns the text if it is a regular expression, and raises ValueError if not."""
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None
    return text


def is_pattern(value: str) -> bool:
    """Whether a tag's value is written as a regular expression: `/.../`."""
    return len(value) > 1 and value[0] == value[-1] == "/"


def _tag_value(text: str) -> str:
    if is_pattern(text):
        pattern(text[1:-1])
    return text


TagValue = Annotated[str, reads(_tag_value, "text")]


class JobFrom(Section):
    """A second Prometheus metric, which says which job a series belongs to. `job_tag` is then
    one of its labels, or its name if its value is the job's id.
    """

    field: Text
    """The second metric's name."""
    match: Annotated[dict[str, Text], Filled]
    """From each label of the series to the second metric's label that must equal it."""


class GpuFrom(Section):
    """A second Prometheus metric, which says which GPU a series belongs to. The first `gpu_tag`
    is then one of its labels.
    """

    field: Text
    """The second metric's name."""
    match: Annotated[dict[str, Text], Filled]
    """From each label of the series to the second metric's label that must equal it."""


class CpusFrom(Section):
    """Where a collector keeps the number of a node's logical CPUs."""

    measurement: Text = ""
    """InfluxDB only: the measurement."""
    field: Text
    """The field, or in Prometheus the metric's name. Its value is the number."""
    count: Text = ""
    """A tag that has one value for each CPU. The number is then the count of those values."""
    where: dict[str, TagValue] = {}
    """Further tags that these series must have."""


class Series(Section):
    """Where a collector keeps one metric."""

    measurement: Text = ""
    """InfluxDB only: the measurement."""
    plus: Many[Text] = []
    """InfluxDB only: further measurements, whose fields are added."""
    field: Annotated[Many[Text], Filled]
    """The field, or in Prometheus the metric's name. Several are added up."""
    per: Many[Text] = []
    """A field to divide by. Several are added up first."""
    unit: Annotated[str, choice(*(unit for units in _UNITS.values() for unit in units))]
    """The value's unit. `s`, `ms`, `us` and `ns` are CPU time."""
    counter: Flag = False
    """The value only grows, and its rate is used."""
    scale: Number = 1
    """The value is multiplied by this."""
    offset: Number = 0
    """This is added after `scale`."""
    # Rounding can put the reading of an idle node slightly below zero.
    min: Number = -1e-6
    """Smaller readings are dropped as impossible. A negative reading that is kept counts as 0.
    Default: just below 0.
    """
    max: Number | None = None
    """Larger readings are dropped as impossible. Default: by unit."""
    absent: Number | None = None
    """A stored value that means "nothing is there", such as the 0 of an offline CPU."""
    cpus_from: Many[CpusFrom] = []
    """For `% of node`: the collector's own count of CPUs. The first with data counts, unless
    `jobs.cpus_per_node` is set.
    """
    where: dict[str, TagValue] = {}
    """As for the source, for this series alone."""
    host_tag: Many[Text] = []
    """Replaces the source's."""
    gpu_tag: Many[Text] | None = None
    """Replaces the source's."""
    gpu_from: GpuFrom | None = None
    """Prometheus only: another metric has the GPU's index."""
    job_tag: Text = ""
    """The tag that holds the job's id."""
    job_pattern: Annotated[str, reads(pattern, "regex")] = ""
    """Its group picks the id out of that tag."""
    job_from: JobFrom | None = None
    """Prometheus only: another metric names the job."""
    parts: Many[Text] = []
    """Tags whose series add up to the job's figure: `[step, task]`."""
    not_alone: dict[str, Many[Text]] = {}
    """Values of those tags that do not count as a measurement by themselves, such as Slurm's
    extern step.
    """
    slices: Flag = False
    """The series is valid for a MIG slice. It needs a `job_tag`."""
    misses_shared_memory: Flag = False
    """For `mem.used`: the figure can leave out files in `/dev/shm`, which count against the
    job's limit. The job may then need more memory than it shows.
    """

    @property
    def kind(self) -> Kind:
        """What the series measures, as its unit shows."""
        return next(kind for kind, units in _UNITS.items() if self.unit in units)

    @property
    def factor(self) -> float:
        """What to multiply a reading by, to get the metric's own unit."""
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
    """Returns the metric of that name, built in or new, and checks that the series fit it."""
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
        if series.gpu_from and (series.job_from or not per_gpu):
            message = 'this is for a GPU\'s metric that has no "job_from"'
            raise Misplaced(message, name, number, "gpu_from")
        if not set(series.not_alone) <= set(series.parts):
            raise Misplaced('its tags must be among "parts"', name, number, "not_alone")
    return metric


def with_source_tags(preset: Any, source: dict[str, Any]) -> list[Any]:
    """Returns a preset's series of one metric, with the source's `host_tag` and `gpu_tag` first.

    A tag that the preset names for one series still serves data that lacks the source's tag.
    """
    hosts, gpus = (_tags(source.get(key)) for key in ("host_tag", "gpu_tag"))
    found = []
    for each in preset if isinstance(preset, list) else [preset]:
        series = dict(each)
        if hosts and "host_tag" in series:
            series["host_tag"] = list(dict.fromkeys([*hosts, *_tags(series["host_tag"])]))
        if gpus and (own := _tags(series.get("gpu_tag"))) and own[0] != gpus[0]:
            where, tags = series.get("where", {}), [*gpus, *own[len(gpus) :]]
            found.append(series | {"gpu_tag": tags, "where": where | {gpus[0]: "/./"}})
            series["where"] = where | {gpus[0]: ""}
        found.append(series)
    return found


def _tags(value: Any) -> list[str]:
    """Returns the tags in a value that is not yet validated. A mistake is reported at its key."""
    listed = value if isinstance(value, list) else [value]
    return [tag for tag in listed if isinstance(tag, str) and tag.strip() and tag.isprintable()]


def overlay(preset: Any, own: Any) -> Any:
    """Merges a site's series into the preset's. One with a field and a unit replaces it."""
    if not preset or not isinstance(own, dict) or {"field", "unit"} <= set(own):
        return own
    return [each | own for each in (preset if isinstance(preset, list) else [preset])]
