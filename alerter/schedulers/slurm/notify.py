"""Writes a line to a job's output. Slurm allows that only to root and to its own user."""

import socket
from pathlib import Path

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.slurm.programs import output


def notify(job: Job, line: str, section: JobsSection) -> None:
    """Uses the site's helper if there is one, and otherwise `scontrol notify`."""
    # Unlike scancel, this command takes a raw id for just that task of an array.
    if section.notify_socket:
        answer = ask_helper(section.notify_socket, f"{job.id} {line}", section.timeout)
        if answer != "ok":
            raise Failure(f"the helper at {section.notify_socket} answered: {answer or 'nothing'}")
    else:
        list(output(["scontrol", "notify", job.id, line], section.timeout))


def ask_helper(path: Path, request: str, timeout: float) -> str:
    """Sends one line to the helper, and returns its answer."""
    try:
        with socket.socket(socket.AF_UNIX) as helper:
            helper.settimeout(timeout)
            helper.connect(str(path))
            helper.sendall(f"{request}\n".encode())
            with helper.makefile(errors="replace") as answer:
                return " ".join(answer.read(400).split())
    except OSError as error:
        raise Failure(f"cannot reach the helper at {path}: {error.strerror or error}") from None
