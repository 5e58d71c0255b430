"""Grid Engine's accounting file: colon-separated lines, or the JSON lines of version 9."""

import re
from functools import lru_cache, partial

import msgspec
from msgspec import Struct, field

from alerter.config.site import Config
from alerter.core.ended_job import EndedJob
from alerter.core.units import MINUTE
from alerter.schedulers.accounting import (
    EARLIEST,
    LATEST,
    LONGEST_LINE,
    TOO_LONG,
    AccountingParser,
    misread,
)
from alerter.state.history import Subtask

FIELDS = 43  # up to maxvmem. Most versions write 45, and Univa's more
_NUMBERS = {
    5: "job_number",
    9: "start_time",
    10: "end_time",
    34: "slots",
    35: "task_number",
    36: "cpu",
    42: "maxvmem",
}
_MEMORY = ("h_vmem", "h_rss", "m_mem_free", "mem_free", "s_vmem", "virtual_free")
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]*)?)([kmgt]?)", re.IGNORECASE)
_OVER_A_LIMIT = "37"  # in `failed`: the job was killed for its h_rt, h_cpu or h_vmem
_DECIMAL = re.compile(r"[0-9]+\.[0-9]+")


class _Usage(Struct):
    cpu: float = 0
    maxvmem: float = 0
    maxrss: float = 0


class _Usages(_Usage):
    eusage: _Usage | None = None


class _JsonLine(Struct):
    job_number: int
    owner: str
    start_time: int
    end_time: int
    slots: int
    task_number: int = 0
    failed: int = 0
    exit_status: int = 0
    qname: str = ""
    hostname: str = ""
    group: str = ""
    job_name: str = ""
    account: str | None = None
    project: str | None = None
    category: str | None = None
    pe_taskid: str | None = None
    usage: _Usages = field(default_factory=_Usages)


_decode = msgspec.json.Decoder(_JsonLine).decode


class GridEngineParser(AccountingParser):
    """Parses both forms of the file, line by line."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._threads = config.jobs.threads_per_core
        per_job = {name.lower() for name in config.history.per_job}
        self._request = lru_cache(4096)(partial(_request, config.jobs.gpu_resource, per_job))

    def read(self, line: str) -> None:
        if len(line) > LONGEST_LINE:
            raise ValueError(TOO_LONG)
        if (line := line.strip())[:1] == "{":
            return self._json(line)
        if len(line) < 2 or line[0] == "#":
            return None
        parts = line.split(":")
        if len(parts) != 45 or not parts[34].isdecimal():
            parts = _rejoined(parts)
        try:
            number, task, slots = int(parts[5]), int(parts[35]), int(parts[34])
            start, end, cpu, peak = (
                int(parts[9]),
                int(parts[10]),
                float(parts[36]),
                float(parts[42]),
            )
        except ValueError:
            raise _bad_number(parts) from None
        return self._add(
            number, task, start, end, slots, cpu, peak,
            parts[3], parts[31], parts[6], parts[0], parts[4], parts[2], parts[1], parts[39],
            parts[41], parts[11] != "0" or parts[12] != "0",
            parts[11] == _OVER_A_LIMIT,
        )  # fmt: skip

    def _json(self, line: str) -> None:
        try:
            it = _decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"this is no accounting record: {error}") from None
        usage = it.usage.eusage or it.usage
        self._add(
            it.job_number, it.task_number, it.start_time, it.end_time, it.slots, usage.cpu,
            usage.maxvmem or usage.maxrss, it.owner, it.project or "NONE", it.account or "",
            it.qname, it.job_name, it.group, it.hostname, it.category or "", it.pe_taskid or "NONE",
            bool(it.failed or it.exit_status), str(it.failed) == _OVER_A_LIMIT,
        )  # fmt: skip

    def _add(
        self, number: int, task: int, start: int, end: int, slots: int, cpu: float, peak: float,
        owner: str, project: str, account: str, queue: str, name: str, group: str, host: str,
        category: str, subtask: str, failed: bool, over_a_limit: bool,
    ) -> None:  # fmt: skip
        if not start or not end:  # an attempt that failed before the job's start
            self.unfinished += 1
            return
        if start > LATEST:
            unit = 1000 if start < 1000 * LATEST else 1_000_000
            start, end = start // unit, end // unit
        if not EARLIEST < start <= end < LATEST:
            raise ValueError("start_time and end_time are not the epoch times of a run")
        if not (0 < slots < 10**8 and owner):
            raise ValueError("its owner or its number of slots is impossible")
        # A counter that went wrong leaves the job unmeasured, but the job still held its slots.
        if not 0 <= cpu < 1e20:
            cpu = 0
        if not 0 <= peak < 1e20:
            peak = 0
        job_id = f"{number}.{task}" if task > 0 else str(number)
        if subtask != "NONE" and subtask.upper() not in ("NONE", ""):
            self.subtasks.append(Subtask(job_id, start, subtask, cpu, peak))
            return
        gpus, mem, limit = self._request(category, slots)
        seconds = end - start
        self.jobs.append(
            EndedJob(
                job_id, start, end, owner, account if project == "NONE" else project, queue,
                seconds, slots, slots / self._threads, mem, gpus,
                cpu, seconds if cpu else 0, peak, seconds if peak else 0,
                time_limit=limit, name=name, group=group, hosts=host, failed=int(failed),
            )
        )  # fmt: skip
        if over_a_limit and not 0 < limit <= seconds + MINUTE:
            self.jobs[-1].set_out_of_memory()


def _rejoined(parts: list[str]) -> list[str]:
    """Rejoins the fields that hold colons: the job's name, its account and its category."""
    if len(parts) < FIELDS:
        raise ValueError(f"it has {len(parts)} fields, and a record has at least {FIELDS}")
    parts = _with_whole_name(parts)
    # A category like `-binding linear:2` ends before `iow`.
    for iow in range(40, len(parts) - 2):
        if _DECIMAL.fullmatch(parts[iow]):
            return [*parts[:39], ":".join(parts[39:iow]), *parts[iow:]]
    return parts


def _with_whole_name(parts: list[str]) -> list[str]:
    """Rejoins a name or an account that holds colons, which moves all later fields.

    How far they moved shows where a parallel environment's name is followed by two numbers.
    """
    for shift in range(len(parts) - FIELDS + 1):
        environment, slots, task = parts[33 + shift : 36 + shift]
        if slots.isdecimal() and task.isdecimal() and not environment[:1].isdecimal():
            # The job's number is the last number between the name and the account.
            for number in range(5 + shift, 4, -1) if shift else ():
                if parts[number].isdecimal():
                    name, account = parts[4:number], parts[number + 1 : 7 + shift]
                    middle = ":".join(name), parts[number], ":".join(account)
                    return [*parts[:4], *middle, *parts[7 + shift :]]
            break
    return parts


def _bad_number(parts: list[str]) -> ValueError:
    for position, name in _NUMBERS.items():
        try:
            (float if name in ("cpu", "maxvmem") else int)(parts[position])
        except ValueError:
            return misread(f"field {position + 1}, {name},", parts[position], "a number")
    raise AssertionError


def _request(gpu: str, per_job: set[str], category: str, slots: int) -> tuple[int, float, float]:
    """Returns the GPUs, bytes and time limit in a category like `-l gpu=1,h_rt=600 -pe smp 2`."""
    asked: dict[str, str] = {}
    for requests in re.findall(r"(?:^| )-l (\S+)", category.partition("-soft")[0]):
        asked |= {
            name.lower(): value
            for name, _, value in (w.partition("=") for w in requests.split(","))
        }

    def held(name: str) -> float:
        return _amount(asked.get(name, "")) * (1 if name in per_job else slots)

    gpus, mem = min(round(held(gpu.lower())), 1024 * slots), max(map(held, _MEMORY))
    limit = 0.0
    for part in (asked.get("h_rt") or asked.get("s_rt", "")).split(":")[:3]:
        limit = 60 * limit + _amount(part)
    return gpus, mem, limit


def _amount(text: str) -> float:
    """Parses an amount like `2G`. `G` is 1024³, `g` is 1000³, and INFINITY gives 0."""
    if not (found := _SIZE.fullmatch(text)):
        return 0
    power: int = (1024 if found[2].isupper() else 1000) ** " kmgt".index(found[2].lower() or " ")
    return float(found[1]) * power


def is_record(line: str) -> bool:
    """Whether the line looks like a record of Grid Engine's accounting, in either form."""
    if "\0" in line:
        return False
    if line.startswith("{"):
        return '"job_number"' in line
    return line.partition("|")[0].count(":") >= 10 and line.count(":") >= FIELDS - 1
