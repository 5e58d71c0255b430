"""A TCP proxy on loopback that misbehaves on request."""

import select
import socket
import threading
from contextlib import suppress

from tests.support.servers import free_port


class HangUp(Exception):
    """Raised by a fault, to close both sides."""


class Proxy:
    """`upward` and `downward` take each piece on its way, and yield what goes on instead."""

    def __init__(self, target):
        self.target, self.port = target, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._listener, self._lines = None, []
        self.mend()

    def mend(self):
        self.upward = self.downward = lambda piece: [piece]
        if not self._listener:
            self._listener = socket.create_server(("127.0.0.1", self.port))
            threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def down(self):
        if self._listener:
            _close(self._listener, *self._lines)
            self._listener, self._lines = None, []

    def hang(self):
        self.downward = lambda piece: []

    def rewrite(self, old, new):
        """In requests. Of the same length, so that a Content-Length stays right."""
        assert len(old) == len(new)
        self.upward = lambda piece: [piece.replace(old, new)]

    def answer(self, status, body):
        """To every HTTP request."""

        def instead(piece):
            head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
            yield head.encode() + body
            raise HangUp

        self.downward = instead

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.down()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client = listener.accept()[0]
                self._lines.append(client)
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError, ValueError, HangUp), client, socket.socket() as server:
            server.connect(("127.0.0.1", self.target))
            for line in client, server:
                line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (piece := source.recv(2**16)):
                    return
                fault, sink = (self.upward, server) if source is client else (self.downward, client)
                for part in fault(piece):
                    sink.sendall(part)


def _close(*lines):
    for line in lines:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)  # which wakes the thread that waits on it
        line.close()
