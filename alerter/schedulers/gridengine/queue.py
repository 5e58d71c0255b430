"""Grid Engine's waiting jobs, and the hosts that each of them could run on."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from alerter.config.jobs import JobsSection
from alerter.core import hostlist
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.queue import Queue, QueueBuilder
from alerter.process import BadExit, output
from alerter.schedulers.gridengine import qstat
from alerter.schedulers.gridengine.qstat import ChildrenByTag, items, text
from alerter.schedulers.source import MOST_GPUS

_DETAILS_AT_ONCE = 500  # each comes with the job's whole environment
_WAITING = ("qw", "Rq")  # a hold or a dependency adds "h", and an error "E"
_OUT_OF_USE = set("cCdDEosSu")  # of a queue's states. The alarms "a" and "A" only mean load
_TEXT, _HOST, _TIME, _FLAG = ("2", "6", "9"), "7", "3", "5"  # of CE_valtype
_PER_SLOT = "1"  # of CE_consumable
_TASKS = re.compile(r"([0-9]+)(?:-([0-9]+)(?::([0-9]+))?)?")
_AT_A_LIMIT = re.compile("exceeds limit|user limitations")
_BARRED = re.compile(
    r'(?:no permission for (?:cluster queue|queue|host)|cannot run in queue(?= .* PE )) "([^"]+)"'
)
_PATTERN_TOKEN = re.compile(r"[()&|!]|[^()&|!\s]+")
_LONGEST_PATTERN = 200  # tokens


class _Resource(NamedTuple):
    """One hard request of a job."""

    name: str
    kind: str
    value: str


class _Request(NamedTuple):
    """All that decides where a job could run."""

    queues: tuple[str, ...]
    resources: tuple[_Resource, ...]
    barred: frozenset[str]  # queues and hosts that the scheduler says it may not use


class _Candidate(NamedTuple):
    """A job that waits, if some host could run it."""

    number: int
    user: str
    request: _Request
    gpus: int
    tasks: int
    since: float


class _Instance(NamedTuple):
    """A queue on one host that can take jobs."""

    queue: str
    host: str
    resources: dict[str, str]


class GridEngineQueue:
    """The `QueueSource` for `source: gridengine`."""

    def __init__(self, section: JobsSection) -> None:
        self._timeout, self._gpu = section.timeout, section.gpu_resource

    def queue(self, now: float, running: Sequence[Job]) -> Queue:
        try:
            return self._read(now, running)
        except (ValueError, OverflowError) as error:
            raise Failure(f"Grid Engine: qstat's reply cannot be read: {error}") from None
        except Failure as failure:
            raise Failure(f"Grid Engine: {failure}") from None

    def _read(self, now: float, running: Sequence[Job]) -> Queue:
        if not (candidates := list(self._candidates(now, running))):
            return Queue()
        names = {each.name for job in candidates for each in job.request.resources}
        instances = self._instances(names | {self._gpu})
        hosts_in = cache(self._hosts_in)

        def is_host(pattern: str, host: str) -> bool:
            if pattern.startswith("@"):
                return host in hosts_in(pattern)
            return _matches(pattern.lower(), host.lower(), hostlist.short_name(host))

        def is_asked_for(pattern: str, instance: _Instance) -> bool:
            queue, _, host = pattern.partition("@")
            return _matches(queue or "*", instance.queue) and is_host(host or "*", instance.host)

        def offers(instance: _Instance, asked: _Resource) -> bool:
            if (value := instance.resources.get(asked.name)) is None:
                return asked.kind == _FLAG and not float(asked.value)
            return is_host(asked.value, value) if asked.kind == _HOST else _fits(asked, value)

        @cache
        def hosts_for(request: _Request) -> frozenset[str]:
            return frozenset(
                it.host
                for it in instances
                if request.barred.isdisjoint((it.queue, it.host, f"{it.queue}@{it.host}"))
                and any(is_asked_for(each, it) for each in request.queues or ["*"])
                and all(offers(it, each) for each in request.resources)
            )

        builder = QueueBuilder()
        for job in candidates:
            hosts = hosts_for(job.request)
            builder.add(job.user, hosts, job.gpus, "", job.tasks, job.since, job.number)
        # A host's queues share its GPUs, so each of them shows the same ones.
        free: Counter[str] = Counter()
        for each in instances:
            count = int(min(float(each.resources.get(self._gpu) or 0), MOST_GPUS))
            free[each.host] = max(free[each.host], count)
        return builder.queue({host: [""] * count for host, count in free.items() if count})

    def _ask(self, *options: str) -> Element:
        return qstat.parse(output(["qstat", "-xml", *options], self._timeout, env={"TZ": "UTC"}))

    def _candidates(self, now: float, running: Sequence[Job]) -> Iterator[_Candidate]:
        rows: dict[str, list[Element]] = defaultdict(list)
        for row in self._ask("-u", "*", "-s", "p", "-r").iter("job_list"):
            if text(row, "state") in _WAITING:
                rows[text(row, "JB_job_number")].append(row)
        numbers, started = list(rows), Counter(job.array for job in running)
        # Only the details show a start time, an array's limit or a reservation.
        for first in range(0, len(numbers), _DETAILS_AT_ONCE):
            root = self._ask("-j", ",".join(numbers[first : first + _DETAILS_AT_ONCE]))
            messages = _messages(root)
            for number, job in qstat.details_in(root).items():
                said = "\n".join(messages[number])
                held_back = _time(job, "JB_execution_time") > now or _AT_A_LIMIT.search(said)
                if number in rows and not held_back and not int(text(job, "JB_ar") or 0):
                    yield self._candidate(rows[number], job, said, started[number])

    def _candidate(
        self, rows: list[Element], job: ChildrenByTag, said: str, started: int
    ) -> _Candidate:
        tasks = sum(_task_count(text(row, "tasks")) for row in rows)
        if throttle := int(text(job, "JB_ja_task_concurrency") or 0):
            tasks = min(tasks, throttle - started)
        resources, gpus = [], 0.0
        for each in items(job, "JB_hard_resource_list"):
            name, kind, amount = (text(each, f"CE_{it}") for it in ("name", "valtype", "doubleval"))
            if name == self._gpu:
                per_slot = text(each, "CE_consumable") == _PER_SLOT
                gpus = float(amount) * (int(text(rows[0], "slots") or 1) if per_slot else 1)
            if kind in (*_TEXT, _HOST):
                resources.append(_Resource(name, kind, text(each, "CE_stringval")))
            elif kind in (_TIME, _FLAG) and text(each, "CE_consumable") in ("", "0", "false"):
                resources.append(_Resource(name, kind, amount))
            elif float(amount or 0):  # a host may have more of it once a job has ended
                resources.append(_Resource(name, "", ""))
        queues = tuple((each.text or "").strip() for each in rows[0].iter("hard_req_queue"))
        return _Candidate(
            int(text(job, "JB_job_number")),
            text(job, "JB_owner"),
            _Request(queues, tuple(resources), frozenset(_BARRED.findall(said))),
            round(gpus),
            tasks,
            max(_time(job, "JB_submission_time"), _time(job, "JB_execution_time")),
        )

    def _instances(self, resources: set[str]) -> list[_Instance]:
        found = []
        root = self._ask("-f", "-s", "r", "-F", ",".join(sorted(resources)))
        for each in root.iter("Queue-List"):
            if _OUT_OF_USE.isdisjoint(text(each, "state")) and text(each, "slots_total") != "0":
                queue, _, host = text(each, "name").partition("@")
                values = {
                    it.get("name", ""): (it.text or "").strip() for it in each.iter("resource")
                }
                found.append(_Instance(queue, host, values))
        return found

    def _hosts_in(self, group: str) -> set[str]:
        """A group that qconf cannot resolve, such as one with a wildcard, has no hosts."""
        try:
            pieces = output(["qconf", "-shgrp_resolved", group], self._timeout)
            return set(b"".join(pieces).decode(errors="replace").split())
        except BadExit:
            return set()


def _messages(root: Element) -> dict[str, list[str]]:
    """By job: why the scheduler has not started it. They are kept only with schedd_job_info."""
    found = defaultdict(list)
    for message in root.iterfind(".//SME_message_list/*"):
        for number in message.iterfind("MES_job_number_list/*/*"):
            found[(number.text or "").strip()].append(text(message, "MES_message"))
    return found


def _time(job: ChildrenByTag, name: str) -> int:
    return int(text(job, name)[:10] or 0)  # seconds, milliseconds or microseconds, by release


def _task_count(ranges: str) -> int:
    found = _TASKS.findall(ranges)
    return sum(len(range(int(a), int(b or a) + 1, int(step or 1))) for a, b, step in found) or 1


def _fits(asked: _Resource, value: str) -> bool:
    if asked.kind == _TIME:
        return float(asked.value) <= _seconds(value)
    if asked.kind == _FLAG:
        return bool(float(asked.value)) == (value.lower().rstrip("0.") in ("true", "1"))
    return asked.kind not in _TEXT or _matches(asked.value.lower(), value.lower())


def _seconds(limit: str) -> float:
    """Reads 7:00:00:00, 00:10:00 or infinity."""
    parts = zip(limit.split(":")[::-1], (1, 60, 3600, 86400), strict=False)
    return sum(float(part or 0) * size for part, size in parts) if limit else math.inf


def _matches(expression: str, *names: str) -> bool:
    """Whether a thing with these names fits an expression like `gpu*&!(gpu01|gpu02)`."""
    tokens = ["", *reversed(_PATTERN_TOKEN.findall(expression))]

    def one() -> bool:
        if (token := tokens.pop()) == "!":
            return not one()
        if token == "(":
            return either(")")
        if token in ("", ")", "&", "|"):
            raise ValueError(token)
        return any(fnmatchcase(name, token) for name in names)

    def either(end: str) -> bool:
        choices = [one()]
        while (token := tokens.pop()) != end:
            if token not in ("&", "|"):
                raise ValueError(token)
            choices.append(one() & choices.pop() if token == "&" else one())
        return any(choices)

    try:
        return len(tokens) <= _LONGEST_PATTERN and either("")
    except ValueError:
        return False
