"""The history, added up.

Table `days` spares a report most rows: it has the sums of the jobs that started on one day and
ended on another. It is only a cache. A change to a job drops its day, which is then read row by
row until `roll_up` has made it anew. Its days are those of UTC, so a trend cannot use it.
"""

import json
import math
import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from alerter.core.ended_job import EndedJob
from alerter.core.job import Job
from alerter.core.totals import Totals
from alerter.core.units import DAY, HOUR
from alerter.state import notes
from alerter.state.state import State

SKEW = 60  # seconds by which a scheduler's listing and its accounting may differ on a start
# Rows lie in the order of their starts. The longest run says how far back a period can reach.
LONGEST = "(SELECT CAST(value AS REAL) FROM notes WHERE cluster=?1 AND key='longest run')"
# Each amount, and which jobs have any, in the order of `Totals.from_seconds`. The condition spares
# most rows the work, and iif() is quicker than min().
_AMOUNTS = {
    "cpu_held": ("cpus * seconds", ""),
    "cpu_measured": ("cpus * cpu_measured", ""),
    "cpu_used": ("cpu_used", ""),
    "cpu_idle": ("(cpu_measured - cpu_used / cores) * cpus", "cpu_measured * cores > cpu_used"),
    "gpu_held": ("gpus * seconds", "gpus"),
    "gpu_measured": ("gpus * gpu_measured", "gpu_measured"),
    "gpu_used": ("gpu_used", "gpu_measured"),
    "gpu_idle": ("max(gpus * gpu_measured - gpu_used, 0)", "gpu_measured"),
    "mem_held": ("mem * seconds", ""),
    "mem_measured": ("mem * mem_measured", ""),
    "mem_used": ("iif(mem_peak < mem, mem_peak, mem) * mem_measured", ""),
    "gpu_energy": ("gpu_energy", "power_measured"),
    "power_measured": ("gpus * power_measured", "power_measured"),
}


def _sums(factor: str) -> str:
    """SQL for the number of jobs, and for the sum of each amount."""
    sums = (
        f"total({factor} {amount})" + (f" FILTER (WHERE {which})" if which else "")
        for amount, which in _AMOUNTS.values()
    )
    return ", ".join(("count(*)", *sums))


_WHOLE = _sums("")
_PARTLY = _sums("iif(end > start, (min(end, ?3) - max(start, ?2)) * 1.0 / (end - start), 1) *")
_OF_DAYS = ", ".join(("sum(jobs)", *(f"total({name})" for name in _AMOUNTS)))
_OF_ONE_JOB = ", ".join(
    f"iif({which}, {amount}, 0)" if which else amount for amount, which in _AMOUNTS.values()
)
# The rows of table `running` in the period from ?2 to ?3. A job that has ended since they were
# written is in the history, and must not count twice.
_STILL_RUNNING = (
    "start < ?3 AND (end > ?2 OR start >= ?2) AND NOT EXISTS (SELECT 1 FROM history WHERE "
    f"cluster=?1 AND id=running.id AND start BETWEEN running.start - {SKEW} AND "
    f"running.start + {SKEW} AND end >= running.start)"
)


@dataclass(frozen=True)
class JobFilter:
    """Narrows a report to the jobs that fit each list. None fits all jobs, and an empty list none.

    Letter case counts only in a user's name.
    """

    users: Sequence[str] | None = None
    accounts: Sequence[str] | None = None
    partitions: Sequence[str] | None = None

    def lists(self) -> dict[str, Sequence[str]]:
        """The lists that are given, by the name of the job's field."""
        every = {"user": self.users, "account": self.accounts, "partition": self.partitions}
        return {key: names for key, names in every.items() if names is not None}

    def fits(self, job: Job | EndedJob) -> bool:
        """Whether the job is one of them."""
        return all(
            job.user in names
            if key == "user"
            else getattr(job, key).lower() in map(str.lower, names)
            for key, names in self.lists().items()
        )


ALL_JOBS = JobFilter()


def _select(
    state: State, only: JobFilter, query: str, where: str, groups: str, *values: float
) -> list[Any]:
    """Runs `SELECT query` on the cluster's rows that fit both the condition and the filter."""
    lists = only.lists()
    for number, key in enumerate(lists, len(values) + 2):
        column = key if key == "user" else f"{key} COLLATE NOCASE"
        where += f" AND {column} IN (SELECT value FROM json_each(?{number}))"
    grouping = f"GROUP BY {groups}" if groups else ""
    sql = f"SELECT {query} WHERE cluster=?1 AND {where} {grouping}"
    return state.select(sql, *values, *map(json.dumps, lists.values()))


def drop_days(database: sqlite3.Connection, cluster: str, first: float, last: float) -> None:
    """Drops the sums of the days in that span, because jobs that started then have changed."""
    sql = "DELETE FROM days WHERE cluster=? AND day BETWEEN ? AND ?"
    database.execute(sql, (cluster, first // DAY, last // DAY))


def roll_up(state: State, before: float = math.inf, most: float = math.inf) -> None:
    """Sums up at `most` so many of the days that lack sums, each in a short transaction."""
    following = f"SELECT min(start) / {DAY} FROM history WHERE cluster=? AND start >= ?"
    day = -1
    while most and (day := state.select(following, (day + 1) * DAY)[0][0]) is not None:
        if (day + 1) * DAY > before:
            return
        if not state.select("SELECT 1 FROM days WHERE cluster=? AND day=? LIMIT 1", day):
            most -= 1
            with state.transaction() as database:
                database.execute(
                    f"REPLACE INTO days SELECT ?1, ?2, CAST(end / {DAY} AS INTEGER) AS last, user, "
                    f"account, partition, gpu_model, {_WHOLE} FROM history WHERE cluster=?1 "
                    "AND start >= ?3 AND start < ?4 "
                    "GROUP BY user, last, account, partition, gpu_model",
                    (state.cluster, day, day * DAY, (day + 1) * DAY),
                )


def totals(
    state: State, since: float, until: float, by: Sequence[str], only: JobFilter, running: bool
) -> Iterator[tuple[tuple[str, ...], Totals]]:
    """Yields the period's totals, grouped by the columns `by`. A group can come several times."""
    keys = ", ".join("?1" if name == "cluster" else name for name in (*by, "gpu_model"))
    groups = ", ".join(name for name in (*by, "gpu_model") if name != "cluster")

    def read(sums: str, table: str, where: str, *values: float) -> list[Any]:
        return _select(state, only, f"{keys}, {sums} FROM {table}", where, groups, *values)

    rows = _rows(state, since, until, read)
    if running:
        rows += read(_PARTLY, "running", _STILL_RUNNING, since, until)
    for row in rows:
        yield row[: len(by)], Totals.from_seconds(*row[len(by) :])


def _rows(state: State, since: float, until: float, read: Callable[..., list[Any]]) -> list[Any]:
    """Returns rows of sums. Each job of the period is in exactly one of them."""
    first, last, longest = math.ceil(since / DAY), until // DAY, state.note(notes.LONGEST_RUN)
    rows, rolled, days = [], [], "day >= ?2 AND day < ?3"
    for span in state.pieces("days", "day", first, last):
        with state.transaction() as database:
            database.execute("BEGIN")  # so that no day is dropped between the two queries
            rows += read(_OF_DAYS, "days", f"{days} AND last < ?4", *span, last)
            sql = f"SELECT DISTINCT day FROM days WHERE cluster=?1 AND {days}"
            rolled += [day for (day,) in state.select(sql, *span)]
    # By their starts: the jobs from before the period, those that ended on its last day or later,
    # and those between the days that are summed up.
    stretches = [
        (_PARTLY, since - longest, since, "end > ?2"),
        (_PARTLY, max(since, last * DAY - longest), until, "end >= ?4"),
    ]
    low = since
    for day in *sorted(rolled), last:
        stretches.append((_WHOLE, low, day * DAY, "end < ?4"))
        low = (day + 1) * DAY
    for sums, low, high, ending in stretches:
        for span in state.pieces("history", "start", low, high):
            where = f"start >= ?5 AND start < ?6 AND {ending}"
            rows += read(sums, "history", where, since, until, last * DAY, *span)
    return rows


def count_running(state: State, since: float, until: float, only: JobFilter) -> int:
    """Returns how many of the period's jobs are still running."""
    return int(
        _select(state, only, "count(*) FROM running", _STILL_RUNNING, "", since, until)[0][0]
    )


def extent(state: State, running: bool) -> tuple[float, float] | None:
    """Returns a span that just holds all jobs, or None if there is no job."""
    latest = "(SELECT max(start) FROM history WHERE cluster=?1)"
    end = "max(max(end, start + 1))"  # so that a job without any run time lies inside too
    spans = state.select(
        f"SELECT (SELECT min(start) FROM history WHERE cluster=?1), {end} FROM history "
        f"WHERE cluster=?1 AND start >= {latest} - {LONGEST}"
    )
    if running:
        spans += state.select(f"SELECT min(start), {end} FROM running WHERE cluster=?")
    times = [time for span in spans for time in span if time is not None]
    return (min(times), max(times)) if times else None


def between(
    state: State, edges: Sequence[float], only: JobFilter, running: bool
) -> Iterator[tuple[int, Totals]]:
    """Yields the totals between each two edges, with the number of the first edge.

    A number can come several times. A job's hours are split, but it is counted only once.
    """
    since, until = edges[0], edges[-1]
    starting = "start >= ?2 AND start < ?3"

    def split(table: str, where: str, *values: float) -> Iterator[tuple[int, Totals]]:
        query = f"gpu_model, start, end, {_OF_ONE_JOB} FROM {table}"
        return _split(_select(state, only, query, where, "", *values), edges)

    for span in state.pieces("history", "start", since - state.note(notes.LONGEST_RUN), since):
        yield from split("history", f"{starting} AND end > ?4", *span, since)
    for number, (low, high) in enumerate(pairwise(edges)):
        for span in state.pieces("history", "start", low, high):
            yield number, _whole_jobs(state, only, f"{starting} AND end <= ?4", *span, high)
            yield from split("history", f"{starting} AND end > ?4", *span, high)
    if running:
        yield from split("running", _STILL_RUNNING, since, until)


def _whole_jobs(state: State, only: JobFilter, where: str, *values: float) -> Totals:
    """Grouping sorts the rows, which doubles the cost. So only the GPUs' idle time is grouped."""
    [sums] = _select(state, only, f"{_WHOLE} FROM history", where, "", *values)
    found = Totals.from_seconds("", *sums)
    if found.gpu.measured:
        idle, which = _AMOUNTS["gpu_idle"]
        query, where = f"gpu_model, total({idle}) / {HOUR} FROM history", f"{where} AND {which}"
        found.gpu_idle_by_model = dict(_select(state, only, query, where, "gpu_model", *values))
    return found


def _split(rows: list[Any], edges: Sequence[float]) -> Iterator[tuple[int, Totals]]:
    """Shares jobs out by their time between each two edges, as if their use were even."""
    by_model = defaultdict(list)
    for row in rows:
        by_model[row[0]].append(row[1:])
    for model, own in by_model.items():
        jobs = np.array(own, float)
        starts, ends, amounts = jobs[:, 0], jobs[:, 1], jobs[:, 2:]
        ends = np.where(ends > starts, ends, starts + 1)
        counted_at = np.maximum(starts, edges[0])
        for number in range(bisect_right(edges, counted_at.min()) - 1, len(edges) - 1):
            low, high = edges[number], edges[number + 1]
            if low >= ends.max():
                break
            shares = (ends.clip(low, high) - starts.clip(low, high)) / (ends - starts)
            count = int(((low <= counted_at) & (counted_at < high)).sum())
            sums = np.einsum("j,ja->a", shares, amounts).tolist()
            yield number, Totals.from_seconds(model, count, *sums)
