"""The job records of `squeue --json` and slurmrestd, from Slurm 21.08 to 26.05."""

import grp
import pwd
from collections.abc import Callable, Iterable
from functools import lru_cache
from sys import intern
from typing import Any

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from alerter.config.jobs import JobsSection
from alerter.core.job import Job
from alerter.schedulers.slurm import states, stream
from alerter.schedulers.slurm.allocation import layout_of, nodes_of
from alerter.schedulers.slurm.amounts import NO_VALUE, Amount, WrappedNumber, amount
from alerter.schedulers.slurm.reading import MISREAD, Reading, ReadJob, absent, lacks
from alerter.schedulers.slurm.submission import SubmittedFields, submitted

# Every release lists these for a running job. One that is missing could be what shows that the
# job is snoozed, excused, was suspended, holds GPUs, or shares its id with other jobs.
PROTECTING = (
    "comment", "suspend_time", "resize_time", "array_job_id", "array_task_id", "het_job_id",
    "het_job_offset", "gres_detail", "batch_flag", "name", "account", "partition", "qos",
    "resv_name", "group_name",
)  # fmt: skip
RELIED_ON = (*PROTECTING, "pre_sus_time", "time_limit", "job_resources")
_NEEDED = ("start_time", "nodes")
_NEEDED_ONCE_ENDED = (*_NEEDED, "end_time")
_NOTHING = Raw()


Text = str | UnsetType | None


def time_limit(minutes: Amount | str) -> dict[str, Any]:
    """Returns the time limit as arguments of `Job`. A word like Partition_Limit means unknown."""
    if isinstance(minutes, str):
        return {"unlimited": minutes.upper() in ("UNLIMITED", "INFINITE")}
    if count := amount(minutes):
        return {"time_limit": count * 60.0}
    return {
        "unlimited": minutes.infinite
        if isinstance(minutes, WrappedNumber)
        else minutes not in (NO_VALUE, UNSET)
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
        raise lacks("user_name", "user_id")
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


@lru_cache(maxsize=4096)
def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except (KeyError, OverflowError):
        return str(gid)


class _Step(Struct, gc=False):
    sluid: str | None = None


class ListedJob(SubmittedFields, gc=False):
    """The fields that we read of one job in the listing, under Slurm's names.

    UNSET is a field that the record lacks. Those that some release lacks have another default.
    """

    job_id: int
    job_state: states.State
    cluster: str | None = None
    user_name: str | None = None
    user_id: int | None = None
    group_name: Text = UNSET
    group_id: int | None = None
    account: Text = UNSET
    partition: Text = UNSET
    qos: Text = UNSET
    resv_name: Text = UNSET
    name: Text = UNSET
    comment: Text = UNSET
    mail_user: str | None = None
    batch_flag: bool | UnsetType = UNSET
    start_time: Amount | str = UNSET
    end_time: Amount | str = UNSET
    suspend_time: Amount = UNSET
    pre_sus_time: Amount = UNSET
    resize_time: Amount = UNSET
    time_limit: Amount | str = UNSET
    array_job_id: Amount = UNSET
    array_task_id: Amount = UNSET
    het_job_id: Amount = UNSET
    het_job_offset: Amount = UNSET
    cpus: Amount = None
    tasks: Amount = None
    nodes: Text = UNSET
    tres_alloc_str: str | None = None
    gres_detail: list[str] | UnsetType | None = UNSET
    shared: str | list[str] | None = None
    step_id: _Step | str | None = None
    job_resources: Raw = _NOTHING
    pyslurm_error: str = ""  # not Slurm's: why pyslurm could not give this job


class SqueueReader:
    """Turns listings into jobs. It remembers the last, and works out only what has changed."""

    def __init__(self, section: JobsSection, warn_of_fields: bool = True) -> None:
        self.section, self._warn_of_fields = section, warn_of_fields
        self._known: dict[int, ReadJob] = {}
        self._last = self._amended = Reading()

    def read(self, chunks: Iterable[bytes]) -> list[Job]:
        """Returns this cluster's jobs that have started. Logs unreadable ones and missing fields.

        Raises Failure if the reply is not whole, or if none of its jobs can be read.
        """
        reading = Reading()
        reading.read += self.jobs_in(chunks, reading.skip, reading.name_cluster)
        return self.finish(reading)

    def jobs_in(
        self,
        chunks: Iterable[bytes],
        skip: Callable[[Any, Exception], None],
        cluster: Callable[[str], None],
    ) -> list[ReadJob]:
        """Returns the started jobs in one reply, which may be a part of a listing.

        The two functions are those of `stream.records`. Raises Failure if the reply is not whole.
        """
        known: dict[int, ReadJob] = {}
        encode = msgspec.msgpack.Encoder().encode
        for record in stream.records(chunks, ListedJob, skip, cluster):
            if not record.nodes and record.nodes is not UNSET:
                continue
            resources, record.job_resources = record.job_resources, _NOTHING
            fingerprint = hash(encode(record))
            try:
                if found := self._known.get(fingerprint) or self._job(record, resources):
                    known[fingerprint] = found
            except MISREAD as error:
                skip(record.job_id, error)
        self._known = known
        return list(known.values())

    def finish(self, reading: Reading) -> list[Job]:
        """Ends a listing, as `Reading.finish` does."""
        jobs = reading.finish(self._last, self._warn_of_fields)
        self._last = self._amended = reading
        return jobs

    def amend(self, reading: Reading) -> None:
        """Takes note of some jobs that were read again since the last listing."""
        self._amended = reading

    def unsafe_to_cancel(self, job: Job) -> list[str]:
        """Returns the fields that could protect this job, but that its latest records lacked."""
        missing = self._last.missing_of(job) or self._amended.missing_of(job)
        return [name for name in missing if name in PROTECTING]

    def _job(self, record: ListedJob, resources: Raw) -> ReadJob | None:
        ended = states.has_ended(record.job_state)
        if not ended and not states.is_live(record.job_state):
            return None
        if record.pyslurm_error:
            raise ValueError(record.pyslurm_error)
        if needed := absent(record, _NEEDED_ONCE_ENDED if ended else _NEEDED):
            raise lacks(*needed)
        start, end = _time(record.start_time), _time(record.end_time)
        if ended and not 0 < start < end:
            return None
        if not start:
            raise ValueError('it runs, but its "start_time" holds no time')
        if record.group_name is UNSET and record.group_id is not None:  # as in Slurm 21.08
            record.group_name = _group_name(record.group_id)
        # Times from before the start are of a run before a requeue.
        resumed, resized = _time(record.suspend_time), _time(record.resize_time)
        resumed = resumed if resumed >= start else 0
        layout = layout_of(resources)
        job = Job(
            **identity(
                record.job_id,
                record.array_job_id,
                record.array_task_id,
                record.het_job_id,
                record.het_job_offset,
            ),
            **time_limit(record.time_limit),
            start=start,
            end=end if ended else None,
            nodes=nodes_of(
                layout,
                record.nodes or "",
                amount(record.cpus) or 0,
                record.tres_alloc_str or "",
                record.gres_detail or (),
                record.shared in ("none", ["none"]),
                resized if resized > start else 0,
                self.section,
            ),
            name=record.name or "",
            # Thousands of jobs have the same few names, so each is kept in memory once.
            user=intern(user_name(record.user_name, record.user_id)),
            group=intern(record.group_name or ""),
            account=intern(record.account or ""),
            partition=intern(record.partition or ""),
            qos=intern(record.qos or ""),
            reservation=record.resv_name or "",
            comment=record.comment or "",
            comment_hidden=record.comment is UNSET,
            mail_user=record.mail_user or "",
            submitted=submitted(record),
            out_of_memory="OUT_OF_MEMORY" in record.job_state,
            tasks=amount(record.tasks) or 0,
            interactive=record.batch_flag is False,
            alias=record.step_id.sluid or "" if isinstance(record.step_id, _Step) else "",
            suspended=states.is_paused(record.job_state),
            resumed=resumed,
            paused=max(resumed - start - _time(record.pre_sus_time), 0) if resumed else 0,
        )
        missing = absent(record, RELIED_ON)
        if layout and not layout.lists_nodes:
            missing += ("job_resources",)
        return ReadJob(job, intern((record.cluster or "").lower()), () if ended else missing)


def _time(value: Amount | str) -> int:
    return 0 if isinstance(value, str) else amount(value) or 0
