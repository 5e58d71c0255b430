"""The breaker: it holds all notices while many users' jobs are idle through one outage."""

from alerter.core.memory.alerts import BreakerTripped
from alerter.core.memory.tables import Changes, Moment
from alerter.core.memory.tracks import HOLDING
from alerter.core.notices import falls
from alerter.core.notices.outbox import tell_admins
from alerter.core.notices.plan import Situation


def holds(situation: Situation, changes: Changes) -> bool:
    """Whether the breaker holds now. It trips on a new fall, and lets go when that is over."""
    policy, view, memory, now = situation.policy, situation.view, situation.memory, situation.now
    over = max(memory.last.get(Moment.BREAKER_OVER, 0), view.released)
    if trip := memory.trips.get(HOLDING):
        if policy.breaker and trip.at > view.released:
            if view.listing_error or not falls.has_recovered(trip, policy.breaker, view, now):
                return True
            changes.last[Moment.BREAKER_OVER] = over = trip.at + policy.breaker.within
            changes.trips[f"after {trip.at}"] = falls.aftermath(trip, view, now)
        changes.trips[HOLDING] = None
        changes.outages[trip.at] = now
    if view.listing_error or not falls.find_fall(policy, view, over, 1, now):
        return False
    if not (fall := falls.find_fall(policy, view, over, falls.SURE, now)):
        # It is too early to alarm the admins, but a verdict can turn on one sample.
        return True
    trip = changes.trips[HOLDING] = fall.trip
    alert = BreakerTripped(trip.at, trip.metric, len(trip.jobs), fall.busy, fall.users)
    tell_admins(alert, policy, changes, now)
    return True


def recent_outages(situation: Situation, changes: Changes) -> dict[str, float]:
    """By job: when an outage that may still be in its windows was over."""
    settings, now = situation.policy.breaker, situation.now
    longest = max((rule.reach for rule in situation.policy.rules.values()), default=0)
    ended: dict[str, float] = {}
    for key, trip in (situation.memory.trips | changes.trips).items():
        if trip is None or trip.over is None:
            continue
        over = trip.over + (settings.within if settings else 0)
        if not settings or now > over + longest:
            changes.trips[key] = None
            continue
        if not trip.sifted and now >= over:
            trip = changes.trips[key] = falls.sift(trip, settings, situation.view, now)
        ended |= dict.fromkeys(trip.jobs, over)
    return ended
