"""Asks sacct for the jobs that have ended since it was last asked."""

import codecs
import logging
import re
import secrets
from collections.abc import Iterable, Iterator
from datetime import UTC

from alerter.config.site import Config
from alerter.core.errors import Failure
from alerter.core.units import DAY, HOUR
from alerter.schedulers.accounting import LONGEST_LINE, TOO_LONG, AccountingLoader
from alerter.schedulers.slurm.programs import output, sacct_period
from alerter.schedulers.slurm.sacct import SacctParser, parse_time
from alerter.schedulers.threads import ThreadsPerCore
from alerter.state.notes import Note
from alerter.state.state import State

log = logging.getLogger(__name__)
# From when the next poll asks, and when sacct last answered.
_NOTE = Note[tuple[float, float] | None]("sacct", tuple[float, float], None)
_AT_FIRST = 7 * DAY
_OVERLAP = HOUR  # records, and jobstats' comments, reach the database some time after a job's end
_TIMEOUT = 300
_AT_ONCE = 2000  # jobs
_LISTED = re.compile(r"^([0-9]+)\|(2[0-9-]{9}T[0-9:]{8})\|")
_ENDED = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"
_FORMAT = (
    "JobID,JobIDRaw,User,Group,Account,Partition,QOS,Reservation,State,Start,End,ElapsedRaw,"
    "TimelimitRaw,AllocTRES,NodeList,NTasks,TotalCPU,MaxRSS,TRESUsageInTot,AdminComment,JobName"
)
_NAMES = _FORMAT.lower().split(",")


class SacctAccounting:
    """Slurm's accounting database, as an `Accounting`."""

    costly = True

    def __init__(self, config: Config, threads: ThreadsPerCore) -> None:
        self._config, self._threads = config, threads

    def fetch(self, state: State, now: float) -> None:
        poll(self._config, state, self._threads, now)

    def is_expected(self, state: State) -> bool:
        return bool(self._config.history.sacct) or state.note(_NOTE) is not None


def poll(config: Config, state: State, threads: ThreadsPerCore, now: float) -> None:
    """Adds the jobs that have ended since the last poll to the history. Raises Failure.

    It asks for a day at a time, which bounds the load on slurmdbd.
    """
    since, answered = state.note(_NOTE) or (now - _AT_FIRST, now)
    since = max(min(since, now - _OVERLAP), now - config.history.retention)
    # After an outage of slurmdbd, its first answer may lack what the controller still holds for
    # it. So the next poll goes back as far as the last answer before the outage.
    again = min(answered, now) - _OVERLAP
    while since < now:
        until = min(since + DAY, now)
        _load_period(state, threads, since, until)
        since = until
        state.set_note(_NOTE, (again, now) if since == now else (since, answered))
        state.commit()


def _load_period(state: State, threads: ThreadsPerCore, since: float, until: float) -> None:
    """Finds the jobs that ended in that time, and then asks for them from their starts on.

    sacct leaves out the steps that ended before the time asked for, and their CPU time with them.
    """
    listed = _lines(_sacct(since, until, "--allocations", "--format=JobIDRaw,Start"))
    matches = filter(None, map(_LISTED.match, listed))
    starts = sorted((found.groups() for found in matches), key=lambda found: found[1])
    for first in range(0, len(starts), _AT_ONCE):
        jobs = ",".join(job for job, _ in starts[first : first + _AT_ONCE])
        _load_jobs(state, threads, parse_time("Start", starts[first][1], UTC) - 1, until, jobs)


def _sacct(since: float, until: float, *options: str) -> Iterator[bytes]:
    command = [
        "sacct",
        "--local",
        "--allusers",
        "--duplicates",
        "--noconvert",
        "--noheader",
        "--parsable",
    ]
    command += [f"--state={_ENDED}", *sacct_period(since, until), *options]
    return output(command, _TIMEOUT, env={"TZ": "UTC"})


def _load_jobs(
    state: State, threads: ThreadsPerCore, since: float, until: float, jobs: str
) -> None:
    def complain(line: int, cause: str) -> None:
        if loader.bad == 1:
            log.warning("skipping a record of sacct, as %s", cause)

    # The separator is random, so no job's name can hold it and forge a field.
    separator = f"<{secrets.token_hex(6)}>"
    answer = _sacct(
        since, until, f"--jobs={jobs}", f"--delimiter={separator}", f"--format={_FORMAT}"
    )
    parser = SacctParser([*_NAMES, ""], UTC, threads, separator, since)
    loader = AccountingLoader(state, parser, complain)
    loader.load(_records(_lines(answer), separator))


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Splits sacct's output into lines. Raises Failure at one that is too long."""
    rest = ""
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        *lines, rest = (rest + text).split("\n")
        yield from lines
        _check_length(len(rest))
    if rest:
        yield rest


def _records(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Joins lines until a record has all its fields, as a job's name may hold line breaks."""
    record: list[str] = []
    fields = length = 0
    for line in lines:
        record.append(line)
        fields, length = fields + line.count(separator), length + len(line) + 1
        _check_length(length)
        if fields >= len(_NAMES):
            yield " ".join(record)
            record, fields, length = [], 0, 0
    if record:
        yield " ".join(record)


def _check_length(length: int) -> None:
    if length > LONGEST_LINE:
        raise Failure(f"cannot read a record of sacct, as {TOO_LONG}")
