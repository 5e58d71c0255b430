"""The jobs that wait, and how much of that demand each running job stands in the way of."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from alerter.core.job import Job

QUEUE_FACTS = ("waiting_jobs", "waiting_gpus")


class Waiting(Struct, frozen=True, omit_defaults=True):
    """One user's jobs that ask for the same, and wait only for resources or priority."""

    user: str
    nodes: int  # the position, in `Queue.node_sets`, of the nodes that they could run on
    jobs: int  # of an array, as many tasks as could start
    since: float  # when the oldest began to wait
    oldest: str = ""  # its id
    gpus: int = 0  # that each of them asks for
    gpu_model: str = ""  # in lower case; empty for any

    @property
    def kind(self) -> str:
        """Identifies these jobs from one cycle to the next, for as long as the oldest waits."""
        return f"{self.user} {self.oldest} {self.gpus} {self.gpu_model}"


class Queue(Struct, frozen=True, omit_defaults=True):
    """The queue at one moment, in a form that no longer depends on the scheduler."""

    waiting: list[Waiting] = []
    node_sets: list[list[str] | None] = []  # None stands for every node
    free_gpus: dict[str, list[str]] = {}  # by node that can take jobs: each free GPU's model


class QueueBuilder:
    """Gathers waiting jobs into a `Queue`, in which those that are alike are one entry."""

    def __init__(self) -> None:
        self._alike: dict[tuple[str, frozenset[str] | None, int, str], tuple[int, float, int]] = {}

    def add(
        self,
        user: str,
        nodes: frozenset[str] | None,
        gpus: int,
        gpu_model: str,
        jobs: int,
        since: float,
        job_id: int,
    ) -> None:
        """Adds a job, or an array's tasks. `nodes` is None for all; with none, it is left out."""
        if jobs > 0 and (nodes is None or nodes):
            key = user, nodes, gpus, gpu_model
            count, oldest_since, oldest = self._alike.get(key, (0, since, job_id))
            self._alike[key] = count + jobs, *min((oldest_since, oldest), (since, job_id))

    def queue(self, free_gpus: dict[str, list[str]]) -> Queue:
        """The queue, oldest first, so that its order does not depend on the listing's."""
        numbers: dict[frozenset[str] | None, int] = {}
        waiting = [
            Waiting(
                user, numbers.setdefault(nodes, len(numbers)), jobs, since, str(job), gpus, model
            )
            for (user, nodes, gpus, model), (jobs, since, job) in sorted(
                self._alike.items(), key=lambda item: item[1][1:]
            )
        ]
        node_sets = [None if nodes is None else sorted(nodes) for nodes in numbers]
        return Queue(waiting, node_sets, free_gpus if waiting else {})


class Demand(NamedTuple):
    """What other users want of one running job's nodes. The first two are the facts."""

    waiting_jobs: int
    waiting_gpus: int
    waiting: list[Waiting]  # the jobs behind `waiting_jobs`
    for_gpus: list[Waiting]  # those of them that could use this job's GPUs


@dataclass(frozen=True)
class Demands:
    """Works out the demand on each running job. Jobs that are alike share the work."""

    queue: Queue
    freeing: Sequence[Job] = ()  # the jobs that we have just cancelled for the queue
    not_helped: Mapping[str, Waiting] = field(default_factory=dict)  # these do not count

    @cached_property
    def _waiting(self) -> dict[int, list[tuple[Waiting, int]]]:
        """By node set: the waiting jobs, and how many of them count."""
        found: dict[int, list[tuple[Waiting, int]]] = defaultdict(list)
        for each in self.queue.waiting:
            before = self.not_helped.get(each.kind)
            if (jobs := each.jobs - (before.jobs if before else 0)) > 0:
                found[each.nodes].append((each, jobs))
        return found

    @cached_property
    def _sets_of(self) -> dict[str | None, set[int]]:
        """By node: the node sets that hold it. Under None are those that hold every node."""
        found: dict[str | None, set[int]] = defaultdict(set)
        for number in self._waiting:
            nodes = self.queue.node_sets[number]
            for node in [None] if nodes is None else nodes:
                found[node].add(number)
        return found

    @cached_property
    def _available(self) -> Counter[tuple[frozenset[int], str]]:
        """The GPUs that are free or being freed, by the node sets that hold them and by model."""
        gpus = [(node, model) for node, models in self.queue.free_gpus.items() for model in models]
        for job in self.freeing:
            gpus += (
                (node.name, gpu.model)
                for node in job.nodes
                for gpu in node.gpus
                if gpu.kind != "share"
            )
        return Counter((self._sets([node]), model.lower()) for node, model in gpus)

    @cached_property
    def _users(self) -> set[str]:
        return {each.user for each in self.queue.waiting}

    @cached_property
    def _known(self) -> dict[tuple[frozenset[int], frozenset[str], str], Demand]:
        return {}

    @cached_property
    def unadjusted(self) -> "Demands":
        """The demand as it is, whatever our cancels have done."""
        return Demands(self.queue)

    def on(self, job: Job) -> Demand:
        """The demand on this job's nodes."""
        models = (
            gpu.model.lower() for node in job.nodes for gpu in node.gpus if gpu.kind != "share"
        )
        sets = self._sets(node.name for node in job.nodes)
        key = sets, frozenset(models), job.user if job.user in self._users else ""
        if key not in self._known:
            self._known[key] = self._work_out(*key)
        return self._known[key]

    def cancels_for(self, job: Job) -> int:
        """How many of the jobs being freed make room for the same waiting jobs as this one."""
        sets = self._sets(node.name for node in job.nodes)
        return sum(bool(sets & self._sets(node.name for node in it.nodes)) for it in self.freeing)

    def _sets(self, nodes: Iterable[str]) -> frozenset[int]:
        return frozenset().union(*(self._sets_of.get(node, ()) for node in (None, *nodes)))

    def _work_out(self, sets: frozenset[int], models: frozenset[str], owner: str) -> Demand:
        others = [
            it for number in sorted(sets) for it in self._waiting[number] if it[0].user != owner
        ]
        # A job that holds no GPU keeps none from anybody.
        offered = {"", *models} if models else set()
        for_gpus = [it for it in others if it[0].gpus and it[0].gpu_model in offered]
        wanted: Counter[tuple[int, str]] = Counter()
        for each, jobs in for_gpus:
            wanted[each.nodes, each.gpu_model] += jobs * each.gpus
        # Each free GPU serves one job. The jobs with the fewest choices are served first.
        left, unmet = self._available.copy(), 0

        def suitable(request: tuple[int, str]) -> list[tuple[frozenset[int], str]]:
            return [it for it in left if request[0] in it[0] and request[1] in ("", it[1])]

        for request in sorted(wanted, key=lambda request: len(suitable(request))):
            gpus = wanted[request]
            for kind in sorted(suitable(request), key=lambda kind: len(kind[0])):
                taken = min(gpus, left[kind])
                gpus, left[kind] = gpus - taken, left[kind] - taken
            unmet += gpus
        jobs = sum(jobs for _, jobs in others)
        return Demand(jobs, unmet, [each for each, _ in others], [each for each, _ in for_gpus])
