"""Asks squeue for the JSON of only those jobs that are new, changed or gone."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.units import HOUR
from alerter.schedulers.slurm import states
from alerter.schedulers.slurm.programs import output, selector
from alerter.schedulers.slurm.reading import Reading, ReadJob
from alerter.schedulers.slurm.source import SlurmSource
from alerter.schedulers.slurm.squeue import text
from alerter.schedulers.slurm.squeue.known import Known, KnownJob

log = logging.getLogger(__name__)
_NO_JSON = re.compile(r"serializer|data_parser|openapi|option.{0,4}json|mime", re.IGNORECASE)
# The JSON lists every core of a job's nodes. squeue needs 0.3 MiB for a job on one node of 64.
_NODES_AT_ONCE = 400
_MANY_JOBS = 1000  # a whole listing of fewer is too cheap for a warning


class _TextFailed(Exception):
    """The text listing cannot be relied on, so the whole JSON has to be read."""


class _Wanted(NamedTuple):
    """A job to ask for."""

    selector: str  # for --jobs, where one task's raw id would be the whole array's
    nodes: int

    @classmethod
    def of(cls, job: Job) -> "_Wanted":
        """Names a job that has been read before."""
        return cls(selector(job), len(job.nodes))


class SqueueSource(SlurmSource):
    """The `JobSource` for `source: slurm`. Facts come only from JSON, as a name can forge text."""

    lists_new_addresses = False

    def __init__(self, section: JobsSection) -> None:
        super().__init__(section)
        self._known = Known.nothing(section)
        self._path: Path | None = None
        self._by_name = False  # whether the last listing could ask for jobs by their ids
        self._not_text_at = -math.inf
        self._warned = False

    def restore(self, state: Path) -> None:
        self._path = state.with_name(f"{state.name}.jobs")
        self._known = Known.load(self._path, self.section)

    def save(self) -> None:
        if self._path and self._known.jobs:
            self._known.save(self._path)

    def reread(self, jobs: Sequence[Job], now: float) -> list[Job]:
        if not self._by_name:
            with _explained():
                return self._with_sizes(self._read_all())
        wanted = {job.id: _Wanted.of(job) for job in jobs}
        reading = Reading()

        def skip(job_id: Any, error: Exception) -> None:
            if str(job_id) in wanted:
                reading.skip(job_id, error)

        with _explained():
            found = {it.job.id: it for it in self._ask(wanted, skip) if it.job.id in wanted}
            reading.read += found.values()
            reading.name_cluster(self._known.cluster)
            again = reading.finish(warn_of_fields=False)
        self._reader.amend(reading)
        for job_id in wanted.keys() & self._known.jobs.keys():
            if (known := self._known.jobs[job_id]).read != found.get(job_id):
                known.fingerprint = b""
        return self._with_sizes(again)

    def _read(self, now: float) -> list[Job]:
        with _explained():
            try:
                jobs, self._by_name = self._read_changes(self._rows(now), now), True
            except _TextFailed as failure:
                self._by_name = False
                jobs = self._read_all()
                if len(jobs) >= _MANY_JOBS and not self._warned:
                    self._warned = True
                    log.warning("reading all jobs is slow, but squeue's text failed: %s", failure)
        return jobs

    def _rows(self, now: float) -> dict[str, text.Row]:
        """Returns the text listing. Raises _TextFailed."""
        # A wrapper that prints the whole JSON whatever it is asked would double the cost.
        if abs(now - self._not_text_at) < HOUR:
            raise _TextFailed("it is in another form than was asked for")
        try:
            rows = text.rows(self.section.timeout)
            # A cut drops the oldest jobs. If no known job is listed, ask which one is the oldest.
            if rows and self._known.jobs.keys().isdisjoint(rows):
                oldest = next(iter(text.rows(self.section.timeout, newest_first=False)), "")
                if oldest not in rows:
                    raise _TextFailed("it is cut short")
        except Failure as failure:
            if isinstance(failure, text.NotText) and not self._by_name:
                self._not_text_at = now
            raise _TextFailed(failure) from None
        if not rows:  # that proves nothing, and the JSON of an empty cluster is cheap
            raise _TextFailed("it is empty")
        return rows

    def _read_all(self) -> list[Job]:
        """Reads the whole JSON. Its jobs become known, so that a later text cannot lose one."""
        before, reading = self._known.jobs, Reading()
        reading.read += self._reader.jobs_in(self._json(), reading.skip, self._known.name_cluster)
        reading.name_cluster(self._known.cluster)
        jobs = self._reader.finish(reading)
        self._known.jobs = {
            job.id: old if (old := before.get(job.id)) and old.read == each else KnownJob(each, b"")
            for each in reading.read
            if (job := each.job).end is None
        }
        return jobs

    def _read_changes(self, rows: Mapping[str, text.Row], now: float) -> list[Job]:
        known, reading = self._known.jobs, Reading()
        # Only the JSON can say that a job is gone.
        wanted = {job_id: _Wanted.of(known[job_id].read.job) for job_id in known.keys() - rows}
        for job_id, row in rows.items():
            if not ((old := known.get(job_id)) and old.fits(row, now)):
                wanted[job_id] = _Wanted(row.selector, row.nodes)
        ended: dict[str, ReadJob] = {}  # releases that ignore the filters list them too
        gone = set(wanted)
        for each in self._ask(wanted, reading.skip):
            if (job := each.job).end is not None:
                ended[job.id] = each
            elif job.id in wanted:
                if job.id not in rows:
                    raise _TextFailed(f"it lacks job {job.label}, which runs")
                known[job.id] = KnownJob.of(each, rows[job.id])
                gone.discard(job.id)
        for job_id in gone.union(ended):
            known.pop(job_id, None)
        reading.read += [*(each.read for each in known.values()), *ended.values()]
        reading.name_cluster(self._known.cluster)
        return self._reader.finish(reading)

    def _ask(
        self, wanted: Mapping[str, _Wanted], skip: Callable[[Any, Exception], None]
    ) -> Iterator[ReadJob]:
        """Yields those of these jobs that the JSON lists, and any others that come with them."""
        answered: set[str] = set()
        waiting = (pair for pair in wanted.items() if pair[0] not in answered)
        while batch := _batch(waiting):
            try:
                chunks = self._json(f"--jobs={','.join(batch.values())}")
                reply = self._reader.jobs_in(chunks, skip, self._known.name_cluster)
            except Failure as failure:
                # Only for a single id does squeue count it as an error that there is no such job.
                if len(batch) > 1 or "Invalid job id specified" not in str(failure):
                    raise
                reply = []
            yield from reply
            jobs = [each.job for each in reply]
            # Only its own id selects a plain job. So this squeue ignores --jobs, as those before
            # 24.05.1 do, and has just listed all that there is.
            if any(job.label == job.id and job.id not in batch for job in jobs):
                return
            answered.update(job.id for job in jobs)

    def _json(self, *options: str) -> Iterator[bytes]:
        # Releases before 24.05.1 ignore the filter, so the reader filters again.
        return output(["squeue", "--json", *states.SQUEUE_FILTER, *options], self.section.timeout)


def _batch(waiting: Iterator[tuple[str, _Wanted]]) -> dict[str, str]:
    """Takes the jobs for one call, and returns their selectors by raw id."""
    batch, nodes = {}, 0
    for job_id, wanted in waiting:
        batch[job_id] = wanted.selector
        if (nodes := nodes + max(wanted.nodes, 1)) >= _NODES_AT_ONCE:
            break
    return batch


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if _NO_JSON.search(str(failure)):
            raise Failure(
                f"this Slurm was built without JSON output, or is older than 21.08 ({failure})."
                ' Under "jobs", set "source" to pyslurm, slurmrestd or file'
            ) from None
        raise Failure(f"Slurm: {failure}") from None
