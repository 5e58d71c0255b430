"""The jobs in view as arrays, so that a rule judges all of them at once.

A job keeps its slot, and each of its nodes and GPUs keeps its row, for as long as it is in view.
The metric cache is indexed by the same rows. Slot 0 is nobody: it owns the free rows.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alerter.core.job import Gpu, Job, Node
from alerter.core.metric import Per

# The names say what an array holds. numpy's stubs lose that in sums such as bincount's.
Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[np.bool_]


def grown(array: NDArray[Any], length: int, fill: float) -> NDArray[Any]:
    """The array with its last axis padded to that length."""
    if array.shape[-1] >= length:
        return array
    larger = np.full((*array.shape[:-1], length), fill, array.dtype)
    larger[..., : array.shape[-1]] = array
    return larger


class Rows:
    """The nodes, or the GPUs, of all jobs."""

    def __init__(self) -> None:
        self.slot: Ints = np.zeros(0, np.intp)  # the owner
        self.born: Ints = np.zeros(0, np.int64)  # differs each time that a row is handed out
        self.node_row: Ints = np.zeros(0, np.intp)  # for a GPU, the row of its node
        self.cores: Floats = np.zeros(0)
        self.mem: Floats = np.zeros(0)
        self.host_cpus: Floats = np.zeros(0)
        self.since: Floats = np.zeros(0)  # when its job gained it; 0 if at the job's start
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.slot)

    def take(self, slot: int, born: int) -> int:
        """Gives a free row to the job in that slot."""
        if not self._free:
            old, new = len(self), len(self) + max(len(self) // 16, 4)
            for name in ("slot", "born", "node_row", "cores", "mem", "host_cpus", "since"):
                setattr(self, name, grown(getattr(self, name), new, 0))
            self._free = list(range(new - 1, old - 1, -1))
        row = self._free.pop()
        self.slot[row], self.born[row] = slot, born
        return row

    def release(self, rows: list[int]) -> None:
        """Frees these rows."""
        self.slot[rows] = self.born[rows] = self.since[rows] = 0
        self._free += rows


class Roster:
    """The jobs in view, each with a slot, and with a row for each of its nodes and GPUs."""

    def __init__(self) -> None:
        self.slots: dict[str, int] = {}  # by job key
        self.rows: dict[Per, Rows] = {"node": Rows(), "gpu": Rows()}
        self.version = 0
        self.start: Floats = np.full(1, math.inf)
        self.end: Floats = np.full(1, math.inf)
        self._jobs: dict[int, Job] = {}
        self._held: dict[int, dict[Per, list[int]]] = {}
        self._changed: Ints = np.zeros(1, np.int64)
        self._free: list[int] = []
        self._columns: dict[Callable[[Job], float], tuple[int, Floats]] = {}

    def __len__(self) -> int:
        """The length of every array that is indexed by slot."""
        return len(self.start)

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs.values())

    def __getitem__(self, slot: int) -> Job:
        return self._jobs[slot]

    def get(self, key: str) -> Job | None:
        """The job with that key, if it is in view."""
        return self._jobs.get(self.slots.get(key, 0))

    def put(self, job: Job) -> None:
        """Add a job, or replace its record. Only a resized job gets new rows."""
        self.version += 1
        slot = self.slots.get(job.key) or self._take_slot(job.key)
        old = self._jobs.get(slot)
        if old is None or old.nodes != job.nodes:
            self._release_rows(slot)
            self._take_rows(slot, job)
        self._jobs[slot], self._changed[slot] = job, self.version
        self.start[slot], self.end[slot] = job.start, math.inf if job.end is None else job.end

    def remove(self, key: str) -> None:
        """Takes a job out, and frees its slot and rows."""
        self.version += 1
        slot = self.slots.pop(key)
        self._release_rows(slot)
        del self._jobs[slot]
        self.start[slot], self.end[slot], self._changed[slot] = math.inf, math.inf, 0
        self._free.append(slot)

    def running(self, now: float) -> Mask:
        """By slot: whether a job runs there at that time."""
        return (self.start <= now) & (now < self.end)

    def rows_of(self, slot: int, per: Per) -> list[int]:
        """The rows of one job's nodes, or of its GPUs."""
        return self._held[slot][per]

    def parts(self, slot: int, per: Per) -> list[tuple[int, Node, Gpu | None]]:
        """Each row of a job, with the node and the GPU that it stands for."""
        nodes = self._jobs[slot].nodes
        things: list[tuple[Node, Gpu | None]] = (
            [(node, None) for node in nodes]
            if per == "node"
            else [(node, gpu) for node in nodes for gpu in node.gpus]
        )
        return [(row, *thing) for row, thing in zip(self._held[slot][per], things, strict=True)]

    def column(self, of: Callable[[Job], float]) -> Floats:
        """`of(job)` by slot. It is worked out again only for jobs whose record has changed."""
        version, values = self._columns.get(of) or (0, np.zeros(1))
        if version != self.version:
            values = grown(values, len(self), 0)
            stale = np.flatnonzero(self._changed > version)
            values[stale] = [of(self._jobs[slot]) for slot in stale.tolist()]
            self._columns[of] = self.version, values
        return values

    def _take_slot(self, key: str) -> int:
        if not self._free:
            old, new = len(self), len(self) + max(len(self) // 16, 4)
            self.start, self.end = grown(self.start, new, math.inf), grown(self.end, new, math.inf)
            self._changed = grown(self._changed, new, 0)
            self._free = list(range(new - 1, old - 1, -1))
        self.slots[key] = self._free.pop()
        return self.slots[key]

    def _take_rows(self, slot: int, job: Job) -> None:
        nodes, gpus = self.rows["node"], self.rows["gpu"]
        held = self._held[slot] = {"node": [], "gpu": []}
        for node in job.nodes:
            row = nodes.take(slot, self.version)
            nodes.cores[row], nodes.mem[row] = node.cores, node.mem
            nodes.host_cpus[row], nodes.node_row[row] = node.host_cpus, row
            nodes.since[row] = node.since
            held["node"].append(row)
            for _ in node.gpus:
                held["gpu"].append(gpus.take(slot, self.version))
                gpus.node_row[held["gpu"][-1]] = row
                gpus.since[held["gpu"][-1]] = node.since

    def _release_rows(self, slot: int) -> None:
        for per, rows in self._held.pop(slot, {}).items():
            self.rows[per].release(rows)
