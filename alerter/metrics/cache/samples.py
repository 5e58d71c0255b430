"""From a store's raw points to one value for each interval and row."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from alerter.config.series import NODE_SHARE
from alerter.core.roster import Floats, Ints, Rows
from alerter.metrics.cache.attribution import Owned
from alerter.metrics.cache.needs import SeriesQuery
from alerter.metrics.stores.query import Points, Tags

COUNTER_REACH = 3  # intervals: two readings further apart give no rate

Block = dict[str, Floats]  # by mean, max and min: interval by row
Carry = dict[Tags, tuple[float, float]]  # each counter's latest time and reading


@dataclass(frozen=True)
class Span:
    """Intervals `first` up to but without `last`. Interval n begins n intervals after the epoch."""

    first: int
    last: int
    interval: float

    def __len__(self) -> int:
        return self.last - self.first


def readings(way: SeriesQuery, points: Points) -> Floats:
    """Returns each point's value in the collector's unit, or NaN where it has none."""
    series = way.series
    values = _sum_of(series.field, way, points)
    if series.absent is not None:
        values = np.where(values == series.absent, np.nan, values)
    if series.per:
        whole = _sum_of(series.per, way, points)
        values = values / np.where(whole > 0, whole, np.nan)
    return values


def _sum_of(fields: list[str], way: SeriesQuery, points: Points) -> Floats:
    values: Floats = points.values[:, list(map(way.query.fields.index, fields))].sum(axis=1)
    return values


def rates(points: Points, values: Floats, carry: Carry, span: Span) -> tuple[Floats, Carry]:
    """Returns a counter's rise per second at each point, and the carry for the next span.

    A reset gives a negative rate.
    """
    reach = COUNTER_REACH * span.interval
    order = np.flatnonzero(~np.isnan(values))
    order = order[np.argsort(points.series[order], kind="stable")]
    series, times, counts = points.series[order], points.times[order], values[order]
    firsts = np.flatnonzero(np.diff(series, prepend=-1))
    lasts = np.flatnonzero(np.diff(series, append=-1))
    keys = [points.keys[each] for each in series[firsts].tolist()]
    before = np.array([carry.get(key, (np.nan, np.nan)) for key in keys]).reshape(-1, 2)
    earlier_times, earlier_counts = np.roll(times, 1), np.roll(counts, 1)
    earlier_times[firsts], earlier_counts[firsts] = before[:, 0], before[:, 1]
    gaps = times - earlier_times
    result = np.full(len(values), np.nan)
    # Two scrapers of one exporter can read the same count a moment apart, which is no standstill.
    usable = (gaps >= min(2, span.interval / 4)) & (gaps <= reach)
    result[order] = (counts - earlier_counts) / np.where(usable, gaps, np.nan)
    oldest = span.last * span.interval - reach
    kept = {key: last for key, last in carry.items() if last[0] >= oldest}
    latest = zip(times[lasts].tolist(), counts[lasts].tolist(), strict=True)
    kept.update(zip(keys, latest, strict=True))
    return result, kept


def block(
    way: SeriesQuery,
    points: Points,
    values: Floats,
    owned: Owned,
    rows: Rows,
    span: Span,
    stats: Collection[str],
    host_cpus: Floats | None = None,
) -> Block:
    """Returns the owned values in the metric's unit, by statistic, interval and row.

    `host_cpus` has the size of each row's node, where that is better known than in `rows`.
    """
    series = way.series
    values = (values[owned.point] * series.scale + series.offset) * series.factor
    if owned.weight is not None:
        values *= owned.weight
    possible = (values >= series.min * series.factor) & (values <= series.ceiling)
    values = np.where(possible, np.maximum(values, 0), np.nan)
    if series.unit == NODE_SHARE:
        sizes = rows.host_cpus if host_cpus is None else host_cpus
        values *= np.where(sizes > 0, sizes, np.nan)[owned.row]
    position = (points.times[owned.point] // span.interval).astype(np.intp) - span.first
    inside = (position >= 0) & (position < len(span))
    if series.absent is not None:
        # A part that is not there adds nothing, whereas one with no value spoils the sum.
        inside &= (_sum_of(series.field, way, points) != series.absent)[owned.point]
    position, values = position[inside], values[inside]
    if not series.parts:
        cells = position * len(rows) + owned.row[inside]
        found = _reduce(cells, values, len(span) * len(rows), stats)
    else:
        # Each part is reduced first. One with only impossible values spoils their sum.
        width = max(len(owned.part_row), 1)
        present, inverse = np.unique(position * width + owned.part[inside], return_inverse=True)
        position, part = np.divmod(present, width)
        cells, size = position * len(rows) + owned.part_row[part], len(span) * len(rows)
        telling = _telling(way, points)[owned.part_series[part]]
        told = np.bincount(cells, telling, size) > 0
        found = {
            stat: np.where(told, np.bincount(cells, each, size), np.nan)
            for stat, each in _reduce(inverse, values, len(present), stats).items()
        }
    shape = len(span), len(rows)
    return {stat: each.astype(np.float32).reshape(shape) for stat, each in found.items()}


def _telling(way: SeriesQuery, points: Points) -> Floats:
    """By series: 0 for a part that proves nothing when it is alone."""
    telling = np.ones(len(points.keys))
    for tag, mute in way.series.not_alone.items():
        position = way.query.tags.index(tag)
        telling *= [key[position] not in mute for key in points.keys]
    return telling


def _reduce(cells: Ints, values: Floats, size: int, stats: Collection[str]) -> Block:
    valid = ~np.isnan(values)
    cells, values = cells[valid], values[valid]
    counts = np.bincount(cells, minlength=size)
    found: Block = {"mean": np.bincount(cells, values, size) / np.where(counts, counts, np.nan)}
    single = counts.max(initial=0) <= 1
    for stat, extreme in ("max", np.fmax), ("min", np.fmin):
        if stat in stats:
            found[stat] = found["mean"] if single else np.full(size, np.nan)
            if not single:
                extreme.at(found[stat], cells, values)
    return found
