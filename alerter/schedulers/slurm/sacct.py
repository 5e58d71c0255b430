"""Parses the text of `sacct -P`: each job's line, followed by those of its steps."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct

from alerter.core.ended_job import EndedJob
from alerter.core.units import HOUR, MINUTE
from alerter.schedulers.accounting import EARLIEST, LATEST, AccountingParser, misread
from alerter.schedulers.slurm import gres, jobstats
from alerter.schedulers.threads import ThreadsPerCore

_CLOCK = re.compile(r"(?:([0-9]{1,9})-)?(?:([0-9]{1,9}):)?([0-9]{1,9}):([0-9]{2}(?:\.[0-9]+)?)")
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]+)?)([KMGTP]?)[NC]?")
_WITHIN_HOUR = {f":{s // 60:02}:{s % 60:02}": s for s in range(3600)}
_WITHIN_TEN = {f"{s // 60}:{s % 60:02}": s for s in range(600)}
_NOTHING = {"", "UNKNOWN", "NONE", "N/A", "INVALID", "UNLIMITED", "PARTITION_LIMIT"}
_USED_CPU = re.compile(r"(?:^|,)cpu=([^,]*)")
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


class _Columns(NamedTuple):
    """The columns that are read, as sacct names them. An absent one is empty."""

    jobid: str
    jobidraw: str
    user: str
    group: str
    account: str
    partition: str
    qos: str
    reservation: str
    state: str
    start: str
    end: str
    elapsedraw: str
    timelimitraw: str
    alloctres: str
    nodelist: str
    ntasks: str
    totalcpu: str
    maxrss: str
    tresusageintot: str
    admincomment: str
    jobname: str
    elapsed: str
    suspended: str
    timelimit: str
    usercpu: str
    systemcpu: str
    alloccpus: str
    ncpus: str
    reqcpus: str
    reqmem: str
    nnodes: str


class _Totals(NamedTuple):
    cpus: int
    mem: float
    nodes: int
    gpus: int
    gpu_model: str


class _TimeParser:
    """Parses times as `parse_time` does, but quicker: it keeps each ten minutes that it meets."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._tens: dict[str, int] = {}

    def read(self, name: str, text: str) -> int:
        try:
            return self._tens[text[:15]] + _WITHIN_TEN[text[15:]]
        except KeyError:
            time = parse_time(name, text, self._zone)
        if time and text[15:] in _WITHIN_TEN and text[13] == ":":
            if len(self._tens) > 10_000:
                self._tens.clear()
            self._tens[text[:15]] = time - _WITHIN_TEN[text[15:]]
        return time


def parse_time(name: str, text: str, zone: tzinfo, fold: int = 0) -> int:
    """Returns the epoch time in column `name`, or 0 if it is unset. Raises ValueError.

    `fold` is 1 for the later of an hour that occurs twice.
    """
    try:
        if text.isdecimal():
            time = int(text)
        elif len(text) < 16:  # a bare date would be read as midnight
            time = -1
        elif (found := datetime.fromisoformat(text)).tzinfo:
            time = int(found.timestamp())
        else:
            time = int(found.replace(tzinfo=zone, fold=fold).timestamp())
    except (ValueError, OverflowError):
        time = -1
    if EARLIEST < time < LATEST:
        return time
    if time == 0 or text.upper() in _NOTHING:
        return 0
    raise misread(name, text, "a time like 2027-03-01T14:00:00")


def _duration(name: str, text: str) -> float:
    """Returns the seconds in `2-01:00:00`, `01:00:00` or `59:59.123`."""
    if not text:
        return 0
    if (rest := _WITHIN_HOUR.get(text[2:])) is not None and text[:2].isdecimal():
        return 3600 * int(text[:2]) + rest
    if found := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = found.groups("0")
        return int(days) * 86400 + int(hours) * 3600 + int(minutes) * 60 + float(seconds)
    if text.upper() in _NOTHING:
        return 0
    raise misread(name, text, "a duration like 1-02:30:00")


def _count(name: str, text: str) -> int:
    if text.isdecimal() and len(text) < 13:
        return int(text)
    if text.upper() in _NOTHING:
        return 0
    if text[-1] in "Kk":  # without --noconvert, 2048 nodes are 2K
        return round(_size(name, text))
    raise misread(name, text, "a whole number")


def _size(name: str, text: str) -> float:
    if text[-1:] == "K" and text[:-1].isdecimal() and len(text) < 20:
        return 1024.0 * int(text[:-1])
    if found := _SIZE.fullmatch(text.upper()):
        return float(found[1]) * (1 << 10 * " KMGTP".index(found[2] or " "))
    if text.upper() in _NOTHING or text.endswith("?"):
        return 0
    raise misread(name, text, "a size like 1200K")


@lru_cache(4096)
def _totals_of_tres(text: str) -> _Totals:
    tres = gres.tres_of(text.lower())
    try:
        gpus = [gpu for gpu in gres.unplaced_gpus(tres) if gpu.kind != "share"]
        return _Totals(
            _count("", tres["cpu"]),
            gres.memory_of(tres),
            _count("", tres.get("node", "")),
            len(gpus),
            ",".join(sorted({gpu.model for gpu in gpus} - {""})),
        )
    except (KeyError, ValueError):
        raise misread("AllocTRES", text, "a list like cpu=4,mem=8G,node=1") from None


class _StepUsage(Struct, gc=False):
    """What a job's steps tell of its use. The job's own line has no figure for memory."""

    any: bool = False
    batch: bool = False
    complete: bool = True
    lowest: float = math.inf  # the lowest number of a step
    cpu: float = 0  # by Slurm's samples: TotalCPU can lack the processes of a step that was killed
    _always: float = 0  # bytes of the steps that last as long as the job
    _changes: list[tuple[int, float]] | None = None

    def add(
        self, times: _TimeParser, kind: str, rss: str, ntasks: str, usage: str, start: str, end: str
    ) -> None:
        """Counts one step. `kind` is what follows the dot in its id."""
        # MaxRSS is that of the step's largest task.
        largest, self.any = _size("MaxRSS", rss), True
        if usage and (found := _USED_CPU.search(usage)):
            with suppress(ValueError):
                self.cpu += _duration("", found[1])
        if (kind := kind.lower()) in ("batch", "extern", "interactive"):
            self._always += largest if ntasks == "1" else largest * (_count("NTasks", ntasks) or 1)
            self.batch |= kind == "batch"
            return
        tasks = _count("NTasks", ntasks)
        self.lowest = min(self.lowest, int(kind) if kind.isdecimal() else 0)
        self.complete = self.complete and tasks > 0
        try:
            first, last = times.read("", start), times.read("", end)
        except ValueError:
            first = last = 0
        changes = self._changes = self._changes or []
        changes.append((first, largest * tasks))
        if last:
            changes.append((max(last, first + 1), -largest * tasks))

    def peak(self) -> float:
        """Returns the most memory that the job can have needed at once, or 0 if unknown."""
        if not self.complete:
            return 0
        if not self._changes:
            return self._always
        return self._always + max(accumulate(change for _, change in sorted(self._changes)))


def names_of(header: str) -> list[str]:
    """Returns the columns' names in a header line, or in what was given to `sacct --format`."""
    words = header.split("|") if "|" in header else re.split(r"[\s,]+", header.strip())
    return [word.strip().partition("%")[0].lower() for word in words]


def is_header(line: str) -> bool:
    """Whether the line is a header of `sacct -P`."""
    return "|" in line and not {"jobid", "jobidraw"}.isdisjoint(names_of(line))


class SacctParser(AccountingParser):
    """Parses lines that have the columns `names`. A job is complete when the next one begins."""

    def __init__(
        self, names: Sequence[str], zone: tzinfo, threads: ThreadsPerCore, separator: str = "|"
    ) -> None:
        """Raises ValueError where a needed column is missing."""
        super().__init__()
        self.zone, self.threads, self.separator = zone, threads, separator
        self._without_raw_id = 0  # array tasks whose raw id is not in the file
        self._set_columns(names)
        self._times = _TimeParser(zone)
        self._open: tuple[EndedJob, _Columns, int] | None = None  # with the number of its nodes
        self._label = ""  # of that job, as its steps' ids begin
        self._steps = _StepUsage()

    def _set_columns(self, names: Sequence[str]) -> None:
        missing = [each for each in _NEEDED if set(each.lower().split()).isdisjoint(names)]
        if missing:
            wanted = "; ".join(" or ".join(each.split()) for each in missing)
            raise ValueError(f"these columns are missing: {wanted}")
        self._width = len(names)
        self._pick = itemgetter(*(names.index(n) if n in names else -1 for n in _Columns._fields))
        self._id = names.index("jobid" if "jobid" in names else "jobidraw")
        self._pick_step = itemgetter(*(names.index(n) if n in names else -1 for n in _OF_A_STEP))
        # Free text may hold the separator. Such a line can be repaired only if no column that we
        # read lies between two columns of free text.
        free = [position for position, name in enumerate(names) if name in _FREE_TEXT]
        between = set(names[free[0] : free[-1]] if free else ()) - _FREE_TEXT
        self._free_text = None
        if free and between.isdisjoint(_Columns._fields):
            self._free_text = names.index("jobname") if "jobname" in names else free[0]

    def read(self, line: str) -> None:
        parts = line.strip().split(self.separator)
        try:
            if len(parts) != self._width:
                self._rejoin(parts)
            parts.append("")  # stands for every absent column
            label, dot, kind = parts[self._id].partition(".")
            if not dot:
                self.finish()
                self._begin(tuple.__new__(_Columns, self._pick(parts)), label)
            elif label == self._label:
                rss, tasks, usage, start, end = self._pick_step(parts)
                self._steps.add(self._times, kind, rss, tasks, usage, start, end)
        except ValueError:
            if is_header(line):  # files that were joined have several
                self._set_columns(names_of(line))
            elif any(map(str.strip, parts)) and not line.startswith("#"):
                self._steps.complete = False  # it may have been the step with the peak
                raise

    def _rejoin(self, parts: list[str]) -> None:
        if (surplus := len(parts) - self._width) < 0 or (at := self._free_text) is None:
            raise ValueError(f"it has {len(parts)} fields, and there are {self._width} columns")
        parts[at : at + surplus + 1] = [self.separator.join(parts[at : at + surplus + 1])]

    def _begin(self, row: _Columns, label: str) -> None:
        start, end = self._times.read("Start", row.start), self._times.read("End", row.end)
        if not label[:1].isdecimal():
            raise misread("JobID", label, "a job's id")
        waits, failed = _outcome(row.state)
        cpus, mem, nodes, gpus, model = (
            _totals_of_tres(row.alloctres) if row.alloctres else _totals_of_columns(row)
        )
        if waits or not start or (row.end and not end) or not cpus:
            self.unfinished += 1
            return
        if not (job_id := row.jobidraw or label).isdecimal():
            if not _ID.fullmatch(job_id):
                raise misread("JobID", job_id, "a job's id")
            self._without_raw_id += 1
        seconds = _count("ElapsedRaw", row.elapsedraw) or _duration("Elapsed", row.elapsed)
        if seconds != end - start or not end:
            start, end, seconds = self._reconciled(row, start, end, seconds)
        if not row.user:
            raise ValueError("it has no user")
        job = EndedJob(
            job_id, start, end, row.user, row.account, row.partition, seconds,
            cpus, cpus / self.threads.of(row.partition), mem, gpus,
            _duration("TotalCPU", row.totalcpu)
            or _duration("UserCPU", row.usercpu) + _duration("SystemCPU", row.systemcpu),
            time_limit=_limit(row.timelimitraw, row.timelimit),
            label="" if label == job_id else label,
            name=row.jobname, group=row.group, qos=row.qos, reservation=row.reservation,
            hosts=row.nodelist, gpu_model=model, failed=failed,
        )  # fmt: skip
        self._open, self._label, self._steps = (job, row, nodes), label, _StepUsage()

    def _reconciled(
        self, row: _Columns, start: int, end: int, seconds: float
    ) -> tuple[int, int, float]:
        paused = _duration("Suspended", row.suspended)
        if end and seconds and abs(abs(end - start - seconds - paused) - HOUR) < 2:
            late = int(end - start > seconds + paused)  # whether the start is in the repeated hour
            start = parse_time("Start", row.start, self.zone, late)
            end = parse_time("End", row.end, self.zone, 1 - late)
        end = end or int(start + seconds + paused)
        if not start <= end < LATEST or seconds > end - start + HOUR:
            raise ValueError("it ran past its own end")
        return start, end, seconds or max(end - start - paused, 0)

    def warning(self) -> str:
        if self._without_raw_id:
            return "without JobIDRaw, an array task that the daemon has recorded counts twice"
        return ""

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
def _outcome(state: str) -> tuple[bool, int]:
    """Whether it has yet to end, and whether it failed."""
    word = state.strip().upper()
    waits = word.startswith(("RUNNING", "PENDING", "SUSPENDED"))
    return waits, int(bool(word) and not word.startswith(("COMPLETED", "TIMEOUT")))


@lru_cache(4096)
def _limit(minutes: str, text: str) -> float:
    return MINUTE * _count("TimelimitRaw", minutes) or _duration("Timelimit", text)


def _totals_of_columns(row: _Columns) -> _Totals:
    cpus = _count("AllocCPUS", row.alloccpus or row.ncpus or row.reqcpus)
    nodes = _count("NNodes", row.nnodes)
    each = {"c": cpus, "n": nodes or 1}.get(row.reqmem[-1:].lower(), 1)
    return _Totals(cpus, _size("ReqMem", row.reqmem) * each, nodes, 0, "")
