"""The cluster's nodes and reservations, and which of the nodes a request could run on."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from alerter.core import hostlist
from alerter.core.job import Job
from alerter.schedulers.slurm import gres
from alerter.schedulers.slurm.queue.features import Nodes, constraint_of
from alerter.schedulers.slurm.queue.pending import Request

NOWHERE: Nodes = frozenset()
# A node that is powered down to save energy is not among these: a job would wake it.
_OUT_OF_USE = re.compile(
    r"(?<![a-z_])down|drain|fail|future|inval|unknown|error|not_respond|no_respond|reboot|\*"
)
_RESERVED = re.compile("reserved|maint")


@dataclass(frozen=True)
class ClusterNode:
    """A node that can take jobs, now or once its present ones have ended."""

    name: str
    partitions: Sequence[str]  # those that are up
    features: Sequence[str] = ()
    gpus: Counter[str] | None = None  # installed, by model; None if unknown
    free_gpus: Sequence[str] = ()
    reserved: bool = False


class Reservation(NamedTuple):
    """An advance reservation. One that holds only licences has no nodes."""

    name: str
    nodes: Nodes
    start: float = 0
    end: float = math.inf


def stated_node(
    name: str, partitions: Sequence[str], state: str, features: str, installed: str, used: str
) -> ClusterNode | None:
    """Returns the node as Slurm states it, or None if it takes no jobs."""
    if _OUT_OF_USE.search(state.lower()):
        return None
    gpus, taken = _models(installed), _models(used)
    # Used GPUs that are listed without a model, or with an unknown one, still are not free.
    free = list((gpus - taken).elements())[(taken - gpus).total() :]
    reserved = bool(_RESERVED.search(state.lower()))
    return ClusterNode(name, partitions, features.split(","), gpus, free, reserved)


def _models(text: str) -> Counter[str]:
    return Counter(gpu.model.lower() for gpu in gres.gpus_of(text) if gpu.kind != "share")


def nodes_shown_by(running: Sequence[Job]) -> list[ClusterNode]:
    """Returns what running jobs prove of their nodes: a partition, and GPUs that nobody holds."""
    partitions: dict[str, set[str]] = defaultdict(set)
    held: dict[str, dict[int | None, str]] = defaultdict(dict)
    for job in running:
        for node in job.nodes:
            partitions[node.name].add(job.partition)
            held[node.name].update((gpu.index, gpu.model.lower()) for gpu in node.gpus)
    return [
        ClusterNode(name, sorted(partitions[name]), free_gpus=_gaps(held[name]))
        for name in partitions
    ]


def _gaps(held: dict[int | None, str]) -> list[str]:
    """GPUs are numbered from 0, so each that is missing below a held one is free."""
    indices = sorted(index for index in held if index is not None)
    if len(indices) < len(held):
        return []
    steps = zip([-1, *indices], indices, strict=False)
    return [held[index] for before, index in steps for _ in range(before + 1, index)]


class Cluster:
    """Finds the nodes for requests. `nodes` and `reservations` are None if Slurm does not tell."""

    def __init__(
        self,
        nodes: Sequence[ClusterNode] | None,
        reservations: Sequence[Reservation] | None,
        running: Sequence[Job],
        now: float,
    ) -> None:
        self.is_known = nodes is not None and reservations is not None
        self._has_all_nodes, self._now = nodes is not None, now
        self._nodes = {it.name: it for it in (nodes_shown_by(running) if nodes is None else nodes)}
        self._every = frozenset(self._nodes)
        every = self._nodes.values()
        self._in_partition = _by_key((key, it.name) for it in every for key in it.partitions)
        self._having = _by_key((key, it.name) for it in every for key in it.features)
        # PrivateData can hide a reservation, which its running jobs then still show.
        shown = _by_key(
            (job.reservation, node.name) for job in running if job.reservation for node in job.nodes
        )
        self._reservations = {name: Reservation(name, held) for name, held in shown.items()}
        self._reservations |= {it.name: it for it in reservations or ()}
        self._reserved = frozenset(it.name for it in every if it.reserved)
        self._with_gpus: dict[tuple[tuple[str, int], ...], Nodes] = {}
        self._found: dict[tuple[object, ...], Nodes] = {}

    @property
    def free_gpus(self) -> dict[str, list[str]]:
        """By node: the model of each free GPU."""
        return {name: list(it.free_gpus) for name, it in self._nodes.items() if it.free_gpus}

    def nodes_for(self, request: Request) -> Nodes:
        """Returns the nodes that it could run on, or none if it could not start on them alone."""
        # Of the time limit, it matters only which reservations it reaches into.
        reached = tuple(
            it.name
            for it in self._reservations.values()
            if it.start < self._now + request.time_limit and self._now < it.end
        )
        key = request._replace(user="", time_limit=0), reached
        if key not in self._found:
            try:
                self._found[key] = self._search(request, reached)
            except ValueError:  # its list of nodes cannot be read
                self._found[key] = NOWHERE
        return self._found[key]

    def _search(self, request: Request, reached: Sequence[str]) -> Nodes:
        allowed, counted = constraint_of(request.features, self._having, self._every)
        nodes = self._open_to(request, reached) & allowed & self._with(request.gpus_per_node)
        nodes -= frozenset(hostlist.expand(request.excluded))
        required = frozenset(hostlist.expand(request.required))
        if len(required) >= request.node_count:
            nodes &= required
        if sum(count for _, count in counted) >= request.node_count:
            nodes &= NOWHERE.union(*(some for some, _ in counted))
        # From Slurm 23.02, a job may list more nodes than it needs, as a choice.
        needed = [*counted, (required, min(len(required), request.node_count))]
        # A job runs in one of its partitions, and never across two.
        choices = (
            nodes & self._in_partition.get(it, NOWHERE) for it in request.partitions.split(",")
        )
        return NOWHERE.union(*(it for it in choices if self._are_enough(it, request, needed)))

    def _open_to(self, request: Request, reached: Sequence[str]) -> Nodes:
        """The nodes of its own reservation, or else those that no reservation keeps from it."""
        known = self._reservations
        outside = self._every.difference(self._reserved, *(known[name].nodes for name in reached))
        if not request.reservations:
            return outside
        own = (known[name] for name in request.reservations.split(",") if name in known)
        return NOWHERE.union(*(it.nodes or outside for it in own if it.start <= self._now < it.end))

    def _with(self, gpus: tuple[tuple[str, int], ...]) -> Nodes:
        if gpus not in self._with_gpus:
            self._with_gpus[gpus] = frozenset(
                name
                for name in self._nodes
                if all(self._installed(name, model) >= count for model, count in gpus)
            )
        return self._with_gpus[gpus]

    def _installed(self, node: str, model: str) -> float:
        if (gpus := self._nodes[node].gpus) is None:
            return math.inf
        return gpus[model] if model else gpus.total()

    def _are_enough(self, nodes: Nodes, request: Request, needed: list[tuple[Nodes, int]]) -> bool:
        if not self._has_all_nodes:
            return all(some & nodes for some, count in needed if count)
        return (
            len(nodes) >= request.node_count
            and all(len(some & nodes) >= count for some, count in needed)
            and all(
                len(nodes) >= count or sum(self._installed(it, model) for it in nodes) >= count
                for model, count in request.gpus
            )
        )


def _by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, Nodes]:
    found: dict[str, set[str]] = defaultdict(set)
    for key, node in pairs:
        found[key].add(node)
    return {key: frozenset(nodes) for key, nodes in found.items()}
