"""The `QueueSource` of each of Slurm's sources of jobs."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.queue import Queue
from alerter.schedulers.slurm import stream
from alerter.schedulers.slurm.programs import output
from alerter.schedulers.slurm.queue import records, text
from alerter.schedulers.slurm.queue.count import queue_of
from alerter.schedulers.slurm.queue.nodes import Cluster, ClusterNode, Reservation
from alerter.schedulers.slurm.queue.pending import Pending
from alerter.schedulers.slurm.rest.client import SlurmrestdClient

T = TypeVar("T")
log = logging.getLogger(__name__)
_OUTAGE = re.compile(
    "unable to contact|timed out|answer within|connect|zero bytes|HTTP 50[234]", re.IGNORECASE
)


class SqueueQueue:
    """Reads the queue through squeue, sinfo and scontrol."""

    def __init__(self, section: JobsSection) -> None:
        self._timeout = section.timeout
        self._arrays = text.JoinedArrays(section.timeout)
        self._answered: set[str] = set()
        self._warned: set[str] = set()

    def queue(self, now: float, running: Sequence[Job]) -> Queue:
        def cluster() -> Cluster:
            nodes = self._if_offered("nodes", self._nodes)
            reservations = self._if_offered("reservations", self._reservations)
            return Cluster(nodes, reservations, running, now)

        return queue_of(self._pending(), cluster, running, now)

    def _pending(self) -> list[Pending]:
        try:
            return text.pending_jobs(self._timeout, self._arrays)
        except Failure as failure:
            if _OUTAGE.search(str(failure)):
                raise  # the JSON would only add to the load of a controller that is in trouble
            self._warn(f"the queue is read as JSON, which costs far more: {failure}")
        command = ["squeue", "--json", *text.SQUEUE_PENDING[1:]]
        return records.pending_jobs(output(command, self._timeout, env=text.ENVIRONMENT))

    def _nodes(self) -> list[ClusterNode]:
        return text.cluster_nodes(self._timeout)

    def _reservations(self) -> list[Reservation]:
        return text.reservations(self._timeout)

    def _if_offered(self, what: str, ask: Callable[[], T]) -> T | None:
        """Returns None if this site does not tell. If it should have told, the queue is unknown."""
        try:
            found = ask()
        except Failure as failure:
            if what in self._answered or _OUTAGE.search(str(failure)):
                raise
            self._warn(f"the queue knows only the {what} that running jobs show: {failure}")
            return None
        self._answered.add(what)
        return found

    def _warn(self, message: str) -> None:
        if (subject := message.partition(":")[0]) not in self._warned:
            self._warned.add(subject)
            log.warning("%s", message)


class SlurmrestdQueue(SqueueQueue):
    """Reads the queue through slurmrestd, which has no cheaper listing than that of all jobs."""

    def __init__(self, section: JobsSection) -> None:
        super().__init__(section)
        self._client = SlurmrestdClient(section)

    def _pending(self) -> list[Pending]:
        return self._client.jobs(records.pending_jobs)

    def _nodes(self) -> list[ClusterNode]:
        partitions = self._client.ask("GET", "slurm", "partitions", records.open_partitions)
        read = partial(records.cluster_nodes, partitions=partitions)
        return self._client.ask("GET", "slurm", "nodes", read)

    def _reservations(self) -> list[Reservation]:
        return self._client.ask("GET", "slurm", "reservations", records.reservations)


class SavedQueue:
    """Reads the pending jobs in a saved reply of `squeue --json`."""

    def __init__(self, section: JobsSection) -> None:
        assert section.path
        self._path = section.path

    def queue(self, now: float, running: Sequence[Job]) -> Queue:
        try:
            with self._path.open("rb") as file:
                pending = records.pending_jobs(iter(partial(file.read, stream.PIECE), b""))
        except OSError as error:
            raise Failure(f"cannot read {self._path}: {error.strerror}") from None
        except Failure as failure:
            raise Failure(f"{self._path}: {failure}") from None
        return queue_of(pending, partial(Cluster, None, None, running, now), running, now)
