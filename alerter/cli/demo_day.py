"""Runs the real daemon's cycle over the simulated cluster's last day."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from alerter.config.site import Config
from alerter.core.ended_job import ZERO, EndedJob
from alerter.core.errors import Failure
from alerter.core.roster import Floats
from alerter.core.units import DAY, MINUTE
from alerter.demo import cluster
from alerter.demo.simulated_job import SimulatedJob
from alerter.service.cycle import Cycle
from alerter.state import history, notes
from alerter.state.database import locked
from alerter.state.state import State

_EARLIER = 69 * DAY  # of history, before the day


def run_day(config: Config, until: float) -> None:
    """Or from where an earlier demo in the same folder stopped."""
    with locked(config.state), State(config.state, config.cluster, write=True) as state:
        now = max(until - DAY, min((state.note(notes.LISTED_AT) or 0) + config.every, until))
        if state.note(notes.LISTED_AT) is None:
            history.add_accounted(state, list(_accounting(now - _EARLIER, now)))
        cycle = Cycle(config, state, lambda: now)
        while now <= until:
            if failures := cycle.run():
                raise Failure("; ".join(failures.values()))
            now += config.every
        cycle.save()


def _accounting(since: float, until: float) -> Iterator[EndedJob]:
    """The simulated cluster's, for the jobs that ended before the daemon's first day."""
    # All runs of a habit use the same, so only its first run is added up.
    first_runs: dict[tuple[str, str], EndedJob] = {}
    for each in (*cluster.between(since, until), *cluster.given_up(since, until)):
        job = each.job
        if job.end and since < job.end <= until:
            if (habit := (job.user, job.name)) not in first_runs:
                first_runs[habit] = _measured(each)
            label = EndedJob.unmeasured(job).label
            yield replace(first_runs[habit], id=job.id, label=label, start=job.start, end=job.end)


def _measured(simulated: SimulatedJob) -> EndedJob:
    job, row = simulated.job, EndedJob.unmeasured(simulated.job)
    if (cores := _readings(simulated, "cpu.cores", len(job.nodes))).size:
        row.cpu_used, row.cpu_measured = cores.mean(1).sum() * row.seconds, row.seconds
        row.mem_peak = _readings(simulated, "mem.used", len(job.nodes)).max(1).sum()
        row.mem_measured = row.seconds
    if (gpus := _readings(simulated, "gpu.util", job.gpus)).size:
        row.gpu_used, row.gpu_measured = gpus.mean(1).sum() / 100 * row.seconds, row.seconds
        row.gpu_zero = float((gpus.mean(1) < ZERO).sum()) * row.seconds
        row.gpu_energy = _readings(simulated, "gpu.power", job.gpus).mean(1).sum() * row.seconds
        row.power_measured = row.seconds
    return row


def _readings(simulated: SimulatedJob, metric: str, parts: int) -> Floats:
    job, curves = simulated.job, simulated.curves[metric]
    seconds = np.arange(0.0, job.elapsed(math.inf), 5 * MINUTE)
    return np.array(
        [curves[min(part, len(curves) - 1)](seconds) for part in range(parts) if curves]
    )
