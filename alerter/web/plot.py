"""The geometry of a job's plots. Every position is a percentage, so that they fit any width."""

import math
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import chain

import numpy as np

from alerter.core.condition import Measure
from alerter.core.job import Job
from alerter.core.roster import Floats, Mask
from alerter.core.units import DAY, HOUR, MINUTE
from alerter.web.series import Series, UseOverTime

_TICKS = [n * MINUTE for n in (1, 2, 5, 10, 15, 30)] + [n * HOUR for n in (1, 2, 3, 6, 12)]
_MOST_TICKS = 5
_FLOOR, _CEILING = 97, 6  # inside the edges, so that a line there shows
_ORDER = ("gpu.util", "cpu.cores", "mem.used", "gpu.mem")


@dataclass(frozen=True)
class Plot:
    series: Series
    line: str  # paths in a box of 100 by 100
    area: str
    gaps: list[tuple[float, float]]  # left and width
    full: tuple[float, float]  # the allocation, else the peak: its value, and its way from the top
    thresholds: list[tuple[float, float]]


def plots(series: list[Series], job: Job, measures: list[Measure]) -> list[Plot]:
    """GPUs first, as they cost most. The plots of one metric share a scale."""
    found = []
    for name in _ORDER:
        own = [each for each in series if each.metric.name == name]
        limits = [sorted({_limit(it, each, job) for it in measures} - {0}) for each in own]
        peak = float(np.fmax.reduce([0, *(np.fmax.reduce(each.values) for each in own)]))
        top = max([peak, *(each.held or 0 for each in own), *chain(*limits)]) or 1
        found += [_plot(*each, peak, top) for each in zip(own, limits, strict=True)]
    return found


def _plot(series: Series, limits: list[float], peak: float, top: float) -> Plot:
    values, full = series.values, series.held or peak

    def height(value: Floats | float) -> Floats:
        return np.asarray(np.round(_FLOOR - (_FLOOR - _CEILING) * value / top, 1))

    edges = np.round(np.linspace(0, 100, len(values) + 1), 2).tolist()
    heights, line, area = height(values).tolist(), [], []
    for first, last in _stretches(~np.isnan(values)):
        middles = (f"{(edges[i] + edges[i + 1]) / 2:.2f},{heights[i]}" for i in range(first, last))
        left, right = f"{edges[first]},{heights[first]}", f"{edges[last]},{heights[last - 1]}"
        line.append(f"M{left} {' '.join(middles)} {right}")
        area.append(f"{line[-1]}V{_FLOOR}H{edges[first]}Z")
    return Plot(
        series,
        "".join(line),
        "".join(area),
        [(edges[a], round(edges[b] - edges[a], 2)) for a, b in _stretches(np.isnan(values))],
        (full, float(height(full))),
        [(limit, float(height(limit))) for limit in limits],
    )


def _stretches(mask: Mask) -> list[list[int]]:
    changes = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    stretches: list[list[int]] = changes.reshape(-1, 2).tolist()
    return stretches


def _limit(measure: Measure, series: Series, job: Job) -> float:
    """0 where there is none to draw. A bound on the job's sum is each node's share of it."""
    if measure.metric.collected != series.metric.name:
        return 0
    if measure.metric.base:
        return (series.held or 0) * measure.value / 100
    summed = measure.metric.adds_up and measure.on is None
    return measure.value * (series.node.cores / job.cores if summed and job.cores else 1)


def across(time: float, use: UseOverTime) -> float:
    return round(min(100 * (time - use.start) / (use.end - use.start), 100), 2)


def ticks(use: UseOverTime, zone: tzinfo) -> list[tuple[float, str]]:
    """At round times of the site's clock."""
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
