"""The geometry of a job's plots. Every position is a percentage, so that they fit any width."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import chain, pairwise

import numpy as np

from alerter.core.condition import Measure
from alerter.core.job import Job
from alerter.core.memory.diagnosis import Cause, Part, Resource
from alerter.core.memory.evidence import Evidence
from alerter.core.metric import METRICS
from alerter.core.roster import Floats, Ints, Mask
from alerter.core.units import DAY, HOUR, MINUTE
from alerter.web.series import Series, UseOverTime

_TICKS = [n * MINUTE for n in (1, 2, 5, 10, 15, 30)] + [n * HOUR for n in (1, 2, 3, 6, 12)]
_MOST_TICKS = 5
_MOST_READOUTS = 30  # of one plot; each adds about 90 bytes to the page
_FLOOR, _CEILING = 97, 6  # inside the edges, so that a line there shows
_LABEL_HEIGHT = 16
_ORDER = ("gpu.util", "cpu.cores", "mem.used", "gpu.mem")


@dataclass(frozen=True)
class Mark:
    """What the review found of one node or GPU."""

    state: str  # "idle", "spinning" or "low"
    since: float | None = None  # it has been idle or spinning at least since then


Marks = Mapping[tuple[str, Part], Mark]  # by the plotted metric and the part


@dataclass(frozen=True)
class Level:
    """A value, and how far from the top of the plot it lies."""

    value: float
    y: float


@dataclass(frozen=True)
class Plot:
    """One series, ready to be drawn."""

    series: Series
    line: str  # this and the next are SVG paths in a box of 100 by 100
    area: str
    gaps: list[tuple[float, float]]  # left and width
    held: Level | None
    axis: list[Level]
    thresholds: list[list[Level]]  # those that lie close together share a label
    readouts: list[float]  # a value for each of `readout_times`
    mark: Mark | None
    marked_from: float | None  # the left edge of the idle span


def marks_of(found: Iterable[Evidence]) -> Marks:
    """The parts that are idle by the diagnosis, and then those that are only low."""
    idle: dict[tuple[str, Part], Mark] = {}
    low: dict[tuple[str, Part], Mark] = {}
    for evidence in found:
        if not (diagnosis := evidence.diagnosis) or diagnosis.about is Resource.NONE:
            continue
        metric = "gpu.util" if diagnosis.about is Resource.GPU else "cpu.cores"
        state = "spinning" if diagnosis.cause is Cause.SPINNING else "idle"
        for part in diagnosis.idle:
            idle.setdefault((metric, part), Mark(state, diagnosis.idle_from))
        for strip in evidence.strips:
            if strip.low:
                low[METRICS[evidence.metric].collected, Part(strip.node, strip.gpu)] = Mark("low")
    return idle | {key: mark for key, mark in low.items() if key not in idle}


def plots(use: UseOverTime, job: Job, measures: list[Measure], marks: Marks) -> list[Plot]:
    """Idle parts come first, then low ones, then GPUs. The plots of one metric share a scale."""
    found = []
    for name in _ORDER:
        own = [each for each in use.series if each.metric.name == name]
        limits = [sorted({_limit(it, each, job) for it in measures} - {0}) for each in own]
        peak = float(np.fmax.reduce([0, *(np.fmax.reduce(each.values) for each in own)]))
        top = max([peak, *(each.held or 0 for each in own), *chain(*limits)])
        for each, its_limits in zip(own, limits, strict=True):
            found.append(_plot(each, use, its_limits, top, _mark_of(each, marks)))
    return sorted(found, key=lambda plot: (plot.marked_from is None, plot.mark is None))


def _mark_of(series: Series, marks: Marks) -> Mark | None:
    # GPUs without a number cannot be told apart, so none of them is marked unless it is alone.
    gpu, node = series.gpu, series.node
    if gpu and gpu.index is None:
        alone = (
            it
            for (name, part), it in marks.items()
            if (name, part.node) == (series.metric.name, node.name)
        )
        return next(alone, None) if len(node.gpus) == 1 else None
    return marks.get((series.metric.name, Part(node.name, gpu.index if gpu else None)))


def _plot(
    series: Series, use: UseOverTime, limits: list[float], top: float, mark: Mark | None
) -> Plot:
    values = series.values

    def height(value: Floats | float) -> Floats:
        return np.asarray(np.round(_FLOOR - (_FLOOR - _CEILING) * value / (top or 1), 1))

    def level(value: float) -> Level:
        return Level(value, float(height(value)))

    edges = np.round(np.linspace(0, 100, len(values) + 1), 2).tolist()
    heights, line, area = height(values).tolist(), [], []
    for first, last in _stretches(~np.isnan(values)):
        # A point between two equal ones adds nothing to the line.
        turns = (
            i
            for i in range(first, last)
            if len(set(heights[max(i - 1, first) : min(i + 2, last)])) > 1
        )
        middles = [f"{(edges[i] + edges[i + 1]) / 2:.2f},{heights[i]}" for i in turns]
        left, right = f"{edges[first]},{heights[first]}", f"{edges[last]},{heights[last - 1]}"
        line.append(f"M{' '.join([left, *middles, right])}")
        area.append(f"{line[-1]}V{_FLOOR}H{edges[first]}Z")
    # The axis ends at the allocation, unless the scale reaches far above it.
    highest = series.held if series.held and series.held >= 0.8 * top else top
    return Plot(
        series=series,
        line="".join(line),
        area="".join(area),
        gaps=[(edges[a], round(edges[b] - edges[a], 2)) for a, b in _stretches(np.isnan(values))],
        held=level(series.held) if series.held else None,
        axis=[level(value) for value in sorted({0, highest / 2, highest})],
        thresholds=_close_together(list(map(level, limits))),
        readouts=series.merged(_readout_edges(use)[:-1]).tolist(),
        mark=mark,
        marked_from=across(mark.since, use) if mark and mark.since is not None else None,
    )


def _close_together(rising: list[Level]) -> list[list[Level]]:
    groups: list[list[Level]] = []
    for level in rising:
        if groups and groups[-1][-1].y - level.y < _LABEL_HEIGHT:
            groups[-1].append(level)
        else:
            groups.append([level])
    return groups


def _readout_edges(use: UseOverTime) -> Ints:
    """The points at which the plot is cut into columns of about equal width."""
    columns = math.ceil(use.points / math.ceil(use.points / _MOST_READOUTS))
    edges: Ints = np.linspace(0, use.points, columns + 1).round().astype(np.intp)
    return edges


def readout_times(use: UseOverTime, zone: tzinfo) -> list[str]:
    """The time that each column of a plot covers, as in "4 Jan 09:00 to 09:30"."""
    times = (use.start + use.step * edge for edge in _readout_edges(use).tolist())
    found = []
    for start, end in pairwise(datetime.fromtimestamp(time, zone) for time in times):
        until = f"{end:%H:%M}" if (end - start).days == 0 else f"{end.day} {end:%b %H:%M}"
        found.append(f"{start.day} {start:%b %H:%M} to {until}")
    return found


def _stretches(mask: Mask) -> list[list[int]]:
    """The start and the end of each run of true values."""
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    stretches: list[list[int]] = changes.reshape(-1, 2).tolist()
    return stretches


def _limit(measure: Measure, series: Series, job: Job) -> float:
    """The threshold to draw, or 0. One on the job's total is drawn as each node's share of it."""
    if measure.metric.collected != series.metric.name:
        return 0
    if measure.metric.base:
        return (series.held or 0) * measure.value / 100
    summed = measure.metric.adds_up and measure.on is None
    return measure.value * (series.node.cores / job.cores if summed and job.cores else 1)


def across(time: float, use: UseOverTime) -> float:
    """How far from the left a time lies. A time outside the period lies on the edge."""
    return round(min(max(100 * (time - use.start) / (use.end - use.start), 0), 100), 2)


def ticks(use: UseOverTime, zone: tzinfo) -> list[tuple[float, str]]:
    """The place and the label of each tick, at round times of the site's clock."""
    least = (use.end - use.start) / _MOST_TICKS
    step = next((each for each in _TICKS if each >= least), math.ceil(least / DAY) * DAY)
    offset = datetime.fromtimestamp(use.end, zone).utcoffset()
    shift = offset.total_seconds() if offset else 0
    found = []
    for time in np.arange(-((use.start + shift) // -step) * step - shift, use.end, step):
        moment = datetime.fromtimestamp(time, zone)
        day = f"{moment.day} {moment:%b}"
        midnight = step >= DAY or (moment.hour, moment.minute) == (0, 0)
        found.append((across(time, use), day if midnight else f"{moment:%H:%M}"))
    return [(x, label) for x, label in found if 4 < x < 96]
