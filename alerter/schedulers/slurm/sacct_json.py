"""The job records of `sacct --json`. They give only totals, not what is held on each node."""

import logging
from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from alerter.config.jobs import JobsSection
from alerter.core import hostlist
from alerter.core.job import Job
from alerter.schedulers.slurm import stream
from alerter.schedulers.slurm.allocation import spread
from alerter.schedulers.slurm.listing import MISREAD, Amount, amount, identity, time_limit

log = logging.getLogger(__name__)


class _Times(Struct):
    start: Amount = None
    end: Amount = None
    suspended: Amount = None
    limit: Amount = None


class _Group(Struct):
    job_id: Amount = None
    task_id: Amount = None
    job_offset: Amount = None


class _Tres(Struct):
    type: str
    name: str | None = None
    count: int | None = None


class _Allocated(Struct):
    allocated: list[_Tres] = []


class _Named(Struct):
    name: str | int | None = None
    user: str | None = None
    job: str | None = None


class _Step(Struct):
    step: _Named = field(default_factory=_Named)


class _AccountedJob(Struct):
    job_id: int
    time: _Times
    tres: _Allocated
    nodes: str | None = None
    name: str | None = None
    user: str | None = None
    group: str | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    association: _Named | None = None
    reservation: _Named = field(default_factory=_Named)
    comment: _Named = field(default_factory=_Named)
    array: _Group = field(default_factory=_Group)
    het: _Group = field(default_factory=_Group)
    steps: list[_Step] = []


def read(chunks: Iterable[bytes], section: JobsSection) -> list[Job]:
    """Returns the jobs that have started. It skips one that cannot be read, and logs that."""
    jobs, skipped = [], []

    def skip(job_id: Any, error: Exception) -> None:
        skipped.append((job_id, error))

    for record in stream.records(chunks, _AccountedJob, skip):
        try:
            if record.tres.allocated and amount(record.time.start):
                jobs.append(_job_of(record, section))
        except MISREAD as error:
            skip(record.job_id, error)
    if skipped:
        log.warning("skipping %d job(s) of sacct, such as %s: %s", len(skipped), *skipped[0])
    return jobs


def _job_of(record: _AccountedJob, section: JobsSection) -> Job:
    tres = {
        f"{each.type}/{each.name}" if each.name else each.type: str(each.count)
        for each in record.tres.allocated
        if each.count and each.count > 0
    }
    array, het, time = record.array, record.het, record.time
    start, slept = amount(time.start) or 0, amount(time.suspended) or 0
    steps = [each.step.name for each in record.steps]
    hosts = hostlist.expand(record.nodes or "")
    return Job(
        **identity(record.job_id, array.job_id, array.task_id, het.job_id, het.job_offset),
        **time_limit(time.limit),
        # Without an association, older releases name nobody.
        user=record.user or (record.association or _Named()).user or "?",
        start=start,
        end=amount(time.end) or None,
        nodes=tuple(spread(hosts, int(tres["cpu"]), tres, section)),
        name=record.name or "",
        group=record.group or "",
        account=record.account or "",
        partition=record.partition or "",
        qos=record.qos or "",
        reservation=str(record.reservation.name or ""),
        comment=record.comment.job or "",
        interactive=bool(steps) and "batch" not in steps and not amount(het.job_offset),
        # Accounting says how long a job slept but not when, so none of its run can be judged.
        suspended=bool(slept),
        paused=slept,
    )
