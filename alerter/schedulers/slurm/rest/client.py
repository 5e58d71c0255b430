"""Requests to slurmrestd: its API version, the token, and what its refusals mean."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.schedulers.slurm.rest import replies, tokens

T = TypeVar("T")
_VERSIONS = range(50, 36, -1)  # back to Slurm 21.08. 26.05 has 45, and each release adds one
_NO_DATABASE = re.compile("slurmdb|connect to database", re.IGNORECASE)


class SlurmrestdClient:
    """Asks one server. A method gives the reply's body to `read`, and raises Failure."""

    def __init__(self, section: JobsSection) -> None:
        self._section = section
        self._version = 0

    def jobs(self, read: Callable[[Iterable[bytes]], T]) -> T:
        """Asks for all jobs, in whichever API version the server has."""
        with self._explained(), _database_explained():
            # The last that worked comes first. After an upgrade it may be gone.
            for version in sorted(_VERSIONS, key=lambda each: each != self._version):
                try:
                    found = read(self._request("GET", f"/slurm/v0.0.{version}/jobs"))
                except replies.ErrorReply as refused:
                    if refused.status != 404:
                        raise
                else:
                    self._version = version
                    return found
            tried = f"v0.0.{_VERSIONS[-1]} to v0.0.{_VERSIONS[0]}"
            raise Failure(f'it serves none of the API versions {tried}. Is "url" right?')

    def ask(
        self,
        method: str,
        part: str,
        path: str,
        read: Callable[[Iterable[bytes]], T],
        timeout: float = 0,
    ) -> T:
        """Makes any other request. `part` is slurm or slurmdb, and `path` follows the version."""
        version = self.version()
        with self._explained():
            return read(self._request(method, f"/{part}/v0.0.{version}/{path}", timeout))

    def version(self) -> int:
        """Returns the N of API v0.0.N. If it is not known yet, all jobs are listed to find it."""
        if not self._version:
            self.jobs(lambda pieces: sum(map(len, pieces)))
        return self._version

    def user(self) -> str:
        """Returns in whose name the requests are made. Empty if nothing tells."""
        return self._section.username or tokens.claims(self._token()).sun

    def _token(self) -> str:
        return self._section.token().removeprefix("SLURM_JWT=")  # as `scontrol token` prints it

    def _request(self, method: str, path: str, timeout: float = 0) -> Iterator[bytes]:
        headers = {}
        if token := self._token():
            headers["X-SLURM-USER-TOKEN"] = token
            # Releases up to 22.05 want the name beside the token that holds it.
            if user := self.user():
                headers["X-SLURM-USER-NAME"] = user
        return replies.fetch(self._section, method, path, headers, timeout=timeout)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        token = self._token()
        try:
            yield
        except Failure as failure:
            why = str(failure)
            if isinstance(failure, replies.ErrorReply):
                if expired := tokens.expiry(token, self._section):
                    why = f'{expired}. Renew it with "scontrol token lifespan=SECONDS"'
                elif failure.status in (401, 511) or "uthentication" in why:
                    why += ". The token was refused" if token else '. Set "token_file"'
            raise Failure(f"slurmrestd {self._section.url}: {why}") from None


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
