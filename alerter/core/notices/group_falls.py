"""Finds a group's fall: many users' jobs stop within two intervals, while others work on.

Jobs pause all the time, so the group must be far larger than is usual on this cluster. Like is
compared with like: jobs that have been idle for 20 minutes are held against the earlier falls that
also lasted for 20 minutes. So an outage stands out from short pauses as soon as those are over.

Time is counted backwards here. A job's age is the number of intervals since it last worked, and
the pair at an age is the jobs of that age and of the next.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from alerter.core.memory.tracks import Trip
from alerter.core.notices.falls import SURE, Activity, Fall
from alerter.core.policy import Breaker
from alerter.core.roster import Floats, Ints, Mask

_FAR_ABOVE = 4  # times the usual count
_COMPARED = 60  # earlier pairs, from which the usual count is taken
_UNUSUAL = 3  # so many of the highest among them are left out, as they may be another outage
_GLANCE = 6  # earlier pairs that are read first, as they nearly always settle the matter
_FEWEST = 3  # with fewer pairs to compare, nothing is known to be usual


def find(
    activity: Activity, breaker: Breaker, window: float, after: float, known: Iterable[Trip]
) -> Iterator[tuple[Fall, bool]]:
    """Each pair that is far above the usual count, oldest first, and whether that is sure yet.

    Falls up to `after` are left out, and so are those that the `known` trips have dealt with.
    """
    if activity.idle.sum() < breaker.users:
        return
    usage, roster = activity.usage, activity.roster
    times = activity.fall_times(window)
    fallen, held = times > after, np.zeros(len(roster), bool)
    for trip in known:
        if trip.over is None:
            held[[roster.slots[key] for key in trip.jobs if key in roster.slots]] = True
        else:
            fallen &= (times < trip.at) | (times > trip.last_fall)
    ages = np.rint(np.where(fallen, usage.until - times, 0) / usage.interval).astype(np.intp)
    history, counts, others = _History(activity, window), _pairs(ages), _pairs(ages[~held])
    taken = held.copy()  # jobs in an outage, which are no part of what is usual
    for age in np.flatnonzero(counts >= breaker.users)[::-1].tolist():
        # Jobs that are still idle are some of the earlier falls, and cost nothing to count.
        if counts[age] <= _FAR_ABOVE * _at_least(others[age + 2 :][:_COMPARED]):
            continue
        slots = np.flatnonzero((ages == age) | (ages == age + 1))
        jobs = [roster[slot] for slot in slots.tolist()]
        by_user = sorted(Counter(job.user for job in jobs).values(), reverse=True)
        if len(by_user) < breaker.users or held[slots].all():
            continue
        # One user's array falls as one. So a few users cannot make the count high by themselves.
        count = sum(min(many, by_user[breaker.users - 1]) for many in by_user)
        gap = _gap(activity, slots, ages[slots])
        lasted = max(age - gap, 1)
        # All the falls during a gap in the data seem to have come at its start.
        limit = count / (_FAR_ABOVE * (1 + gap / 2))
        if history.is_usually_below(limit, age, lasted, ~taken):
            taken[slots] = True
            others = _pairs(ages[~taken])
            first, last = float(times[slots].min()), float(times[slots].max())
            keys = sorted(job.key for job in jobs)
            trip = Trip(first, activity.metric, keys, only_these=True, last_fall=last)
            busy = (activity.busy | (times >= first)) & (roster.start < last)
            yield Fall(trip, int(busy.sum()), len(by_user)), lasted >= SURE


def _pairs(ages: Ints) -> Ints:
    """By age: how many jobs are in that pair. Age 0 stands for a job that has not fallen."""
    counts = np.bincount(ages, minlength=1)
    counts[:-1] += counts[1:].copy()
    counts[0] = 0
    return counts


def _at_least(counts: Floats) -> float:
    """A lower bound on the usual count, from some of the pairs that are compared."""
    return float(np.sort(counts)[-1 - _UNUSUAL]) if len(counts) > _UNUSUAL else 0


def _gap(activity: Activity, slots: Ints, ages: Ints) -> int:
    """For how many intervals most of these jobs went unmeasured, right after they last worked."""
    _, measured = activity.past(slots, int(ages.max()))
    age = np.arange(len(measured))[:, None]
    first_idle = np.where(measured & (age < ages), age, 0).max(axis=0)
    return int(np.median(ages - 1 - first_idle))


class _History:
    """When each measured job worked. It is read only as far back as a question needs."""

    def __init__(self, activity: Activity, window: float) -> None:
        self._activity, self._slots = activity, np.flatnonzero(activity.busy | activity.idle)
        self._deepest, self._depth = int(window // activity.usage.interval), 0
        # By age and job: whether it fell then, and for how many intervals it then stayed idle.
        self._idle_for: Ints = np.zeros((0, 0), np.int32)
        self._measured: Ints = np.zeros(0, np.intp)  # by age: how many jobs

    def is_usually_below(self, limit: float, age: int, lasted: int, counted: Mask) -> bool:
        """Whether, before that age, fewer than `limit` jobs used to fall for so long in a pair."""
        if _at_least(self._earlier(age, lasted, counted, _GLANCE)) >= limit:
            return False
        counts = self._earlier(age, lasted, counted, _COMPARED)
        if len(counts) < _FEWEST:
            # The jobs were new, or the window begins here. The time since the fall has to do.
            later = np.arange(max(age - _COMPARED, 1), age - 1)
            counts = self._counts(later, age, np.minimum(later, lasted), counted)
        if len(counts) < _FEWEST:
            return False
        return bool(np.sort(counts)[-1 - len(counts) * _UNUSUAL // _COMPARED] < limit)

    def _earlier(self, age: int, lasted: int, counted: Mask, pairs: int) -> Floats:
        self._read(min(age + pairs + 3, self._deepest))
        ages = np.arange(age + 2, min(age + 2 + pairs, len(self._measured) - 1))
        return self._counts(ages, age, np.full(len(ages), lasted), counted)

    def _counts(self, ages: Ints, age: int, lasted: Ints, counted: Mask) -> Floats:
        """The falls in those pairs, scaled to the number of jobs that were measured at `age`."""
        measured = np.maximum(self._measured, np.append(self._measured[1:], 0))
        share = measured[ages] / max(measured[min(age, len(measured) - 1)], 1)
        counts = sum(
            np.count_nonzero((self._idle_for[each] >= lasted[:, None]) & counted[self._slots], 1)
            for each in (ages, ages + 1)
        )
        comparable = share >= 0.1
        scaled: Floats = np.asarray(counts)[comparable] / share[comparable]
        return scaled

    def _read(self, depth: int) -> None:
        if depth <= self._depth:
            return
        worked, measured = self._activity.past(self._slots, depth)
        self._depth, self._measured = depth, np.count_nonzero(measured, axis=1)
        self._idle_for = np.zeros(worked.shape, np.int32)
        run = np.zeros(len(self._slots), np.int32)
        for age, line in enumerate(worked):
            self._idle_for[age] = run * line
            # A gap counts as idle only if the next sample is idle.
            run = (run + (measured[age] | (run > 0))) * ~line
