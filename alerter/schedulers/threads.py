"""Threads per core. Accounting counts them as CPUs, so a full node would read as half idle."""

from collections.abc import Iterable

from alerter.config.jobs import JobsSection
from alerter.core.job import Job
from alerter.state.notes import Note
from alerter.state.state import State

_NOTE = Note[dict[str, int]]("threads", dict[str, int], {})


class ThreadsPerCore:
    """The most threads per core that a partition's jobs have shown, or else the site's setting."""

    def __init__(self, section: JobsSection, state: State) -> None:
        self._usual = section.threads_per_core
        self._seen = dict(state.note(_NOTE))

    def of(self, partition: str) -> int:
        """Returns the number for this partition."""
        return self._seen.get(partition, self._usual)

    def learn(self, jobs: Iterable[Job], state: State) -> None:
        """Stores a higher number for a partition if one of these listed jobs shows it."""
        for job in jobs:
            threads = round(job.cpus / (job.cores or 1))
            if threads > self.of(job.partition):
                self._seen[job.partition] = threads
                state.set_note(_NOTE, self._seen)
