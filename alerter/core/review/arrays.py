"""Figures over time of arrays that are interval by part, with NaN for a gap."""

import math

import numpy as np

from alerter.core.roster import Floats


def figure(value: float) -> float | None:
    """The value, or None for NaN."""
    return None if math.isnan(value) else float(value)


def mean_of(series: Floats) -> Floats:
    """The mean over time, ignoring gaps. Unlike numpy's, it does not warn of an empty series."""
    present = ~np.isnan(series)
    counts = present.sum(axis=0)
    mean: Floats = np.where(present, series, 0).sum(0, float) / np.where(counts, counts, np.nan)
    return mean


def peak_of(series: Floats) -> Floats:
    """The highest value over time, ignoring gaps."""
    peak: Floats = np.fmax.reduce(series, axis=0, initial=np.nan)
    return peak


def levels(series: Floats, bars: int) -> Floats:
    """The series in a few bars, by row."""
    starts = np.arange(min(bars, len(series))) * len(series) // max(min(bars, len(series)), 1)
    present = ~np.isnan(series)
    counts = np.add.reduceat(present, starts, axis=0, dtype=np.int32)
    sums = np.add.reduceat(np.where(present, series, 0), starts, axis=0)
    bars_by_row: Floats = (sums / np.where(counts, counts, np.nan)).T
    return bars_by_row


def median_of(series: Floats) -> Floats:
    """The median over time, ignoring gaps."""
    return statistic(series, "p50")


def statistic(series: Floats, stat: str) -> Floats:
    """A statistic over time, by the name that a rule gives it. The series must not be empty."""
    if stat == "mean":
        return mean_of(series)
    percent = {"min": 0, "max": 100}[stat] if stat in ("min", "max") else int(stat[1:])
    ordered = np.sort(series, axis=0)  # gaps go last
    rank = np.maximum((series == series).sum(axis=0) - 1, 0) * percent / 100
    below, above = (
        np.take_along_axis(ordered, side(rank).astype(np.intp)[None], axis=0)[0]
        for side in (np.floor, np.ceil)
    )
    between: Floats = below + (above - below) * (rank % 1)
    return between


def nth_highest(series: Floats, n: int) -> Floats:
    """A peak that fewer than `n` stray values cannot raise. NaN with fewer values than that."""
    if len(series) < n:
        return np.full(series.shape[1:], np.nan)
    highest: Floats = -np.sort(-series, axis=0)[n - 1]  # gaps go last
    return highest
