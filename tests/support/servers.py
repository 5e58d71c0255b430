"""Finding, starting and waiting for real programs."""

import os
import shutil
import socket
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the outside data in ../shared")


def need(*programs, root=False):
    """Skips without these programs, except in CI, where a skip would hide a broken set-up.

    Every test with an outside server calls this, so this is also how `make quick` leaves it out.
    """
    if os.environ.get("ALERTER_TESTS_SKIP_SERVERS"):
        pytest.skip("make quick starts no outside server")
    missing = [program for program in programs if not shutil.which(program)]
    if root and os.geteuid() != 0:
        missing.append("root")
    if missing:
        give_up = pytest.fail if os.environ.get("ALERTER_TESTS_NEED_SERVERS") else pytest.skip
        give_up(f"needs {', '.join(missing)}: see .ci/packages")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(handler):
    """An HTTP server on loopback. Yields its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.1)
    return value
