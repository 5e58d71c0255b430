"""Where each job stands on each ladder, and what the breaker holds."""

from msgspec import Struct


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
    # By step and address: when a copy went, while the step's mail still waited for somebody else.
    copies: dict[int, dict[str, float]] = {}

    @property
    def key(self) -> str:
        """Its key in the table of tracks."""
        return track_key(self.job, self.rule)


HOLDING = "breaker"  # the key of the trip that holds notices now


class Trip(Struct, frozen=True):
    """The breaker while it holds, and afterwards while the outage is in these jobs' windows."""

    at: float
    metric: str
    jobs: list[str]
    over: float | None = None
    sifted: bool = False  # whether `jobs` has lost those that stayed idle after the outage
