"""Hours held, used and left idle by some ended jobs. Unmeasured time is never idle."""

from dataclasses import dataclass, field

from alerter.core.summary import Summary
from alerter.core.units import GIB, HOUR


@dataclass
class Hours:
    """Of CPUs, of GPUs, or of gigabytes. `used` and `idle` lie within the measured part."""

    held: float = 0
    measured: float = 0
    used: float = 0
    idle: float = 0

    def add(self, other: "Hours") -> None:
        self.held += other.held
        self.measured += other.measured
        self.used += other.used
        self.idle += other.idle

    @property
    def unmeasured(self) -> float:
        return max(self.held - self.measured, 0)

    @property
    def util(self) -> float | None:
        """The percentage of the measured hours that was not idle."""
        return 100 * (1 - self.idle / self.measured) if self.measured else None


@dataclass
class Totals:
    jobs: int = 0
    cpu: Hours = field(default_factory=Hours)
    gpu: Hours = field(default_factory=Hours)
    mem: Hours = field(default_factory=Hours)

    def add(self, other: "Totals") -> None:
        self.jobs += other.jobs
        self.cpu.add(other.cpu)
        self.gpu.add(other.gpu)
        self.mem.add(other.mem)

    @classmethod
    def of(cls, job: Summary) -> "Totals":
        """One job's. The store has the same sums in SQL, and a test holds the two together."""
        # One busy thread on each core leaves nothing idle, however many threads a core has.
        threads = job.cpus / job.cores
        cpu = (
            job.cpus * job.seconds,
            job.cpus * job.cpu_measured,
            job.cpu_used,
            max(job.cpus * job.cpu_measured - job.cpu_used * threads, 0),
        )
        gpu = (
            job.gpus * job.seconds,
            job.gpus * job.gpu_measured,
            job.gpu_used,
            max(job.gpus * job.gpu_measured - job.gpu_used, 0),
        )
        # A request has to cover the peak, so only what lies above it is idle.
        needed = min(job.mem_peak, job.mem)
        mem = (
            job.mem * job.seconds,
            job.mem * job.mem_measured,
            needed * job.mem_measured,
            (job.mem - needed) * job.mem_measured,
        )
        return cls.from_seconds(1, *cpu, *gpu, *mem)

    @classmethod
    def from_seconds(cls, jobs: int, *sums: float) -> "Totals":
        """Held, measured, used and idle: CPU-seconds, then GPU-seconds, then byte-seconds."""
        cpu, gpu, mem = (
            Hours(*[each / unit for each in sums[first : first + 4]])
            for first, unit in ((0, HOUR), (4, HOUR), (8, HOUR * GIB))
        )
        return cls(jobs, cpu, gpu, mem)
