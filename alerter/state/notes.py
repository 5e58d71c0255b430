"""Single values that the state keeps for each cluster, such as the time of the last listing."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


@dataclass(frozen=True)
class Note(Generic[T]):
    """Names one value. The key is stored, so it never changes."""

    key: str
    type: Any  # T, for the decoder
    default: T


class FinishedCycle(Struct, frozen=True):
    """How the last whole cycle went."""

    at: float
    seconds: float
    sources: list[str]
    failures: dict[str, str]  # the cause, by the name of what failed
    jobs: dict[str, int]  # how many are running, and how many have each verdict
    unknown_causes: dict[str, str] = {}  # by rule: the usual reason why it cannot tell


class HaltedCycle(Struct, frozen=True):
    """The last cycle that did not reach its end."""

    at: float
    why: str


LISTED_AT = Note[float | None]("listed", float, None)
LAST_CYCLE = Note[FinishedCycle | None]("status", FinishedCycle, None)
LAST_HALT = Note[HaltedCycle | None]("halted", HaltedCycle, None)
BREAKER_RELEASED_AT = Note[float]("released", float, 0)
# Why the daemon would not load an edited rules.yaml.
RULES_REJECTED = Note[str]("rejected", str, "")
# Why the last mail that was tried did not go.
MAIL_PROBLEM = Note[str]("undelivered", str, "")
# The wall clock and the host's uptime at the last cycle.
CLOCKS = Note[tuple[float, float] | None]("clocks", tuple[float, float] | None, None)
# The time from which the age of old records is counted. It does not follow a wrong clock.
# The jobs that ended up to this time are in the history.
FINISHED_UNTIL = Note[float]("finished", float, 0)
AGED_AT = Note[float | None]("aged", float, None)
# In seconds. It bounds how far before a period a job of that period can have started.
LONGEST_RUN = Note[float]("longest run", float, 0)
