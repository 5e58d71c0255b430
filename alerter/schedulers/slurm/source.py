"""What the sources of Slurm's jobs share: node sizes, accounting and cancels."""

import re
from abc import abstractmethod

from msgspec import Struct
from msgspec.structs import replace

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Gpu, Job
from alerter.core.units import HOUR
from alerter.schedulers.slurm import gres, sacct_json
from alerter.schedulers.slurm.listing import SqueueReader
from alerter.schedulers.slurm.notify import notify
from alerter.schedulers.slurm.programs import output, sacct_period, selector
from alerter.schedulers.source import JobSource

_ACCOUNTING_TIMEOUT = 600


class NodeSize(Struct):
    """The CPUs and GRES that a node has."""

    name: str
    cpus: int = 0
    gres: str | None = None


class SlurmSource(JobSource):
    """Uses Slurm's own programs. A subclass lists the jobs, and may override the rest."""

    def __init__(self, section: JobsSection) -> None:
        self.section = section
        self._reader = SqueueReader(section)
        self._sizes: dict[str, tuple[int, tuple[Gpu, ...]]] = {}
        self._asked = 0.0
        self._completed: dict[Job, Job] = {}

    def listing(self, now: float) -> list[Job]:
        jobs = self._read(now)
        if all(node.host_cpus for job in jobs for node in job.nodes):
            self._completed = {}
            return jobs
        self._ask_sizes(now)
        self._completed = {job: self._completed.get(job) or self._complete(job) for job in jobs}
        return list(self._completed.values())

    @abstractmethod
    def _read(self, now: float) -> list[Job]:
        """Returns the jobs as Slurm lists them."""

    def _with_sizes(self, jobs: list[Job]) -> list[Job]:
        """Returns some jobs as the last listing would have given them."""
        return [self._complete(job) for job in jobs] if self._completed else jobs

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        command = ["sacct", "--json", "--allusers", "--local", "--duplicates"]
        command += sacct_period(since, until)
        command += [f"--jobs={only}"] if only else []
        jobs = sacct_json.read(
            output(command, _ACCOUNTING_TIMEOUT, env={"TZ": "UTC"}), self.section
        )
        self._ask_sizes(until)
        return [self._complete(job) for job in jobs]

    def cancel(self, job: Job) -> None:
        self._require_whole_record(job)
        command = ["scancel", f"--user={job.user}", "--state=RUNNING", selector(job)]
        list(output(command, self.section.timeout))

    def notify(self, job: Job, line: str) -> None:
        if not self.section.can_notify:
            raise Failure(
                f'{self.section.source} cannot write to a job\'s output: set "notify_socket"'
            )
        notify(job, line, self.section)

    def _require_whole_record(self, job: Job) -> None:
        if missing := self._reader.unsafe_to_cancel(job):
            raise Failure(f"it is not safe, as Slurm lists this job without {', '.join(missing)}")

    def _ask_sizes(self, now: float) -> None:
        """Asks for the node sizes, which older listings and accounting lack, once an hour."""
        if abs(now - self._asked) < HOUR:
            return
        self._asked = now
        try:
            nodes = self._nodes()
        except Failure:
            return  # such nodes' node-wide data then stays unknown, and the verdict says why
        for node in nodes:
            gpus = tuple(gpu for gpu in gres.gpus_of(node.gres or "") if gpu.kind != "share")
            self._sizes[node.name] = node.cpus, gpus
        self._completed = {}

    def _nodes(self) -> list[NodeSize]:
        """Reads sinfo's text, which is safe because no user can write to these fields."""
        text = b"".join(output(["sinfo", "--all", "--local", "-h", "-N", "-o", "%N %c %G"], 5))
        lines = text.decode(errors="replace").splitlines()
        matches = (re.fullmatch(r"(\S+) ([0-9]+) (\S+)", line.strip()) for line in lines)
        return [NodeSize(found[1], int(found[2]), found[3]) for found in matches if found]

    def _complete(self, job: Job) -> Job:
        sizes = [self._sizes.get(node.name, (0, ())) for node in job.nodes]
        unplaced = any(gpu.index is None for node in job.nodes for gpu in node.gpus)
        # A job that holds every GPU of its nodes needs no indices.
        everything = unplaced and job.gpus == sum(len(gpus) for _, gpus in sizes) > 0
        nodes = (
            replace(
                node,
                host_cpus=node.host_cpus or cpus,
                gpus=tuple(replace(gpu, index=index) for index, gpu in enumerate(installed))
                if everything
                else node.gpus,
            )
            for node, (cpus, installed) in zip(job.nodes, sizes, strict=True)
        )
        return replace(job, nodes=tuple(nodes))
