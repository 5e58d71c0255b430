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


class Activity:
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

    def past(self, slots: Ints, depth: int) -> tuple[Mask, Mask]:
        """By interval, the latest first, and by job: whether it worked, and if it was measured."""
        place = np.full(len(self.roster), -1)
        place[slots] = np.arange(len(slots))
        rows = np.flatnonzero(place[self.rows.slot] >= 0)
        owners = place[self.rows.slot[rows]]
        lines = self.usage.series(self.metric, rows, depth * self.usage.interval, "mean")[::-1]
        worked, measured = np.zeros((2, len(lines), len(slots)), bool)
        level = self.level[rows]
        for age, line in enumerate(lines):
            worked[age][owners[line > level]] = True
            measured[age][owners[~np.isnan(line)]] = True
        return worked, measured

    def fall_times(self, window: float) -> Floats:
        """By slot: the end of an idle job's last busy interval, or minus infinity."""
        rows = np.flatnonzero(self.idle[self.rows.slot])
        lines = self.usage.series(self.metric, rows, window, "mean")
        worked = lines[::-1] > self.level[rows]
        # Most idle jobs have not worked in the whole window, and the search is costly.
        fell = worked.any(axis=0)
        ago = worked[:, fell].argmax(axis=0) * self.usage.interval
        times = np.full(len(self.roster), -math.inf)
        np.maximum.at(times, self.rows.slot[rows[fell]], self.usage.until - ago)
        return times


def activities(view: View, metric: str, breaker: Breaker, now: float) -> list[Activity]:
    """The jobs' activity by that metric, from each source that works."""
    usable = (usage for usage in view.measuring(metric) if not usage.error)
    return [Activity(metric, usage, view.roster, breaker.idle, now) for usage in usable]


def find_fall(policy: Policy, view: View, after: float, quiet: int, now: float) -> Fall | None:
    """Finds a fall of most busy jobs, later than `after`, that has lasted `quiet` intervals."""
    if breaker := policy.breaker:
        window = lookback(policy)
        for metric in WATCHED:
            for activity in activities(view, metric, breaker, now):
                if fall := _fall(activity, breaker, window, after, quiet):
                    return fall
    return None


def _fall(
    activity: Activity, breaker: Breaker, window: float, after: float, quiet: int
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
    """The trip once it is over. If it held all jobs, it gains those that began during it."""
    if trip.only_these:
        return replace(trip, over=now)
    begun = (job.key for job in view.roster if job.start > trip.at)
    return Trip(trip.at, trip.metric, sorted({*trip.jobs, *begun}), over=now)


def sift(trip: Trip, breaker: Breaker, view: View, now: float) -> Trip:
    """The trip without the jobs that are still idle, some time after the others recovered."""
    sources, slots = activities(view, trip.metric, breaker, now), view.roster.slots
    idle = np.all([each.idle for each in sources] or [np.zeros(len(view.roster), bool)], axis=0)
    jobs = [key for key in trip.jobs if key in slots and not idle[slots[key]]]
    return replace(trip, jobs=jobs, sifted=True)


def has_recovered(trip: Trip, breaker: Breaker, view: View, now: float) -> bool:
    """Whether most fallen jobs work again.

    If the trip holds all jobs, newer ones count too, as the fallen may all end. If it holds only
    its own, newer jobs may lie outside the outage, and it is over when none of its own is left.
    """
    roster = view.roster
    witnesses = roster.running(now) & (roster.start > trip.at) & (not trip.only_these)
    fallen = [roster.slots[key] for key in trip.jobs if key in roster.slots]
    witnesses[fallen] = roster.running(now)[fallen]
    if trip.only_these and not witnesses.any():
        return True
    if not (sources := activities(view, trip.metric, breaker, now)):
        return False
    busy = np.any([each.busy for each in sources], axis=0)
    measured = np.any([each.busy | each.idle for each in sources], axis=0)
    # A fallen job that is silent has not recovered. A new one that is silent says nothing.
    witnesses &= measured | (roster.start <= max(trip.at, trip.last_fall))
    return bool(2 * (witnesses & busy).sum() > witnesses.sum())
