"""Jobs and times as the commands and the web site give them in JSON. These fields are public."""

import math
from datetime import datetime, tzinfo
from typing import Any

from alerter.core.job import Job
from alerter.core.use import current
from alerter.core.view import View

_USE = {"cpu_cores": "cpu.cores", "mem_bytes": "mem.used", "gpu_percent": "gpu.util"}


def iso(time: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(time, zone).isoformat(timespec="seconds")


def known(value: float) -> float | None:
    return round(float(value), 3) if math.isfinite(value) else None


def job_record(job: Job, zone: tzinfo) -> dict[str, Any]:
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


def running_records(view: View, now: float, zone: tzinfo) -> list[dict[str, Any]]:
    """Every running job, with its latest use."""
    roster = view.roster
    use = {field: current(view, metric).tolist() for field, metric in _USE.items()}
    slots = [
        slot for slot in roster.running(now).nonzero()[0].tolist() if not roster[slot].suspended
    ]
    return [
        job_record(roster[slot], zone) | {"use": {f: known(v[slot]) for f, v in use.items()}}
        for slot in sorted(slots, key=lambda slot: roster[slot].order)
    ]
