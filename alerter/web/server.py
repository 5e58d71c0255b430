"""Listens on `web.listen`. `health` answers /metrics and /healthz, which need no extra."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.observation.cycle_result import CycleResult
from alerter.web.published import PublishedCycle, publish

log = logging.getLogger(__name__)
NO_EXTRA = 'the pages need the "web" extra, which is missing: pip install ".[web]" in the source'
_THREADS = 48  # most only wait for their turn, and /healthz must find a free one


def has_extra() -> bool:
    """Whether the `web` extra, which the pages need, is installed."""
    return bool(find_spec("flask") and find_spec("waitress"))


class Server:
    """Serves on threads of its own, from when it is made until `close` is called."""

    def __init__(self, config: Config, health: WSGIApplication) -> None:
        assert config.web.listen
        self._health = health
        self._latest: PublishedCycle | None = None
        self._pages: WSGIApplication = _no_pages
        listener = _listen(*config.web.listen)
        if has_extra():
            from alerter.web.app import Site

            self._pages = Site(config, lambda: self._latest)
            self.close = _with_waitress(self._answer, listener)
        else:
            log.warning("serving only /metrics and /healthz, as %s", NO_EXTRA)
            self.close = _with_wsgiref(self._answer, listener)

    def publish(self, cycle: CycleResult) -> None:
        """Called after each cycle, on its thread, which is the only one that may read the cache."""
        if self._pages is not _no_pages:
            self._latest = publish(cycle)

    def _answer(self, environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        for_machines = environ["PATH_INFO"] in ("/metrics", "/healthz")
        return (self._health if for_machines else self._pages)(environ, respond)


def _no_pages(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
    respond("501 Not Implemented", [("Content-Type", "text/plain; charset=utf-8")])
    return [f"{NO_EXTRA}\n".encode()]


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server(socket.getaddrinfo(host, port, family)[0][4], family=family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        why = os.strerror(number) if number > 0 else "it is not a known address"
        raise Failure(f'cannot listen on {host}:{port}: {why}. Change "web.listen"') from None


def _with_waitress(application: WSGIApplication, listener: socket.socket) -> Callable[[], None]:
    """Returns the way to stop it, as does the next."""
    from waitress import wasyncore
    from waitress.server import create_server

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    channels: dict[int, Any] = {}
    server: Any = create_server(
        application,
        channels,
        sockets=[listener],
        threads=_THREADS,
        connection_limit=400,
        max_request_body_size=4096,
        asyncore_use_poll=True,
        ident="alerter",
    )
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()

    def close() -> None:
        server.task_dispatcher.shutdown(timeout=1)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join(5)

    return close


class _Handler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, *_: object) -> None:
        """A line for every scrape would drown the log."""


class _Threaded(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def handle_error(self, *_: object) -> None:
        """A client that hangs up or stays silent is not our trouble."""


def _with_wsgiref(application: WSGIApplication, listener: socket.socket) -> Callable[[], None]:
    server = _Threaded(listener.getsockname(), _Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    server.server_name, server.server_port = listener.getsockname()[:2]
    server.setup_environ()
    server.set_app(application)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def close() -> None:
        server.shutdown()
        server.server_close()

    return close
