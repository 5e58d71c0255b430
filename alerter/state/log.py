"""The log of notices, snoozes and actions, and the words of the mails that went out."""

import math
from collections.abc import Iterable, Iterator

from msgspec import json

from alerter.core.memory.events import EventKind
from alerter.core.memory.evidence import Evidence
from alerter.core.memory.log import LogEntry, SentMail
from alerter.core.memory.tables import Changes
from alerter.state.database import explained
from alerter.state.state import Snooze, State

_decode = json.Decoder(LogEntry).decode
_MAILS = EventKind.MAILED, EventKind.REFUSED, EventKind.DIGEST  # `detail` has the recipients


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
    """The events and the admins' snoozes of that period that have no entry, as short entries.

    These are recoveries, the jobs that digests named, and all that a state of format 1 recorded.
    """
    period = "WHERE cluster=? AND at >= ? AND at < ?"
    columns = "at, what, job, rule"
    # A cycle stores an event together with its entry, so the events are read first.
    events = [
        row
        for span in reversed(list(state.pieces("events", "rowid", 0, math.inf)))
        for row in state.select(
            f"SELECT {columns}, step, detail, reason FROM events NOT INDEXED {period} "
            "AND rowid >= ? AND rowid < ? ORDER BY rowid",
            *(since, until, *span),
        )
    ]
    commands = [each.log_entry() for each in state.snoozes(0) if since <= each.at < until]
    logged = {
        row
        for span in state.pieces("log", "at", since, until)
        for row in state.select(f"SELECT {columns} FROM log {period}", *span)
    }
    return [it for it in commands if (it.at, it.what, "", it.rule) not in logged] + [
        LogEntry(
            at,
            what,
            job,
            rule=rule,
            step=step,
            detail=detail,
            evidence=Evidence(at, at, [reason]) if reason else None,
            recipients=tuple(detail.split(", ")) if what in _MAILS and detail else (),
        )
        for at, what, job, rule, step, detail, reason in events
        if (at, what, job, rule) not in logged
    ]


def add_snooze(state: State, snooze: Snooze) -> None:
    """Queues an admin's command. The one that it replaces is logged too, if it never was."""
    for last in state.snoozes(0):
        same = (last.key, last.value, last.rule) == (snooze.key, snooze.value, snooze.rule)
        sql = "SELECT 1 FROM log WHERE cluster=? AND at=? AND job=''"
        if same and not state.select(sql, last.at):
            state.remember(Changes(log=[last.log_entry()]))
    state.remember(Changes(log=[snooze.log_entry()]))


def sent(state: State, ids: Iterable[str]) -> dict[str, SentMail]:
    """The mails with these ids, as they went out."""
    sql = "SELECT id, at, message_id, subject, text, recipients FROM sent WHERE cluster=? AND id=?"
    return {row[0]: SentMail(*row) for each in set(ids) for row in state.select(sql, each)}
