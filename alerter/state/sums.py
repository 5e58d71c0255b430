"""The history, added up.

Table `days` spares a report most rows: it has the sums of the jobs that started on one day and
ended on another. It is only a cache. A change to a job drops its day, which is then read row by
row until `roll_up` has made it anew.
"""

import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from alerter.core.totals import Totals
from alerter.core.units import DAY
from alerter.state import notes
from alerter.state.state import State

# Rows lie in the order of their starts. The longest run says how far back a period can reach.
LONGEST = "(SELECT CAST(value AS REAL) FROM notes WHERE cluster=?1 AND key='longest run')"
# In the order of `Totals.from_seconds`, without what follows from the others. A filter spares
# most rows the work, and iif() is quicker than min().
_SUMS = {
    "cpu_held": "total({} cpus * seconds)",
    "cpu_measured": "total({} cpus * cpu_measured)",
    "cpu_used": "total({} cpu_used)",
    "cpu_idle": "total({} (cpu_measured - cpu_used / cores) * cpus) "
    "FILTER (WHERE cpu_measured * cores > cpu_used)",
    "gpu_held": "total({} gpus * seconds) FILTER (WHERE gpus)",
    "gpu_measured": "total({} gpus * gpu_measured) FILTER (WHERE gpu_measured)",
    "gpu_used": "total({} gpu_used) FILTER (WHERE gpu_measured)",
    "gpu_idle": "total({} max(gpus * gpu_measured - gpu_used, 0)) FILTER (WHERE gpu_measured)",
    "mem_held": "total({} mem * seconds)",
    "mem_measured": "total({} mem * mem_measured)",
    "mem_used": "total({} iif(mem_peak < mem, mem_peak, mem) * mem_measured)",
    "gpu_energy": "total({} gpu_energy) FILTER (WHERE power_measured)",
    "power_measured": "total({} gpus * power_measured) FILTER (WHERE power_measured)",
}
_PART = "iif(end > start, (min(end, ?3) - max(start, ?2)) * 1.0 / (end - start), 1) *"
_WHOLE = ", ".join(("count(*)", *(each.format("") for each in _SUMS.values())))
_PARTLY = ", ".join(("count(*)", *(each.format(_PART) for each in _SUMS.values())))
_OF_DAYS = ", ".join(("sum(jobs)", *(f"total({name})" for name in _SUMS)))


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
    state: State, since: float, until: float, by: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], Totals]]:
    """Yields the period's totals, grouped by the columns `by`. A group can come several times."""
    keys = ", ".join("?1" if name == "cluster" else name for name in (*by, "gpu_model"))
    groups = ", ".join(name for name in (*by, "gpu_model") if name != "cluster")

    def read(sums: str, table: str, where: str, *values: float) -> list[Any]:
        sql = f"SELECT {keys}, {sums} FROM {table} WHERE cluster=?1 AND {where} GROUP BY {groups}"
        return state.select(sql, *values)

    for row in _rows(state, since, until, read):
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
