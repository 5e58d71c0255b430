"""What the schedulers' accounting shares: lines are parsed, and jobs go into the history."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from alerter.core.ended_job import EndedJob
from alerter.core.errors import Failure
from alerter.core.text import plain
from alerter.state import history
from alerter.state.state import State

BATCH = 10_000  # lines
LONGEST_LINE = 2**20
TOO_LONG = "it is longer than 1 MB, which is the limit for a line"
EARLIEST, LATEST = 10**8, 10**10  # epoch seconds: 1973 and 2286


class Accounting(Protocol):
    """A scheduler's record of ended jobs, from which the daemon keeps the history up to date."""

    # Whether each fetch costs a server work. If so, the daemon waits `history.every` between two.
    costly: bool

    def fetch(self, state: State, now: float) -> None:
        """Adds the jobs that have ended since the last fetch to the history. Raises Failure."""

    def is_expected(self, state: State) -> bool:
        """Whether the site relies on it, so that a failure deserves a warning."""


class AccountingParser:
    """Turns lines of accounting into ended jobs, which collect in `jobs` until they are stored."""

    def __init__(self) -> None:
        self.jobs: list[EndedJob] = []
        self.subtasks: list[history.Subtask] = []
        self.unfinished = 0  # records of jobs that still run, or never did

    def records(self, lines: Iterable[tuple[int, str]]) -> Iterable[tuple[int, str]]:
        """Joins numbered lines that belong to one record. By default each line is a record."""
        return lines

    def read(self, line: str) -> None:
        """Parses one record. Raises ValueError, with the cause, if it cannot be used."""
        raise NotImplementedError

    def finish(self) -> None:
        """Completes the last job, as no more lines will come."""

    def warning(self) -> str:
        """Returns what the user should know about the lines that were read, if anything."""
        return ""


def misread(name: str, value: object, kind: str) -> ValueError:
    """Returns the error for a field whose value is not of the kind that it should be."""
    return ValueError(f'{name} is "{plain(str(value), 40)}", which is not {kind}')


@dataclass
class AccountingLoader:
    """Passes lines to a parser, stores its jobs in batches, and counts what it has seen."""

    state: State
    parser: AccountingParser
    complain: Callable[[int, str], None]  # gets a bad line's number, and the cause
    lines: int = 0
    jobs: int = 0
    bad: int = 0
    oldest: float = LATEST  # the earliest end of a job

    def load(self, lines: Iterable[str], stored: Callable[[], None] = lambda: None) -> None:
        """Parses the lines and stores their jobs. `stored` is called after each batch."""
        read, number = self.parser.read, self.lines
        batch_end = number + BATCH
        try:
            for number, line in self.parser.records(enumerate(lines, self.lines + 1)):
                try:
                    read(line)
                except ValueError as error:
                    self.bad += 1
                    self.complain(number, str(error))
                if number >= batch_end:
                    batch_end = number + BATCH
                    self._store(number)
                    stored()
            self.parser.finish()
        finally:  # if the input breaks off, the jobs before that point are kept
            self._store(number)
        stored()

    def _store(self, lines: int) -> None:
        parser = self.parser
        jobs, subtasks, parser.jobs, parser.subtasks = parser.jobs, parser.subtasks, [], []
        if jobs or subtasks:
            history.add_accounted(self.state, jobs, subtasks)
        self.lines, self.jobs = lines, self.jobs + len(jobs)
        self.oldest = min([self.oldest, *[job.end for job in jobs]])


@contextmanager
def open_unpacked(
    path: Path,
) -> Iterator[tuple[io.BufferedReader, io.BufferedReader | gzip.GzipFile]]:
    """Opens a file that may be gzipped. Gives the file itself, and its unpacked content."""
    try:
        with path.open("rb") as file:
            yield file, gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (OSError, EOFError, zlib.error) as error:
        raise Failure(f"cannot read {path}: {getattr(error, 'strerror', '') or error}") from None


def data_lines(lines: Iterable[str]) -> list[str]:
    """Returns the lines that are neither blank nor comments, without the spaces around them."""
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")]
