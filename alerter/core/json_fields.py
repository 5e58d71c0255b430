"""Jobs and times as the commands and the web site give them in JSON. These fields are public."""

import math
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Any

from alerter.core.job import Job
from alerter.core.review.use import GAUGES, current
from alerter.core.roster import Floats
from alerter.core.view import View

_USE = ("cpu_cores", "mem_bytes", "gpu_percent")


def iso(time: float, zone: tzinfo) -> str:
    """A time in ISO 8601, with its offset."""
    return datetime.fromtimestamp(time, zone).isoformat(timespec="seconds")


def known(value: float) -> float | None:
    """A rounded number, or None where nothing was measured."""
    return round(float(value), 3) if math.isfinite(value) else None


def job_json(job: Job, zone: tzinfo) -> dict[str, Any]:
    """A job's public fields."""
    return {
        "id": job.id,
        "label": job.label,
        "user": job.user,
        "name": job.name,
        "account": job.account,
        "partition": job.partition,
        "start": iso(job.start, zone),
        "end": None if job.end is None else iso(job.end, zone),
        "time_limit": job.time_limit,
        "interactive": job.interactive,
        "cpus": job.cpus,
        "gpus": job.gpus,
        "nodes": [
            {
                "name": node.name,
                "cpus": node.cpus,
                "cores": node.cores,
                "mem_bytes": int(node.mem) or None,
                "gpus": [gpu.index for gpu in node.gpus if gpu.index is not None],
            }
            for node in job.nodes
        ],
    }


def running_jobs_json(view: View, now: float, zone: tzinfo) -> list[dict[str, Any]]:
    """Every running job, with its latest use."""
    slots = view.roster.running(now).nonzero()[0].tolist()
    use = {name: current(view, name) for name in GAUGES}
    return jobs_with_use_json({slot: view.roster[slot] for slot in slots}, use, zone)


def jobs_with_use_json(
    jobs: Mapping[int, Job], use: Mapping[str, Floats], zone: tzinfo
) -> list[dict[str, Any]]:
    """The jobs are keyed by their place in each gauge's array."""
    figures = {field: use[name].tolist() for field, name in zip(_USE, GAUGES, strict=True)}
    return [
        job_json(job, zone) | {"use": {f: known(v[place]) for f, v in figures.items()}}
        for place, job in sorted(jobs.items(), key=lambda item: item[1].order)
        if not job.suspended
    ]
