"""Parses the text of `sacct -P`: each job's line, followed by those of its steps."""

import math
import re
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct

from alerter.core import hostlist
from alerter.core.ended_job import EndedJob
from alerter.core.units import HOUR, MINUTE
from alerter.schedulers.accounting import EARLIEST, LATEST, AccountingParser, misread
from alerter.schedulers.slurm import gres, jobstats, sacct_lines
from alerter.schedulers.slurm.sacct_lines import Layout, is_header, names_of
from alerter.schedulers.threads import ThreadsPerCore

__all__ = ["SacctParser", "is_header", "names_of", "parse_time"]

_CLOCK = re.compile(r"(?:([0-9]{1,20})-)?(?:([0-9]{1,9}):)?([0-9]{1,9}):([0-9]{2}(?:\.[0-9]+)?)")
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
_OF_A_STEP = ("maxrss", "ntasks", "tresusageintot", "totalcpu", "state", "start", "end")
_SHARED_GPU = ("gres/shard", "gres/mps")
_NO_TIME = {"00:00:00", "00:00", "00:00.000"}
_NEGLIGIBLE = 0.05  # of a run: steps that lost their CPU time may last so long in a measured job
_REMEMBERED_RUNS = 100_000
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
    shares_gpu: bool = False


class _TimeParser:
    """Parses times as `parse_time` does, but quicker: it keeps each ten minutes that it meets."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._tens: dict[str, int] = {}

    def read(self, name: str, text: str) -> int:
        """Returns the epoch time in column `name`, or 0 if it is unset. Raises ValueError."""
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
            any(name.startswith(_SHARED_GPU) and count != "0" for name, count in tres.items()),
        )
    except (KeyError, ValueError):
        raise misread("AllocTRES", text, "a list like cpu=4,mem=8G,node=1") from None


class _StepUsage(Struct, gc=False):
    """What a job's steps tell of its use. The job's own line has no figure for memory."""

    any: bool = False
    batch: bool = False
    complete: bool = True
    out_of_memory: bool = False
    lowest: float = math.inf  # the lowest and the highest number of a step
    highest: int = -1
    # TotalCPU can lack the processes of a step that was killed, but Slurm's samples have them.
    sampled: float = 0  # CPU-seconds
    unbooked: float = 0  # those of them that are not in their step's TotalCPU
    lost: float = 0  # seconds of the numbered steps that have a CPU time of zero, and no samples
    batch_lost: bool = False  # the same is true of the batch step
    nodes: float = 0  # on at least so many nodes a step ran
    _hosts: set[str] | None = None
    _always: float = 0  # bytes of the steps that last as long as the job
    _changes: list[tuple[int, float]] | None = None

    def add(self, times: _TimeParser, kind: str, columns: tuple[str, ...]) -> None:
        """Counts one step. `kind` follows the dot in its id, and `columns` are `_OF_A_STEP`."""
        rss, ntasks, usage, total, state, start, end = columns
        # MaxRSS is that of the step's largest task.
        largest, self.any = _size("MaxRSS", rss), True
        lost = total in _NO_TIME
        if usage and (found := _USED_CPU.search(usage)):
            with suppress(ValueError):
                sampled, lost = _duration("", found[1]), False
                self.sampled += sampled
                self.unbooked += max(sampled - _duration("", total), 0) if total else 0
        if _ran_out_of_memory(state):
            self.out_of_memory = True
        if kind in ("batch", "extern", "interactive"):
            self._always += largest if ntasks == "1" else largest * (_count("NTasks", ntasks) or 1)
            if kind == "batch":
                self.batch, self.batch_lost = True, lost
            return
        tasks, number = _count("NTasks", ntasks), int(kind) if kind.isdecimal() else 0
        self.lowest, self.highest = min(self.lowest, number), max(self.highest, number)
        self.complete = self.complete and tasks > 0
        try:
            first, last = times.read("", start), times.read("", end)
        except ValueError:
            first = last = 0
        if lost:
            self.lost += last - first if first and last else math.inf
        changes = self._changes = self._changes or []
        changes.append((first, largest * tasks))
        if last:
            changes.append((max(last, first + 1), -largest * tasks))

    def add_nodes(self, kind: str, step: _Columns) -> None:
        """Counts the nodes of one step. One that does not tell them is taken to run on all."""
        if kind == "extern":
            count = math.inf
        elif hosts := _hosts(step.nodelist):
            self._hosts = self._hosts or set()
            self._hosts.update(hosts)
            count = len(self._hosts)
        elif kind in ("batch", "interactive"):
            count = 1
        else:
            told = step.nnodes or gres.tres_of(step.alloctres.lower()).get("node", "")
            count = _count("NNodes", told) or math.inf
        self.nodes = max(self.nodes, count)

    def lost_cpu_time(self, seconds: float) -> bool:
        """Whether CPU time is missing for a real part of a run of that length."""
        return self.lost > _NEGLIGIBLE * seconds or (self.batch_lost and self.highest < 0)

    def peak(self) -> float:
        """Returns the most memory that the job can have needed at once, or 0 if unknown."""
        if not self.complete:
            return 0
        if not self._changes:
            return self._always
        return self._always + max(accumulate(change for _, change in sorted(self._changes)))


@lru_cache(64)
def _hosts(nodelist: str) -> Sequence[str]:
    """Returns the hosts in a NodeList, or none if it cannot be read."""
    try:
        return () if nodelist.upper().startswith("NONE") else hostlist.expand(nodelist)
    except ValueError:
        return ()


class SacctParser(AccountingParser):
    """Parses lines that have the columns `names`. A job is complete when the next one begins."""

    def __init__(
        self,
        names: Sequence[str],
        zone: tzinfo,
        threads: ThreadsPerCore,
        separator: str = "|",
        since: float = math.inf,
    ) -> None:
        """`since` is the time that sacct was given with `-S`, if that is known.

        Raises ValueError where a needed column is missing.
        """
        super().__init__()
        self.zone, self.threads, self.separator, self._since = zone, threads, separator, since
        self._without_raw_id = 0  # array tasks whose raw id is not in the file
        self._without_samples = 0  # jobs that the column TRESUsageInTot might have measured
        self._set_columns(names)
        self._times = _TimeParser(zone)
        self._open: tuple[EndedJob, _Columns, _Totals] | None = None
        self._label = ""  # of that job, as its steps' ids begin
        self._nodes = 0  # of that job
        self._steps = _StepUsage()
        # By job id: the end of its latest run, and the highest number of a step until then.
        self._earlier_runs: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def _set_columns(self, names: Sequence[str]) -> None:
        missing = [each for each in _NEEDED if set(each.lower().split()).isdisjoint(names)]
        if missing:
            wanted = "; ".join(" or ".join(each.split()) for each in missing)
            raise ValueError(f"these columns are missing: {wanted}")
        self._layout = Layout(names, self.separator, _Columns._fields)
        self._width, self._id = self._layout.width, self._layout.id
        self._pick = itemgetter(*(names.index(n) if n in names else -1 for n in _Columns._fields))
        self._pick_step = itemgetter(*(names.index(n) if n in names else -1 for n in _OF_A_STEP))

    def records(self, lines: Iterable[tuple[int, str]]) -> Iterable[tuple[int, str]]:
        return sacct_lines.records(lines, lambda: self._layout)

    def read(self, line: str) -> None:
        parts = line.strip().split(self.separator)
        try:
            if len(parts) != self._width:
                parts = self._layout.rejoined(parts, self._is_plausible)
            parts.append("")  # stands for every absent column
            label, dot, kind = parts[self._id].partition(".")
            if not dot:
                self.finish()
                self._begin(tuple.__new__(_Columns, self._pick(parts)), label)
            elif label == self._label:
                self._steps.add(self._times, kind.lower(), self._pick_step(parts))
                if self._steps.nodes < self._nodes > 1:
                    self._steps.add_nodes(kind.lower(), _Columns._make(self._pick(parts)))
        except ValueError:
            if is_header(line):  # files that were joined have several
                self._set_columns(names_of(line))
            elif any(map(str.strip, parts)) and not line.startswith("#"):
                # It may have been the step with the peak, unless it is the rest of a name.
                if len(parts) > 1 or "\0" in line or line[:1].isdecimal():
                    self._steps.complete = False
                raise

    def _is_plausible(self, parts: list[str]) -> bool:
        """Whether the fields that have a fixed form are in their columns."""
        row = _Columns._make(self._pick([*parts, ""]))
        try:
            self._times.read("", row.start)
            self._times.read("", row.end)
            _count("", row.elapsedraw)
            _duration("", row.totalcpu)
            if row.alloctres:
                _totals_of_tres(row.alloctres)
        except ValueError:
            return False
        return bool(row.start) and parts[self._id][:1].isdecimal()

    def _begin(self, row: _Columns, label: str) -> None:
        start, end = self._times.read("Start", row.start), self._times.read("End", row.end)
        if not label[:1].isdecimal():
            raise misread("JobID", label, "a job's id")
        waits, failed = _outcome(row.state)
        totals = _totals_of_tres(row.alloctres) if row.alloctres else _totals_of_columns(row)
        cpus, mem, nodes, gpus, model, _ = totals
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
        self._open, self._label, self._steps = (job, row, totals), label, _StepUsage()
        self._nodes = nodes or len(_hosts(row.nodelist))

    def _reconciled(
        self, row: _Columns, start: int, end: int, seconds: float
    ) -> tuple[int, int, float]:
        """Returns a start, an end and a run time that agree. An hour may have occurred twice."""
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
        warnings = []
        if self._without_raw_id:
            warnings.append(
                "without JobIDRaw, an array task that the daemon has recorded counts twice"
            )
        if self._without_samples:
            warnings.append(
                "a job is unmeasured if a step has a TotalCPU of zero: add the column "
                "TRESUsageInTot, and import again"
            )
        return "; ".join(warnings)

    def finish(self) -> None:
        if not self._open:
            return
        (job, row, totals), steps = self._open, self._steps
        self._open, self._label = None, ""
        # Work on a node without a step, as through ssh, is work that Slurm cannot see.
        unseen_nodes = 0 < steps.nodes < self._nodes
        cut = steps.highest >= 0 and self._lacks_first_steps(job, row.state)
        # A node that failed took its figures with it.
        if cut or unseen_nodes or (job.failed and "NODE_FAIL" in row.state.upper()):
            job.cpu_used = 0
        else:
            if (steps.lost or steps.batch_lost) and steps.lost_cpu_time(job.seconds):
                job.cpu_used = 0
                self._without_samples += "tresusageintot" not in self._layout.names
            elif steps.sampled:
                # The job's own TotalCPU is the sum of its steps'.
                job.cpu_used = max(job.cpu_used + steps.unbooked, steps.sampled)
            if job.cpu_used:  # `sacct -X` prints a CPU time of zero
                job.cpu_measured = job.seconds
            if job.seconds >= _SAMPLED and (peak := steps.peak()):
                job.mem_peak, job.mem_measured = peak, job.seconds
        if steps.any and not steps.batch and "+" not in job.label:
            job.interactive = 1
        if row.admincomment:
            jobstats.add_to(job, row.admincomment, self._nodes, totals.shares_gpu, unseen_nodes)
        if steps.out_of_memory or (job.failed and _ran_out_of_memory(row.state)):
            job.set_out_of_memory()
        self.jobs.append(job)

    def _lacks_first_steps(self, job: EndedJob, state: str) -> bool:
        """Whether steps may be missing before the run's first. It notes the run for the next.

        `sacct -S` leaves out the steps before that time, also from the job's own CPU time. But a
        first step above 0 is no proof of that, as a requeued job goes on with its steps' numbers.
        """
        steps = self._steps
        end, highest = self._earlier_runs.pop(job.id, (0, -1))
        # A resize begins a new record, but the steps that go on stay with the old one.
        if not state.upper().startswith("RESIZ"):
            self._earlier_runs[job.id] = job.end, steps.highest
            if len(self._earlier_runs) > _REMEMBERED_RUNS:
                self._earlier_runs.popitem(last=False)
        follows_on = end <= job.start and steps.lowest <= highest + 1
        asked_whole = job.start >= self._since and (steps.batch or "+" in job.label)
        return not (steps.lowest == 0 or follows_on or asked_whole)


@lru_cache(256)
def _outcome(state: str) -> tuple[bool, int]:
    """Whether a job in this state has yet to end, and whether it failed."""
    word = state.strip().upper()
    waits = word.startswith(("RUNNING", "PENDING", "SUSPENDED"))
    return waits, int(bool(word) and not word.startswith(("COMPLETED", "TIMEOUT")))


@lru_cache(256)
def _ran_out_of_memory(state: str) -> bool:
    return state.strip().upper().startswith(("OUT_OF_M", "OOM"))


@lru_cache(4096)
def _limit(minutes: str, text: str) -> float:
    return MINUTE * _count("TimelimitRaw", minutes) or _duration("Timelimit", text)


def _totals_of_columns(row: _Columns) -> _Totals:
    cpus = _count("AllocCPUS", row.alloccpus or row.ncpus or row.reqcpus)
    nodes = _count("NNodes", row.nnodes)
    each = {"c": cpus, "n": nodes or 1}.get(row.reqmem[-1:].lower(), 1)
    return _Totals(cpus, _size("ReqMem", row.reqmem) * each, nodes, 0, "")
