"""What became of the notices about jobs, read in bulk."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from msgspec import json

from alerter.core.memory.diagnosis import Cause
from alerter.core.memory.events import EventKind
from alerter.state.state import State

_ONE_OF = "IN (SELECT value FROM json_each(?))"


class Outcome(NamedTuple):
    """One step of one rule, which was mailed, refused, posted, or recorded by a shadow rule."""

    at: float
    job: str  # its key
    rule: str
    step: int
    what: EventKind


class OutcomeForUser(NamedTuple):
    """A step that was mailed or refused, with the job's owner and the addresses."""

    user: str
    rule: str
    step: int
    what: EventKind
    addresses: str


def outcomes(state: State, jobs: Collection[str]) -> dict[str, list[Outcome]]:
    """The outcomes for the jobs with these keys, oldest first."""
    rows = state.select(
        f"SELECT at, job, rule, step, what FROM events WHERE cluster=? AND job {_ONE_OF} "
        "AND what IN (?, ?, ?, ?) ORDER BY at, rowid",
        _array(jobs),
        EventKind.MAILED,
        EventKind.REFUSED,
        EventKind.NOTIFIED,
        EventKind.SHADOW,
    )
    found = defaultdict(list)
    for at, job, rule, step, what in rows:
        found[job].append(Outcome(at, job, rule, step, EventKind(what)))
    return dict(found)


def causes(state: State, notices: Collection[Outcome]) -> dict[Outcome, Cause]:
    """The cause that each of these notices named, where it named one."""
    # The log has an index by time, and none by job.
    rows = state.select(
        "SELECT at, job, rule, json_extract(entry, '$.evidence.diagnosis.cause') FROM log "
        f"WHERE cluster=? AND at IN ({', '.join('?' for _ in notices)}) AND job {_ONE_OF}",
        *(notice.at for notice in notices),
        _array([notice.job for notice in notices]),
    )
    named = {(at, job, rule): Cause(cause) for at, job, rule, cause in rows if cause}
    return {it: cause for it in notices if (cause := named.get((it.at, it.job, it.rule)))}


def where_refused(state: State, since: float) -> list[OutcomeForUser]:
    """The outcomes since then, oldest first, for each user about whom a notice was refused."""
    recent = "FROM log WHERE cluster=?1 AND at >= ?2"
    rows = state.select(
        "SELECT user, rule, json_extract(entry, '$.step'), what, json_extract(entry, '$.detail') "
        f"{recent} AND what IN (?3, ?4) AND user IN (SELECT user {recent} AND what=?4) "
        "ORDER BY at, rowid",
        since,
        EventKind.MAILED,
        EventKind.REFUSED,
    )
    return [
        OutcomeForUser(user, rule, step or 0, EventKind(what), addresses or "")
        for user, rule, step, what, addresses in rows
    ]


def _array(texts: Collection[str]) -> str:
    return json.encode(list(texts)).decode()
