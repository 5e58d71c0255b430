"""Runs one of the scheduler's programs, with a time limit."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress

from alerter.core.errors import Failure

# Such variables add filters to squeue and sacct, and options to scancel.
_MEDDLING = ("SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SLURM_TIME_FORMAT", "SLURM_CLUSTERS")


def output(
    command: Sequence[str], timeout: float, name: str = "", env: Mapping[str, str] | None = None
) -> Iterator[bytes]:
    """Its output as it comes. A failure is raised after the last piece, so read to the end."""
    name = name or command[0]
    clean = {key: value for key, value in os.environ.items() if not key.startswith(_MEDDLING)}
    try:
        with tempfile.TemporaryFile() as complaints:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=complaints,
                env=clean | dict(env or {}),
                start_new_session=True,
            )
            late = yield from _drain(process, timeout)
            complaints.seek(0)
            said = " ".join(complaints.read(4000).decode(errors="replace").split())[-400:]
    except OSError as error:
        raise Failure(f"cannot run {name}: {error.strerror}") from None
    if late:
        raise Failure(f"{name} gave no answer within {timeout:g} s")
    if process.returncode:
        raise Failure(f"{name} failed with status {process.returncode}: {said or 'no message'}")


def _drain(process: subprocess.Popen[bytes], timeout: float) -> Generator[bytes, None, bool]:
    late = threading.Event()

    def end() -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # a wrapper's children hold the pipe too

    def expire() -> None:
        late.set()
        end()

    timer = threading.Timer(timeout, expire)
    timer.daemon = True
    timer.start()
    assert process.stdout
    try:
        while piece := process.stdout.read(2**20):
            yield piece
        process.wait()
    finally:
        timer.cancel()
        if process.poll() is None:
            end()
            process.wait()
        process.stdout.close()
    return late.is_set()
