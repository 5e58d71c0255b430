"""What the jobs that have no row in the history yet have held and used so far."""

from collections.abc import Iterable
from operator import attrgetter

from alerter.core.ended_job import EndedJob
from alerter.state.notes import Note
from alerter.state.state import State

MEASURED_AT = Note[float | None]("running measured", float, None)
_NAMES = (
    *("id", "start", "end", "user", "account", "partition", "seconds", "cpus", "cores", "mem"),
    *("gpus", "cpu_used", "cpu_measured", "mem_peak", "mem_measured", "gpu_used", "gpu_measured"),
    *("gpu_model", "gpu_energy", "power_measured"),
)
_COLUMNS = ", ".join(_NAMES)


def replace_all(state: State, jobs: Iterable[EndedJob], now: float) -> None:
    """Queues these rows in place of the stored ones. Each ends where it was measured."""
    state.queue("DELETE FROM running WHERE cluster=?", [()])
    sql = f"INSERT INTO running (cluster, {_COLUMNS}) VALUES (?{', ?' * len(_NAMES)})"
    state.queue(sql, map(attrgetter(*_NAMES), jobs))
    state.set_note(MEASURED_AT, now)


def run_of(state: State, key: str) -> EndedJob | None:
    """Returns the row of the run that has this `Job.key`."""
    job_id, _, start = key.rpartition("@")
    sql = f"SELECT {_COLUMNS} FROM running WHERE cluster=? AND start=? AND id=?"
    rows = state.select(sql, int(start), job_id)
    return EndedJob(**dict(zip(_NAMES, rows[0], strict=True))) if rows else None
