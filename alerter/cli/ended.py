"""A row of the history, as `alerter explain` shows it."""

from datetime import tzinfo
from typing import Any

from alerter.cli.output import say, table
from alerter.core.ended_job import EndedJob
from alerter.core.json_fields import iso, job_json
from alerter.core.text import counted
from alerter.core.totals import Totals
from alerter.core.units import number, size, span
from alerter.history.report import fields


def as_json(job: EndedJob, zone: tzinfo) -> dict[str, Any]:
    """The job as `alerter jobs` gives it. What it held on each of several nodes is not known."""
    found = job_json(job.job(), zone)
    whole = {"cpus": job.cpus, "cores": job.cores, "mem_bytes": int(job.mem) or None}
    each = whole if len(found["nodes"]) == 1 else dict.fromkeys(whole)
    nodes = [node | each for node in found["nodes"] if node["name"]]
    limit = job.time_limit or None
    return found | {"cpus": job.cpus, "gpus": job.gpus, "time_limit": limit, "nodes": nodes}


def totals(job: EndedJob) -> dict[str, Any]:
    """The use of its whole run, in the fields of `alerter report`."""
    return fields(Totals.of(job)) | {"mem_peak_bytes": job.mem_peak if job.mem_measured else None}


def result(job: EndedJob, zone: tzinfo) -> dict[str, Any]:
    """The JSON of a job that cannot be judged, as only its totals are kept."""
    return {"at": iso(job.end, zone), "job": as_json(job, zone), "use": [], "verdicts": []}


def show_heading(job: EndedJob, zone: tzinfo) -> None:
    """Prints whose job it was, what it held, and when it ran."""
    held = [counted(job.gpus, "GPU")] if job.gpus else []
    held.append(counted(job.cpus, "CPU"))
    where = f" on {job.hosts}" if job.hosts else ""
    say(
        f"Job {job.label or job.id} ({job.name}) of {job.user}: {' and '.join(held)}{where}.",
        f"Started {iso(job.start, zone)}; run time {span(job.seconds)}.",
        "It has ended, and only its totals are kept.",
    )


def show_totals(job: EndedJob) -> None:
    """Prints a table of what it held and used over its whole run."""
    cores = number(job.cpu_used / (job.cpu_measured or 1)), job.cpu_peak and number(job.cpu_peak)
    mem = job.mem_mean and size(job.mem_mean), size(job.mem_peak)
    mean = 100 * job.gpu_used / (job.gpus * job.gpu_measured or 1)
    gpu = f"{number(mean)}%", job.gpu_peak and f"{number(job.gpu_peak)}%"
    parts = [
        ("Cores", number(job.cores), job.cpu_measured, cores),
        ("Memory", job.mem and size(job.mem), job.mem_measured, mem),
        *([("GPUs", str(job.gpus), job.gpu_measured, gpu)] if job.gpus else []),
    ]
    rows = (
        [name, held, *(figures if measured else ("", "")), f"{measured / (job.seconds or 1):.0%}"]
        for name, held, measured, figures in parts
    )
    say("", "Over its whole run:")
    header = ["", ">held", ">mean", ">peak", ">measured"]
    table(header, ([cell or "-" for cell in row] for row in rows), "  ")
