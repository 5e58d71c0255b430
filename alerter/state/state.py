"""One cluster's part of the state database."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec import convert, json
from msgspec.structs import astuple, replace

from alerter.core.job import Job
from alerter.core.memory.events import Event, EventKind
from alerter.core.memory.log import LogEntry, LogKind
from alerter.core.memory.tables import Changes, Memory
from alerter.core.selector import Selector
from alerter.state.database import connect, explained, require_room, verify
from alerter.state.memory import from_rows, to_rows, upgraded
from alerter.state.notes import Note, T
from alerter.state.schema import migrate

Versions = list[tuple[float, Job]]  # a job's records, each with the time from which it held
_PIECE = 200_000  # rows, which take under a second to read


@dataclass(frozen=True)
class Snooze:
    """An admin's order to leave a job, a user or an account alone until some time."""

    key: str  # job, user or account
    value: str
    until: float
    reason: str
    by: str
    at: float
    rule: str = ""  # the only rule that it mutes; empty for all rules and digests

    def log_entry(self) -> LogEntry:
        """The command as the log keeps it. A snooze that ends at once is a lift."""
        lifted = self.until <= self.at
        return LogEntry(
            self.at,
            LogKind.LIFTED if lifted else EventKind.SNOOZED,
            rule=self.rule,
            detail=self.reason,
            by=self.by,
            whom=(self.key, self.value),
            until=None if lifted else self.until,
        )

    def selector(self) -> Selector:
        """The selector that fits the snoozed jobs."""
        return Selector({self.key: [self.value]}, until=self.until, reason=self.reason)


def _text(value: object) -> str:
    return json.encode(value).decode()


class Holding(NamedTuple):
    """One node of one ended job."""

    job: str
    start: float
    end: float
    node: str
    has_gpus: bool


def _either(*conditions: str) -> str:
    """SQL for the runs that meet any of the conditions. With OR, SQLite would use no index."""
    halves = (f"SELECT rowid FROM runs WHERE cluster=?1 AND {each}" for each in conditions)
    return f"rowid IN ({' UNION ALL '.join(halves)})"


class State:
    """Reads and writes one cluster's records.

    Writes are queued, and `commit` stores them in one transaction. What it could not store stays
    queued, so a full disk loses nothing while the process lives.
    """

    def __init__(self, path: Path | None, cluster: str, *, write: bool = False) -> None:
        """With no path it starts empty, and is gone once closed."""
        self.path, self.cluster = path or Path("(temporary)"), cluster
        self._database = connect(path, write=write) if path else sqlite3.connect("")
        if not path:
            migrate(self._database, 0)
        self._queue: list[tuple[str, list[Sequence[Any]]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def select(self, sql: str, *values: object) -> list[Any]:
        """Runs a query and returns its rows. The cluster is passed as its first parameter."""
        with explained(self.path):
            return self._database.execute(sql, (self.cluster, *values)).fetchall()

    def pieces(
        self, table: str, column: str, low: float, high: float
    ) -> Iterator[tuple[float, float]]:
        """Cuts `low <= column < high` into spans of few rows, the latest first. No writer can
        commit while a read lasts, so a long one is made span by span."""
        where = f"cluster=? AND {column} >= ? AND {column} < ?"
        sql = f"SELECT {column} FROM {table} WHERE {where} ORDER BY 1 DESC LIMIT 1 OFFSET {_PIECE}"
        while low < high:
            ((bound,),) = self.select(sql, low, high) or [(low,)]
            yield bound, high
            high = bound

    def queue(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Queues a statement for each row. The cluster is passed as its first parameter."""
        if entries := [(self.cluster, *row) for row in rows]:
            self._queue.append((sql, list(entries)))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Yields the connection, and commits at the end unless there was an error."""
        with explained(self.path), self._database:
            yield self._database

    def commit(self) -> None:
        """Stores all that is queued, or nothing."""
        with self.transaction() as database:
            for sql, rows in self._queue:
                database.executemany(sql, rows)
        self._queue.clear()

    def require_room(self, size: int) -> None:
        """Raises Failure unless the state's disk can take so many more bytes."""
        require_room(self.path, size)

    def memory(self) -> Memory:
        """Reads all that is remembered."""
        with explained(self.path):
            return from_rows(self.select("SELECT kind, key, value FROM memory WHERE cluster=?"))

    def replace_memory(self, memory: Memory) -> None:
        """Queues this memory in place of the stored one."""
        self.queue("DELETE FROM memory WHERE cluster=?", [()])
        self.remember(memory.as_changes())

    def remember(self, changes: Changes) -> None:
        """Queues changes to the memory, and their events."""
        rows = list(to_rows(changes))
        self.queue("REPLACE INTO memory VALUES (?, ?, ?, ?)", (it for it in rows if it[2]))
        self.queue(
            "DELETE FROM memory WHERE cluster=? AND kind=? AND key=?",
            ((kind, key) for kind, key, value in rows if value is None),
        )
        self.queue("INSERT INTO events VALUES (?,?,?,?,?,?,?,?)", map(astuple, changes.events))
        self.queue(
            "INSERT INTO log VALUES (?,?,?,?,?,?,?,?)",
            ((e.at, e.job, e.label, e.user, e.rule, e.what, _text(e)) for e in changes.log),
        )
        self.queue("REPLACE INTO sent VALUES (?,?,?,?,?,?,?)", map(astuple, changes.sent))

    def events(self, job: str) -> list[Event]:
        """What has happened to the job with this key, oldest first."""
        columns = ", ".join(Event.__struct_fields__)
        sql = f"SELECT {columns} FROM events WHERE cluster=? AND job=? ORDER BY at, rowid"
        rows = self.select(sql, job)
        return convert(
            [dict(zip(Event.__struct_fields__, row, strict=True)) for row in rows], list[Event]
        )

    def first_notices(self, since: float, until: float) -> list[tuple[str, str, EventKind]]:
        """The job, rule and kind of each first mail, or first shadow notice, in that period."""
        rows = self.select(
            "SELECT job, rule, what FROM events WHERE cluster=? AND what IN (?, ?) "
            "GROUP BY job, rule, what HAVING min(at) >= ? AND min(at) < ?",
            EventKind.MAILED,
            EventKind.SHADOW,
            since,
            until,
        )
        return [(job, rule, EventKind(what)) for job, rule, what in rows]

    def verify(self) -> None:
        """Checks the whole file, and raises Damaged if it is."""
        with self.transaction() as database:
            verify(database)

    def add_runs(self, versions: Versions, ends: Iterable[Job]) -> None:
        """Queues new records of running jobs, and the end times of those that have ended."""
        self.queue(
            "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (job.key, seen, job.id, job.label, job.start, job.end, _text(job))
                for seen, job in versions
            ),
        )
        self.queue(
            "UPDATE runs SET end=?3 WHERE cluster=?1 AND job=?2", ((j.key, j.end) for j in ends)
        )

    def runs(self, since: float, until: float) -> dict[str, Versions]:
        """The jobs that were seen to run at some time in that span."""
        return self._runs(f"{_either('end IS NULL', 'end > ?2')} AND start <= ?3", since, until)

    def runs_on(self, hosts: list[str], since: float, until: float) -> dict[str, Versions]:
        """The jobs that were seen to run on any of these nodes in that span."""
        held = """start <= ?2 AND EXISTS (SELECT 1 FROM json_each(record, '$.nodes')
            WHERE json_extract(value, '$.name') IN (SELECT value FROM json_each(?3)))"""
        values = until, _text(hosts)
        # The running ones first, so that one which ends meanwhile is not missed.
        found = self._runs(f"{_either('end IS NULL')} AND {held}", *values)
        for span in self.pieces("runs", "end", math.nextafter(since, math.inf), math.inf):
            found |= self._runs(f"{_either('end >= ?4 AND end < ?5')} AND {held}", *values, *span)
        return found

    def holdings(self, since: float, until: float) -> Iterator[Holding]:
        """The nodes of the jobs that ended after `since` and up to `until`, the latest first."""
        sql = """SELECT job, start, end, json_extract(value, '$.name'),
            json_type(value, '$.gpus') IS NOT NULL FROM runs, json_each(record, '$.nodes')
            WHERE cluster=?1 AND end >= ?2 AND end < ?3 ORDER BY end DESC"""
        low, high = (math.nextafter(each, math.inf) for each in (since, until))
        for span in self.pieces("runs", "end", low, high):
            yield from map(Holding._make, self.select(sql, *span))

    def runs_with_keys(self, keys: list[str]) -> dict[str, Versions]:
        """The jobs that have these keys."""
        return self._runs(_either("job IN (SELECT value FROM json_each(?2))"), _text(keys))

    def runs_named(self, name: str) -> dict[str, Versions]:
        """The jobs that have this id or label."""
        return self._runs(_either("id=?2", "label=?2"), name)

    def _runs(self, where: str, *values: object) -> dict[str, Versions]:
        found: dict[str, Versions] = defaultdict(list)
        decode = json.Decoder(Job).decode
        sql = f"SELECT job, seen, end, record FROM runs WHERE {where}"
        with explained(self.path):
            for key, seen, end, record in sorted(self.select(sql, *values), key=lambda r: r[1]):
                found[key].append((seen, replace(decode(upgraded(record)), end=end)))
        return dict(found)

    def snoozes(self, now: float) -> list[Snooze]:
        """The admins' snoozes that have not ended by `now`."""
        select = "SELECT key, value, until, reason, by, at, {} WHERE cluster=?1 AND until > ?2"
        both = map(select.format, ("'' FROM snoozes", "rule FROM rule_snoozes"))
        rows = self.select(f"{' UNION ALL '.join(both)} ORDER BY 3, 1, 2, 7", now)
        return [Snooze(*row) for row in rows]

    def snooze(self, snooze: Snooze) -> None:
        """Queues a snooze, in place of any earlier one for the same name and the same rule."""
        *row, rule = vars(snooze).values()
        if rule:
            self.queue("REPLACE INTO rule_snoozes VALUES (?,?,?,?,?,?,?,?)", [[*row, rule]])
        else:
            self.queue("REPLACE INTO snoozes VALUES (?,?,?,?,?,?,?)", [row])

    def note(self, note: Note[T]) -> T:
        """The stored value, or the note's default."""
        rows = self.select("SELECT value FROM notes WHERE cluster=? AND key=?", note.key)
        with explained(self.path):
            return json.decode(rows[0][0], type=note.type) if rows else note.default

    def set_note(self, note: Note[T], value: T) -> None:
        """Queues a new value."""
        self.queue("REPLACE INTO notes VALUES (?, ?, ?)", [(note.key, _text(value))])

    def forget(self, before: float) -> None:
        """Queues the deletion of runs that ended before then. Events are kept with the history."""
        self.queue("DELETE FROM runs WHERE cluster=? AND end < ?", [(before,)])
        self.queue("DELETE FROM queues WHERE cluster=? AND at < ?", [(before,)])
