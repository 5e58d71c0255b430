"""What a mail tells its reader to type, in each scheduler's words."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from alerter.core.job import Job


@dataclass(frozen=True)
class Request:
    """What to ask for next time. None leaves a part as it is."""

    nodes: int | None = None
    gpus: int | None = None
    cpus: int | None = None
    mem_gb: int | None = None  # on each node


def named(jobs: Sequence[Job]) -> str:
    """One job, or exactly these tasks of one array: `70_[2-4,9]`, never the whole of it."""
    if len(jobs) == 1 or jobs[0].scheduler == "gridengine":
        return ",".join(job.label for job in jobs)
    tasks = sorted(int(job.label.rpartition("_")[2]) for job in jobs)
    runs = (
        [task for _, task in run] for _, run in groupby(enumerate(tasks), lambda p: p[1] - p[0])
    )
    ranges = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{jobs[0].array}_[{','.join(ranges)}]"


def stop(jobs: Sequence[Job]) -> str:
    program = "qdel" if jobs[0].scheduler == "gridengine" else "scancel"
    return f"{program} {shlex.quote(named(jobs))}"


def snooze(jobs: Sequence[Job], seconds: float) -> str:
    unit, size = next(
        it for it in (("h", 3600), ("m", 60), ("s", 1)) if math.ceil(seconds) % it[1] == 0
    )
    claim = f"alerter:snooze={math.ceil(seconds) // size}{unit}"
    if jobs[0].scheduler == "slurm-web":
        return ""  # its list leaves out the comment, so the claim would go unseen
    if jobs[0].scheduler == "gridengine":
        return f"qalter -ac {claim} {shlex.quote(jobs[0].array or jobs[0].id)}"
    return f'scontrol update job={shlex.quote(named(jobs))} comment="{claim}"'


def flags(job: Job, request: Request) -> str:
    if job.scheduler == "gridengine":
        # The names of parallel environments and of resources are the site's own.
        counts = {"host": request.nodes, "slot": request.cpus, "GPU": request.gpus}
        return ", ".join(f"{n} {thing}{'s' * (n > 1)}" for thing, n in counts.items() if n)
    words = [f"--nodes={request.nodes}"] if request.nodes else []
    words += [f"--gpus={request.gpus}"] if request.gpus else []
    if request.cpus and job.tasks <= 1:
        words.append(f"--cpus-per-task={request.cpus}")
    elif request.cpus and request.cpus <= job.cpus / job.cores:
        words.append("--ntasks=1")
    words += [f"--mem={request.mem_gb}G"] if request.mem_gb else []
    return " ".join(words)
