"""Slurm through slurmrestd, over TCP or a Unix socket."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar
from urllib.parse import quote

import msgspec

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.slurm import sacct_json
from alerter.schedulers.slurm.listing import SqueueReader
from alerter.schedulers.slurm.reading import Reading
from alerter.schedulers.slurm.rest import replies, tokens
from alerter.schedulers.slurm.source import NodeSize, SlurmSource

T = TypeVar("T")
_VERSIONS = range(50, 36, -1)  # back to Slurm 21.08. 26.05 has 45, and each release adds one
# Slurm 23.02 to 24.05 read 70_2 as 70, the whole array. The others take it for one task.
_DROP_THE_TASK = range(39, 42)
_NO_DATABASE = re.compile("slurmdb|connect to database", re.IGNORECASE)
_ACCOUNTING_TIMEOUT = 600


class _User(msgspec.Struct):
    administrator_level: str | list[str] = ""


class _Reply(msgspec.Struct):
    users: list[_User] = []
    nodes: list[NodeSize] = []
    errors: list[dict[str, object]] = []


class SlurmrestdSource(SlurmSource):
    """The `JobSource` for `source: slurmrestd`. It finds the server's API version by trying."""

    def __init__(self, section: JobsSection) -> None:
        super().__init__(section)
        self._version = 0

    def _read(self, now: float) -> list[Job]:
        with self._explained(), _database_explained():
            # The last that worked comes first. After an upgrade it may be gone.
            for version in sorted(_VERSIONS, key=lambda each: each != self._version):
                try:
                    jobs = self._reader.read(self._request("GET", f"/slurm/v0.0.{version}/jobs"))
                except replies.ErrorReply as refused:
                    if refused.status != 404:
                        raise
                else:
                    self._version = version
                    return jobs
            tried = f"v0.0.{_VERSIONS[-1]} to v0.0.{_VERSIONS[0]}"
            raise Failure(f'it serves none of the API versions {tried}. Is "url" right?')

    def reread(self, jobs: Sequence[Job], now: float) -> list[Job]:
        reading, ids = Reading(), {job.id for job in jobs}
        # A reader of its own leaves the listing's reader what it remembers of the other jobs.
        read = partial(
            SqueueReader(self.section).jobs_in, skip=reading.skip, cluster=reading.name_cluster
        )
        for job_id in sorted(ids):
            try:
                found = self._ask("GET", "slurm", f"job/{job_id}", read)
            except Failure:
                # Releases differ in how they say that a job is unknown. The listing settles it.
                return self.listing(now)
            # An array's or a leader's id gives all the members.
            reading.read += (each for each in found if each.job.id == job_id)
        again = reading.finish(warn_of_fields=False)
        self._reader.amend(reading)
        return self._with_sizes(again)

    def _nodes(self) -> list[NodeSize]:
        return self._ask("GET", "slurm", "nodes", _decoded).nodes

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        path = f"jobs?start_time=uts{since:.0f}&end_time=uts{until:.0f}"
        path = f"job/{quote(only, safe='')}" if only else path
        read = partial(sacct_json.read, section=self.section)
        try:
            jobs = self._ask("GET", "slurmdb", path, read, _ACCOUNTING_TIMEOUT)
        except Failure as failure:
            if "Nothing found with query" in str(failure):  # an error, to older releases
                return []
            raise
        self._ask_sizes(until)
        return [self._complete(job) for job in jobs]

    def cancel(self, job: Job) -> None:
        self._require_whole_record(job)
        name = job.label if job.array and self._known_version() not in _DROP_THE_TASK else job.id
        if name == job.array:  # one task's raw id is the whole array's
            raise Failure(f"API v0.0.{self._version} might cancel the whole array with this task")
        self._require_operator()
        reply = self._ask("DELETE", "slurm", f"job/{name}", _decoded)
        if reply.errors:
            raise Failure(f"Slurm reports an error: {reply.errors[0].get('error')}")

    def _require_operator(self) -> None:
        """The controller of Slurm 26.05.5 hangs once it has refused such a request."""
        if (user := self._user()) in ("root", "slurm"):
            return
        if not user:
            raise Failure('the token names no user, whose rights could be checked: set "username"')
        try:
            found = self._ask("GET", "slurmdb", f"user/{quote(user, safe='')}", _decoded).users
        except Failure as failure:
            raise Failure(f"cannot tell whether {user} is an operator: {failure}") from None
        if not any(re.search("Operator|Admin", str(each.administrator_level)) for each in found):
            raise Failure(f"{user} must be an operator in Slurm, and is not")

    def _known_version(self) -> int:
        if not self._version:
            self._read(0)
        return self._version

    def _ask(
        self,
        method: str,
        part: str,
        path: str,
        read: Callable[[Iterable[bytes]], T],
        timeout: float = 0,
    ) -> T:
        version = self._known_version()
        with self._explained():
            return read(self._request(method, f"/{part}/v0.0.{version}/{path}", timeout))

    def _token(self) -> str:
        return self.section.token().removeprefix("SLURM_JWT=")  # as `scontrol token` prints it

    def _user(self) -> str:
        return self.section.username or tokens.claims(self._token()).sun

    def _request(self, method: str, path: str, timeout: float = 0) -> Iterator[bytes]:
        headers = {}
        if token := self._token():
            headers["X-SLURM-USER-TOKEN"] = token
            # Releases up to 22.05 want the name beside the token that holds it.
            if user := self._user():
                headers["X-SLURM-USER-NAME"] = user
        return replies.fetch(self.section, method, path, headers, timeout=timeout)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        token = self._token()
        try:
            yield
        except Failure as failure:
            why = str(failure)
            if isinstance(failure, replies.ErrorReply):
                if expired := tokens.expiry(token, self.section):
                    why = f'{expired}. Renew it with "scontrol token lifespan=SECONDS"'
                elif failure.status in (401, 511) or "uthentication" in why:
                    why += ". The token was refused" if token else '. Set "token_file"'
            raise Failure(f"slurmrestd {self.section.url}: {why}") from None


@contextmanager
def _database_explained() -> Iterator[None]:
    """Says why a listing, which should need only the controller, fails for want of slurmdbd."""
    try:
        yield
    except Failure as failure:
        if not _NO_DATABASE.search(str(failure)):
            raise
        raise Failure(
            f"{failure}. slurmrestd 23.02 to 24.05.2 needs slurmdbd even to list jobs. Check that"
            ' slurmdbd runs and accepts tokens, or set "source" to slurm'
        ) from None


def _decoded(pieces: Iterable[bytes]) -> _Reply:
    return replies.decoded(pieces, _Reply)
