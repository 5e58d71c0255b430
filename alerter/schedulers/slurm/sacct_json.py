"""The job records of `sacct --json`. They give only totals, not what is held on each node."""

from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType, field

from alerter.config.jobs import JobsSection
from alerter.core import hostlist
from alerter.core.job import Job
from alerter.schedulers.slurm import stream
from alerter.schedulers.slurm.allocation import spread
from alerter.schedulers.slurm.amounts import Amount, amount
from alerter.schedulers.slurm.listing import Text, identity, time_limit
from alerter.schedulers.slurm.reading import MISREAD, Reading, ReadJob, absent, lacks


class _Times(Struct):
    start: Amount
    end: Amount
    suspended: Amount = UNSET
    limit: Amount = UNSET


class _Group(Struct):
    job_id: Amount = UNSET
    task_id: Amount = UNSET
    job_offset: Amount = UNSET


class _Tres(Struct):
    type: str
    name: str | None = None
    count: int | None = None


class _Allocated(Struct):
    allocated: list[_Tres]


class _Named(Struct):
    name: str | int | UnsetType | None = UNSET
    user: str | None = None
    job: Text = UNSET


class _Step(Struct):
    step: _Named = field(default_factory=_Named)


class _AccountedJob(Struct):
    job_id: int
    time: _Times
    tres: _Allocated
    nodes: str | None
    cluster: str | None = None
    name: Text = UNSET
    user: Text = UNSET
    group: Text = UNSET
    account: Text = UNSET
    partition: Text = UNSET
    qos: Text = UNSET
    association: _Named | None = None
    reservation: _Named = field(default_factory=_Named)
    comment: _Named = field(default_factory=_Named)
    array: _Group = field(default_factory=_Group)
    het: _Group = field(default_factory=_Group)
    steps: list[_Step] | UnsetType = UNSET


def read(chunks: Iterable[bytes], section: JobsSection) -> list[Job]:
    """Returns this cluster's jobs that have started. Logs unreadable ones and missing fields.

    Raises Failure if the reply is not whole, or if none of its jobs can be read.
    """
    reading = Reading()
    for record in stream.records(chunks, _AccountedJob, reading.skip, reading.name_cluster):
        try:
            if record.tres.allocated and amount(record.time.start):
                job, cluster = _job_of(record, section), (record.cluster or "").lower()
                reading.read.append(ReadJob(job, cluster, _missing(record)))
        except MISREAD as error:
            reading.skip(record.job_id, error)
    return reading.finish()


def _missing(record: _AccountedJob) -> tuple[str, ...]:
    return (
        *absent(record, ("name", "group", "account", "partition", "qos", "steps")),
        *absent(record.time, ("suspended", "limit"), "time."),
        *absent(record.array, ("job_id", "task_id"), "array."),
        *absent(record.het, ("job_id", "job_offset"), "het."),
        *absent(record.comment, ("job",), "comment."),
        *absent(record.reservation, ("name",), "reservation."),
    )


def _job_of(record: _AccountedJob, section: JobsSection) -> Job:
    tres = {
        f"{each.type}/{each.name}" if each.name else each.type: str(each.count)
        for each in record.tres.allocated
        if each.count and each.count > 0
    }
    array, het, time = record.array, record.het, record.time
    start, slept = amount(time.start) or 0, amount(time.suspended) or 0
    steps = [each.step.name for each in record.steps or ()]
    user = record.user or (record.association or _Named()).user
    if not user and record.user is UNSET:
        raise lacks("user")
    hosts = hostlist.expand(record.nodes or "")
    return Job(
        **identity(record.job_id, array.job_id, array.task_id, het.job_id, het.job_offset),
        **time_limit(time.limit),
        # Without an association, older releases name nobody.
        user=user or "?",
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
        comment_hidden=record.comment.job is UNSET,
        interactive=bool(steps) and "batch" not in steps and not amount(het.job_offset),
        # Accounting says how long a job slept but not when, so none of its run can be judged.
        suspended=bool(slept),
        paused=slept,
    )
