"""Grid Engine through qstat and qdel."""

from datetime import UTC
from xml.etree.ElementTree import Element

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.process import output
from alerter.schedulers.gridengine import qstat
from alerter.schedulers.gridengine.qstatjobs import Reader

# By queue (-f), as only that says how many slots a parallel job has on each host.
STARTED = ("-u", "*", "-s", "rs", "-f")
_DETAILS_AT_ONCE = 500  # each comes with the job's whole environment


def ask(timeout: float, *options: str) -> Element:
    # Its times have no offset, so they are asked for in a zone that needs none.
    return qstat.parse(output(["qstat", "-xml", *options], timeout, env={"TZ": "UTC"}))


class GridEngineSource:
    def __init__(self, section: JobsSection) -> None:
        self.section, self._reader = section, Reader(section, UTC)

    def listing(self, now: float) -> list[Job]:
        timeout = self.section.timeout
        details: dict[str, qstat.Fields] = {}
        try:
            root = ask(timeout, *STARTED, "-r", "-F", "num_proc,h_rt")
            numbers = sorted({qstat.text(task.row, "JB_job_number") for task in qstat.tasks(root)})
            for first in range(0, len(numbers), _DETAILS_AT_ONCE):
                some = ",".join(numbers[first : first + _DETAILS_AT_ONCE])
                found = qstat.details(ask(timeout, "-j", some))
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
