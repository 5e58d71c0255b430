"""Listens on `web.listen`. `health` answers /metrics and /healthz."""

import threading
from wsgiref.simple_server import make_server
from wsgiref.types import WSGIApplication

from alerter.config.site import Config
from alerter.cycle import Cycle


class Server:
    def __init__(self, config: Config, health: WSGIApplication) -> None:
        assert config.web.listen
        self._server = make_server(*config.web.listen, health)
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def publish(self, cycle: Cycle) -> None:
        """Called after each cycle, on its thread, which is the only one that may read the cache."""
        self.latest = cycle.latest

    def close(self) -> None:
        self._server.shutdown()
