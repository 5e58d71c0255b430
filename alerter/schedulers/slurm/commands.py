"""The Slurm commands and options that a mail offers."""

import shlex
from collections.abc import Sequence
from itertools import groupby

from alerter.core.job import Job
from alerter.core.memory.diagnosis import Need
from alerter.schedulers.commands import Commands, Edit, snooze_claim
from alerter.schedulers.slurm.edits.smaller import smaller_request


class SlurmCommands(Commands):
    """Offers scancel, scontrol and the options of sbatch."""

    launcher = "srun or mpirun"
    snooze_replaces = "the job's comment"

    def name(self, jobs: Sequence[Job]) -> str:
        """Names one job, or exactly these tasks of an array: `70_[2-4,9]`, never all of `70`."""
        if len(jobs) == 1:
            return jobs[0].label
        tasks = sorted(int(job.label.rpartition("_")[2]) for job in jobs)
        runs = (
            [task for _, task in run] for _, run in groupby(enumerate(tasks), lambda p: p[1] - p[0])
        )
        ranges = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        return f"{jobs[0].array}_[{','.join(ranges)}]"

    def stop(self, jobs: Sequence[Job]) -> str:
        return f"scancel {shlex.quote(self.name(jobs))}"

    def snooze(self, jobs: Sequence[Job], seconds: float) -> str:
        if jobs[0].comment_hidden:
            return ""
        return (
            f'scontrol update job={shlex.quote(self.name(jobs))} comment="{snooze_claim(seconds)}"'
        )

    def stop_also_ends(self, job: Job) -> str:
        return "every component of this heterogeneous job" if job.leader else ""

    def stop_waiting_tasks(self, job: Job) -> str:
        return f"scancel --state=PENDING {shlex.quote(job.array)}" if job.array else ""

    def edit(self, job: Job, need: Need) -> Edit | None:
        return smaller_request(job, need)
