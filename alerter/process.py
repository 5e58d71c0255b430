"""Runs one of the scheduler's programs, with a time limit."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from alerter.core.errors import Failure
from alerter.schedulers.slurm.stream import PIECE

# Such variables add filters to squeue and sacct, and options to scancel.
_MEDDLING = ("SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SLURM_TIME_FORMAT", "SLURM_CLUSTERS")


def output(
    command: Sequence[str], timeout: float, name: str = "", env: Mapping[str, str] | None = None
) -> Iterator[bytes]:
    """Its output as it comes. A failure is raised after the last piece, so read to the end."""
    name = name or command[0]
    clean = {key: value for key, value in os.environ.items() if not key.startswith(_MEDDLING)}
    complaints = bytearray()
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=clean | dict(env or {}),
            start_new_session=True,
        )
    except OSError as error:
        raise Failure(f"cannot run {name}: {error.strerror}") from None
    assert process.stdout and process.stderr
    with process.stdout, process.stderr:
        try:
            yield from _drain(process, time.monotonic() + timeout, complaints)
        except TimeoutError:
            raise Failure(f"{name} gave no answer within {timeout:g} s") from None
        finally:
            if process.returncode is None:
                with suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, signal.SIGKILL)  # a wrapper's children too
                    process.wait(1)  # one that waits for a dead mount cannot even be killed
    if process.returncode:
        said = " ".join(complaints.decode(errors="replace").split())[-400:]
        raise Failure(f"{name} failed with status {process.returncode}: {said or 'no message'}")


def _drain(
    process: subprocess.Popen[bytes], deadline: float, complaints: bytearray
) -> Iterator[bytes]:
    """Until its output has ended, and it has too: an ssh master may keep the other pipe open."""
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
                if not (some := os.read(key.fd, PIECE)):
                    pipes.unregister(key.fd)
                elif key.fd == out:
                    piece += some
                else:
                    complaints[:] = (complaints + some)[-4000:]
            if piece and (over or len(piece) >= PIECE):
                yield bytes(piece)
                piece.clear()
            if over:
                return
