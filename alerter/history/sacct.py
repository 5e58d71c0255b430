"""The lines of `sacct -P`: each job's, followed by those of its steps."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from operator import itemgetter

from alerter.core.summary import Summary
from alerter.core.units import HOUR, MINUTE
from alerter.history import jobstats
from alerter.history.reader import Reader, misread
from alerter.history.sacctfields import Allocation, Row, allocation, count, duration, moment, size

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
_FINISHED = ("COMPLETED", "TIMEOUT")
_ID = re.compile(r"[0-9]{1,12}(?:[_+][0-9]{1,12})?")
_USED_CPU = re.compile(r"(?:^|,)cpu=([^,]*)")
_SAMPLED = MINUTE  # Slurm looks at memory every 30 s by default, and so misses a short job's


def names_of(header: str) -> list[str]:
    """A header line, or what was given to `sacct --format`."""
    words = header.split("|") if "|" in header else re.split(r"[\s,]+", header.strip())
    return [word.strip().partition("%")[0].lower() for word in words]


def is_header(line: str) -> bool:
    return "|" in line and not {"jobid", "jobidraw"}.isdisjoint(names_of(line))


class SacctReader(Reader):
    def __init__(self, names: Sequence[str], zone: tzinfo, threads: int, mark: str = "|") -> None:
        """Raises ValueError where a needed column is missing."""
        super().__init__()
        self.zone, self.threads, self.mark = zone, threads, mark
        self.labelled = 0  # array tasks whose raw id is not in the file
        self._arrange(names)
        self._open: tuple[Summary, Row, int] | None = None  # with the number of its nodes
        self._steps: list[Row] = []

    def _arrange(self, names: Sequence[str]) -> None:
        missing = [each for each in _NEEDED if set(each.lower().split()).isdisjoint(names)]
        if missing:
            wanted = "; ".join(" or ".join(each.split()) for each in missing)
            raise ValueError(f"these columns are missing: {wanted}")
        self._width = len(names)
        self._pick = itemgetter(*(names.index(n) if n in names else -1 for n in Row._fields))
        # A separator inside free text can be undone while no column of ours lies between two such.
        free = [position for position, name in enumerate(names) if name in _FREE_TEXT]
        between = set(names[free[0] : free[-1]] if free else ()) - _FREE_TEXT
        self._loose = None
        if free and between.isdisjoint(Row._fields):
            self._loose = names.index("jobname") if "jobname" in names else free[0]

    def read(self, line: str) -> None:
        parts = line.strip().split(self.mark)
        try:
            self._read(parts)
        except ValueError:
            if is_header(line):  # files that were joined have several
                self._arrange(names_of(line))
            elif any(map(str.strip, parts)) and not line.startswith("#"):
                self._steps.append(_BLANK)
                raise

    def _read(self, parts: list[str]) -> None:
        if surplus := len(parts) - self._width:
            if surplus < 0 or (at := self._loose) is None:
                raise ValueError(f"it has {len(parts)} fields, and there are {self._width} columns")
            parts[at : at + surplus + 1] = [self.mark.join(parts[at : at + surplus + 1])]
        parts.append("")  # stands for every absent column
        row = Row._make(self._pick(parts))
        label, dot, _ = (row.jobid or row.jobidraw).partition(".")
        if not dot:
            self.finish()
            self._begin(row, label)
        elif self._open and label == (self._open[0].label or self._open[0].id):
            size("MaxRSS", row.maxrss), count("NTasks", row.ntasks)
            self._steps.append(row)

    def _begin(self, row: Row, label: str) -> None:
        start, end = moment("Start", row.start, self.zone), moment("End", row.end, self.zone)
        waits = row.state.upper().startswith(("RUNNING", "PENDING", "SUSPENDED"))
        if not label[:1].isdecimal():
            raise misread("JobID", label, "a job's id")
        if waits or not start or (row.end and not end) or not (held := _held(row)).cpus:
            self.unfinished += 1
            return
        if not _ID.fullmatch(job_id := row.jobidraw or label):
            raise misread("JobID", job_id, "a job's id")
        paused = duration("Suspended", row.suspended)
        seconds = count("ElapsedRaw", row.elapsedraw) or duration("Elapsed", row.elapsed)
        if end and seconds and abs(abs(end - start - seconds - paused) - HOUR) < 2:
            late = int(end - start > seconds + paused)  # which one lies in the repeated hour
            start = moment("Start", row.start, self.zone, late)
            end = moment("End", row.end, self.zone, 1 - late)
        end = end or int(start + seconds + paused)
        if end < start or seconds > end - start + HOUR or not row.user:
            raise ValueError("it has no user" if not row.user else "it ran past its own end")
        self.labelled += not job_id.isdecimal()
        limit = MINUTE * count("TimelimitRaw", row.timelimitraw)
        job = Summary(
            job_id, start, end, row.user, row.account, row.partition,
            seconds or max(end - start - paused, 0), held.cpus, held.cpus / self.threads,
            held.mem, held.gpus,
            cpu_used=duration("TotalCPU", row.totalcpu)
            or duration("UserCPU", row.usercpu) + duration("SystemCPU", row.systemcpu),
            time_limit=limit or duration("Timelimit", row.timelimit),
            label="" if label == job_id else label,
            name=row.jobname, group=row.group, qos=row.qos, reservation=row.reservation,
            hosts=row.nodelist, gpu_model=held.gpu_model,
            failed=int(not row.state.upper().startswith(_FINISHED)) if row.state else 0,
        )  # fmt: skip
        self._open = job, row, held.nodes

    def finish(self) -> None:
        opened, steps, self._open, self._steps = self._open, self._steps, None, []
        if not opened:
            return
        job, row, nodes = opened
        # A node that failed took its figures with it, and `sacct -X` prints a CPU time of zero.
        if row.state.upper().startswith("NODE_FAIL"):
            job.cpu_used = 0
        else:
            job.cpu_used = max(job.cpu_used, _sampled_cpu(steps))
            job.mem_peak = self._peak(steps) if job.seconds >= _SAMPLED else 0
        job.cpu_measured = job.seconds if job.cpu_used else 0
        job.mem_measured = job.seconds if job.mem_peak else 0
        kinds = {_kind(step) for step in steps}
        job.interactive = int(
            bool(kinds) and kinds.isdisjoint(("batch", "")) and "+" not in job.label
        )
        if row.admincomment:
            jobstats.add_to(job, row.admincomment, nodes)
        self.jobs.append(job)

    def _peak(self, steps: list[Row]) -> float:
        """The most that the job can have needed at once. MaxRSS is of a step's largest task."""
        always, changes = 0.0, []
        for step in steps:
            largest, tasks = size("MaxRSS", step.maxrss), count("NTasks", step.ntasks)
            if _kind(step) in ("batch", "extern", "interactive"):
                always += largest * (tasks or 1)
            elif not tasks:
                return 0
            else:
                try:
                    start, end = (moment("", each, self.zone) for each in (step.start, step.end))
                except ValueError:
                    start = end = 0
                changes.append((start, largest * tasks))
                changes += [(max(end, start + 1), -largest * tasks)] if end else []
        level = highest = 0.0
        for _, change in sorted(changes):
            highest = max(highest, level := level + change)
        return always + highest


# Stands for a line that could not be read, which may have been the step with the peak.
_BLANK = Row._make([""] * len(Row._fields))


def _kind(step: Row) -> str:
    return str((step.jobid or step.jobidraw).partition(".")[2].lower())


def _held(row: Row) -> Allocation:
    if row.alloctres:
        return allocation(row.alloctres)
    cpus = count("AllocCPUS", row.alloccpus or row.ncpus or row.reqcpus)
    nodes = count("NNodes", row.nnodes)
    each = {"c": cpus, "n": nodes or 1}.get(row.reqmem[-1:].lower(), 1)
    return Allocation(cpus, size("ReqMem", row.reqmem) * each, nodes, 0, "")


def _sampled_cpu(steps: list[Row]) -> float:
    """TotalCPU can lack the processes of a step that was killed. Slurm's samples have them."""
    found = (_USED_CPU.search(step.tresusageintot) for step in steps if step.tresusageintot)
    try:
        return sum(duration("", each[1]) for each in found if each)
    except ValueError:
        return 0
