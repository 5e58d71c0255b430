"""What a step of the host's clock does to the times that are remembered."""

from msgspec.structs import replace

from alerter.core.memory import Changes, Memory

_TIMERS = ("owner ", "began ", "told ", "swept")  # the other marks are dates


def absorb(memory: Memory, skipped: float, now: float) -> Changes:
    """Time that the clock has `skipped` counts for no timer, so no owner loses any of theirs.

    After a step back, nothing has happened later than now, or a clock that was a year ahead
    would keep us silent for a year. A deadline only ever moves later.
    """

    def moved(time: float) -> float:
        return min(time + skipped, now)

    changes = Changes()
    for key, track in memory.tracks.items():
        changes.tracks[key] = replace(
            track,
            clock=moved(track.clock),
            paused=track.paused and moved(track.paused),
            closed=track.closed and moved(track.closed),
            told={step: (moved(at), mails) for step, (at, mails) in track.told.items()},
            deadline=track.deadline and track.deadline + skipped,
        )
    for key, cancel in memory.cancels.items():
        changes.cancels[key] = replace(cancel, at=moved(cancel.at))
    for key, seen in memory.snoozed.items():
        changes.snoozed[key] = moved(seen)
    for key, at in memory.marks.items():
        changes.marks[key] = moved(at) if key.startswith(_TIMERS) else min(at, now)
    return changes
