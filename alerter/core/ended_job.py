"""What is kept of a job once it has ended."""

import math
from functools import lru_cache

from msgspec import Struct

from alerter.core import hostlist
from alerter.core.job import Gpu, Job, Node

ZERO = 1.0  # percent: a GPU whose mean is below this did nothing
# A job can keep more cores busy than it holds: each of their threads, and the rest of a large host.
# A CPU time beyond that comes from a counter that went wrong.
MOST_THREADS, MOST_UNHELD_CORES = 4, 256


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
    gpu_model: str = ""  # several are separated by commas
    interactive: int = 0
    failed: int = 0  # or was cancelled, so that its use says nothing of its needs
    cpu_peak: float = 0  # cores. Only the daemon knows this and all that follow, not accounting
    mem_mean: float = 0
    gpu_peak: float = 0  # percent, of its busiest GPU
    gpu_energy: float = 0  # joules, from measured power only
    power_measured: float = 0

    @classmethod
    def unmeasured(cls, job: Job) -> "EndedJob":
        """Returns the row of a job that has ended, with what it held but none of its use."""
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

    @property
    def out_of_memory(self) -> bool:
        """Whether it needed all the memory that it held, as a job that was killed for it did."""
        return self.mem_peak >= self.mem > 0

    @property
    def idle_gpus(self) -> int:
        """How many of its GPUs did nothing. A GPU that was not measured is never among them."""
        if not self.gpu_measured:
            return 0
        # The history does not say whether unmeasured time is a gap in all GPUs' data, or whole GPUs
        # without any. So the lower of the two counts is taken.
        if_gap = round(self.gpu_zero / self.gpu_measured)
        return min(if_gap, math.ceil(round(self.gpu_zero / (self.seconds or 1), 2)))

    def set_out_of_memory(self) -> None:
        """Records that the job was killed for its memory: it needed all, whatever was sampled."""
        self.mem_peak = max(self.mem_peak, self.mem)
        self.mem_measured = self.seconds if self.mem_peak else 0

    def job(self) -> Job:
        """Returns a job with those of the facts that a selector looks at."""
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
            array=(self.label or self.id).partition("_")[0].partition(".")[0],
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
