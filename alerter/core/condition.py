"""The condition language: its parts, and the parser for one line."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from alerter.core import units
from alerter.core.errors import likely
from alerter.core.metric import FACTS, METRICS, Metric, Per
from alerter.core.queue import QUEUE_FACTS
from alerter.core.units import Kind

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
}
WHOLE_JOB = math.inf
LONGEST_WINDOW = 14 * units.DAY
LONGEST_LINE = 1000
_STATS = ("mean", "max", "min", "last", "p50", "p95")
_STAT_SYNONYMS = {"avg": "mean", "average": "mean", "median": "p50", "peak": "max"}
_KIND_IDENTITIES = {
    Kind.PERCENT: "<Kind.PERCENT: 'percentage'>",
    Kind.SIZE: "<Kind.SIZE: 'size'>",
    Kind.POWER: "<Kind.POWER: 'power'>",
    Kind.DURATION: "<Kind.DURATION: 'duration'>",
    Kind.NUMBER: "<Kind.NUMBER: 'plain number'>",
}


class ConditionError(ValueError):
    """A mistake in a condition, and its position in the line."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


@dataclass(frozen=True)
class Quantifier:
    """What follows "on": how many of the job's GPUs or nodes it must hold on."""

    per: Per
    share: float  # of the job's GPUs or nodes, in percent; 0 means any one


@dataclass(frozen=True)
class Fact:
    """A comparison of something that the scheduler states."""

    name: str
    op: str
    value: float
    kind: Kind
    text: str = field(compare=False)

    @property
    def identity(self) -> str:
        """What it asks, whatever its spelling. Stored ladders depend on this exact text."""
        kind = _KIND_IDENTITIES[self.kind]
        return f"Fact(name={self.name!r}, op={self.op!r}, value={self.value!r}, kind={kind})"

    @property
    def needs_gpu(self) -> bool:
        """Whether it makes no sense for a job without a GPU."""
        return self.name.endswith("_per_gpu")


@dataclass(frozen=True)
class Measure:
    """A comparison of a statistic of a metric."""

    stat: str
    metric: Metric
    op: str
    value: float
    window: float  # seconds; 0 for `last`
    on: Quantifier | None
    text: str = field(compare=False)

    @property
    def identity(self) -> str:
        """What it asks, whatever its spelling. Stored ladders depend on this exact text."""
        metric, kind = self.metric, _KIND_IDENTITIES[self.metric.kind]
        on = self.on and f"Quantifier(per={self.on.per!r}, share={self.on.share!r})"
        return (
            f"Measure(stat={self.stat!r}, metric=Metric(name={metric.name!r}, kind={kind}, "
            f"per={metric.per!r}, base={metric.base!r}), op={self.op!r}, value={self.value!r}, "
            f"window={self.window!r}, on={on})"
        )

    @property
    def needs_gpu(self) -> bool:
        """Whether it makes no sense for a job without a GPU."""
        return self.metric.per == "gpu"

    @property
    def finds_too_little(self) -> bool:
        """Whether it holds for a job that uses little, so that work makes it fail."""
        return self.op in ("<", "<=") or (self.op, self.value) == ("==", 0)


Comparison = Fact | Measure
Line = tuple[Comparison, ...]  # joined by `or`


@dataclass(frozen=True)
class Condition:
    """Lines that must all hold. A line holds if any of its comparisons does."""

    lines: tuple[Line, ...] = ()  # joined by `and`

    def measures(self) -> Iterator[Measure]:
        """Its comparisons of metrics."""
        return (part for line in self.lines for part in line if isinstance(part, Measure))

    @property
    def needs_gpu(self) -> bool:
        """Whether it cannot hold for a job without a GPU."""
        return any(all(part.needs_gpu for part in line) for line in self.lines)

    @property
    def reads_queue(self) -> bool:
        """Whether it asks about waiting jobs."""
        parts = (part for line in self.lines for part in line)
        return any(isinstance(part, Fact) and part.name in QUEUE_FACTS for part in parts)

    @property
    def least_elapsed(self) -> float | None:
        """The `elapsed` bound that keeps `over job` from judging a job's first minute."""
        bounds = [
            part.value
            for part, *alternatives in self.lines
            if isinstance(part, Fact) and part.name == "elapsed" and part.op in (">", ">=")
            if not alternatives
        ]
        return max(bounds, default=None)

    def __str__(self) -> str:
        return " and ".join(" or ".join(part.text for part in line) for line in self.lines)


_COMPARISON = re.compile(
    r"""\s*(?P<name>[\w.]+)\s*(?:\(\s*(?P<metric>[^()\s]*)\s*\)\s*)?
    (?P<op>[<>=!≤≥]*)\s*(?P<value>.*?)
    (?:\s+(?P<over>over|for|during)\b\s*(?P<window>.*?))?
    (?:\s+on\b\s*(?P<on>.*?))?\s*""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_QUANTIFIER = re.compile(r"(?:(any)|(all|every)|(.+?)\s+of)\s+(gpu|node)s?", re.IGNORECASE)


def parse_line(
    text: str, metrics: Mapping[str, Metric] = METRICS, facts: Mapping[str, Kind] = FACTS
) -> Line:
    """Reads one line of a condition. Raises ConditionError."""
    if len(text) > LONGEST_LINE:
        raise ConditionError(f"a condition has at most {LONGEST_LINE} characters", 0)
    if conjunction := re.search(r"\band\b|&&", text, re.IGNORECASE):
        message = 'a list means "and": put each comparison on its own line, after a dash'
        raise ConditionError(message, conjunction.start())
    cuts = [0, *(i for m in re.finditer(r"\bor\b", text, re.I) for i in m.span()), len(text)]
    comparisons = []
    for start, end in zip(cuts[::2], cuts[1::2], strict=True):
        if not (found := _COMPARISON.fullmatch(text, start, end)):
            raise ConditionError("expected a comparison like mean(cpu.util) < 10% over 1h", start)
        measured = found["metric"] is not None
        comparisons.append(_measure(found, metrics) if measured else _fact(found, metrics, facts))
    return tuple(comparisons)


def _fact(found: re.Match[str], metrics: Mapping[str, Metric], facts: Mapping[str, Kind]) -> Fact:
    name = found["name"].lower()
    if name in metrics:
        message = f'"{name}" needs a statistic and a window, like mean({name}) ... over 1h'
        raise ConditionError(message, found.start("name"))
    if name not in facts:
        raise ConditionError(f'unknown fact "{name}". {likely(name, facts)}', found.start("name"))
    for part in ("over", "on"):
        if found[part] is not None:
            message = f'"{name}" is a fact, not a measurement: leave out "{part} ..."'
            raise ConditionError(message, found.start(part))
    op, value = _operator(found), _quantity(found, "value", facts[name])
    return Fact(name, op, value, facts[name], " ".join(found[0].split()))


def _measure(found: re.Match[str], metrics: Mapping[str, Metric]) -> Measure:
    stat, name = found["name"].lower(), found["metric"].lower()
    if stat not in _STATS and not re.fullmatch(r"p[0-9]{1,2}", stat):
        hint = likely(_STAT_SYNONYMS.get(stat, stat), _STATS)
        raise ConditionError(f'unknown statistic "{stat}". {hint}', found.start("name"))
    if name not in metrics:
        message = f'unknown metric "{name}". {likely(name, metrics)}'
        raise ConditionError(message, found.start("metric"))
    if name == "gpu.mem" and found["value"].endswith("%"):
        name = "gpu.mem_util"
    metric = metrics[name]
    op, value = _operator(found), _quantity(found, "value", metric.kind)
    window, on = _window(found, stat), _quantifier(found, metric)
    return Measure(stat, metric, op, value, window, on, " ".join(found[0].split()))


def _operator(found: re.Match[str]) -> str:
    op = found["op"].replace("≤", "<=").replace("≥", ">=")
    if op not in OPERATORS:
        raise ConditionError(f"expected one of {', '.join(OPERATORS)}", found.start("op"))
    return op


def _quantity(found: re.Match[str], part: str, kind: Kind) -> float:
    try:
        return float(units.parse(found[part], kind))
    except ValueError as error:
        raise ConditionError(str(error), found.start(part)) from None


def _window(found: re.Match[str], stat: str) -> float:
    if stat == "last":
        if found["over"]:
            raise ConditionError("last() takes no window: leave it out", found.start("over"))
        return 0
    if not found["over"]:
        raise ConditionError(f'{stat}() needs a window: add "over 1h"', found.end("value"))
    if found["over"].lower() != "over":
        raise ConditionError(f'write "over", not "{found["over"]}"', found.start("over"))
    if found["window"].lower() == "job":
        if stat.startswith("p"):
            message = '"over job" takes no percentile: use mean, max or min, or a fixed window'
            raise ConditionError(message, found.start("name"))
        return WHOLE_JOB
    window = _quantity(found, "window", Kind.DURATION)
    if not 1 <= window <= LONGEST_WINDOW:
        message = f'a window is from 1 s to {units.span(LONGEST_WINDOW)} long, or "over job"'
        raise ConditionError(message, found.start("window"))
    return window


def _quantifier(found: re.Match[str], metric: Metric) -> Quantifier | None:
    if found["on"] is None:
        return None
    offset = found.start("on")
    if not (words := _QUANTIFIER.fullmatch(found["on"])):
        raise ConditionError(
            'after "on", and last in the line, write any gpu, all gpus, 25% of gpus, any node '
            "or all nodes",
            offset,
        )
    per: Per = "gpu" if words[4].lower() == "gpu" else "node"
    if per == "gpu" and metric.per == "node":
        raise ConditionError(f'{metric.name} is measured per node: write "on any node"', offset)
    if not words[3]:
        return Quantifier(per, 0.0 if words[1] else 100.0)
    try:
        share = units.parse(words[3], Kind.PERCENT)
    except ValueError as error:
        raise ConditionError(str(error), offset) from None
    if not 0 < share <= 100:
        raise ConditionError("a share is above 0% and at most 100%", offset)
    return Quantifier(per, share)
