"""Which ended jobs count for a digest, and how much of each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from msgspec.structs import replace

from alerter.core.ended_job import EndedJob
from alerter.core.memory.tables import Memory
from alerter.core.policy import Digest, Policy
from alerter.core.selector import Selector

_FIELDS = {"node": ("hosts",), "job": ("id", "label")}  # where they differ from a selector's keys
_MOST_KINDS = 50_000
OUTAGE = "outage "  # and its start: the mark of when it was over


class ExcusedTime:
    """Time in which a job could be idle without a notice. Nor may a digest hold it against one."""

    def __init__(self, policy: Policy, memory: Memory, snoozes: Sequence[Selector], now: float):
        self.snoozes = snoozes  # the admins'
        self._outages = [
            (float(key.removeprefix(OUTAGE)), over)
            for key, over in memory.marks.items()
            if key.startswith(OUTAGE)
        ]
        if trip := memory.trips.get("breaker"):
            self._outages.append((trip.at, now))
        # An owner can edit a claim up to the most that the site allows.
        allowed = max((rule.snooze for rule in policy.rules.values()), default=0)
        self._claims: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for key, seen in memory.snoozed.items():
            self._claims[key.rpartition("@")[0]].append((seen, seen + allowed))

    def seconds(self, job: EndedJob) -> float:
        """Of outages, and of its owner's snooze."""
        found, reached = 0.0, float(job.start)
        for since, until in sorted((*self._outages, *self._claims.get(job.id, ()))):
            found += max(min(until, job.end) - max(since, reached), 0)
            reached = max(reached, until)
        return found


def selected(
    digest: Digest, excused: ExcusedTime, jobs: Iterable[EndedJob]
) -> Iterator[tuple[EndedJob, EndedJob | None]]:
    """Each job that the digest matches, and the part of it that is not exempt or excused."""
    match, exceptions = digest.match or (Selector(),), (*digest.exceptions, *excused.snoozes)
    keys = {key for each in (*match, *exceptions) for key in each.patterns}
    kind_of = attrgetter("interactive", *(it for key in keys for it in _FIELDS.get(key, (key,))))
    # Most jobs are alike in all that the selectors look at.
    fitting: dict[object, tuple[list[Selector], list[Selector]]] = {}
    for job in jobs:
        if (kind := kind_of(job)) not in fitting:
            if len(fitting) > _MOST_KINDS:
                fitting.clear()
            seen = job.job()
            fitting[kind] = (
                [each for each in match if each.fits(seen)],
                [each for each in exceptions if each.fits(seen)],
            )
        matching, sparing = fitting[kind]
        for each in matching:
            if job.end < each.until and job.seconds < each.first:
                spared = [0.0, *(min(it.first, it.until - job.start) for it in sparing)]
                yield job, _counted(job, max(spared) + excused.seconds(job))
                break


def _counted(job: EndedJob, seconds: float) -> EndedJob | None:
    """When the job did its work is not kept, so the exempt time is taken to be its idlest."""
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
