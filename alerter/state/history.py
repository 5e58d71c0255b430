"""The history: one row for each run of a job, however often and from wherever it comes.

Accounting knows best when a run began and ended, and the daemon what it held. Of two accounts of
its use, the one that saw more work stands: a collector can miss work, but does not invent it.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, starmap
from typing import NamedTuple

from msgspec.structs import astuple, replace

from alerter.core.digests.history import History, SnoozedTime
from alerter.core.ended_job import MOST_THREADS, MOST_UNHELD_CORES, EndedJob
from alerter.core.memory.events import Event
from alerter.core.units import DAY
from alerter.state import notes
from alerter.state.causes import named_causes
from alerter.state.state import Snooze, State
from alerter.state.sums import LONGEST, SKEW, drop_days

_COLUMNS = ", ".join(f'"{name}"' for name in EndedJob.__struct_fields__)
_TEXTS = "user account partition label name group qos reservation hosts gpu_model"
_AMOUNTS = "cpus cores mem gpus time_limit interactive failed"
_MOST_CPU_USED = f"({MOST_THREADS} * cpus + {MOST_UNHELD_CORES}) * (seconds + 1)"
# Each admin's snooze as key, value, beginning and end. Table `snoozes` has only the last command
# for each key and value, so a renewal or a lift replaces the time at which a snooze began.
_Span = tuple[str, str, float, float]
_SNOOZE_SPANS = notes.Note[list[_Span]]("snooze spans", list[_Span], [])


class Subtask(NamedTuple):
    """A part of a parallel Grid Engine job, whose use its job's own record leaves out."""

    id: str
    start: int
    name: str
    cpu_used: float
    mem_peak: float


def _upsert(accounted: bool) -> str:
    """Returns the SQL that merges a run from accounting, or from the daemon, into its row."""
    new, old = "excluded", "history"
    first, second = (old, new) if accounted else (new, old)
    merged = {
        name: f'coalesce(nullif({first}."{name}", {blank}), {second}."{name}")'
        for names, blank in ((_TEXTS, "''"), (_AMOUNTS, "0"))
        for name in names.split()
    }
    for name in "end", "seconds":
        merged[name] = f"CASE WHEN accounted > {new}.accounted THEN {old}.{name} "
        merged[name] += f"ELSE {new}.{name} END"
    for used, measured, *others in (
        ("cpu_used", "cpu_measured"),
        ("mem_peak", "mem_measured"),
        ("gpu_used", "gpu_measured", "gpu_zero"),
        ("gpu_energy", "power_measured"),
    ):
        more = f"({new}.{used}, {new}.{measured}) > ({used}, {measured})"
        if used == "cpu_used":  # the first release stored impossible figures too
            more += f" OR cpu_used > {_MOST_CPU_USED}"
        for name in used, measured, *others:
            merged[name] = f"CASE WHEN {more} THEN {new}.{name} ELSE {name} END"
        merged[measured] = f"min({merged[measured]}, {merged['seconds']})"
    for name in "cpu_peak", "mem_mean", "gpu_peak", "accounted":
        merged[name] = f"max({name}, {new}.{name})"
    changes = ", ".join(f'"{name}" = {value}' for name, value in merged.items())
    # The cluster comes last, as a tuple grows most cheaply there.
    return (
        f"INSERT INTO history ({_COLUMNS}, cluster, accounted) "
        f"VALUES ({'?, ' * len(EndedJob.__struct_fields__)} ?, {accounted:d}) "
        f"ON CONFLICT (cluster, start, id) DO UPDATE SET {changes}"
    )


_WATCHED, _ACCOUNTED = _upsert(False), _upsert(True)
_SAME_RUN = (
    f"cluster=?1 AND id=?2 AND start BETWEEN ?3 - {SKEW} AND min(?3 + {SKEW}, ?4) AND end >= ?3"
)
_PAGE = "ORDER BY start, id LIMIT 5000"


def _prepare(database: sqlite3.Connection, cluster: str, jobs: Sequence[EndedJob]) -> None:
    """Updates the longest run, and drops the daily sums that these jobs will change."""
    longest = max((job.end - job.start for job in jobs), default=0) + SKEW
    sql = f"REPLACE INTO notes VALUES (?1, 'longest run', max(?2, coalesce({LONGEST}, 0)))"
    database.execute(sql, (cluster, longest))
    for hour in {job.start // 3600 * 3600 for job in jobs}:
        drop_days(database, cluster, hour - SKEW, hour + 3600 + SKEW)


def add_watched(state: State, jobs: Sequence[EndedJob]) -> None:
    """Stores jobs that the daemon saw end."""
    sql = f"SELECT start FROM history WHERE {_SAME_RUN} AND accounted ORDER BY abs(start - ?3)"
    with state.transaction() as database:
        database.execute("BEGIN IMMEDIATE")
        _prepare(database, state.cluster, jobs)
        for job in jobs:
            known = database.execute(sql, (state.cluster, job.id, job.start, job.end)).fetchone()
            row = astuple(replace(job, start=known[0]) if known else job)
            database.execute(_WATCHED, (*row, state.cluster))


def add_accounted(state: State, jobs: Sequence[EndedJob], subtasks: Sequence[Subtask] = ()) -> None:
    """Stores jobs from accounting. An impossible CPU time is stored as unmeasured.

    It is one transaction, which a running daemon has to wait for: keep it to some thousand jobs.
    """
    cluster = (state.cluster,)
    with state.transaction() as database:
        database.execute("BEGIN IMMEDIATE")
        _prepare(database, state.cluster, jobs)
        _add_subtasks(database, state.cluster, subtasks)
        if database.execute("SELECT 1 FROM subtasks WHERE cluster=?", cluster).fetchone():
            jobs = [_with_subtasks(database, state.cluster, job) for job in jobs]
        watched = "history INDEXED BY history_unaccounted"
        sql = f"SELECT 1 FROM {watched} WHERE cluster=? AND NOT accounted"
        if database.execute(sql, cluster).fetchone():
            database.executemany(
                f"UPDATE OR IGNORE {watched} SET start=?3, accounted=1 WHERE {_SAME_RUN} "
                "AND NOT accounted",
                [(*cluster, job.id, job.start, job.end) for job in jobs],
            )
        rows = [
            astuple(
                job
                if job.cpu_used <= (MOST_THREADS * job.cpus + MOST_UNHELD_CORES) * (job.seconds + 1)
                else replace(job, cpu_used=0, cpu_measured=0)
            )
            + cluster
            for job in jobs
        ]
        database.executemany(_ACCOUNTED, rows)


def _add_subtasks(database: sqlite3.Connection, cluster: str, subtasks: Iterable[Subtask]) -> None:
    possible = f"cpu_used + ?5 <= {_MOST_CPU_USED}"
    for subtask in subtasks:
        values = (cluster, *subtask)
        if database.execute("INSERT OR IGNORE INTO subtasks VALUES (?,?,?,?,?,?)", values).rowcount:
            changed = database.execute(  # for one that is written after its job
                f"UPDATE history SET cpu_used = iif({possible}, cpu_used + ?5, 0), "
                f"cpu_measured = iif({possible}, cpu_measured, 0), mem_peak = mem_peak + ?6 WHERE "
                f"cluster=?1 AND id=?2 AND accounted AND end >= ?3 AND "
                f"start BETWEEN ?3 - {LONGEST} AND ?3 + {SKEW}",
                values,
            )
            if changed.rowcount:
                (longest,) = database.execute(f"SELECT {LONGEST}", (cluster,)).fetchone()
                drop_days(database, cluster, subtask.start - longest, subtask.start + SKEW)


def _with_subtasks(database: sqlite3.Connection, cluster: str, job: EndedJob) -> EndedJob:
    cpu, mem = database.execute(
        "SELECT total(cpu_used), total(mem_peak) FROM subtasks "
        "WHERE cluster=? AND id=? AND start BETWEEN ? AND ?",
        (cluster, job.id, job.start - SKEW, job.end),
    ).fetchone()
    return replace(job, cpu_used=job.cpu_used + cpu, mem_peak=job.mem_peak + mem)


def forget(state: State, before: float) -> None:
    """Queues the deletion of the jobs, events and snoozes that were over before that time."""
    if any(until < before for *_, until in state.note(_SNOOZE_SPANS)):
        state.set_note(_SNOOZE_SPANS, [span for span in _snooze_spans(state) if span[3] >= before])
    state.queue("DELETE FROM history WHERE cluster=?1 AND start < ?2 AND end < ?2", [(before,)])
    state.queue("DELETE FROM days WHERE cluster=? AND day <= ?", [(before // DAY,)])
    for table, column in (
        ("subtasks", "start"),
        ("events", "at"),
        ("recoveries", "at"),
        ("snoozes", "until"),
        ("rule_snoozes", "until"),
        ("log", "at"),
        ("sent", "at"),
    ):
        state.queue(f"DELETE FROM {table} WHERE cluster=? AND {column} < ?", [(before,)])


def count(state: State) -> int:
    """Returns how many runs the history holds."""
    return int(state.select("SELECT count(*) FROM history WHERE cluster=?")[0][0])


def clusters(state: State) -> list[str]:
    """Returns the names of all clusters that have a history in this file."""
    found: list[str] = []
    sql = "SELECT min(cluster) FROM history WHERE ?1 NOTNULL AND cluster {} ?2"
    (name,) = state.select(sql.format(">="), "")[0]
    while name is not None:
        found.append(name)
        (name,) = state.select(sql.format(">"), name)[0]
    return found


def ended(state: State, since: float, until: float) -> Iterator[EndedJob]:
    """Yields the jobs that ended in that period.

    It reads page by page, since no writer can commit while a read lasts.
    """
    where = f"(start, id) > (?4, ?5) AND start <= ?3 AND end > ?2 AND end <= ?3 {_PAGE}"
    after = since - state.note(notes.LONGEST_RUN), ""
    while page := _where(state, where, since, until, *after):
        yield from page
        after = page[-1].start, page[-1].id


def _awaiting_measurement(state: State, since: float, until: float) -> Iterator[EndedJob]:
    """Yields, as unmeasured, the jobs that were seen to end in that period but have no row.

    A job gets its row once its last samples are in, so these ended while a metric store was down.
    """
    has_row = "EXISTS (SELECT 1 FROM history WHERE cluster=?1 AND id=runs.id AND start {})"
    same, near = "= runs.start", f"BETWEEN runs.start - {SKEW} AND runs.start + {SKEW}"
    sql = (
        "SELECT DISTINCT id, job FROM runs INDEXED BY runs_by_end "
        "WHERE cluster=?1 AND end >= ?2 AND end < ?3 "
        f"AND NOT {has_row.format(same)} AND NOT {has_row.format(near)}"
    )
    low, high = (math.nextafter(time, math.inf) for time in (since, until))
    for span in state.pieces("runs", "end", low, high):
        for job_id, key in state.select(sql, *span):
            # The daemon may have changed the record since the query.
            for _, job in state.runs_named(job_id).get(key, [])[-1:]:
                if job.end is not None:
                    yield EndedJob.unmeasured(job)


def _snooze_spans(state: State) -> list[_Span]:
    """Returns the noted spans, brought up to date with the last command for each snooze."""
    spans: dict[tuple[str, str], dict[float, float]] = {}
    for key, value, since, until in state.note(_SNOOZE_SPANS):
        spans.setdefault((key, value), {})[since] = until
    for last in (snooze for snooze in state.snoozes(0) if not snooze.rule):
        # A lift of a snooze that was never noted does not say when it began. It may cover any job.
        unknown = {0.0: last.at} if last.until <= last.at else {}
        earlier = spans.get((last.key, last.value), unknown)
        ends = {since: min(until, last.at) for since, until in earlier.items() if since < last.at}
        spans[last.key, last.value] = ends | {last.at: last.until}
    return [(*whom, *times) for whom, ends in spans.items() for times in ends.items()]


def note_snoozes(state: State) -> None:
    """Queues a note of when each snooze began, which a renewal or a lift would erase."""
    if (spans := _snooze_spans(state)) != state.note(_SNOOZE_SPANS):
        state.set_note(_SNOOZE_SPANS, spans)


def snoozes(state: State, since: float) -> list[SnoozedTime]:
    """Returns the admins' snoozes that can have covered a job which ended after that time."""
    earliest = since - state.note(notes.LONGEST_RUN)
    return [
        SnoozedTime(began, Snooze(key, value, until, "", "", began).selector())
        for key, value, began, until in _snooze_spans(state)
        if until > max(earliest, began)
    ]


def for_digests(state: State) -> History:
    """Returns the history in the form that digests read."""

    def jobs(since: float, until: float) -> Iterator[EndedJob]:
        # A job that gets its row meanwhile must not count twice, so the rows are read first.
        return chain(ended(state, since, until), _awaiting_measurement(state, since, until))

    return History(jobs, partial(snoozes, state), partial(named_causes, state))


def copy(source: State, target: State, since: float, until: float) -> None:
    """Copies the jobs that ended in that period to another state."""
    jobs = ended(source, since, until)
    while batch := list(islice(jobs, 10_000)):
        add_accounted(target, batch)


def run_of(state: State, key: str) -> EndedJob | None:
    """Returns the row of the run that has this `Job.key`, if it has ended."""
    job_id, _, start = key.rpartition("@")
    where = f"id=?2 AND start BETWEEN ?3 - {SKEW} AND ?3 + {SKEW} ORDER BY abs(start - ?3)"
    return next(iter(_where(state, where, job_id, int(start))), None)


def named(state: State, name: str, at: float, pieces: int | None = None) -> EndedJob | None:
    """Returns the last run with this raw id or label that had ended by then.

    No index has these, so the search goes back through the rows, for so many of `State.pieces`.
    """
    where = "?2 IN (id, label) AND end <= ?3 AND start >= ?4 AND start < ?5"
    for span in islice(state.pieces("history", "start", 0, at + 1), pieces) if name else ():
        if found := _where(state, f"{where} ORDER BY start DESC LIMIT 1", name, at, *span):
            return found[0]
    return None


def like(state: State, user: str, name: str, since: float, until: float) -> list[EndedJob]:
    """Returns a user's jobs of that name that started in that span and have ended."""
    where = "user=?2 AND name=?3 AND end <= ?4 AND start >= ?5 AND start < ?6"
    spans = state.pieces("history", "start", since, until)
    return [job for span in spans for job in _where(state, where, user, name, until, *span)]


def events_of(state: State, job: EndedJob) -> list[Event]:
    """Returns a run's events. They are kept under the listing's start, which may differ a bit."""
    keys = (f"{job.id}@{job.start + skew}" for skew in (-SKEW, SKEW))
    sql = "SELECT DISTINCT job FROM events WHERE cluster=? AND job BETWEEN ? AND ?"
    events = (event for (key,) in state.select(sql, *keys) for event in state.events(key))
    return [event for event in events if job.start <= event.at <= job.end + SKEW]


def _where(state: State, where: str, *values: object) -> list[EndedJob]:
    sql = f"SELECT {_COLUMNS} FROM history WHERE cluster=?1 AND {where}"
    return list(starmap(EndedJob, state.select(sql, *values)))
