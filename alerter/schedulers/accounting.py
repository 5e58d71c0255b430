"""What the readers of accounting share: lines go in, and batches of jobs go into the history."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from alerter.core.ended_job import EndedJob
from alerter.core.text import plain
from alerter.state import history
from alerter.state.state import State

BATCH = 10_000  # lines
LONGEST_LINE = 2**20
EARLIEST, LATEST = 10**8, 10**10  # epoch seconds: 1973 and 2286


class Reader:
    def __init__(self) -> None:
        self.jobs: list[EndedJob] = []
        self.subtasks: list[history.Subtask] = []
        self.unfinished = 0  # records of jobs that still run, or never did

    def read(self, line: str) -> None:
        """Raises ValueError, with the cause, for a line that cannot be used."""
        raise NotImplementedError

    def finish(self) -> None:
        """No more lines will come."""


def misread(name: str, value: object, kind: str) -> ValueError:
    return ValueError(f'{name} is "{plain(str(value), 40)}", which is not {kind}')


@dataclass
class Intake:
    state: State
    reader: Reader
    complain: Callable[[int, str], None]  # of a line, by its number
    lines: int = 0
    jobs: int = 0
    bad: int = 0
    oldest: float = LATEST  # end

    def take(self, lines: Iterable[str], stored: Callable[[], None] = lambda: None) -> None:
        """`stored` is called after each batch."""
        read, number = self.reader.read, self.lines
        try:
            for number, line in enumerate(lines, self.lines + 1):
                try:
                    read(line)
                except ValueError as error:
                    self.bad += 1
                    self.complain(number, str(error))
                if not number % BATCH:
                    self._store(number)
                    stored()
            self.reader.finish()
        finally:  # what came before a damaged stretch is kept
            self._store(number)
        stored()

    def _store(self, lines: int) -> None:
        reader = self.reader
        jobs, subtasks, reader.jobs, reader.subtasks = reader.jobs, reader.subtasks, [], []
        if jobs or subtasks:
            history.add_accounted(self.state, jobs, subtasks)
        self.lines, self.jobs = lines, self.jobs + len(jobs)
        self.oldest = min([self.oldest, *[job.end for job in jobs]])
