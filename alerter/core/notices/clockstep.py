"""What a step of the host's clock does to the times that are remembered."""

from msgspec.structs import replace

from alerter.core.memory.tables import Changes, Memory, Moment

_OTHER_TIMES = (
    "owner_mailed",
    "outages",
    "trouble_began",
    "trouble_told",
    "digest_done",
    "digest_told",
    "digest_warned",
)


def absorb(memory: Memory, skipped: float, now: float) -> Changes:
    """Moves the remembered times after the clock has `skipped` so many seconds, or gone back.

    Skipped time brings no cancel nearer, and nothing is forgotten because of it. It does count for
    `repeat`, since it has often really passed while the host was down.

    After a step back, no remembered time is later than now. Otherwise a clock that was a year
    ahead would keep us silent for a year. A deadline only ever moves later.
    """

    def moved(time: float, held: bool = True) -> float:
        return min(time + skipped if held else time, now)

    changes = Changes()
    for key, track in memory.tracks.items():
        warned = track.deadline is not None or track.run_from is not None
        changes.tracks[key] = replace(
            track,
            clock=moved(track.clock, warned),
            paused=track.paused and moved(track.paused, warned),
            closed=track.closed and moved(track.closed),
            told={step: (min(at, now), mails) for step, (at, mails) in track.told.items()},
            copies={
                step: {address: min(at, now) for address, at in copies.items()}
                for step, copies in track.copies.items()
            },
            deadline=track.deadline and track.deadline + skipped,
            run_from=track.run_from and track.run_from + skipped,
        )
    for key, cancel in memory.cancels.items():
        changes.cancels[key] = replace(cancel, at=moved(cancel.at))
    for key, run in memory.runs.items():
        changes.runs[key] = replace(run, at=moved(run.at))
    for key, post in memory.posts.items():
        changes.posts[key] = replace(post, next_try=post.next_try + min(skipped, 0))
    for key, trip in memory.trips.items():
        over = trip.over and min(trip.over, now)
        last_fall = min(trip.last_fall, now)
        changes.trips[key] = replace(trip, at=min(trip.at, now), over=over, last_fall=last_fall)
    for key, seen in memory.snoozed.items():
        changes.snoozed[key] = moved(seen)
    for moment, at in memory.last.items():
        changes.last[moment] = moved(at, moment is Moment.SWEPT)
    for name in _OTHER_TIMES:
        getattr(changes, name).update((k, min(at, now)) for k, at in getattr(memory, name).items())
    return changes
