"""What `decide` sees of the cluster: the jobs, and what each metric source has measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from alerter.core.queue import Demands, Queue
from alerter.core.roster import Floats, Ints, Mask, Roster
from alerter.core.selector import Selector

SILENCE = 5  # a series with no sample in this many intervals has stopped


@dataclass(frozen=True)
class Reading:
    """One statistic of one metric over one window, by roster row."""

    value: Floats
    samples: Floats  # intervals that hold a valid sample
    expected: Floats
    alive: Mask  # heard from lately; for a whole job, also since its start
    pooled: Mask  # a node's GPUs were measured together, so each row is their average


class Usage(Protocol):
    """One metric source's final data. A window ends at `until`."""

    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def interval(self) -> float:
        """The seconds between two samples."""

    @property
    def lag(self) -> float:
        """The seconds after which a sample has surely arrived."""

    @property
    def error(self) -> str:
        """Why the latest fetch failed."""

    @property
    def node_wide(self) -> bool:
        """Whether some of its CPU or memory data is a whole node's, and names no job."""

    @property
    def until(self) -> float:
        """The time up to which its data is final."""

    def has(self, metric: str) -> bool:
        """Whether it has that metric."""

    def read(self, metric: str, stat: str, window: float) -> Reading:
        """One statistic over the last `window` seconds, for every row."""

    def series(self, metric: str, rows: Ints | list[int], window: float, stat: str) -> Floats:
        """Time by row, oldest first, as far back as is kept. A gap is NaN."""

    def obstacle(self, metric: str, slot: int) -> str:
        """Why this job cannot have such data, where the allocation tells."""


@dataclass(frozen=True)
class View:
    """The jobs, their measurements, and what admins have said about them."""

    roster: Roster
    usage: Sequence[Usage]
    snoozes: Sequence[Selector] = ()  # the admins'
    listing_error: str = ""  # if set, the roster is as it was last seen
    released: float = 0  # when an admin last released the breaker
    demands: Demands | None = None  # None where the queue was not read
    queue_error: str = ""
    rule_snoozes: Sequence[tuple[str, Selector]] = ()  # the admins', each with its only rule
    partial: bool = False  # it has only one job's measurements, so it says nothing of the cluster
    failures: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        errors = {"jobs": self.listing_error, "queue": self.queue_error}
        errors |= {each.name: each.error for each in self.usage}
        object.__setattr__(self, "failures", {name: why for name, why in errors.items() if why})

    @property
    def queue(self) -> Queue | None:
        """The queue as it was read, if it was."""
        return self.demands.queue if self.demands else None

    @property
    def sources(self) -> list[str]:
        """The names of all that was asked, as `failures` has them."""
        queue = ["queue"] if self.demands or self.queue_error else []
        return ["jobs", *queue, *(each.name for each in self.usage)]

    def measuring(self, metric: str) -> list[Usage]:
        """The sources that have that metric."""
        return [each for each in self.usage if each.has(metric)]
