"""What a digest can ask of a user's ended jobs, and whether its condition holds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from alerter.core.condition import OPERATORS, Condition, Fact
from alerter.core.ended_job import EndedJob
from alerter.core.review.sizing import NO_REAL_LIMIT
from alerter.core.totals import HOURS_OF, ResourceHours
from alerter.core.units import HOUR, MINUTE, Kind, show

LOW, OK, UNKNOWN = "low", "ok", "unknown"
_TRIAL = 10 * MINUTE  # a shorter job may have crashed, and says nothing of its time limit


class Total(NamedTuple):
    about: str  # cpu, gpu, mem, time, or zero: the GPUs that did nothing
    part: str  # of `ResourceHours`, or `share`


TOTALS = {
    "jobs": Total("", "jobs"),
    "cpu_hours": Total("cpu", "held"),
    "idle_cpu_hours": Total("cpu", "idle"),
    "cpu.util": Total("cpu", "util"),
    "cpu_share": Total("cpu", "share"),
    "gpu_hours": Total("gpu", "held"),
    "idle_gpu_hours": Total("gpu", "idle"),
    "zero_gpu_hours": Total("zero", "idle"),
    "gpu.util": Total("gpu", "util"),
    "gpu_share": Total("gpu", "share"),
    "mem_gb_hours": Total("mem", "held"),
    "idle_mem_gb_hours": Total("mem", "idle"),
    "mem.util": Total("mem", "util"),
    "time.util": Total("time", "util"),
}
KINDS = {
    name: Kind.PERCENT if total.part in ("util", "share") else Kind.NUMBER
    for name, total in TOTALS.items()
}


def _facts(when: Condition) -> list[Fact]:
    return [part for line in when.lines for part in line if isinstance(part, Fact)]


def about_of(when: Condition) -> str:
    """What the first comparison of use is about. Users and jobs are ranked by its waste."""
    totals = [TOTALS[fact.name] for fact in _facts(when)]
    ordered = sorted(totals, key=lambda total: total.part not in ("idle", "util"))
    return next((total.about for total in ordered if total.about), "cpu")


def hours_of(job: EndedJob, about: str) -> ResourceHours:
    """Of time, they are the CPU-hours that the job's limit reserved."""
    if about == "time":
        if job.failed or job.seconds < _TRIAL or not 0 < job.time_limit < NO_REAL_LIMIT:
            return ResourceHours()
        asked = job.cpus * job.time_limit / HOUR
        used = min(job.cpus * job.seconds / HOUR, asked)
        return ResourceHours(asked, asked, used, asked - used)
    if about == "zero":
        gpu, zero = HOURS_OF["gpu"](job), job.gpu_zero / HOUR
        return ResourceHours(gpu.held, gpu.measured, gpu.measured - zero, zero)
    return HOURS_OF[about](job)


@dataclass
class Sums:
    """Of one user, or of everybody."""

    hours: dict[str, ResourceHours] = field(default_factory=dict)
    jobs: int = 0

    @classmethod
    def wanted_by(cls, when: Condition) -> "Sums":
        abouts = {about_of(when), *(TOTALS[fact.name].about for fact in _facts(when))}
        return cls({about: ResourceHours() for about in abouts if about})

    @classmethod
    def shared_in(cls, when: Condition) -> "Sums":
        totals = (TOTALS[fact.name] for fact in _facts(when))
        return cls({total.about: ResourceHours() for total in totals if total.part == "share"})

    def add(self, job: EndedJob) -> None:
        self.jobs += 1
        for about, hours in self.hours.items():
            hours.add(hours_of(job, about))


def judge(when: Condition, own: Sums, everybody: Sums, coverage: float) -> tuple[str, str]:
    """The verdict, and its reason."""
    found = {fact: _compare(fact, own, everybody, coverage) for fact in _facts(when)}
    lines = [[found[part][0] for part in line if isinstance(part, Fact)] for line in when.lines]
    verdicts = [next(it for it in (LOW, UNKNOWN, OK) if it in line) for line in lines]
    verdict = next(it for it in (OK, UNKNOWN, LOW) if it in verdicts)
    reasons = (f"{fact.text}: {words}" for fact, (it, words) in found.items() if it == verdict)
    return verdict, "; ".join(reasons)


def _compare(fact: Fact, own: Sums, everybody: Sums, coverage: float) -> tuple[str, str]:
    about, part = TOTALS[fact.name]
    hours, holds = own.hours.get(about, ResourceHours()), OPERATORS[fact.op]
    if part == "jobs":
        value = float(own.jobs)
    elif part == "share":
        value = 100 * hours.held / (everybody.hours[about].held or 1)
    elif part == "util" and not hours.held:
        return OK, "no job held any"
    else:
        value = getattr(hours, part) or 0
    # Idle hours can only grow with more data, so those that were measured may settle it.
    settled = part == "idle" and fact.op in (">", ">=") and holds(value, fact.value)
    if part in ("idle", "util") and not settled and hours.measured < coverage * hours.held - 1e-9:
        return UNKNOWN, f"only {hours.measured / hours.held:.0%} of the hours were measured"
    return LOW if holds(round(value, 6), fact.value) else OK, f"is {show(value, fact.kind)}"
