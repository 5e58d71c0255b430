"""What really happened to a job, as its whole run shows it."""

from enum import StrEnum

from msgspec import Struct


class Cause(StrEnum):
    """Why a job is low. The values are public. `review/causes.py` has the test for each."""

    IDLE_SESSION = "idle-session"
    PAUSES = "pauses"
    PART_STOPPED = "part-stopped"
    SPINNING = "spinning"
    NEVER_STARTED = "never-started"
    STOPPED = "stopped"
    FIRST_NODE_ONLY = "first-node-only"
    TOO_MANY_GPUS = "too-many-gpus"
    CPU_PHASE = "cpu-phase"
    GPU_NOT_USED = "gpu-not-used"
    STARVED = "starved"
    SERIAL = "serial"
    EXCESS_MEMORY = "excess-memory"


class Resource(StrEnum):
    """What a rule found too little use of."""

    NONE = ""
    GPU = "gpu"
    CPU = "cpu"
    MEMORY = "mem"


class Part(Struct, frozen=True, array_like=True):
    """A node, or one GPU on it."""

    node: str
    gpu: int | None = None


class Need(Struct, frozen=True, omit_defaults=True):
    """What would have been enough for a job. None leaves that part of its request as it is."""

    nodes: int | None = None  # if set, it is 1: one node, with what the job holds on its first
    gpus: int | None = None  # in all, and the same number on each node
    cores: int | None = None  # physical cores, for a job on one node
    mem: int | None = None  # bytes on each node, in whole gigabytes


LAUNCHER = "{launcher}"  # stands in a remedy for the scheduler's way to start on every node


class Diagnosis(Struct, frozen=True, omit_defaults=True):
    """The mail, the page and `explain` all show this, so they cannot disagree."""

    about: Resource = Resource.NONE
    cause: Cause | None = None
    happened: str = ""  # the cause, in words
    remedy: str = ""
    idle: list[Part] = []
    idle_from: float | None = None  # they have been idle at least since then
    exact: bool = False  # the data reaches back to their last work, or to the job's start
    need: Need | None = None

    @property
    def idle_since(self) -> float | None:
        """Since when the idle parts have been idle, or None where that is not known."""
        return self.idle_from if self.exact else None
