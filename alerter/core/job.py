"""A job and its allocation, as the scheduler states them. Records are stored as JSON."""

import math
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

# A card is whole. A slice (MIG) has an index that is no card's. A share is part of a card.
GpuKind = Literal["card", "slice", "share"]


class Gpu(Struct, frozen=True, gc=False, omit_defaults=True):
    index: int | None = None
    model: str = ""
    kind: GpuKind = "card"


class Node(Struct, frozen=True, gc=False, omit_defaults=True):
    """What one job holds on one node."""

    name: str
    cpus: int  # as the scheduler counts, threads included
    cores: float  # physical
    mem: float = 0  # bytes; 0 where the scheduler does not hand out memory
    gpus: tuple[Gpu, ...] = ()
    host_cpus: int = 0  # all the node's logical CPUs; 0 where nothing tells
    guessed: bool = False  # only the job's totals are known, and this is an even part of them
    core_ids: str = ""  # which of the node's cores it holds, like 0-3,8; empty where nothing tells
    since: int = 0  # when it gained this node or a part of it; 0 if it has held it from its start


class Job(Struct, frozen=True, gc=False, omit_defaults=True):
    id: str
    label: str  # as users write it: 70_2, 80+1
    user: str
    start: int
    nodes: tuple[Node, ...]
    name: str = ""
    end: float | None = None
    time_limit: float | None = None  # seconds
    unlimited: bool = False
    group: str = ""
    account: str = ""
    partition: str = ""
    qos: str = ""
    reservation: str = ""
    comment: str = ""
    mail_user: str = ""
    interactive: bool = False
    tasks: int = 0  # 0 where nothing tells
    array: str = ""  # the array's id, for one of its tasks
    leader: bool = False  # of a heterogeneous job: it cannot be cancelled alone
    alias: str = ""  # another id that collectors use for this run: Slurm's SLUID
    suspended: bool = False
    resumed: int = 0  # when it was last suspended or resumed
    paused: int = 0  # seconds spent suspended before that
    scheduler: str = "slurm"  # decides which commands a mail offers
    comment_hidden: bool = False  # the listing leaves the comment out, so a snooze would go unseen

    @property
    def key(self) -> str:
        """Ids are reused and survive a requeue, so the start time is part of the identity."""
        return f"{self.id}@{self.start}"

    @property
    def order(self) -> tuple[int, str, int]:
        """Sorts ids as numbers."""
        return len(self.id), self.id, self.start

    @property
    def cpus(self) -> int:
        return sum(node.cpus for node in self.nodes)

    @property
    def cores(self) -> float:
        return sum(node.cores for node in self.nodes)

    @property
    def mem(self) -> float:
        return sum(node.mem for node in self.nodes)

    @property
    def gpus(self) -> int:
        return sum(gpu.kind != "share" for node in self.nodes for gpu in node.gpus)

    @property
    def limit(self) -> float:
        """The time limit for arithmetic: infinite where there is none, NaN where unknown."""
        if self.time_limit is not None:
            return self.time_limit
        return math.inf if self.unlimited else math.nan

    def elapsed(self, now: float) -> float:
        until = self.resumed if self.suspended and self.resumed else min(now, self.end or now)
        return max(until - self.start - self.paused, 0)

    def after(self, earlier: "Job", now: float) -> "Job":
        """Where the scheduler does not say when it suspended or resumed a job: when we saw it."""
        seen = int(now) if self.suspended != earlier.suspended else earlier.resumed
        return self if self.resumed or not seen else replace(self, resumed=seen)

    def runs_at(self, time: float) -> bool:
        return self.start <= time and (self.end is None or time < self.end)
