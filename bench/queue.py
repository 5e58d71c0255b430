"""Reading the queue of a real Slurm, against its JSON listing. Every program counts."""

import math
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from unittest import mock

from alerter.config.jobs import JobsSection
from alerter.schedulers.queues import open_queue
from alerter.schedulers.slurm.queue.text import SQUEUE_PENDING
from bench.figures import Meter, Row, at_least, progress
from tests.support.servers import wait_for
from tests.support.slurm import CHROOT, IDLE, release, slurm_lab

_LARGEST_ARRAY = 1000
_JSON_KIB = 160  # of memory that `squeue --json` takes for each job
_READS = 3
_REQUESTS = (
    ["--gres=gpu:1"],
    ["--gres=gpu:a100:2", "--exclude=gpu2"],
    ["--gpus=3", "--partition=cpu,gpu"],
    ["--gpus-per-task=v100:1", "--ntasks=2", "--partition=gpu"],
)


def _fill(lab, jobs):
    """Submits arrays, and changes each task, which gives it a record of its own as a job has."""
    # The scheduler is switched off, or its own work on the queue would count as the controller's.
    settings = Path(f"{CHROOT or ''}{lab.env['SLURM_CONF']}")
    off = "SchedulerParameters=defer,sched_interval=-1,bf_interval=-1"
    settings.write_text(re.sub("SchedulerParameters=.*", off, settings.read_text()))
    lab.run("scontrol", "reconfigure")
    # The arrays are of one size, and each kind of request gets as many of them.
    arrays, tasks = [], math.gcd(jobs // len(_REQUESTS), _LARGEST_ARRAY)
    for batch in range(jobs // tasks):
        options = [*_REQUESTS[batch % len(_REQUESTS)], f"--time={60 + batch}"]
        options += ["--parsable", f"--array=1-{tasks}", "-D", lab.env["LAB_JOBS"]]
        array = lab.run("sbatch", *options, "--wrap", IDLE, user="labbob")
        lab.run("scontrol", "update", f"job={array}_[1-{tasks - 1}]", "comment=split")
        arrays.append(array)
    return arrays


def rows(folder, size):
    jobs = 10 * size.jobs
    measure = f"Reading a queue of {jobs:,} pending jobs, against their `squeue --json`"
    programs = ("slurmd", "slurmctld", "munged", "influxd")
    if os.geteuid() or not all(map(shutil.which, programs)):
        yield Row(measure, "**skipped**", "", True, f"it needs root, {', '.join(programs)}")
        return
    free = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[1]
    if int(free) < jobs * _JSON_KIB:
        need = f"`squeue --json` needs {jobs * _JSON_KIB / 2**20:.0f} GiB: try a smaller --jobs"
        yield Row(measure, "**skipped**", "", True, need)
        return
    name = "Slurm {}.{:02}.{}".format(*release())
    with slurm_lab(crowd=True) as lab, mock.patch.dict(os.environ, lab.env):
        progress(f"submitting {jobs:,} jobs to {name}")
        arrays = _fill(lab, jobs)
        progress("reading them")
        source = open_queue(JobsSection())

        def waiting():
            # By that time, a job counts even if the scheduler has not yet given it a reason.
            return sum(each.jobs for each in source.queue(time.time() + 600, []).waiting)

        wait_for(lambda: waiting() == jobs)  # Slurm takes seconds to give new jobs an eligible time
        pids = lab.pid("slurmctld"), lab.pid("munged")
        ours, listing = (Meter(*pids, children=True) for _ in range(2))
        with listing.running():
            subprocess.run([*SQUEUE_PENDING, "--json"], stdout=subprocess.DEVNULL, check=True)
        for _ in range(_READS):
            with ours.running():
                if (found := waiting()) != jobs:
                    raise RuntimeError(f"{found} jobs count as waiting, not {jobs}")
        lab.run("scancel", *arrays)  # far quicker than the lab's own way, job by job
    detail = f"{ours.per(_READS)} against {listing.per(1)}, on {name}"
    yield at_least(measure, listing.total * _READS / ours.total, 10, detail)
