"""Tells systemd that we are ready and alive, by sd_notify(3). Without systemd, nothing happens."""

import os
import socket
import threading
import time
from contextlib import suppress

from alerter.core.text import plain


class Systemd:
    """The socket on which systemd listens."""

    def __init__(self) -> None:
        # Taken away, so that no program that we run can speak for us.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._patience = int(os.environ.pop("WATCHDOG_USEC", 0)) / 1e6

    def ready(self) -> None:
        """Says that we are ready. From now on, the calling thread must show signs of life."""
        self._send("READY=1")
        if self._address and self._patience:
            work = time.pthread_getcpuclockid(threading.get_ident())
            threading.Thread(target=self._watch, args=[work], daemon=True).start()

    def status(self, text: str) -> None:
        """Sets the line that `systemctl status` shows."""
        self._send(f"STATUS={plain(text, 300)}")

    def stopping(self) -> None:
        """Says that we are stopping."""
        self._send("STOPPING=1")

    def _watch(self, work: int) -> None:
        """Sends a sign of life whenever the thread has used any CPU time.

        A backfill may take hours, and a restart would begin it again. So systemd only ends a
        wait that has no time limit, such as on a dead mount.
        """
        done = -1
        while True:
            if done != (done := time.clock_gettime_ns(work)):
                self._send("WATCHDOG=1")
            time.sleep(self._patience / 10)

    def _send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
                line.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
