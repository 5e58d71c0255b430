"""Forgets what can no longer matter, so that the memory stays the same size."""

from alerter.core.memory.tables import Changes, Moment
from alerter.core.notices.plan import Situation
from alerter.core.units import DAY, HOUR

_LONG_RUN = 30 * DAY


def sweep(situation: Situation, changes: Changes) -> None:
    """Deletes old entries, once an hour."""
    policy, memory, now = situation.policy, situation.memory, situation.now
    if situation.view.listing_error or abs(now - memory.last.get(Moment.SWEPT, 0)) < HOUR:
        return
    changes.last[Moment.SWEPT] = now
    slots = situation.view.roster.slots
    # What was told outlives a job by a day, in case the job was only missing from a listing.
    for key, track in memory.tracks.items():
        if track.closed is not None and track.job not in slots and now - track.closed > DAY:
            changes.tracks[key] = None
    # A digest looks back on snoozes and outages, to the start of a long job.
    kept = max((it.reach + _LONG_RUN for it in policy.digests.values()), default=DAY)
    for key, seen in memory.snoozed.items():
        if key not in slots and now - seen > kept:
            changes.snoozed[key] = None
    for start, over in memory.outages.items():
        if now - over > kept:
            changes.outages[start] = None
    for key, trip in memory.group_outages.items():
        if now - (trip.over or now) > kept:
            changes.group_outages[key] = None
    for node, at in memory.crossed_told.items():
        if now - at > _LONG_RUN and node not in changes.crossed_told:
            changes.crossed_told[node] = None
    repeats = (each for rule in policy.rules.values() for each in rule.repeat)
    longest_repeat = min(max(repeats, default=0), _LONG_RUN)
    for key, (at, _) in memory.array_told.items():
        if now - at > longest_repeat + DAY and key not in changes.array_told:
            changes.array_told[key] = None
    for user, at in memory.owner_mailed.items():
        if now - at > max(policy.at_most_every, DAY):
            changes.owner_mailed[user] = None
