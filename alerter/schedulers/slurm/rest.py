"""What the sources that speak HTTP share: a request within a time limit, and its token."""

import base64
import http.client
import socket
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import quote, urlsplit

import msgspec

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.text import plain
from alerter.schedulers.slurm.stream import PIECE

T = TypeVar("T")


class Refused(Failure):
    """The server answered, with another status than 200."""

    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"HTTP {status}: {said or 'no message'}")
        self.status = status


class Claims(msgspec.Struct):
    exp: float = 0
    sun: str = ""  # Slurm's name for the user


class _Error(msgspec.Struct):
    description: str = ""
    error: str = ""


class _Complaint(_Error):
    errors: list[_Error] = []


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


def request(
    section: JobsSection,
    method: str,
    path: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
    timeout: float = 0,
) -> Iterator[bytes]:
    """The reply as it comes. No redirect is followed, as it would take the token along."""
    url, timeout = urlsplit(section.url), timeout or section.timeout
    base = "" if url.scheme == "unix" else quote(url.path, safe="/%")
    deadline = time.monotonic() + timeout
    try:
        with closing(_connection(section, timeout)) as connection:
            encoded = {name: value.encode() for name, value in headers.items()}
            connection.request(method, base + path, body, {"Accept": "application/json", **encoded})
            with connection.getresponse() as response:
                if response.status != 200:
                    raise Refused(response.status, _complaint(response.read(2**16), headers))
                while piece := response.read1(PIECE):
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    yield piece
    except TimeoutError:
        raise Failure(f"no whole answer within {timeout:g} s") from None
    except OSError as error:
        raise Failure(error.strerror or str(error)) from None
    except (http.client.HTTPException, UnicodeError) as error:
        raise Failure(f"the reply is not HTTP, or is cut short ({type(error).__name__})") from None


def decoded(pieces: Iterable[bytes], kind: type[T]) -> T:
    try:
        return msgspec.json.decode(b"".join(pieces).decode(errors="replace"), type=kind)
    except msgspec.DecodeError as error:
        raise Failure(f"the reply is not what this server should give: {error}") from None


def _connection(section: JobsSection, timeout: float) -> http.client.HTTPConnection:
    url = urlsplit(section.url)
    if url.scheme == "unix":
        return _UnixConnection(url.netloc + url.path, timeout)
    if url.scheme == "https":
        context = ssl.create_default_context(cafile=section.ca_file)
        return http.client.HTTPSConnection(url.netloc, timeout=timeout, context=context)
    return http.client.HTTPConnection(url.netloc, timeout=timeout)


def _complaint(body: bytes, headers: Mapping[str, str]) -> str:
    text = body.decode(errors="replace")
    with suppress(msgspec.DecodeError):
        found = msgspec.json.decode(text, type=_Complaint)
        first = found.errors[0] if found.errors else found
        text = ": ".join(filter(None, (first.description, first.error)))
    for name in "Authorization", "X-SLURM-USER-TOKEN":  # a proxy's error page may repeat it
        if token := headers.get(name, "").removeprefix("Bearer "):
            text = text.replace(token, "...")
    return plain(" ".join(text.split()), 200)


def claims(token: str) -> Claims:
    """What a JSON web token says of itself. The server checks it: here it only explains."""
    try:
        payload = base64.urlsafe_b64decode(token.split(".")[1] + "==")
        return msgspec.json.decode(payload, type=Claims)
    except (ValueError, IndexError, msgspec.DecodeError):
        return Claims()


def expiry(token: str, section: JobsSection) -> str:
    """Says so if it has expired, which servers answer with "Unspecified error" and the like."""
    if not 0 < (end := claims(token).exp) <= time.time():
        return ""
    place = section.token_file or f"${section.token_env}"
    return f"the token in {place} expired at {datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M} UTC"
