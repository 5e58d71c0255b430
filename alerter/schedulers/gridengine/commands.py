"""The Grid Engine commands that a mail offers."""

import shlex
from collections.abc import Sequence

from alerter.core.job import Job
from alerter.core.memory.diagnosis import Need
from alerter.core.text import counted
from alerter.schedulers.commands import Commands, Edit, snooze_claim


class GridEngineCommands(Commands):
    """Offers qdel and qalter."""

    launcher = "mpirun"

    def stop(self, jobs: Sequence[Job]) -> str:
        return f"qdel {shlex.quote(self.name(jobs))}"

    def snooze(self, jobs: Sequence[Job], seconds: float) -> str:
        return f"qalter -ac {snooze_claim(seconds)} {shlex.quote(jobs[0].array or jobs[0].id)}"

    def edit(self, job: Job, need: Need) -> Edit | None:
        # These are words and not options, as each site names its own resources.
        slots = need.cores and round(need.cores * job.cpus / job.cores)
        counts = {"host": need.nodes, "slot": slots, "GPU": need.gpus}
        words = ", ".join(counted(count, thing) for thing, count in counts.items() if count)
        return Edit(f"ask for {words}") if words else None
