"""The replies of slurmrestd and Slurm-web: a body to read, or an error in Slurm's own form."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import TypeVar

import msgspec

from alerter import http
from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.text import plain
from alerter.schedulers.slurm.stream import PIECE

T = TypeVar("T")
_LONGEST_ERROR = 2**16  # bytes


class ErrorReply(Failure):
    """The server answered with another status than 200."""

    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"HTTP {status}: {said or 'no message'}")
        self.status = status


class _Error(msgspec.Struct):
    description: str = ""
    error: str = ""


class _ErrorBody(_Error):
    errors: list[_Error] = []


def fetch(
    section: JobsSection,
    method: str,
    path: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
    timeout: float = 0,
) -> Iterator[bytes]:
    """Makes a request on a new connection, and yields the reply's body as it comes.

    Raises ErrorReply for another status than 200, and Failure if no whole reply comes.
    """
    timeout, headers = timeout or section.timeout, {"Accept": "application/json", **headers}
    try:
        with closing(http.Client(section.url, timeout, section.ca_file, direct=True)) as client:
            reply = client.request(method, path, headers=headers, body=body)
            if reply.status != 200:
                said = ""
                with suppress(Failure):  # the status counts even if the body is cut short
                    said = client.without_secrets(_error_text(reply.text(_LONGEST_ERROR)))
                raise ErrorReply(reply.status, plain(" ".join(said.split()), 200))
            yield from reply.pieces(PIECE)
    except http.TimedOut:
        # Accounting has a longer limit than the key "timeout", so this gives the number.
        raise Failure(f"no whole answer within {timeout:g} s") from None


def decoded(pieces: Iterable[bytes], kind: type[T]) -> T:
    """Reads a JSON body as that type. Raises Failure if it is something else."""
    try:
        return msgspec.json.decode(b"".join(pieces).decode(errors="replace"), type=kind)
    except msgspec.DecodeError as error:
        raise Failure(f"the reply is not what this server should give: {error}") from None


def _error_text(body: str) -> str:
    """Returns the first error in a body of Slurm's. Any other, such as a proxy's, stays whole."""
    with suppress(msgspec.DecodeError):
        found = msgspec.json.decode(body, type=_ErrorBody)
        first = found.errors[0] if found.errors else found
        return ": ".join(filter(None, (first.description, first.error)))
    return body
