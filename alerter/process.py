"""The one way to run another program: with a time limit, and without a shell."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import IO

from alerter.core.errors import Failure

_PIECE = 2**18  # bytes. The copies of a larger piece would not stay in the processor's cache


class TimedOut(Failure):
    """The program had not ended within the time limit, and was killed."""


class BadExit(Failure):
    """The program ended with another status than 0."""

    def __init__(self, name: str, status: int, said: str) -> None:
        super().__init__(f"{name} failed with status {status}: {said or 'no message'}")
        self.status = status


def output(
    command: Sequence[str],
    timeout: float,
    name: str = "",
    env: Mapping[str, str] | None = None,
    unset: tuple[str, ...] = (),
    stdin: IO[bytes] | None = None,
) -> Iterator[bytes]:
    """Runs the command, and yields its output as it comes.

    Nothing runs until the first piece is asked for, and a Failure is raised after the last one,
    so read to the end. `name` is what messages call the program. Its environment is ours, with
    `env` added, and without the variables whose names begin with one of `unset`.
    """
    name = name or command[0]
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(unset)}
    stderr = bytearray()
    try:
        process = subprocess.Popen(
            command,
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=inherited | dict(env or {}),
            start_new_session=True,
        )
    except OSError as error:
        raise Failure(f"cannot run {name}: {error.strerror}") from None
    assert process.stdout and process.stderr
    with process.stdout, process.stderr:
        try:
            yield from _drain(process, time.monotonic() + timeout, stderr)
        except TimeoutError:
            raise TimedOut(f"{name} gave no answer within {timeout:g} s") from None
        finally:
            if process.returncode is None:
                with suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, signal.SIGKILL)  # this ends its children too
                    process.wait(1)  # a process that waits for a dead mount never ends
    if process.returncode:
        said = " ".join(stderr.decode(errors="replace").split())[-400:]
        raise BadExit(name, process.returncode, said)


def _drain(process: subprocess.Popen[bytes], deadline: float, stderr: bytearray) -> Iterator[bytes]:
    """Yields the output until it has ended and the process has too.

    It does not wait for the end of stderr, which an ssh master may keep open.
    """
    assert process.stdout and process.stderr
    out, piece = process.stdout.fileno(), bytearray()
    with selectors.DefaultSelector() as pipes:
        for pipe in process.stdout, process.stderr:
            pipes.register(pipe, selectors.EVENT_READ)
        while True:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            reading = out in pipes.get_map()
            over = not reading and process.poll() is not None
            for key, _ in pipes.select(left if reading else 0 if over else 0.002):
                if not (some := os.read(key.fd, _PIECE)):
                    pipes.unregister(key.fd)
                elif key.fd == out:
                    piece += some
                else:
                    stderr[:] = (stderr + some)[-4000:]
            if piece and (over or len(piece) >= _PIECE):
                yield bytes(piece)
                piece.clear()
            if over:
                return
