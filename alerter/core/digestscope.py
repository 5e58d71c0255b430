"""Which ended jobs count for a digest, and how much of each."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from msgspec.structs import replace

from alerter.core.policy import Digest
from alerter.core.selector import Selector
from alerter.core.summary import Summary

_FIELDS = {"node": ("hosts",), "job": ("id", "label")}  # where they differ from a selector's keys
_MOST_KINDS = 50_000


def selected(
    digest: Digest, snoozes: Sequence[Selector], jobs: Iterable[Summary]
) -> Iterator[tuple[Summary, Summary | None]]:
    """Each job that the digest matches, and the part of it that no exception covers."""
    match, exceptions = digest.match or (Selector(),), (*digest.exceptions, *snoozes)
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
                yield job, _counted(job, sparing) if sparing else job
                break


def _counted(job: Summary, exceptions: list[Selector]) -> Summary | None:
    """When the job did its work is not kept, so the exempt time is taken to be its idlest."""
    seconds = max(min(each.first, each.until - job.start) for each in exceptions)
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
        time_limit=max(job.time_limit - seconds, 0),
    )
