"""Slurm through slurmrestd, over TCP or a Unix socket."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from urllib.parse import quote

import msgspec

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.slurm import sacct_json
from alerter.schedulers.slurm.listing import SqueueReader
from alerter.schedulers.slurm.reading import Reading
from alerter.schedulers.slurm.rest import replies
from alerter.schedulers.slurm.rest.client import SlurmrestdClient
from alerter.schedulers.slurm.source import NodeSize, SlurmSource

# Slurm 23.02 to 24.05 read 70_2 as 70, the whole array. The others take it for one task.
_DROP_THE_TASK = range(39, 42)
_ACCOUNTING_TIMEOUT = 600


class _User(msgspec.Struct):
    administrator_level: str | list[str] = ""


class _Reply(msgspec.Struct):
    users: list[_User] = []
    nodes: list[NodeSize] = []
    errors: list[dict[str, object]] = []


class SlurmrestdSource(SlurmSource):
    """The `JobSource` for `source: slurmrestd`."""

    def __init__(self, section: JobsSection) -> None:
        super().__init__(section)
        self._client = SlurmrestdClient(section)

    def _read(self, now: float) -> list[Job]:
        return self._client.jobs(self._reader.read)

    def reread(self, jobs: Sequence[Job], now: float) -> list[Job]:
        reading, ids = Reading(), {job.id for job in jobs}
        # A reader of its own leaves the listing's reader what it remembers of the other jobs.
        read = partial(
            SqueueReader(self.section).jobs_in, skip=reading.skip, cluster=reading.name_cluster
        )
        for job_id in sorted(ids):
            try:
                found = self._client.ask("GET", "slurm", f"job/{job_id}", read)
            except Failure:
                # Releases differ in how they say that a job is unknown. The listing settles it.
                return self.listing(now)
            # An array's or a leader's id gives all the members.
            reading.read += (each for each in found if each.job.id == job_id)
        again = reading.finish(warn_of_fields=False)
        self._reader.amend(reading)
        return self._with_sizes(again)

    def _nodes(self) -> list[NodeSize]:
        return self._client.ask("GET", "slurm", "nodes", _decoded).nodes

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        path = f"jobs?start_time=uts{since:.0f}&end_time=uts{until:.0f}"
        path = f"job/{quote(only, safe='')}" if only else path
        read = partial(sacct_json.read, section=self.section)
        try:
            jobs = self._client.ask("GET", "slurmdb", path, read, _ACCOUNTING_TIMEOUT)
        except Failure as failure:
            if "Nothing found with query" in str(failure):  # an error, to older releases
                return []
            raise
        self._ask_sizes(until)
        return [self._complete(job) for job in jobs]

    def cancel(self, job: Job) -> None:
        self._require_whole_record(job)
        version = self._client.version()
        name = job.label if job.array and version not in _DROP_THE_TASK else job.id
        if name == job.array:  # one task's raw id is the whole array's
            raise Failure(f"API v0.0.{version} might cancel the whole array with this task")
        self._require_operator()
        reply = self._client.ask("DELETE", "slurm", f"job/{name}", _decoded)
        if reply.errors:
            raise Failure(f"Slurm reports an error: {reply.errors[0].get('error')}")

    def _require_operator(self) -> None:
        """The controller of Slurm 26.05.5 hangs once it has refused such a request."""
        if (user := self._client.user()) in ("root", "slurm"):
            return
        if not user:
            raise Failure('the token names no user, whose rights could be checked: set "username"')
        try:
            found = self._client.ask(
                "GET", "slurmdb", f"user/{quote(user, safe='')}", _decoded
            ).users
        except Failure as failure:
            raise Failure(f"cannot tell whether {user} is an operator: {failure}") from None
        if not any(re.search("Operator|Admin", str(each.administrator_level)) for each in found):
            raise Failure(f"{user} must be an operator in Slurm, and is not")


def _decoded(pieces: Iterable[bytes]) -> _Reply:
    return replies.decoded(pieces, _Reply)
