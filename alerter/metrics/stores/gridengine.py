"""Grid Engine's own count of each job's CPU seconds."""

from contextlib import suppress

from alerter.metrics.stores.polled import PolledStore
from alerter.metrics.stores.polls import Readings
from alerter.metrics.stores.query import Tags
from alerter.schedulers.gridengine import qstat
from alerter.schedulers.gridengine.source import STARTED, ask


class GridEngineStore(PolledStore):
    tags = ("host", "job")

    def poll(self) -> Readings:
        readings: dict[Tags, dict[str, float]] = {}
        for task in filter(_counted, qstat.tasks(ask(self.section.timeout, *STARTED, "-ext"))):
            # Only the row of its first queue has it, and only after the host's first report.
            stated = filter(None, (qstat.text(seat.row, "cpu_usage") for seat in task.seats))
            with suppress(ValueError):
                readings[task.seats[0].host, task.id] = {"cpu_usage": max(map(float, stated))}
        return readings


def _counted(task: qstat.Task) -> bool:
    # On further hosts, only processes that Grid Engine itself has started are counted.
    one_host = len({seat.host for seat in task.seats}) == 1
    # The count of a host that is not heard from stands still, as that of an idle job does.
    unheard = any("u" in qstat.text(seat.instance, "state") for seat in task.seats)
    return one_host and not unheard and not task.suspended
