"""What `decide` remembers between cycles. These records are stored as JSON, so a field may be
added, with a default, but never renamed or removed."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from alerter.core.job import Job
from alerter.core.units import Kind


class Track(Struct, frozen=True, omit_defaults=True):
    """One job's way up one rule's ladder."""

    job: str
    rule: str
    shape: str  # of the ladder when it was begun
    shadow: bool = False
    audiences: str = ""  # of that ladder
    closed: float | None = None  # when the job recovered or ended; `told` outlives that
    step: int = 0  # the next one
    clock: float = 0  # the next step's `after` counts from here
    paused: float | None = None  # since when the clock has stood still
    told: dict[int, tuple[float, int]] = {}  # by step: its last mail, and how many so far
    waiting: str = ""  # the mail in the outbox
    deadline: float | None = None  # the time named in a warning that the relay accepted
    thread: str = ""

    @property
    def key(self) -> str:
        return f"{self.job} {self.rule}"


class Strip(Struct, frozen=True, omit_defaults=True):
    """One GPU or node over the window."""

    node: str
    gpu: int | None
    levels: list[float | None]
    full: float  # the level at which a bar is full
    mean: float | None
    peak: float | None
    low: bool
    gpu_mem: float | None = None


class Evidence(Struct, frozen=True, omit_defaults=True):
    """What was measured when a notice fell due. None stands for "not measured"."""

    start: float
    end: float
    findings: list[str]
    metric: str = ""  # of the strips; none where a rule looks at the request alone
    kind: Kind = Kind.NUMBER
    stat: str = ""
    op: str = "<"
    threshold: float = 0
    shown: float = 0  # seconds that the strips cover
    strips: list[Strip] = []  # the first few of `parts`
    parts: int = 0
    low_parts: int = 0
    idle_parts: int = 0  # those that did next to nothing
    working_parts: int = 0
    mean: float | None = None  # of the job as a whole, as is the next
    peak: float | None = None
    context: float = 0  # seconds that the next four cover
    cores_mean: float | None = None
    cores_peak: float | None = None
    mem_peak: float | None = None
    gpu_mean: float | None = None
    run_mem_peak: float | None = None  # on its fullest node, since the job's start
    run_cores_peak: float | None = None


class Notice(Struct, frozen=True, omit_defaults=True):
    job: Job
    rule: str
    step: int
    evidence: Evidence
    advice: str = ""
    snooze: float = 0  # what the owner may still claim
    again: float | None = None  # seconds until the next mail, if nothing changes
    wait: float | None = None  # seconds from the mail to the earliest cancel, if one is threatened
    thread: str = ""

    @property
    def track(self) -> str:
        return f"{self.job.key} {self.rule}"

    def event(self, what: str, now: float, detail: str = "") -> "Event":
        reason = "; ".join(self.evidence.findings)
        return Event(now, self.job.key, self.rule, what, self.step, detail, reason)


class Mail(Struct, frozen=True, omit_defaults=True):
    """A mail in the outbox. It is worded when it is sent, so that its deadlines move with it."""

    id: str
    kind: str  # the name of its templates
    to: tuple[str, ...]  # roles or addresses
    created: float
    user: str = ""
    account: str = ""  # whose sponsor is meant
    mail_user: str = ""
    notices: list[Notice] = []
    data: dict[str, Any] = {}  # for the templates of other kinds than "notice"
    tries: int = 0
    next_try: float = 0
    done: dict[str, bool] = {}  # by address: accepted, or refused for good
    settled: float | None = None  # when its ladders moved on; copies may still be waiting


class Cancel(Struct, frozen=True, omit_defaults=True):
    """Stored before the scheduler is asked, so that a crash cannot lose the word of it."""

    notice: Notice
    at: float
    to: tuple[str, ...]
    outcome: str = ""  # empty until known: "cancelled", "failed"


class Trip(Struct, frozen=True):
    """The breaker while it holds, and afterwards while the outage is in these jobs' windows."""

    at: float
    metric: str
    jobs: list[str]
    over: float | None = None
    sifted: bool = False  # of the jobs that stayed idle when the others recovered


class Event(Struct, frozen=True, omit_defaults=True):
    """A line of the record that `explain` and the reports read."""

    at: float
    job: str
    rule: str
    what: str  # mailed, refused, shadow, recovered, snoozed, cancelled, would cancel, cancel failed
    step: int = 0
    detail: str = ""
    reason: str = ""


TABLES: dict[str, Any] = {
    "tracks": Track,
    "outbox": Mail,
    "cancels": Cancel,
    "trips": Trip,
    "snoozed": float,
    "marks": float,
}


@dataclass
class Changes:
    """New values by key, table by table. None deletes."""

    tracks: dict[str, Track | None] = field(default_factory=dict)
    outbox: dict[str, Mail | None] = field(default_factory=dict)
    cancels: dict[str, Cancel | None] = field(default_factory=dict)
    trips: dict[str, Trip | None] = field(default_factory=dict)
    snoozed: dict[str, float | None] = field(default_factory=dict)
    marks: dict[str, float | None] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)


@dataclass
class Memory:
    tracks: dict[str, Track] = field(default_factory=dict)
    outbox: dict[str, Mail] = field(default_factory=dict)
    cancels: dict[str, Cancel] = field(default_factory=dict)  # by job
    trips: dict[str, Trip] = field(default_factory=dict)
    snoozed: dict[str, float] = field(default_factory=dict)  # by job: when its claim was first seen
    marks: dict[str, float] = field(default_factory=dict)  # when something last happened
    open: dict[str, Track] = field(default_factory=dict)  # the tracks that are not closed

    def apply(self, changes: Changes) -> None:
        for name in TABLES:
            table = getattr(self, name)
            for key, value in getattr(changes, name).items():
                if value is None:
                    table.pop(key, None)
                else:
                    table[key] = value
        for key, track in changes.tracks.items():
            if track is None or track.closed is not None:
                self.open.pop(key, None)
            else:
                self.open[key] = track
