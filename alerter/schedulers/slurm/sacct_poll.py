"""Asks sacct for the jobs that have ended since it was last asked."""

import codecs
import logging
import re
import secrets
from collections.abc import Iterable, Iterator
from datetime import UTC

from alerter.config.site import Config
from alerter.core.units import DAY, HOUR
from alerter.process import output
from alerter.schedulers.accounting import Intake
from alerter.schedulers.slurm.sacct import SacctReader
from alerter.schedulers.slurm.sacctfields import moment
from alerter.schedulers.slurm.squeue import sacct_period
from alerter.schedulers.threads import Threads
from alerter.state.notes import Note
from alerter.state.state import State

log = logging.getLogger(__name__)
# From when the next poll asks, and when sacct last answered.
_NOTE = Note[tuple[float, float] | None]("sacct", tuple[float, float], None)
_AT_FIRST = 7 * DAY
_OVERLAP = HOUR  # records, and jobstats' comments, reach the database some time after a job's end
_TIMEOUT = 300
_AT_ONCE = 2000  # jobs
_LISTED = re.compile(r"^([0-9]+)\|(2[0-9-]{9}T[0-9:]{8})\|", re.MULTILINE)
_ENDED = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"
_FORMAT = (
    "JobID,JobIDRaw,User,Group,Account,Partition,QOS,Reservation,State,Start,End,ElapsedRaw,"
    "TimelimitRaw,AllocTRES,NodeList,NTasks,TotalCPU,MaxRSS,TRESUsageInTot,AdminComment,JobName"
)
_NAMES = _FORMAT.lower().split(",")


def has_answered(state: State) -> bool:
    return state.note(_NOTE) is not None


def poll(config: Config, state: State, threads: Threads, now: float) -> None:
    """A day at a time, which bounds the load on slurmdbd. Raises Failure."""
    since, answered = state.note(_NOTE) or (now - _AT_FIRST, now)
    since = max(min(since, now - _OVERLAP), now - config.history.retention)
    # After an outage of slurmdbd, its first answer may lack what the controller still holds for
    # it. So the next poll goes back as far as the last answer before the outage.
    again = min(answered, now) - _OVERLAP
    while since < now:
        until = min(since + DAY, now)
        _ask(state, threads, since, until)
        since = until
        state.set_note(_NOTE, (again, now) if since == now else (since, answered))
        state.commit()


def _ask(state: State, threads: Threads, since: float, until: float) -> None:
    """sacct leaves out the steps that ended before the time asked for, and their CPU time with
    them. So this finds the jobs first, and then asks for them from their starts on."""
    listed = b"".join(_sacct(since, until, "--allocations", "--format=JobIDRaw,Start"))
    starts = sorted(_LISTED.findall(listed.decode(errors="replace")), key=lambda found: found[1])
    for first in range(0, len(starts), _AT_ONCE):
        jobs = ",".join(job for job, _ in starts[first : first + _AT_ONCE])
        _take(state, threads, moment("Start", starts[first][1], UTC) - 1, until, jobs)


def _sacct(since: float, until: float, *options: str) -> Iterator[bytes]:
    command = ["sacct", "--allusers", "--duplicates", "--noconvert", "--noheader", "--parsable"]
    command += [f"--state={_ENDED}", *sacct_period(since, until), *options]
    return output(command, _TIMEOUT, env={"TZ": "UTC"})


def _take(state: State, threads: Threads, since: float, until: float, jobs: str) -> None:
    def complain(line: int, cause: str) -> None:
        if intake.bad == 1:
            log.warning("skipping a record of sacct, as %s", cause)

    mark = f"<{secrets.token_hex(6)}>"  # no job's name can know it, and so none can forge a field
    answer = _sacct(since, until, f"--jobs={jobs}", f"--delimiter={mark}", f"--format={_FORMAT}")
    reader = SacctReader([*_NAMES, ""], UTC, threads, mark)
    intake = Intake(state, reader, complain)
    intake.take(_records(answer, mark))


def _records(chunks: Iterable[bytes], mark: str) -> Iterator[str]:
    """A name may hold line breaks, so a record ends only once it has all its fields."""
    record = rest = ""
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        *lines, rest = (rest + text).split("\n")
        for line in lines:
            record = f"{record} {line}" if record else line
            if record.count(mark) >= len(_NAMES):
                yield record
                record = ""
    if record or rest:
        yield record + rest
