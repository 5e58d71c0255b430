"""Reads jobs from qstat's XML: from its lists, and from the details that `-j` gives."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Gpu, Job, Node
from alerter.schedulers.source import MOST_GPUS

ChildrenByTag = dict[str, Element]
# qstat passes on any byte of a job's environment, and some releases write tags without a name.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|</?>")
_FIELD = re.compile(r"[A-Z]+_")
log = logging.getLogger(__name__)
NO_HOST = "?"
_INTERACTIVE, _ARRAY = 0b11110, 128  # bits of JB_type: qsh, qlogin and both kinds of qrsh
_RUNNING, _SUSPENDED = 128, 256
_PER_SLOT, _PER_HOST = "1", "3"  # of CE_consumable


@dataclass
class JobRow:
    """One of a job's rows in a list: the slots that it has in one queue on one host."""

    element: Element
    queue: str
    host: str
    instance: Element | None  # the queue on that host, where the list goes by queues (-f)

    def resource(self, name: str) -> str:
        """Returns the value that `-F` gives for a resource of this queue on this host, or ""."""
        return text(self.instance, f"resource[@name='{name}']")


@dataclass
class Task:
    """A started job, or one task of an array."""

    id: str
    rows: list[JobRow] = field(default_factory=list)

    @property
    def element(self) -> Element:
        """The XML of its first row, which has what all its rows share."""
        return self.rows[0].element

    @property
    def suspended(self) -> bool:
        """Whether any of its rows is suspended."""
        return any(set(text(row.element, "state")) & set("sST") for row in self.rows)


def parse(pieces: Iterable[bytes]) -> Element:
    """Parses qstat's output. Raises Failure unless it is a whole list of jobs or of details."""
    document = _NOT_XML.sub("", b"".join(pieces).decode("utf-8-sig", errors="replace")).lstrip()
    if "<!DOCTYPE" in document:  # where entities would be declared
        raise Failure("this is not qstat's XML, which has no DOCTYPE")
    try:
        root = fromstring(document)
    except ParseError as error:
        raise Failure(f"the reply is not qstat's XML, or is cut short: {error}") from None
    if root.tag not in ("job_info", "detailed_job_info", "unknown_jobs"):
        said = " ".join("".join(root.itertext()).split())[:200]
        raise Failure(f"the reply is no list of jobs, but <{root.tag}>: {said}")
    return root


def text(parent: Element | ChildrenByTag | None, name: str) -> str:
    """Returns the text of the child with that name, or "" if there is none."""
    found = parent.get(name) if isinstance(parent, dict) else _child(parent, name)
    # Son of Grid Engine has its own spelling of this one character.
    return "" if found is None else (found.text or "").strip().replace("%lt;", "<")


def _child(parent: Element | None, path: str) -> Element | None:
    return None if parent is None else parent.find(path)


def tasks_in(root: Element) -> list[Task]:
    """Returns the tasks that run or are suspended, without those in transfer or being deleted."""
    found: dict[str, Task] = {}
    listed: list[tuple[Element, Element | None]] = [
        (element, queue) for queue in root.iter("Queue-List") for element in queue.iter("job_list")
    ]
    listed += ((element, None) for element in root.iterfind("queue_info/job_list"))
    for element, instance in listed:
        state = set(text(element, "state"))
        if state & set("rsST") and not state & set("dtqE"):
            name = ".".join(filter(None, (text(element, "JB_job_number"), text(element, "tasks"))))
            queue, _, host = (text(instance, "name") or text(element, "queue_name")).partition("@")
            found.setdefault(name, Task(name)).rows.append(JobRow(element, queue, host, instance))
    return list(found.values())


def items(parent: ChildrenByTag, name: str) -> Iterator[ChildrenByTag]:
    """Yields the entries of a list in `qstat -j`. Only some releases wrap each in an element."""
    entry: ChildrenByTag = {}
    for child in parent.get(name, ()):
        if not _FIELD.match(child.tag):
            yield {each.tag: each for each in child}
            continue
        if child.tag in entry:
            yield entry
            entry = {}
        entry[child.tag] = child
    if entry:
        yield entry


def details_in(root: Element) -> dict[str, ChildrenByTag]:
    """Returns what `qstat -j` says of each job, by job number."""
    jobs = items({child.tag: child for child in root}, "djob_info")
    return {text(job, "JB_job_number"): job for job in jobs}


class QstatReader:
    """Turns qstat's XML into jobs. It remembers the last listing, and what it has warned of."""

    def __init__(self, section: JobsSection, zone: tzinfo | None) -> None:
        """`zone` is the one that qstat ran in. None is this host's."""
        self.section, self.zone = section, zone
        self._known: dict[Job, Job] = {}
        self._warned: set[str] = set()

    def read(
        self, root: Element, details: Mapping[str, ChildrenByTag], listed_at: float
    ) -> list[Job]:
        """Returns the started jobs. One whose start is not stated gets the time `listed_at`."""
        try:
            jobs = [self._listed(task, details, listed_at) for task in tasks_in(root)]
            for job in details_in(root).values():
                jobs += self._detailed(job, listed_at)
        except (ValueError, OverflowError) as error:
            raise Failure(f"a job in qstat's reply cannot be read: {error}") from None
        # An unchanged job stays the same object, which spares the roster all work on it.
        self._known = {job: self._known.get(job, job) for job in jobs}
        return list(self._known.values())

    def _listed(self, task: Task, details: Mapping[str, ChildrenByTag], listed_at: float) -> Job:
        element, first = task.element, task.rows[0]
        number = text(element, "JB_job_number")
        detail = details.get(number, {})
        slots: Counter[str] = Counter()
        for row in _rows_with_slots(task):
            slots[row.host or NO_HOST] += int(text(row.element, "slots"))
        if first.instance is None and not text(element, "master") and slots.total() > 1:
            self._warn("names only the first host of a parallel job")
        sizes = {row.host: int(float(row.resource("num_proc") or 0)) for row in task.rows}
        asked = {it.get("name", ""): (it.text or "").strip() for it in element.iter("hard_request")}
        limits = [asked.get("h_rt", ""), *(row.resource("h_rt") for row in task.rows)]
        return Job(
            **_identity(number, text(element, "tasks")),
            **_limit(limits),
            **_from_details(detail),
            user=text(element, "JB_owner"),
            name=text(element, "full_job_name") or text(element, "JB_name"),
            start=self._start(text(element, "JAT_start_time"), listed_at),
            nodes=self._nodes(slots, sizes, asked, detail),
            account=text(element, "JB_project") or _account(detail),
            partition=first.queue,
            suspended=task.suspended,
        )

    def _detailed(self, job: ChildrenByTag, listed_at: float) -> Iterator[Job]:
        array = int(text(job, "JB_type") or 0) & _ARRAY or text(job, "JB_is_array") == "true"
        requests = items(job, "JB_hard_resource_list")
        asked = {text(each, "CE_name"): text(each, "CE_doubleval") for each in requests}
        least = next((text(each, "RN_min") for each in items(job, "JB_pe_range")), "1")
        for task in items(job, "JB_ja_tasks"):
            if not int(text(task, "JAT_status")) & _RUNNING:
                continue
            granted = list(items(task, "JAT_granted_destin_identifier_list"))
            slots: Counter[str] = Counter()
            for each in granted:
                slots[text(each, "JG_qhostname")] += int(text(each, "JG_slots"))
            if not granted:
                self._warn("names no host")
            yield Job(
                **_identity(
                    text(job, "JB_job_number"), text(task, "JAT_task_number") if array else ""
                ),
                **_limit([asked.get("h_rt", "")]),
                **_from_details(job),
                user=text(job, "JB_owner"),
                name=text(job, "JB_job_name"),
                start=self._start(text(task, "JAT_start_time"), listed_at),
                nodes=self._nodes(slots or {NO_HOST: int(least)}, {}, asked, job),
                account=_account(job),
                partition=text(granted[0], "JG_qname").partition("@")[0] if granted else "",
                suspended=bool(int(text(task, "JAT_state") or 0) & _SUSPENDED),
            )

    def _nodes(
        self,
        slots: Mapping[str, int],
        sizes: dict[str, int],
        asked: dict[str, str],
        job: ChildrenByTag,
    ) -> tuple[Node, ...]:
        section, name = self.section, self.section.gpu_resource
        requests = (it for it in items(job, "JB_hard_resource_list") if text(it, "CE_name") == name)
        request = next(requests, {})
        # A list has the amount as the user typed it, which may be 0x1 or 1K.
        amount = text(request, "CE_doubleval") or asked.get(name, "")
        each = float(amount) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", amount) else 0
        kind = text(request, "CE_consumable") or _PER_SLOT
        nodes: list[Node] = []
        for host, count in slots.items():
            times = count if kind == _PER_SLOT else int(kind == _PER_HOST or not nodes)
            gpus = (Gpu(),) * min(round(each * times), MOST_GPUS)
            size = section.cpus_per_node or sizes.get(host, 0)
            nodes.append(Node(host, count, count / section.threads_per_core, 0, gpus, size))
        return tuple(nodes)

    def _start(self, stated: str, listed_at: float) -> int:
        if not stated:
            self._warn("gives no start times")
            return int(listed_at)
        if stated.isdigit():
            return int(stated[:10])  # seconds, milliseconds or microseconds, by release
        # Of an hour that the clocks go through twice, the later is the careful choice.
        found = datetime.fromisoformat(stated)
        return int(found.replace(tzinfo=found.tzinfo or self.zone, fold=1).timestamp())

    def _warn(self, lack: str) -> None:
        if lack not in self._warned:
            self._warned.add(lack)
            log.warning("this listing %s: save that of qstat -xml -u '*' -f -r", lack)


def _rows_with_slots(task: Task) -> list[JobRow]:
    """Leaves out the row that `-g t` has for the job's script in some set-ups."""
    slaves = [row for row in task.rows if text(row.element, "master") == "SLAVE"]
    if not slaves:
        return task.rows
    if not (granted := text(task.element, "granted_pe")):
        raise ValueError("with -g t, only -r tells a parallel job's slots")
    return slaves if len(task.rows) > int(granted) else task.rows


def _identity(number: str, task: str) -> dict[str, Any]:
    name = f"{int(number)}.{int(task)}" if task else str(int(number))
    return {"id": name, "label": name, "array": number if task else "", "scheduler": "gridengine"}


def _limit(stated: list[str]) -> dict[str, Any]:
    """Returns the lowest of the limits, each like 600, 7:00:00:00 or infinity, for `Job`."""
    limits = [
        sum(
            float(part or 0) * size
            for part, size in zip(each.split(":")[::-1], (1, 60, 3600, 86400), strict=False)
        )
        for each in filter(None, stated)
    ]
    if limits and (least := min(limits)) < 1e12:
        return {"time_limit": least}
    return {"unlimited": bool(limits)}


def _account(job: ChildrenByTag) -> str:
    return text(job, "JB_project") or text(job, "JB_account")


def _from_details(job: ChildrenByTag) -> dict[str, Any]:
    """Returns what only `qstat -j` tells, for `Job`. The job's context serves as its comment."""
    context = (f"{text(v, 'VA_variable')}={text(v, 'VA_value')}" for v in items(job, "JB_context"))
    return {
        "group": text(job, "JB_group"),
        "comment": ",".join(context),
        "reservation": text(job, "JB_ar").lstrip("0"),
        "interactive": bool(int(text(job, "JB_type") or 0) & _INTERACTIVE),
    }
