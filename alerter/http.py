"""The one way to make an HTTP request.

Time limits, redirects, proxies, certificates, Unix sockets and the removal of secrets from a
server's error text are all decided here. What a status or a body means is left to the caller.
"""

import socket
import time
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import HTTPBasicAuth
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError

from alerter.core.errors import Failure

_PIECE = 2**20  # bytes


class TimedOut(Failure):
    """The whole reply did not come within the time limit."""


class Reply:
    """A reply of any status. Its body has not been read yet, and can be read once."""

    def __init__(self, response: requests.Response, deadline: float) -> None:
        self.status = response.status_code
        self.headers: Mapping[str, str] = response.headers  # names match in any letter case
        self.is_redirect = response.is_redirect
        self._response, self._deadline = response, deadline

    def pieces(self, size: int = _PIECE) -> Iterator[bytes]:
        """Yields the body as it comes, in pieces of up to `size` bytes. Raises Failure."""
        with _as_failure(), self._response as response:
            while piece := response.raw.read1(size, decode_content=True):
                # A socket's time limit is for each read, so it never stops a reply that trickles.
                if time.monotonic() > self._deadline:
                    raise TimedOut('the reply is too slow: it outlasts "timeout"')
                yield piece

    def text(self, most: int | None = None) -> str:
        """Returns the body as text, or only its first `most` bytes. Raises Failure."""
        body = bytearray()
        for piece in self.pieces():
            body += piece
            if most is not None and len(body) >= most:
                del body[most:]
                break
        self._response.close()
        return body.decode(errors="replace")


class Client:
    """Makes requests to one server, whose `url` begins with http://, https:// or unix://.

    Certificates are always verified, against `ca_file` if there is one.

    A client takes proxies, ~/.netrc and REQUESTS_CA_BUNDLE from the environment, and otherwise
    trusts the authorities that come with `requests`. A `direct` client ignores those three, and
    trusts the system's authorities. A Unix socket is always reached directly.

    A redirect is returned like any other reply, unless `follow_redirects` is set. Following one
    can lose the request's body, or take a token to another server.
    """

    def __init__(
        self,
        url: str,
        timeout: float,
        ca_file: Path | None = None,
        *,
        direct: bool = False,
        follow_redirects: bool = False,
    ) -> None:
        parts = urlsplit(url)
        self._url, self._timeout = url, timeout
        self.session = _Session(follow_redirects)
        self.session.verify = str(ca_file) if ca_file else True
        if direct or parts.scheme == "unix":
            self.session.trust_env = False
            self.session.headers.clear()  # they ask for compression and a lasting connection
            self.session.mount("https://", _SystemTrustAdapter())
        if parts.scheme == "unix":
            self._url = "http://localhost"
            self.session.mount("http://", _UnixAdapter(parts.netloc + parts.path))

    def request(
        self,
        method: str,
        path: str = "",
        *,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, Sequence[str]] | None = None,
        body: bytes | Mapping[str, str] | None = None,
        login: tuple[str, str] | None = None,
    ) -> Reply:
        """Sends a request for `path` below the client's URL. Raises Failure if no reply comes.

        A mapping as `body` is sent as a form. `login` is a user's name and password.
        """
        return self.send(
            lambda: self.session.request(
                method,
                self._url + path,
                params=params,
                data=body,
                headers={name: value.encode() for name, value in (headers or {}).items()},
                auth=HTTPBasicAuth(login[0].encode(), login[1].encode()) if login else None,
                verify=self.session.verify,  # or REQUESTS_CA_BUNDLE would win over `ca_file`
                timeout=self._timeout,
                stream=True,
            )
        )

    def send(self, request: Callable[[], requests.Response]) -> Reply:
        """Like `request`, for a library that makes its own streamed request on `session`."""
        deadline = time.monotonic() + self._timeout
        with _as_failure():
            return Reply(request(), deadline)

    def without_secrets(self, text: str) -> str:
        """Removes the last request's tokens and password, which an error page may repeat.

        Call it before the text is shortened, or a part of a secret may be left.
        """
        for secret in self.session.secrets:
            text = text.replace(secret, "...")
        return text

    def close(self) -> None:
        """Closes the connections that are kept for further requests."""
        self.session.close()


class _Session(requests.Session):
    """Applies the client's rules also to the requests that a library makes."""

    def __init__(self, follow_redirects: bool) -> None:
        super().__init__()
        self._follow_redirects = follow_redirects
        self.secrets: list[str] = []

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        prepared = super().prepare_request(request)
        self.secrets = list(filter(None, _secrets_in(prepared.headers)))
        return prepared

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        return super().get_redirect_target(resp) if self._follow_redirects else None


def _secrets_in(headers: Mapping[str, str | bytes]) -> Iterator[str]:
    """Yields what the Authorization header holds, and each header with "token" in its name."""
    for name, value in headers.items():
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        if name.lower() == "authorization":
            scheme, _, secret = text.partition(" ")
            yield secret
            if scheme == "Basic":
                with suppress(ValueError):
                    yield b64decode(secret).decode().partition(":")[2]
        elif "token" in name.lower():
            yield text


class _SystemTrustAdapter(HTTPAdapter):
    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Names no bundle of `requests`, so urllib3 verifies by `ca_file` or by the system's."""


class _UnixConnection(HTTPConnection):
    def __init__(self, *, path: str, **options: Any) -> None:
        super().__init__(**options)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class _UnixAdapter(HTTPAdapter):
    """Sends every request to one Unix socket."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._pool = HTTPConnectionPool("localhost", path=path)
        self._pool.ConnectionCls = _UnixConnection

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> HTTPConnectionPool:
        return self._pool

    def close(self) -> None:
        self._pool.close()


@contextmanager
def _as_failure() -> Iterator[None]:
    """Turns a network error into a Failure that names its root cause.

    The errors that wrap the cause add object addresses, which differ each time.
    """
    try:
        yield
    except requests.exceptions.InvalidHeader:  # its text would repeat the header's value
        raise Failure("a token or another header is not one line of text") from None
    except (requests.RequestException, HTTPError, OSError, UnicodeError) as error:
        root: BaseException = error
        while cause := root.__cause__ or root.__context__:
            root = cause
        if isinstance(root, TimeoutError):
            raise TimedOut('no answer within "timeout"') from None
        if isinstance(root, OSError):
            raise Failure(root.strerror or str(root)) from None
        raise Failure("the reply was cut short or garbled") from None
