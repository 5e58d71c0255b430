"""Where each job stands on each ladder, and what the breaker holds."""

from collections.abc import Mapping

from msgspec import Struct

from alerter.core.job import Job


def track_key(job: str, rule: str) -> str:
    """The key of a track, from the key of its job and the name of its rule."""
    return f"{job} {rule}"


class Track(Struct, frozen=True, omit_defaults=True):
    """One job's way up one rule's ladder."""

    job: str
    rule: str
    shape: str  # the ladder's shape when the track began
    shadow: bool = False
    audiences: str = ""  # that ladder's audiences
    closed: float | None = None  # when the job recovered or ended; `told` outlives that
    step: int = 0  # the next one
    clock: float = 0  # the next step's `after` counts from here
    paused: float | None = None  # since when the clock has stood still
    told: dict[int, tuple[float, int]] = {}  # by step: its last mail, and how many so far
    waiting: str = ""  # the mail in the outbox
    deadline: float | None = None  # the time named in a warning that the relay accepted
    thread: str = ""
    first_told: float | None = None  # when this climb of the ladder first mailed the owner
    # By step, and address or channel: when a copy went while the step's mail still waited.
    copies: dict[int, dict[str, float]] = {}
    run_from: float | None = None  # as `deadline`, for the ladder's first command

    @property
    def key(self) -> str:
        """Its key in the table of tracks."""
        return track_key(self.job, self.rule)


HOLDING = "breaker"  # the key of the trip that holds all notices now
SUSPECTED = "suspected"  # the key of a fall that only one sample shows: it holds for one cycle


class Trip(Struct, frozen=True):
    """The breaker while it holds, and afterwards while the outage is in these jobs' windows."""

    at: float
    metric: str
    jobs: list[str]
    over: float | None = None
    sifted: bool = False  # whether `jobs` has lost those that stayed idle after the outage
    only_these: bool = False  # it holds only `jobs`, while the rest of the cluster works on
    last_fall: float = 0  # with `only_these`: when the last of them fell


def held_groups(trips: Mapping[str, Trip]) -> dict[str, Trip]:
    """The trips that hold only their own jobs, and are neither over nor just suspected."""
    return {
        key: trip
        for key, trip in trips.items()
        if trip.only_these and trip.over is None and key != SUSPECTED
    }


def array_key(job: Job, track: Track, step: int) -> str:
    """Names one step of one rule for the whole of this job's array."""
    return f"{job.user} {job.array} {step} {track.shadow:d} {track.rule}"
