"""Hours held, used and left idle by some ended jobs. Unmeasured time is never idle."""

from dataclasses import dataclass, field

from alerter.core.ended_job import EndedJob
from alerter.core.units import GIB, HOUR

_JOULES_PER_KWH = 3.6e6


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
    # By `EndedJob.gpu_model`. A model of which nothing was measured has no entry.
    gpu_idle_by_model: dict[str, float] = field(default_factory=dict)
    gpu_energy: float = 0  # joules
    power_measured: float = 0  # the GPU-hours that this energy is of

    @property
    def gpu_kwh(self) -> float | None:
        """What the GPUs drew, at work or idle, or None where their power was never measured."""
        return self.gpu_energy / _JOULES_PER_KWH if self.power_measured else None

    def add(self, other: "Totals") -> None:
        """Adds the other totals to these."""
        self.jobs += other.jobs
        self.cpu.add(other.cpu)
        self.gpu.add(other.gpu)
        self.mem.add(other.mem)
        for model, idle in other.gpu_idle_by_model.items():
            self.gpu_idle_by_model[model] = self.gpu_idle_by_model.get(model, 0) + idle
        self.gpu_energy += other.gpu_energy
        self.power_measured += other.power_measured

    @classmethod
    def of(cls, job: EndedJob) -> "Totals":
        """Returns the totals of one job."""
        gpu, power_measured = _gpu(job), job.gpus * job.power_measured / HOUR
        by_model = {job.gpu_model: gpu.idle} if gpu.measured else {}
        return cls(1, _cpu(job), gpu, _mem(job), by_model, job.gpu_energy, power_measured)

    @classmethod
    def from_seconds(cls, gpu_model: str, jobs: float, *sums: float) -> "Totals":
        """Makes the totals of jobs with one GPU model from the sums of `state/sums.py`.

        Those are the held, measured, used and idle seconds of CPUs and of GPUs, the first three of
        bytes, the joules, and the GPU-seconds whose power was measured.
        """
        *seconds, energy, power_measured = sums
        seconds.append(seconds[-2] - seconds[-1])
        cpu, gpu, mem = (
            ResourceHours(*[each / unit for each in seconds[first : first + 4]])
            for first, unit in ((0, HOUR), (4, HOUR), (8, HOUR * GIB))
        )
        by_model = {gpu_model: gpu.idle} if gpu.measured else {}
        return cls(round(jobs), cpu, gpu, mem, by_model, energy, power_measured / HOUR)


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
