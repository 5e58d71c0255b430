"""The log of notices, snoozes and actions, and the words of the mails that went out."""

from collections.abc import Iterable, Iterator

from msgspec import json

from alerter.core.memory.evidence import Evidence
from alerter.core.memory.log import LogEntry, SentMail
from alerter.state.database import explained
from alerter.state.state import State

_decode = json.Decoder(LogEntry).decode


def entries(
    state: State, since: float, until: float, job: str = "", user: str = ""
) -> Iterator[LogEntry]:
    """The entries of that period, the newest first. `job` is a raw id, a label or an array's id.

    An entry that names no single job, such as an admin's snooze, passes the filter `job`.
    """
    where = (
        "at >= ?2 AND at < ?3 AND (?5 = '' OR user IN (?5, '')) AND (?4 = '' OR job = '' "
        "OR label = ?4 OR instr(job, ?4 || '@') = 1 OR instr(label, ?4 || '_') = 1 "
        "OR instr(label, ?4 || '.') = 1 OR instr(label, ?4 || '+') = 1)"
    )
    sql = f"SELECT entry FROM log WHERE cluster=?1 AND {where} ORDER BY at DESC, rowid DESC"
    for span in state.pieces("log", "at", since, until):
        with explained(state.path):
            found = [_decode(entry) for (entry,) in state.select(sql, *span, job, user)]
        yield from found


def without_entries(state: State, since: float, until: float) -> list[LogEntry]:
    """What a state of format 1 recorded in that period, which is less, as entries."""
    ((first,),) = state.select("SELECT min(at) FROM log WHERE cluster=?")
    rows = state.select(
        "SELECT at, what, job, rule, step, detail, reason FROM events WHERE cluster=? AND at >= ? "
        "AND at < ? ORDER BY at DESC, rowid DESC",
        since,
        until if first is None else min(first, until),
    )
    return [
        LogEntry(
            at,
            what,
            job,
            rule=rule,
            step=step,
            detail=detail,
            evidence=Evidence(at, at, [reason]) if reason else None,
        )
        for at, what, job, rule, step, detail, reason in rows
    ]


def sent(state: State, ids: Iterable[str]) -> dict[str, SentMail]:
    """The mails with these ids, as they went out."""
    sql = "SELECT id, at, message_id, subject, text FROM sent WHERE cluster=? AND id=?"
    return {row[0]: SentMail(*row) for each in set(ids) for row in state.select(sql, each)}
