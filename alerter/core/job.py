"""A job and its allocation, as the scheduler states them. Records are stored as JSON."""

import math
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

# A card is whole. A slice (MIG) has an index that is no card's. A share is part of a card.
GpuKind = Literal["card", "slice", "share"]


class Gpu(Struct, frozen=True, gc=False, omit_defaults=True):
    """One GPU that a job holds. Its index is the scheduler's, where that tells one."""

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

    def after(self, earlier: "Node | None", now: float) -> "Node":
        """This record, with `since` set by what the job held here before."""
        if earlier and self.cpus <= earlier.cpus and len(self.gpus) <= len(earlier.gpus):
            before = {gpu.index for gpu in earlier.gpus}
            if None in before or {gpu.index for gpu in self.gpus} <= before | {None}:
                return replace(self, since=earlier.since)
        return replace(self, since=int(now))


class Job(Struct, frozen=True, gc=False, omit_defaults=True):
    """One run of one job."""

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
    submitted: str = ""  # how it asked for its resources; only its scheduler's code reads this
    out_of_memory: bool = False  # it ended because it was killed for lack of memory
    comment_hidden: bool = False  # the listing leaves the comment out, so a snooze would go unseen

    @property
    def key(self) -> str:
        """Identifies this run. Ids are reused and survive a requeue, so it has the start time."""
        return f"{self.id}@{self.start}"

    @property
    def order(self) -> tuple[int, str, int]:
        """A key that sorts ids as numbers."""
        return len(self.id), self.id, self.start

    @property
    def cpus(self) -> int:
        """Its CPUs on all nodes, as the scheduler counts them."""
        return sum(node.cpus for node in self.nodes)

    @property
    def cores(self) -> float:
        """Its physical cores on all nodes."""
        return sum(node.cores for node in self.nodes)

    @property
    def mem(self) -> float:
        """Its memory on all nodes, in bytes."""
        return sum(node.mem for node in self.nodes)

    @property
    def gpus(self) -> int:
        """Its GPUs on all nodes. A share of a GPU does not count."""
        return sum(gpu.kind != "share" for node in self.nodes for gpu in node.gpus)

    @property
    def limit(self) -> float:
        """The time limit for arithmetic: infinite where there is none, NaN where unknown."""
        if self.time_limit is not None:
            return self.time_limit
        return math.inf if self.unlimited else math.nan

    def elapsed(self, now: float) -> float:
        """Its run time so far, without the time that it was suspended."""
        until = self.resumed if self.suspended and self.resumed else min(now, self.end or now)
        return max(until - self.start - self.paused, 0)

    def after(self, earlier: "Job", now: float) -> "Job":
        """This record, with the times of the changes that only the earlier one reveals.

        Where the scheduler does not say when it suspended, resumed or enlarged a job, that is
        taken to be `now`.
        """
        job = self
        seen = int(now) if self.suspended != earlier.suspended else earlier.resumed
        if seen and not self.resumed:
            job = replace(job, resumed=seen)
        if self.nodes != earlier.nodes:
            held = {node.name: node for node in earlier.nodes}
            nodes = (node.after(held.get(node.name), now) for node in self.nodes)
            job = replace(job, nodes=tuple(nodes))
        return job

    def runs_at(self, time: float) -> bool:
        """Whether it had started, and not yet ended, at that time."""
        return self.start <= time and (self.end is None or time < self.end)
