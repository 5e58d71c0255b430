"""Where the waiting jobs come from."""

from collections.abc import Callable, Sequence
from typing import Protocol

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.queue import Queue
from alerter.schedulers.demo import DemoQueue
from alerter.schedulers.gridengine.queue import GridEngineQueue
from alerter.schedulers.slurm.queue.sources import SavedQueue, SlurmrestdQueue, SqueueQueue


class QueueSource(Protocol):
    """Reads the scheduler's queue."""

    def queue(self, now: float, running: Sequence[Job]) -> Queue:
        """The jobs that wait only for resources or priority. Raises Failure, never gives a part."""


class NoQueue:
    """For a source of jobs that cannot tell what waits."""

    def __init__(self, section: JobsSection) -> None:
        self._source = section.source

    def queue(self, now: float, running: Sequence[Job]) -> Queue:
        raise Failure(f'"source: {self._source}" does not tell which jobs wait')


# By the name that `source` has under `jobs`.
QUEUES: dict[str, Callable[[JobsSection], QueueSource]] = {
    "slurm": SqueueQueue,
    "pyslurm": SqueueQueue,
    "slurmrestd": SlurmrestdQueue,
    "gridengine": GridEngineQueue,
    "file": SavedQueue,
    "demo": DemoQueue,
}


def open_queue(section: JobsSection) -> QueueSource:
    """Makes the reader of the queue. It connects only when it is first asked."""
    return QUEUES.get(section.source, NoQueue)(section)
