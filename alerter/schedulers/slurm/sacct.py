"""The lines of `sacct -P`: each job's, followed by those of its steps."""

import math
import re
from collections.abc import Sequence
from datetime import tzinfo
from functools import lru_cache
from operator import itemgetter

from alerter.core.ended_job import EndedJob
from alerter.core.units import HOUR, MINUTE
from alerter.schedulers.accounting import LATEST, Reader, misread
from alerter.schedulers.slurm import jobstats
from alerter.schedulers.slurm.sacctfields import (
    Allocation,
    Clock,
    Row,
    allocation,
    count,
    duration,
    moment,
    size,
)
from alerter.schedulers.slurm.sacctsteps import Steps
from alerter.schedulers.threads import Threads

_NEEDED = (
    "JobID JobIDRaw",
    "User",
    "Start",
    "End ElapsedRaw Elapsed",
    "End State",
    "AllocTRES AllocCPUS NCPUS ReqCPUS",
)
_FREE_TEXT = {"jobname", "admincomment", "comment", "systemcomment", "constraints", "workdir"}
_FREE_TEXT |= {"submitline", "extra"}
_OF_A_STEP = ("maxrss", "ntasks", "tresusageintot", "start", "end")
_ID = re.compile(r"[0-9]{1,12}(?:[_+][0-9]{1,12})?")
_SAMPLED = MINUTE  # Slurm looks at memory every 30 s by default, and so misses a short job's


def names_of(header: str) -> list[str]:
    """A header line, or what was given to `sacct --format`."""
    words = header.split("|") if "|" in header else re.split(r"[\s,]+", header.strip())
    return [word.strip().partition("%")[0].lower() for word in words]


def is_header(line: str) -> bool:
    return "|" in line and not {"jobid", "jobidraw"}.isdisjoint(names_of(line))


class SacctReader(Reader):
    def __init__(
        self, names: Sequence[str], zone: tzinfo, threads: Threads, mark: str = "|"
    ) -> None:
        """Raises ValueError where a needed column is missing."""
        super().__init__()
        self.zone, self.threads, self.mark = zone, threads, mark
        self.labelled = 0  # array tasks whose raw id is not in the file
        self._arrange(names)
        self._clock = Clock(zone)
        self._open: tuple[EndedJob, Row, int] | None = None  # with the number of its nodes
        self._label = ""  # of that job, as its steps' ids begin
        self._steps = Steps()

    def _arrange(self, names: Sequence[str]) -> None:
        missing = [each for each in _NEEDED if set(each.lower().split()).isdisjoint(names)]
        if missing:
            wanted = "; ".join(" or ".join(each.split()) for each in missing)
            raise ValueError(f"these columns are missing: {wanted}")
        self._width = len(names)
        self._pick = itemgetter(*(names.index(n) if n in names else -1 for n in Row._fields))
        self._id = names.index("jobid" if "jobid" in names else "jobidraw")
        self._pick_step = itemgetter(*(names.index(n) if n in names else -1 for n in _OF_A_STEP))
        # A separator inside free text can be undone while no column of ours lies between two such.
        free = [position for position, name in enumerate(names) if name in _FREE_TEXT]
        between = set(names[free[0] : free[-1]] if free else ()) - _FREE_TEXT
        self._loose = None
        if free and between.isdisjoint(Row._fields):
            self._loose = names.index("jobname") if "jobname" in names else free[0]

    def read(self, line: str) -> None:
        parts = line.strip().split(self.mark)
        try:
            if len(parts) != self._width:
                self._mend(parts)
            parts.append("")  # stands for every absent column
            label, dot, kind = parts[self._id].partition(".")
            if not dot:
                self.finish()
                self._begin(tuple.__new__(Row, self._pick(parts)), label)
            elif label == self._label:
                rss, tasks, usage, start, end = self._pick_step(parts)
                self._steps.add(self._clock, kind, rss, tasks, usage, start, end)
        except ValueError:
            if is_header(line):  # files that were joined have several
                self._arrange(names_of(line))
            elif any(map(str.strip, parts)) and not line.startswith("#"):
                self._steps.complete = False  # it may have been the step with the peak
                raise

    def _mend(self, parts: list[str]) -> None:
        if (surplus := len(parts) - self._width) < 0 or (at := self._loose) is None:
            raise ValueError(f"it has {len(parts)} fields, and there are {self._width} columns")
        parts[at : at + surplus + 1] = [self.mark.join(parts[at : at + surplus + 1])]

    def _begin(self, row: Row, label: str) -> None:
        start, end = self._clock.read("Start", row.start), self._clock.read("End", row.end)
        if not label[:1].isdecimal():
            raise misread("JobID", label, "a job's id")
        waits, failed = _fate(row.state)
        cpus, mem, nodes, gpus, model = allocation(row.alloctres) if row.alloctres else _held(row)
        if waits or not start or (row.end and not end) or not cpus:
            self.unfinished += 1
            return
        if not (job_id := row.jobidraw or label).isdecimal():
            if not _ID.fullmatch(job_id):
                raise misread("JobID", job_id, "a job's id")
            self.labelled += 1
        seconds = count("ElapsedRaw", row.elapsedraw) or duration("Elapsed", row.elapsed)
        if seconds != end - start or not end:
            start, end, seconds = self._reconciled(row, start, end, seconds)
        if not row.user:
            raise ValueError("it has no user")
        job = EndedJob(
            job_id, start, end, row.user, row.account, row.partition, seconds,
            cpus, cpus / self.threads.of(row.partition), mem, gpus,
            duration("TotalCPU", row.totalcpu)
            or duration("UserCPU", row.usercpu) + duration("SystemCPU", row.systemcpu),
            time_limit=_limit(row.timelimitraw, row.timelimit),
            label="" if label == job_id else label,
            name=row.jobname, group=row.group, qos=row.qos, reservation=row.reservation,
            hosts=row.nodelist, gpu_model=model, failed=failed,
        )  # fmt: skip
        self._open, self._label, self._steps = (job, row, nodes), label, Steps()

    def _reconciled(self, row: Row, start: int, end: int, seconds: float) -> tuple[int, int, float]:
        paused = duration("Suspended", row.suspended)
        if end and seconds and abs(abs(end - start - seconds - paused) - HOUR) < 2:
            late = int(end - start > seconds + paused)  # which one lies in the repeated hour
            start = moment("Start", row.start, self.zone, late)
            end = moment("End", row.end, self.zone, 1 - late)
        end = end or int(start + seconds + paused)
        if not start <= end < LATEST or seconds > end - start + HOUR:
            raise ValueError("it ran past its own end")
        return start, end, seconds or max(end - start - paused, 0)

    def finish(self) -> None:
        if not self._open:
            return
        (job, row, nodes), steps = self._open, self._steps
        self._open, self._label = None, ""
        # A node that failed took its figures with it, and `sacct -X` prints a CPU time of zero.
        # `sacct -S` leaves out the steps before that time, also from the job's own CPU time.
        if 0 < steps.lowest < math.inf or (job.failed and "NODE_FAIL" in row.state.upper()):
            job.cpu_used = 0
        else:
            if steps.cpu > job.cpu_used:
                job.cpu_used = steps.cpu
            if job.cpu_used:
                job.cpu_measured = job.seconds
            if job.seconds >= _SAMPLED and (peak := steps.peak()):
                job.mem_peak, job.mem_measured = peak, job.seconds
        if steps.any and not steps.batch and "+" not in job.label:
            job.interactive = 1
        if row.admincomment:
            jobstats.add_to(job, row.admincomment, nodes)
        self.jobs.append(job)


@lru_cache(256)
def _fate(state: str) -> tuple[bool, int]:
    """Whether it has yet to end, and whether it failed."""
    word = state.strip().upper()
    waits = word.startswith(("RUNNING", "PENDING", "SUSPENDED"))
    return waits, int(bool(word) and not word.startswith(("COMPLETED", "TIMEOUT")))


@lru_cache(4096)
def _limit(minutes: str, clock: str) -> float:
    return MINUTE * count("TimelimitRaw", minutes) or duration("Timelimit", clock)


def _held(row: Row) -> Allocation:
    cpus = count("AllocCPUS", row.alloccpus or row.ncpus or row.reqcpus)
    nodes = count("NNodes", row.nnodes)
    each = {"c": cpus, "n": nodes or 1}.get(row.reqmem[-1:].lower(), 1)
    return Allocation(cpus, size("ReqMem", row.reqmem) * each, nodes, 0, "")
