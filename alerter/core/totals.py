"""Hours held, used and left idle by some ended jobs. Unmeasured time is never idle."""

from dataclasses import dataclass, field

from alerter.core.ended_job import EndedJob
from alerter.core.units import GIB, HOUR


@dataclass
class ResourceHours:
    """Hours of CPUs, GPUs or gigabytes. `used` and `idle` lie within the measured part."""

    held: float = 0
    measured: float = 0
    used: float = 0
    idle: float = 0

    def add(self, other: "ResourceHours") -> None:
        """Adds the other hours to these."""
        self.held += other.held
        self.measured += other.measured
        self.used += other.used
        self.idle += other.idle

    @property
    def unmeasured(self) -> float:
        """The hours that were held, but of whose use nothing is known."""
        return max(self.held - self.measured, 0)

    @property
    def util(self) -> float | None:
        """The percentage of the measured hours that was not idle."""
        return 100 * (1 - self.idle / self.measured) if self.measured else None


@dataclass
class Totals:
    """The number of some jobs, and their hours of each resource."""

    jobs: int = 0
    cpu: ResourceHours = field(default_factory=ResourceHours)
    gpu: ResourceHours = field(default_factory=ResourceHours)
    mem: ResourceHours = field(default_factory=ResourceHours)

    def add(self, other: "Totals") -> None:
        """Adds the other totals to these."""
        self.jobs += other.jobs
        self.cpu.add(other.cpu)
        self.gpu.add(other.gpu)
        self.mem.add(other.mem)

    @classmethod
    def of(cls, job: EndedJob) -> "Totals":
        """Returns the totals of one job."""
        return cls(1, _cpu(job), _gpu(job), _mem(job))

    @classmethod
    def from_seconds(cls, jobs: int, *sums: float) -> "Totals":
        """Makes totals from held, measured, used and idle seconds: of CPUs, GPUs, then bytes."""
        cpu, gpu, mem = (
            ResourceHours(*[each / unit for each in sums[first : first + 4]])
            for first, unit in ((0, HOUR), (4, HOUR), (8, HOUR * GIB))
        )
        return cls(jobs, cpu, gpu, mem)


# `state/sums.py` has the same sums in SQL, and a test checks that the two agree.


def _cpu(job: EndedJob) -> ResourceHours:
    measured, used = job.cpus * job.cpu_measured / HOUR, job.cpu_used / HOUR
    # One busy thread on each core leaves nothing idle, however many threads a core has.
    idle = max(measured - used * job.cpus / job.cores, 0)
    return ResourceHours(job.cpus * job.seconds / HOUR, measured, used, idle)


def _gpu(job: EndedJob) -> ResourceHours:
    measured, used = job.gpus * job.gpu_measured / HOUR, job.gpu_used / HOUR
    return ResourceHours(job.gpus * job.seconds / HOUR, measured, used, max(measured - used, 0))


def _mem(job: EndedJob) -> ResourceHours:
    """A request has to cover the peak, so only what lies above it is idle."""
    held, needed, time = job.mem / GIB, min(job.mem_peak, job.mem) / GIB, job.mem_measured / HOUR
    return ResourceHours(
        held * job.seconds / HOUR, held * time, needed * time, (held - needed) * time
    )


HOURS_OF = {"cpu": _cpu, "gpu": _gpu, "mem": _mem}
