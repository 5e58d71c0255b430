"""`/healthz`, as a WSGI application."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment


class Health:
    def __init__(self) -> None:
        self.cycles = 0

    def __call__(self, environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        status = "200 OK" if self.cycles else "503 Service Unavailable"
        respond(status if environ["PATH_INFO"] == "/healthz" else "404 Not Found", [])
        return []
