"""A pending job, whether it was read from text or from JSON."""

import re
from collections import Counter
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

NODES_REQUIRED = "Nodes required for job are"  # DOWN, DRAINED or reserved for jobs in higher ...
_GPUS = re.compile(r"(?:gres[:/])?gpu(?::([^:=]+?))??(?:[:=]([0-9]{1,9}))?")
_TASKS = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([1-9][0-9]{0,9}))?)?")


class Wait(Enum):
    """What a job's reason says about its wait."""

    RESOURCES = auto()  # or priority
    NODES = auto()  # Slurm says the same of nodes that are busy and of nodes that are out of use
    NOT_LOOKED_AT = auto()
    OTHER = auto()  # a hold, a dependency, a limit, a licence, or a reason that we do not know


class Request(NamedTuple):
    """What a job asks for. Many jobs share one."""

    user: str
    wait: Wait
    partitions: str
    node_count: int  # the least that it accepts
    gpus: tuple[tuple[str, int], ...]  # in all, by model, the most numerous first
    gpus_per_node: tuple[tuple[str, int], ...]  # the least that each node needs, by model
    time_limit: float  # seconds; infinite if there is none, or none is known
    reservations: str
    required: str
    excluded: str
    features: str


class Pending(NamedTuple):
    """One record: a job, a heterogeneous job's component, or some tasks of an array."""

    id: int
    request: Request
    eligible: int  # since when it may start; 0 if Slurm does not say
    array: int = 0
    tasks: int = 1
    throttle: int = 0  # how many tasks of its array may run at once; 0 for any number
    het_job: int = 0


def wait_of(reason: str) -> Wait:
    """Sorts a reason, as `squeue` prints it."""
    if reason in ("Resources", "Priority"):
        return Wait.RESOURCES
    if reason.startswith((NODES_REQUIRED, "ReqNodeNotAvail")) and "maintenance" not in reason:
        return Wait.NODES
    return Wait.NOT_LOOKED_AT if reason == "None" else Wait.OTHER


def is_for_cluster(cluster: str, active_siblings: str) -> bool:
    """In a federation, a cluster also lists jobs that wait only on its siblings."""
    siblings = active_siblings.lower().split(",")
    return not cluster or active_siblings in ("", "NA") or cluster.lower() in siblings


def task_count(ranges: str) -> int:
    """Counts the tasks in `1-9:2,12%4`. Of a list that ends in "...", it counts those shown."""
    found = map(_TASKS.fullmatch, ranges.partition("%")[0].split(","))
    counts = (
        len(range(int(it[1]), int(it[2] or it[1]) + 1, int(it[3] or 1))) for it in found if it
    )
    return max(sum(counts), 1)


def throttle_of(ranges: str) -> int:
    """Returns the 4 of `1-9%4`, or 0."""
    limit = ranges.partition("%")[2]
    return int(limit) if limit.isdecimal() else 0


@lru_cache(maxsize=4096)
def gpus_asked(
    per_job: str, per_node: str, per_socket: str, per_task: str, counts: tuple[int, int, int]
) -> tuple[tuple[tuple[str, int], ...], tuple[tuple[str, int], ...]]:
    """Returns a request's `gpus` and `gpus_per_node`.

    `counts` are its nodes, its sockets on each node, and its tasks.
    """
    nodes, sockets, tasks = (max(count, 1) for count in counts)
    on_node = _gpus_in(per_node, 1) | _gpus_in(per_socket, sockets)
    total = Counter({model: count * nodes for model, count in on_node.items()})
    total |= _gpus_in(per_job, 1) | _gpus_in(per_task, tasks)
    on_node |= _gpus_in(per_task, 1) | Counter(dict.fromkeys(total, 1))
    if len(total) > 1:
        del total[""]  # a count without a model includes those with one
    return tuple(total.most_common()), tuple(on_node.items())


def _gpus_in(tres: str, times: int) -> Counter[str]:
    """By model, from `gres:gpu:a100:2`, `gres/gpu:a100=2`, `gres/gpu` and the like."""
    found: Counter[str] = Counter()
    for entry in tres.lower().split(","):
        if parts := _GPUS.fullmatch(entry):
            found[parts[1] or ""] += int(parts[2] or 1) * times
    return +found
