"""The GPU-hours and core-hours that each running job has left idle so far, from the cache."""

import numpy as np

from alerter.core.condition import WHOLE_JOB
from alerter.core.job import Job
from alerter.core.metric import METRICS
from alerter.core.roster import Floats
from alerter.core.units import HOUR
from alerter.core.view import View


def idle_hours(view: View, elapsed: Floats, now: float) -> dict[str, Floats]:
    """By slot, for "gpus" and "cores". Only measured time counts, and NaN stands for none."""
    roster = view.roster
    if view.listing_error:  # A job may have ended, and then the time since is not its own.
        return dict.fromkeys(["gpus", "cores"], np.full(len(roster), np.nan))
    wall = np.where(np.isfinite(roster.start), now - roster.start, 0)
    suspended = np.fmax(wall - elapsed, 0)
    cores = _idle(view, "cpu.cores", roster.rows["node"].cores, wall, suspended)
    gpus = _idle(view, "gpu.util", np.full(len(roster.rows["gpu"]), 100), wall, suspended) / 100
    # Other jobs add to the figures of a shared GPU.
    return {"gpus": np.where(roster.column(_shares_a_gpu), np.nan, gpus), "cores": cores}


def _idle(view: View, metric: str, full: Floats, wall: Floats, suspended: Floats) -> Floats:
    """`full` is what full use reads, by row. The source that saw most work is believed."""
    owner, slots = view.roster.rows[METRICS[metric].per].slot, len(view.roster)
    most_used, most_held = np.zeros(slots), np.zeros(slots)
    for usage in view.measuring(metric):
        reading = usage.read(metric, "mean", WHOLE_JOB)
        heard = np.minimum(reading.samples * usage.interval, wall[owner])
        measured = np.fmax(heard - suspended[owner], 0)
        used = np.bincount(owner, np.where(measured > 0, reading.value * heard, 0), slots)
        held = np.bincount(owner, full * measured, slots)
        believed = (used > most_used) | ((used == most_used) & (held > most_held))
        most_used = np.where(believed, used, most_used)
        most_held = np.where(believed, held, most_held)
    return np.where(most_held > 0, np.fmax(most_held - most_used, 0) / HOUR, np.nan)


def _shares_a_gpu(job: Job) -> float:
    return any(gpu.kind == "share" for node in job.nodes for gpu in node.gpus)
