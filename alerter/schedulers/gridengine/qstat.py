"""The XML of Grid Engine's qstat: its lists of jobs, and the details that `-j` gives."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError, fromstring

from alerter.core.errors import Failure

Fields = dict[str, Element]
# qstat passes on any byte of a job's environment, and some releases write tags without a name.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|</?>")
_FIELD = re.compile(r"[A-Z]+_")


@dataclass
class Seat:
    """A job's row in a list: some of its slots, in one queue on one host."""

    row: Element
    queue: str
    host: str
    instance: Element | None  # the queue on that host, where the list goes by queues (-f)

    def resource(self, name: str) -> str:
        return text(self.instance, f"resource[@name='{name}']")


@dataclass
class Task:
    """A started job, or one task of an array."""

    id: str
    seats: list[Seat] = field(default_factory=list)

    @property
    def row(self) -> Element:
        return self.seats[0].row

    @property
    def suspended(self) -> bool:
        return any(set(text(seat.row, "state")) & set("sST") for seat in self.seats)


def parse(pieces: Iterable[bytes]) -> Element:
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


def text(parent: Element | Fields | None, name: str) -> str:
    found = parent.get(name) if isinstance(parent, dict) else _child(parent, name)
    # Son of Grid Engine has its own spelling of this one character.
    return "" if found is None else (found.text or "").strip().replace("%lt;", "<")


def _child(parent: Element | None, path: str) -> Element | None:
    return None if parent is None else parent.find(path)


def tasks(root: Element) -> list[Task]:
    """Those that run or are suspended, and neither on their way to a host nor being deleted."""
    found: dict[str, Task] = {}
    rows: list[tuple[Element, Element | None]] = [
        (row, queue) for queue in root.iter("Queue-List") for row in queue.iter("job_list")
    ]
    rows += ((row, None) for row in root.iterfind("queue_info/job_list"))
    for row, instance in rows:
        state = set(text(row, "state"))
        if state & set("rsST") and not state & set("dtqE"):
            name = ".".join(filter(None, (text(row, "JB_job_number"), text(row, "tasks"))))
            queue, _, host = (text(instance, "name") or text(row, "queue_name")).partition("@")
            found.setdefault(name, Task(name)).seats.append(Seat(row, queue, host, instance))
    return list(found.values())


def items(parent: Fields, name: str) -> Iterator[Fields]:
    """The entries of a list in `qstat -j`. Some releases wrap each, and others run them on."""
    entry: Fields = {}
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


def details(root: Element) -> dict[str, Fields]:
    """By job number."""
    jobs = items({child.tag: child for child in root}, "djob_info")
    return {text(job, "JB_job_number"): job for job in jobs}
