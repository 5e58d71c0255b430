"""The job records of `squeue --json` and slurmrestd, from Slurm 21.08 to 26.05."""

import logging
import pwd
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw, Struct

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.schedulers.slurm import stream
from alerter.schedulers.slurm.allocation import nodes_of

log = logging.getLogger(__name__)
ENDED = {
    "COMPLETED", "COMPLETING", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED",
    "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY",
}  # fmt: skip
MISREAD = (ValueError, LookupError, TypeError, AttributeError, msgspec.DecodeError)
_NO_VALUE = 0xFFFFFFFE
_NOTHING = Raw()


class WrappedNumber(Struct, gc=False):
    """The object in which newer API versions give a number that may be unset or infinite."""

    number: float = 0
    set: bool = True
    infinite: bool = False


Amount = int | WrappedNumber | None


def amount(value: Amount) -> int | None:
    """Returns the number in any API version's form, or None if it is unset or infinite."""
    if isinstance(value, WrappedNumber):
        return int(value.number) if value.set and not value.infinite else None
    return None if value in (_NO_VALUE, _NO_VALUE + 1) else value


def time_limit(minutes: Amount | str) -> dict[str, Any]:
    """Returns the time limit as arguments of `Job`. A word like Partition_Limit means unknown."""
    if isinstance(minutes, str):
        return {"unlimited": minutes.upper() in ("UNLIMITED", "INFINITE")}
    if count := amount(minutes):
        return {"time_limit": count * 60.0}
    return {
        "unlimited": minutes.infinite
        if isinstance(minutes, WrappedNumber)
        else minutes != _NO_VALUE
    }


def identity(
    job_id: int, array: Amount, task: Amount, het: Amount, offset: Amount
) -> dict[str, Any]:
    """Returns the job's ids as arguments of `Job`. An array id of 0 is none, but task 0 exists."""
    if amount(array) and amount(task) is not None:
        label = f"{amount(array)}_{amount(task)}"
        return {"id": str(job_id), "label": label, "array": str(amount(array))}
    if amount(het):
        label = f"{amount(het)}+{amount(offset) or 0}"
        return {"id": str(job_id), "label": label, "leader": not amount(offset)}
    return {"id": str(job_id), "label": str(job_id)}


def user_name(name: str | None, uid: int | None) -> str:
    """Returns the name, or looks up the uid: Slurm omits a name that it cannot resolve."""
    if name:
        return name
    if uid is None:
        raise ValueError("it names no user")
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


class _Step(Struct, gc=False):
    sluid: str | None = None


class ListedJob(Struct, gc=False):
    """The fields that we read of one job in the listing, under Slurm's names."""

    job_id: int
    job_state: str | list[str]
    user_name: str | None = None
    user_id: int | None = None
    group_name: str | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    resv_name: str | None = None
    name: str | None = None
    comment: str | None = None
    mail_user: str | None = None
    batch_flag: bool = True
    start_time: Amount | str = None
    end_time: Amount | str = None
    suspend_time: Amount = None
    pre_sus_time: Amount = None
    time_limit: Amount | str = _NO_VALUE
    array_job_id: Amount = None
    array_task_id: Amount = None
    het_job_id: Amount = None
    het_job_offset: Amount = None
    cpus: Amount = None
    tasks: Amount = None
    nodes: str | None = None
    tres_alloc_str: str | None = None
    gres_detail: list[str] | None = None
    shared: str | list[str] | None = None
    step_id: _Step | str | None = None
    job_resources: Raw = _NOTHING


class SqueueReader:
    """Turns listings into jobs. It remembers the last, and works out only what has changed."""

    def __init__(self, section: JobsSection) -> None:
        self.section = section
        self._known: dict[int, Job] = {}
        self._malformed: dict[Any, str] = {}

    def read(self, chunks: Iterable[bytes]) -> list[Job]:
        """Returns the jobs that have started. It skips one that cannot be read, and logs that."""
        known: dict[int, Job] = {}
        malformed: dict[Any, str] = {}
        encode, seen = msgspec.msgpack.Encoder().encode, 0

        def skip(job_id: Any, error: Exception) -> None:
            malformed[str(job_id)] = f"{type(error).__name__}: {error}"

        for record in stream.records(chunks, ListedJob, skip):
            seen += 1
            if not record.nodes:
                continue
            resources, record.job_resources = record.job_resources, _NOTHING
            fingerprint = hash(encode(record))
            try:
                if job := self._known.get(fingerprint) or self._job(record, resources):
                    known[fingerprint] = job
            except MISREAD as error:
                seen -= 1
                skip(record.job_id, error)
        fresh = [entry for entry in malformed.items() if entry[0] not in self._malformed]
        if len(malformed) > 1 and not seen:
            raise Failure(f"no job in the listing can be read: {next(iter(malformed.values()))}")
        if fresh:
            log.warning("skipping %d unreadable job(s), such as %s: %s", len(fresh), *fresh[0])
        self._known, self._malformed = known, malformed
        return list(known.values())

    def _job(self, record: ListedJob, resources: Raw) -> Job | None:
        states = {record.job_state} if isinstance(record.job_state, str) else set(record.job_state)
        start, end = (
            None if isinstance(time, str) else amount(time)
            for time in (record.start_time, record.end_time)
        )
        ended = bool(states & ENDED)
        live = bool(states & {"RUNNING", "SUSPENDED", "STOPPED"}) and "CONFIGURING" not in states
        if not start or not (ended or live) or (ended and (end or 0) <= start):
            return None
        resumed, before = amount(record.suspend_time) or 0, amount(record.pre_sus_time) or 0
        resumed = resumed if resumed >= start else 0  # older ones are of a run before a requeue
        suspended = bool(states & {"SUSPENDED", "STOPPED"})
        return Job(
            **identity(
                record.job_id,
                record.array_job_id,
                record.array_task_id,
                record.het_job_id,
                record.het_job_offset,
            ),
            **time_limit(record.time_limit),
            user=user_name(record.user_name, record.user_id),
            start=start,
            end=end if ended else None,
            nodes=nodes_of(
                resources,
                record.nodes or "",
                amount(record.cpus) or 0,
                record.tres_alloc_str or "",
                record.gres_detail or (),
                record.shared in ("none", ["none"]),
                self.section,
            ),
            name=record.name or "",
            group=record.group_name or "",
            account=record.account or "",
            partition=record.partition or "",
            qos=record.qos or "",
            reservation=record.resv_name or "",
            comment=record.comment or "",
            mail_user=record.mail_user or "",
            tasks=amount(record.tasks) or 0,
            interactive=not record.batch_flag,
            alias=record.step_id.sluid or "" if isinstance(record.step_id, _Step) else "",
            suspended=suspended,
            resumed=resumed,
            paused=max(resumed - start - before, 0) if resumed else 0,
        )
