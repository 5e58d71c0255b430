"""Finds a fall: many users' jobs that stop in the same minutes, which is not their own fault.

A fall is read from the samples and not from verdicts, which turn at different times. It is read
anew in each cycle, so a daemon that starts after the fall sees it too.
"""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from alerter.core.memory.tracks import Trip
from alerter.core.metric import METRICS
from alerter.core.policy import Breaker, Policy
from alerter.core.roster import Floats, Ints, Mask, Roster
from alerter.core.rules.compare import SUSPENDED
from alerter.core.units import HOUR
from alerter.core.view import Usage, View

WATCHED = ("gpu.util", "cpu.cores")
SURE = 2  # quiet intervals: one low sample is no fall


def lookback(policy: Policy) -> float:
    """How far back a fall is looked for: far enough to explain a verdict that turns now."""
    if policy.breaker is None:
        return 0
    longest = max((measure.window for measure in policy.measures()), default=0)
    return min(2 * longest, 6 * HOUR) + 2 * policy.breaker.within


@dataclass(frozen=True)
class Fall:
    """The jobs that fell, how many were busy before, and how many users own the fallen."""

    trip: Trip
    busy: int
    users: int


class _Activity:
    """Which jobs work now, and which are measured and idle, by one metric of one source."""

    def __init__(self, metric: str, usage: Usage, roster: Roster, idle: float, now: float) -> None:
        self.metric, self.usage, self.roster = metric, usage, roster
        self.rows = rows = roster.rows[METRICS[metric].per]
        self.level = idle * (rows.cores / 100 if metric == "cpu.cores" else np.ones(len(rows)))
        last = usage.read(metric, "last", 0)
        awake = roster.running(now) & (roster.column(SUSPENDED) == 0)
        self.busy: Mask = awake & self._any(last.value > self.level)
        self.idle: Mask = awake & ~self.busy & self._any(last.alive)

    def _any(self, mask: Mask) -> Mask:
        return np.bincount(self.rows.slot, mask, len(self.roster)) > 0

    def fall_times(self, window: float) -> Floats:
        """By slot: the end of an idle job's last busy interval, or minus infinity."""
        rows = np.flatnonzero(self.idle[self.rows.slot])
        worked = self.usage.series(self.metric, rows, window, "mean")[::-1] > self.level[rows]
        ago = worked.argmax(axis=0) * self.usage.interval
        times = np.full(len(self.roster), -math.inf)
        ends = np.where(worked.any(axis=0), self.usage.until - ago, -math.inf)
        np.maximum.at(times, self.rows.slot[rows], ends)
        return times


def _activities(view: View, metric: str, breaker: Breaker, now: float) -> list[_Activity]:
    usable = (usage for usage in view.measuring(metric) if not usage.error)
    return [_Activity(metric, usage, view.roster, breaker.idle, now) for usage in usable]


def find_fall(policy: Policy, view: View, after: float, quiet: int, now: float) -> Fall | None:
    """Finds a fall that came later than `after` and has lasted for `quiet` intervals."""
    if breaker := policy.breaker:
        window = lookback(policy)
        for metric in WATCHED:
            for activity in _activities(view, metric, breaker, now):
                if fall := _fall(activity, breaker, window, after, quiet):
                    return fall
    return None


def _fall(
    activity: _Activity, breaker: Breaker, window: float, after: float, quiet: int
) -> Fall | None:
    roster, usage = activity.roster, activity.usage
    # Most cycles end here: too few are idle, against those that worked through any fall.
    idle, steady = activity.idle.sum(), activity.busy & (roster.start < usage.until - window)
    if idle < breaker.users or idle <= breaker.share * steady.sum():
        return None
    times = activity.fall_times(window)
    settled = usage.until - quiet * usage.interval
    fallen: Ints = np.flatnonzero((times > after) & (times <= settled))
    fallen = fallen[np.argsort(times[fallen], kind="stable")]
    firsts = times[fallen]
    lasts = np.searchsorted(firsts, firsts + breaker.within, side="right")
    counts = lasts - np.arange(len(fallen))
    # Busy at a time: it had started, and it works now or fell later.
    started = np.searchsorted(np.sort(roster.start[activity.busy | (times > after)]), firsts)
    busy = np.maximum(started - np.searchsorted(firsts, firsts), counts)
    candidates = np.flatnonzero((counts > breaker.share * busy) & (counts >= breaker.users))
    if not len(candidates):
        return None
    first = int(candidates[counts[candidates].argmax()])
    jobs = [roster[slot] for slot in fallen[first : lasts[first]].tolist()]
    users = len({job.user for job in jobs})
    if users < breaker.users:
        return None
    trip = Trip(float(firsts[first]), activity.metric, sorted(job.key for job in jobs))
    return Fall(trip, int(busy[first]), users)


def aftermath(trip: Trip, view: View, now: float) -> Trip:
    """The trip once it is over. It names the fallen jobs and those that began during it."""
    begun = (job.key for job in view.roster if job.start > trip.at)
    return Trip(trip.at, trip.metric, sorted({*trip.jobs, *begun}), over=now)


def sift(trip: Trip, breaker: Breaker, view: View, now: float) -> Trip:
    """The trip without the jobs that are still idle, some time after the others recovered."""
    activities, slots = _activities(view, trip.metric, breaker, now), view.roster.slots
    idle = np.all([each.idle for each in activities] or [np.zeros(len(view.roster), bool)], axis=0)
    jobs = [key for key in trip.jobs if key in slots and not idle[slots[key]]]
    return replace(trip, jobs=jobs, sifted=True)


def has_recovered(trip: Trip, breaker: Breaker, view: View, now: float) -> bool:
    """Whether most fallen jobs work again. Newer jobs count too, as the fallen may all end."""
    roster = view.roster
    witnesses = roster.running(now) & (roster.start > trip.at)
    fallen = [roster.slots[key] for key in trip.jobs if key in roster.slots]
    witnesses[fallen] = roster.running(now)[fallen]
    activities = _activities(view, trip.metric, breaker, now)
    if not activities:
        return False
    busy = np.any([each.busy for each in activities], axis=0)
    measured = np.any([each.busy | each.idle for each in activities], axis=0)
    # A fallen job that is silent has not recovered. A new one that is silent says nothing.
    witnesses &= measured | (roster.start <= trip.at)
    return bool(2 * (witnesses & busy).sum() > witnesses.sum())
