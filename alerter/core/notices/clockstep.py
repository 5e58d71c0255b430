"""What a step of the host's clock does to the times that are remembered."""

from msgspec.structs import replace

from alerter.core.memory.tables import Changes, Memory


def absorb(memory: Memory, skipped: float, now: float) -> Changes:
    """Time that the clock has `skipped` brings no cancel nearer, and makes nothing be forgotten.
    It does count for `repeat`, since it has often really passed, with the host down.

    After a step back, nothing has happened later than now, or a clock that was a year ahead
    would keep us silent for a year. A deadline only ever moves later.
    """

    def moved(time: float, held: bool = True) -> float:
        return min(time + skipped * held, now)

    changes = Changes()
    for key, track in memory.tracks.items():
        warned = track.deadline is not None
        changes.tracks[key] = replace(
            track,
            clock=moved(track.clock, warned),
            paused=track.paused and moved(track.paused, warned),
            closed=track.closed and moved(track.closed),
            told={step: (min(at, now), mails) for step, (at, mails) in track.told.items()},
            deadline=track.deadline and track.deadline + skipped,
        )
    for key, cancel in memory.cancels.items():
        changes.cancels[key] = replace(cancel, at=moved(cancel.at))
    for key, trip in memory.trips.items():
        over = trip.over and min(trip.over, now)
        changes.trips[key] = replace(trip, at=min(trip.at, now), over=over)
    for key, seen in memory.snoozed.items():
        changes.snoozed[key] = moved(seen)
    for key, at in memory.marks.items():
        changes.marks[key] = moved(at, key == "swept")
    return changes
