"""Grid Engine through qstat and qdel."""

from contextlib import suppress
from datetime import UTC
from xml.etree.ElementTree import Element

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.process import output
from alerter.schedulers.gridengine import qstat
from alerter.schedulers.source import JobSource

# By queue (-f), as only that says how many slots a parallel job has on each host.
_STARTED = ("-u", "*", "-s", "rs", "-f")
_DETAILS_AT_ONCE = 500  # each comes with the job's whole environment


def _ask(timeout: float, *options: str) -> Element:
    # Its times have no offset, so they are asked for in a zone that needs none.
    return qstat.parse(output(["qstat", "-xml", *options], timeout, env={"TZ": "UTC"}))


class GridEngineSource(JobSource):
    """The `JobSource` for `source: gridengine`."""

    def __init__(self, section: JobsSection) -> None:
        self.section, self._reader = section, qstat.QstatReader(section, UTC)

    def listing(self, now: float) -> list[Job]:
        timeout = self.section.timeout
        details: dict[str, qstat.ChildrenByTag] = {}
        try:
            root = _ask(timeout, *_STARTED, "-r", "-F", "num_proc,h_rt")
            numbers = sorted(
                {qstat.text(task.element, "JB_job_number") for task in qstat.tasks_in(root)}
            )
            for first in range(0, len(numbers), _DETAILS_AT_ONCE):
                some = ",".join(numbers[first : first + _DETAILS_AT_ONCE])
                found = qstat.details_in(_ask(timeout, "-j", some))
                for job in found.values():
                    job.pop("JB_env_list", None)
                details |= found
            jobs = self._reader.read(root, details, now)
        except Failure as failure:
            raise Failure(f"Grid Engine: {failure}") from None
        # One without details has ended between the two questions.
        return [job for job in jobs if (job.array or job.id) in details]

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        return []

    def cancel(self, job: Job) -> None:
        list(output(["qdel", "-u", job.user, job.label], self.section.timeout))


def cpu_seconds(timeout: float) -> dict[tuple[str, str], float]:
    """Returns the CPU time used so far, by host and job, where Grid Engine's count is reliable."""
    found = {}
    for task in filter(_fully_counted, qstat.tasks_in(_ask(timeout, *_STARTED, "-ext"))):
        # Only the row of its first queue has it, and only after the host's first report.
        stated = filter(None, (qstat.text(row.element, "cpu_usage") for row in task.rows))
        with suppress(ValueError):
            found[task.rows[0].host, task.id] = max(map(float, stated))
    return found


def _fully_counted(task: qstat.Task) -> bool:
    # On further hosts, only processes that Grid Engine itself has started are counted.
    one_host = len({row.host for row in task.rows}) == 1
    # The count of a host that does not report stands still, as that of an idle job does.
    unreachable = any("u" in qstat.text(row.instance, "state") for row in task.rows)
    return one_host and not unreachable and not task.suspended
