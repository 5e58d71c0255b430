"""Asks sacct for the jobs that have ended since it was last asked."""

import codecs
import logging
import secrets
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from alerter.config.site import Config
from alerter.core.units import DAY, HOUR
from alerter.history.reader import Intake
from alerter.history.sacct import SacctReader
from alerter.jobs.command import output
from alerter.store.state import State

log = logging.getLogger(__name__)
_NOTE = "sacct"
_AT_FIRST = 7 * DAY
_OVERLAP = HOUR  # records, and jobstats' comments, reach the database some time after a job's end
_TIMEOUT = 300
_ENDED = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"
_FORMAT = (
    "JobID,JobIDRaw,User,Group,Account,Partition,QOS,Reservation,State,Start,End,ElapsedRaw,"
    "TimelimitRaw,AllocTRES,NodeList,NTasks,TotalCPU,MaxRSS,TRESUsageInTot,AdminComment,JobName"
)
_NAMES = _FORMAT.lower().split(",")


def has_answered(state: State) -> bool:
    return state.note(_NOTE) is not None


def poll(config: Config, state: State, now: float) -> None:
    """A day at a time, which bounds the load on slurmdbd. Raises Failure."""
    since, answered = state.note(_NOTE) or (now - _AT_FIRST, now)
    since = max(min(since, now - _OVERLAP), now - config.history.retention)
    # After an outage of slurmdbd, its first answer may lack what the controller still holds for
    # it. So the next poll goes back as far as the last answer before the outage.
    again = min(answered, now) - _OVERLAP
    while since < now:
        until = min(since + DAY, now)
        _ask(config, state, since, until)
        since = until
        state.take_note(_NOTE, (again, now) if since == now else (since, answered))
        state.commit()


def _ask(config: Config, state: State, since: float, until: float) -> None:
    def complain(line: int, cause: str) -> None:
        if intake.bad == 1:
            log.warning("skipping a record of sacct, as %s", cause)

    mark = f"<{secrets.token_hex(6)}>"  # no job's name can know it, and so none can forge a field
    start, end = (f"{datetime.fromtimestamp(t, UTC):%Y-%m-%dT%H:%M:%S}" for t in (since, until))
    command = ["sacct", "--allusers", "--duplicates", "--noconvert", "--noheader", "--parsable"]
    command += [f"--delimiter={mark}", f"--format={_FORMAT}", f"--state={_ENDED}"]
    answer = output([*command, "-S", start, "-E", end], _TIMEOUT, env={"TZ": "UTC"})
    reader = SacctReader([*_NAMES, ""], UTC, config.jobs.threads_per_core, mark)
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
