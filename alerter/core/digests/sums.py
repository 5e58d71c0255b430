"""Chooses the ended jobs that count for a digest, adds them up, and judges the sums."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec.structs import replace

from alerter.core.condition import OPERATORS, Condition, Fact
from alerter.core.digest import Digest
from alerter.core.digests.facts import TOTALS
from alerter.core.digests.history import SnoozedTime
from alerter.core.ended_job import EndedJob
from alerter.core.memory.tables import Memory
from alerter.core.memory.tracks import HOLDING, held_groups
from alerter.core.policy import Policy
from alerter.core.review.sizing import NO_REAL_LIMIT
from alerter.core.selector import Selector
from alerter.core.totals import HOURS_OF, ResourceHours
from alerter.core.units import HOUR, MINUTE, show
from alerter.core.verdict import LOW, OK, UNKNOWN, Verdict, both, codes, either

_FIELDS = {"node": ("hosts",), "job": ("id", "label")}  # where they differ from a selector's keys
_MOST_KINDS = 50_000
_LOW_USE = 50  # percent
_Span = tuple[float, float]
_TRIAL = 10 * MINUTE  # a shorter job may have crashed, and says nothing of its time limit


def _facts(when: Condition) -> list[Fact]:
    return [part for line in when.lines for part in line if isinstance(part, Fact)]


def about_of(when: Condition, default: str = "cpu") -> str:
    """The resource of the first comparison of use. Users and jobs are ranked by its waste."""
    totals = [TOTALS[fact.name] for fact in _facts(when)]
    ordered = sorted(totals, key=lambda total: total.part not in ("idle", "util"))
    return next((total.about for total in ordered if total.about), default)


def is_about_waste(when: Condition) -> bool:
    """Whether the condition compares use or idle hours, and not only how much was held."""
    return any(TOTALS[fact.name].part in ("idle", "util") for fact in _facts(when))


def low_use(when: Condition, about: str) -> float:
    """The percentage up to which the condition calls use of that resource low, or else 50."""
    facts = (it for it in _facts(when) if TOTALS[it.name] == (about, "util"))
    return max((it.value for it in facts if it.op in ("<", "<=")), default=_LOW_USE)


def only_use(when: Condition) -> Condition:
    """The lines of a condition that compare nothing but percentages of use."""
    lines = (
        line
        for line in when.lines
        if all(isinstance(part, Fact) and TOTALS[part.name].part == "util" for part in line)
    )
    return Condition(tuple(lines))


def in_words(when: Condition) -> str:
    """The condition as the site wrote it, with none of the values that were found."""
    lines = ((part.text for part in line if isinstance(part, Fact)) for line in when.lines)
    return "; ".join(" or ".join(line) for line in lines)


def hours_of(job: EndedJob, about: str) -> ResourceHours:
    """One job's hours of that resource. For "time", they are the CPU-hours of its time limit."""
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
    """The hours of one user or account, or of everybody, by resource."""

    hours: dict[str, ResourceHours] = field(default_factory=dict)
    jobs: int = 0

    @classmethod
    def wanted_by(cls, when: Condition, *also: str) -> "Sums":
        """Empty sums of all that this condition needs of one user or account, and of `also`."""
        abouts = {about_of(when), *also, *(TOTALS[fact.name].about for fact in _facts(when))}
        return cls({about: ResourceHours() for about in sorted(abouts) if about})

    @classmethod
    def shared_in(cls, when: Condition) -> "Sums":
        """Empty sums of all that this condition needs of everybody."""
        totals = (TOTALS[fact.name] for fact in _facts(when))
        return cls({total.about: ResourceHours() for total in totals if total.part == "share"})

    def add(self, job: EndedJob) -> None:
        """Adds one job's hours."""
        self.jobs += 1
        for about, hours in self.hours.items():
            hours.add(hours_of(job, about))


def judge(when: Condition, own: Sums, everybody: Sums, coverage: float) -> tuple[Verdict, str]:
    """The verdict on one user or account, and its reason."""
    found = {fact: _compare(fact, own, everybody, coverage) for fact in _facts(when)}
    lines = ([codes(found[it][0]) for it in line if isinstance(it, Fact)] for line in when.lines)
    verdict = Verdict.of(both([either(line) for line in lines])[0])
    reasons = (f"{fact.text}: {words}" for fact, (it, words) in found.items() if it == verdict)
    return verdict, "; ".join(reasons)


def _compare(fact: Fact, own: Sums, everybody: Sums, coverage: float) -> tuple[Verdict, str]:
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


class ExcusedTime:
    """Time in which a job could be idle without a notice. A digest does not count it as idle."""

    def __init__(self, policy: Policy, memory: Memory, snoozes: Sequence[SnoozedTime], now: float):
        self.snoozes = snoozes  # the admins'
        self._outages = list(memory.outages.items())
        if trip := memory.trips.get(HOLDING):
            self._outages.append((trip.at, now))
        # An owner can edit a claim up to the most that the site allows.
        allowed = policy.longest_snooze
        self._by_job: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for key, seen in memory.snoozed.items():
            self._by_job[key.rpartition("@")[0]].append((seen, seen + allowed))
        for group in (*memory.group_outages.values(), *held_groups(memory.trips).values()):
            for key in group.jobs:
                self._by_job[key.rpartition("@")[0]].append((group.at, group.over or now))

    def seconds(self, job: EndedJob, spans: Iterable[_Span]) -> float:
        """How much of the job's run lay in outages, in its owner's snooze, or in these spans.

        It is infinite where one of them covers the whole run, even a run of no length.
        """
        found, reached = 0.0, float(job.start)
        for since, until in sorted((*self._outages, *self._by_job.get(job.id, ()), *spans)):
            if since <= job.start and job.end < until:
                return math.inf
            found += max(min(until, job.end) - max(since, reached), 0)
            reached = max(reached, until)
        return found


def selected(
    digest: Digest, excused: ExcusedTime, jobs: Iterable[EndedJob]
) -> Iterator[tuple[EndedJob, EndedJob | None]]:
    """Each job that the digest matches, and the part of it that is not exempt or excused."""
    match, exceptions = digest.match or (Selector(),), digest.exceptions
    snoozes = (snooze.selector for snooze in excused.snoozes)
    keys = {key for each in (*match, *exceptions, *snoozes) for key in each.patterns}
    kind_of = attrgetter("interactive", *(it for key in keys for it in _FIELDS.get(key, (key,))))
    # Most jobs are alike in all that the selectors look at.
    fitting: dict[object, tuple[list[Selector], list[Selector], list[_Span]]] = {}
    for job in jobs:
        if (kind := kind_of(job)) not in fitting:
            if len(fitting) > _MOST_KINDS:
                fitting.clear()
            seen = job.job()
            fitting[kind] = (
                [each for each in match if each.fits(seen)],
                [each for each in exceptions if each.fits(seen)],
                [(since, it.until) for since, it in excused.snoozes if it.fits(seen)],
            )
        matching, sparing, snoozed = fitting[kind]
        for each in matching:
            if job.end < each.until and job.seconds < each.first:
                exempt = [(job.start, min(job.start + it.first, it.until)) for it in sparing]
                yield job, _counted(job, excused.seconds(job, [*exempt, *snoozed]))
                break


def _counted(job: EndedJob, seconds: float) -> EndedJob | None:
    """The job without so many seconds. The history does not say when it worked, so those
    seconds are taken to be its idlest.
    """
    if not 0 < seconds < job.seconds:
        return job if seconds <= 0 else None
    gpu_measured = max(job.gpu_measured - seconds, 0)
    return replace(
        job,
        seconds=job.seconds - seconds,
        cpu_measured=max(job.cpu_measured - seconds, 0),
        mem_measured=max(job.mem_measured - seconds, 0),
        gpu_measured=gpu_measured,
        gpu_zero=job.gpu_zero * gpu_measured / (job.gpu_measured or 1),
        time_limit=job.time_limit * (1 - seconds / job.seconds),  # its share used stays the same
    )
