"""The breaker: it holds notices while many users' jobs are idle through one outage.

If most busy jobs fell, it holds all notices. If a smaller group fell, it holds only that group's.
"""

import math

from msgspec.structs import replace

from alerter.core.memory.alerts import BreakerTripped
from alerter.core.memory.tables import Changes, Moment
from alerter.core.memory.tracks import HOLDING, SUSPECTED, Trip, held_groups
from alerter.core.notices import falls, group_falls
from alerter.core.notices.falls import Fall
from alerter.core.notices.outbox import tell_admins
from alerter.core.notices.plan import Situation
from alerter.core.policy import Breaker


def holds(situation: Situation, changes: Changes) -> bool:
    """Trips on new falls, lets go of those that are over, and says whether all notices are held.

    A partial view cannot tell how the cluster is doing, so it leaves the breaker as it is stored.
    """
    view, settings = situation.view, situation.policy.breaker
    if not view.partial:
        if SUSPECTED in situation.memory.trips:
            changes.trips[SUSPECTED] = None
        _let_go(situation, changes)
        if settings and not view.listing_error and not _holds_all(situation, changes):
            over = changes.last.get(Moment.BREAKER_OVER) or situation.memory.last.get(
                Moment.BREAKER_OVER, 0
            )
            after = max(over, view.released)
            if not _trip_for_all(situation, changes, after):
                _trip_for_groups(situation, settings, changes, after)
    return _holds_all(situation, changes)


def recent_outages(situation: Situation, changes: Changes) -> dict[str, float]:
    """By job: when an outage that may still be in its windows was over, or infinity if it lasts."""
    policy, settings, now = situation.policy, situation.policy.breaker, situation.now
    longest = max((rule.reach for rule in policy.rules.values()), default=0)
    ended: dict[str, float] = {}
    lasting: dict[str, float] = {}
    for key, trip in _trips(situation, changes).items():
        if trip.over is None:
            if trip.only_these and _is_in_force(trip, situation):
                lasting |= dict.fromkeys(trip.jobs, math.inf)
            continue
        over = trip.over + (settings.within if settings else 0)
        # A group is remembered while its fall can be found, or what is left of it would trip again.
        kept = max(longest, falls.lookback(policy)) if trip.only_these else longest
        if not settings or now > over + kept:
            changes.trips[key] = None
            continue
        if not trip.sifted and now >= over and not situation.view.partial:
            trip = changes.trips[key] = falls.sift(trip, settings, situation.view, now)
        ended |= {job: max(over, ended.get(job, over)) for job in trip.jobs}
    return ended | lasting


def _trips(situation: Situation, changes: Changes) -> dict[str, Trip]:
    """The stored trips, with this cycle's changes."""
    return {key: it for key, it in (situation.memory.trips | changes.trips).items() if it}


def _is_in_force(trip: Trip, situation: Situation) -> bool:
    """Whether the breaker is enabled, and no admin has released it since that fall."""
    return situation.policy.breaker is not None and trip.at > situation.view.released


def _holds_all(situation: Situation, changes: Changes) -> bool:
    lasting = (trip for trip in _trips(situation, changes).values() if trip.over is None)
    return any(not trip.only_these and _is_in_force(trip, situation) for trip in lasting)


def _let_go(situation: Situation, changes: Changes) -> None:
    """Ends each hold that an admin has released, or whose jobs have recovered."""
    view, settings, now = situation.view, situation.policy.breaker, situation.now
    for key, trip in _trips(situation, changes).items():
        if trip.over is not None:
            continue
        if settings and _is_in_force(trip, situation):
            if view.listing_error or not falls.has_recovered(trip, settings, view, now):
                continue
            changes.trips[f"after {key} {trip.at}"] = falls.aftermath(trip, view, now)
            if not trip.only_these:
                changes.last[Moment.BREAKER_OVER] = trip.at + settings.within
        changes.trips[key] = None
        if not trip.only_these:
            changes.outages[trip.at] = now
        elif key != SUSPECTED:
            changes.group_outages[f"{trip.metric} {trip.at}"] = replace(trip, over=now)


def _trip_for_all(situation: Situation, changes: Changes, after: float) -> bool:
    """Holds all notices if most busy jobs have fallen. Returns whether they have."""
    policy, view, now = situation.policy, situation.view, situation.now
    if not (suspected := falls.find_fall(policy, view, after, 1, now)):
        return False
    if fall := falls.find_fall(policy, view, after, falls.SURE, now):
        changes.trips[HOLDING] = fall.trip
        _tell(fall, situation, changes)
    else:
        # It is too early to alarm the admins, but a verdict can turn on one sample.
        changes.trips[SUSPECTED] = suspected.trip
    return True


def _trip_for_groups(
    situation: Situation, settings: Breaker, changes: Changes, after: float
) -> None:
    """Holds each group that has fallen. Admins hear once of the falls that lie close together."""
    window = falls.lookback(situation.policy)
    for metric in falls.WATCHED:
        for activity in falls.activities(situation.view, metric, settings, situation.now):
            trips = _trips(situation, changes)
            known = [
                trip
                for key, trip in trips.items()
                if trip.only_these and trip.metric == metric and key != SUSPECTED
            ]
            found = group_falls.find(activity, settings, window, after, known)
            for fall, sure in _joined(list(found), situation, settings):
                _hold_group(fall, sure, situation, settings, changes)


def _joined(
    found: list[tuple[Fall, bool]], situation: Situation, settings: Breaker
) -> list[tuple[Fall, bool]]:
    """Makes one fall of those that follow each other closely. It is sure if any of them is."""
    joined: list[tuple[Fall, bool]] = []
    for fall, sure in found:
        if joined and _are_close(joined[-1][0].trip, fall.trip, settings):
            earlier, was_sure = joined.pop()
            trip = _union(earlier.trip, fall.trip)
            users = {job.user for job in map(situation.view.roster.get, trip.jobs) if job}
            fall = Fall(trip, max(earlier.busy, len(trip.jobs)), len(users))
            sure = sure or was_sure
        joined.append((fall, sure))
    return joined


def _hold_group(
    fall: Fall, sure: bool, situation: Situation, settings: Breaker, changes: Changes
) -> None:
    trips, new = _trips(situation, changes), fall.trip
    close = {key: it for key, it in held_groups(trips).items() if _are_close(it, new, settings)}
    if not sure and not close:
        key = SUSPECTED
    else:
        # Each metric has its own trip, because a job recovers by the metric by which it fell.
        same = (key for key, trip in close.items() if trip.metric == new.metric)
        key = next(same, f"group {new.metric} {new.at}")
        if not close:
            _tell(fall, situation, changes)
    changes.trips[key] = _union(trips.get(key, new), new)


def _are_close(one: Trip, other: Trip, settings: Breaker) -> bool:
    return max(one.at, other.at) - min(one.last_fall, other.last_fall) <= settings.within


def _union(one: Trip, other: Trip) -> Trip:
    jobs, last_fall = sorted({*one.jobs, *other.jobs}), max(one.last_fall, other.last_fall)
    return replace(one, at=min(one.at, other.at), jobs=jobs, last_fall=last_fall)


def _tell(fall: Fall, situation: Situation, changes: Changes) -> None:
    trip = fall.trip
    alert = BreakerTripped(
        trip.at, trip.metric, len(trip.jobs), fall.busy, fall.users, trip.only_these
    )
    tell_admins(alert, situation.policy, changes, situation.now)
