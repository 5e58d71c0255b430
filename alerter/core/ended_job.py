"""What is kept of a job once it has ended."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from alerter.core import hostlist
from alerter.core.condition import WHOLE_JOB
from alerter.core.job import Gpu, Job, Node
from alerter.core.metric import METRICS

if TYPE_CHECKING:  # `check` and `report` start sooner without numpy
    from alerter.core.view import View

ZERO = 1.0  # percent: a GPU whose mean is below this did nothing


class EndedJob(Struct, gc=False):
    """A row of the history. Zero and "" stand for "not known".

    Each `_measured` is in seconds of the run time, and the use beside it covers only those.
    """

    id: str
    start: int
    end: float
    user: str
    account: str
    partition: str
    seconds: float  # of run time, so without suspensions
    cpus: int  # as the scheduler counts, threads included
    cores: float
    mem: float = 0  # bytes
    gpus: int = 0
    cpu_used: float = 0  # CPU-seconds
    cpu_measured: float = 0
    mem_peak: float = 0  # bytes, its nodes' peaks added up
    mem_measured: float = 0
    gpu_used: float = 0  # GPU-seconds
    gpu_measured: float = 0
    gpu_zero: float = 0  # GPU-seconds of those GPUs that did nothing
    time_limit: float = 0
    label: str = ""  # only where it differs from the id
    name: str = ""
    group: str = ""
    qos: str = ""
    reservation: str = ""
    hosts: str = ""  # a host list
    gpu_model: str = ""  # several are parted by commas
    interactive: int = 0
    failed: int = 0  # or was cancelled, so that its use says nothing of its needs
    cpu_peak: float = 0  # cores; accounting knows none of these three
    mem_mean: float = 0
    gpu_peak: float = 0  # percent, of its busiest GPU

    @classmethod
    def unmeasured(cls, job: Job) -> "EndedJob":
        assert job.end is not None
        models = {gpu.model for node in job.nodes for gpu in node.gpus}
        return cls(
            job.id, job.start, job.end, job.user, job.account, job.partition, job.elapsed(job.end),
            job.cpus, job.cores or 1, job.mem, job.gpus,
            time_limit=job.time_limit or 0,
            label="" if job.label == job.id else job.label,
            name=job.name, group=job.group, qos=job.qos, reservation=job.reservation,
            hosts=",".join(node.name for node in job.nodes),
            gpu_model=",".join(sorted(models - {""})),
            interactive=int(job.interactive),
        )  # fmt: skip

    def job(self) -> Job:
        """As much of the job as a selector looks at."""
        return Job(
            self.id,
            self.label or self.id,
            self.user,
            self.start,
            _nodes(self.hosts, self.gpu_model),
            self.name,
            self.end,
            group=self.group,
            account=self.account,
            partition=self.partition,
            qos=self.qos,
            reservation=self.reservation,
            array=self.label.partition("_")[0] or self.id.partition(".")[0],
            interactive=bool(self.interactive),
        )


@lru_cache(maxsize=4096)
def _nodes(hosts: str, models: str) -> tuple[Node, ...]:
    gpus = tuple(Gpu(None, model) for model in models.split(",") if model)
    try:
        names = hostlist.expand(hosts)
    except ValueError:
        names = []
    return tuple(Node(name, 0, 0, gpus=gpus) for name in names or [""])


class _Part(NamedTuple):
    """One node or GPU over the whole run."""

    node: Node
    mean: float
    peak: float
    used: float  # the mean times the seconds for which it stood
    measured: float


def measure_ended(job: Job, view: "View") -> EndedJob:
    """For an ended job that is still in view. Of several sources, the one that saw most work."""
    ended_job = EndedJob.unmeasured(job)
    if nodes := _best(job, view, "cpu.cores"):
        ended_job.cpu_used = sum(part.used for part in nodes)
        ended_job.cpu_measured = (
            sum(part.measured * part.node.cores for part in nodes) / ended_job.cores
        )
        ended_job.cpu_peak = sum(part.peak for part in nodes)
    if nodes := _best(job, view, "mem.used"):
        ended_job.mem_peak = sum(part.peak for part in nodes)
        ended_job.mem_mean = sum(part.mean for part in nodes)
        # The sum of the peaks says nothing while one of its terms is missing.
        ended_job.mem_measured = min(p.measured for p in nodes) * (len(nodes) == len(job.nodes))
    if job.gpus and (gpus := _best(job, view, "gpu.util")):
        ended_job.gpu_used = sum(part.used for part in gpus) / 100
        ended_job.gpu_measured = sum(part.measured for part in gpus) / job.gpus
        ended_job.gpu_zero = sum(part.measured for part in gpus if part.mean < ZERO)
        ended_job.gpu_peak = max(part.peak for part in gpus)
    return ended_job


def _best(job: Job, view: "View", metric: str) -> list[_Part]:
    return max(
        _offers(job, view, metric),
        key=lambda parts: (sum(p.used for p in parts), sum(p.measured for p in parts)),
        default=[],
    )


def _offers(job: Job, view: "View", metric: str) -> Iterator[list[_Part]]:
    assert job.end is not None
    wall = job.end - job.start
    asleep = wall - job.elapsed(job.end)  # samples of that time are not the job's idleness
    held = view.roster.parts(view.roster.slots[job.key], METRICS[metric].per)
    for usage in view.measuring(metric):
        means, peaks = (usage.read(metric, stat, WHOLE_JOB) for stat in ("mean", "max"))
        parts = []
        for row, node, gpu in held:
            heard = min(float(means.samples[row]) * usage.interval, wall)
            if heard > asleep and (gpu is None or gpu.kind != "share"):
                mean, peak = float(means.value[row]), float(peaks.value[row])
                parts.append(_Part(node, mean, peak, mean * heard, heard - asleep))
        yield parts
