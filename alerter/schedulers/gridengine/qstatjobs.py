"""Jobs from qstat's XML."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from typing import Any
from xml.etree.ElementTree import Element

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Gpu, Job, Node
from alerter.schedulers.gridengine import qstat
from alerter.schedulers.gridengine.qstat import Fields, Seat, Task, items, text
from alerter.schedulers.slurm.gres import MOST_GPUS

log = logging.getLogger(__name__)
NO_HOST = "?"
_INTERACTIVE, _ARRAY = 0b11110, 128  # bits of JB_type: qsh, qlogin and both kinds of qrsh
_RUNNING, _SUSPENDED = 128, 256
_PER_SLOT, _PER_HOST = "1", "3"  # of CE_consumable


class Reader:
    def __init__(self, section: JobsSection, zone: tzinfo | None) -> None:
        """`zone` is the one that qstat ran in. None is this host's."""
        self.section, self.zone = section, zone
        self._known: dict[Job, Job] = {}
        self._warned: set[str] = set()

    def read(self, root: Element, details: Mapping[str, Fields], taken: float) -> list[Job]:
        """A job whose start is not stated counts as started when the listing was `taken`."""
        try:
            jobs = [self._listed(task, details, taken) for task in qstat.tasks(root)]
            for job in qstat.details(root).values():
                jobs += self._detailed(job, taken)
        except (ValueError, OverflowError) as error:
            raise Failure(f"a job in qstat's reply cannot be read: {error}") from None
        # An unchanged job stays the same object, which spares the roster all work on it.
        self._known = {job: self._known.get(job, job) for job in jobs}
        return list(self._known.values())

    def _listed(self, task: Task, details: Mapping[str, Fields], taken: float) -> Job:
        row, first = task.row, task.seats[0]
        number = text(row, "JB_job_number")
        detail = details.get(number, {})
        slots: Counter[str] = Counter()
        for seat in _held(task):
            slots[seat.host or NO_HOST] += int(text(seat.row, "slots"))
        if first.instance is None and not text(row, "master") and slots.total() > 1:
            self._warn("names only the first host of a parallel job")
        sizes = {seat.host: int(float(seat.resource("num_proc") or 0)) for seat in task.seats}
        asked = {it.get("name", ""): (it.text or "").strip() for it in row.iter("hard_request")}
        limits = [asked.get("h_rt", ""), *(seat.resource("h_rt") for seat in task.seats)]
        return Job(
            **_identity(number, text(row, "tasks")),
            **_limit(limits),
            **_particulars(detail),
            user=text(row, "JB_owner"),
            name=text(row, "full_job_name") or text(row, "JB_name"),
            start=self._start(text(row, "JAT_start_time"), taken),
            nodes=self._nodes(slots, sizes, asked, detail),
            account=text(row, "JB_project") or _account(detail),
            partition=first.queue,
            suspended=task.suspended,
        )

    def _detailed(self, job: Fields, taken: float) -> Iterator[Job]:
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
                    text(job, "JB_job_number"), text(task, "JAT_task_number") * bool(array)
                ),
                **_limit([asked.get("h_rt", "")]),
                **_particulars(job),
                user=text(job, "JB_owner"),
                name=text(job, "JB_job_name"),
                start=self._start(text(task, "JAT_start_time"), taken),
                nodes=self._nodes(slots or {NO_HOST: int(least)}, {}, asked, job),
                account=_account(job),
                partition=text(granted[0], "JG_qname").partition("@")[0] if granted else "",
                suspended=bool(int(text(task, "JAT_state") or 0) & _SUSPENDED),
            )

    def _nodes(
        self, slots: Mapping[str, int], sizes: dict[str, int], asked: dict[str, str], job: Fields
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
            size = sizes.get(host) or section.cpus_per_node
            nodes.append(Node(host, count, count / section.threads_per_core, 0, gpus, size))
        return tuple(nodes)

    def _start(self, stated: str, taken: float) -> int:
        if not stated:
            self._warn("gives no start times")
            return int(taken)
        if stated.isdigit():
            return int(stated[:10])  # seconds, milliseconds or microseconds, by release
        # Of an hour that the clocks go through twice, the later is the careful choice.
        found = datetime.fromisoformat(stated)
        return int(found.replace(tzinfo=found.tzinfo or self.zone, fold=1).timestamp())

    def _warn(self, lack: str) -> None:
        if lack not in self._warned:
            self._warned.add(lack)
            log.warning("this listing %s: save that of qstat -xml -u '*' -f -r", lack)


def _held(task: Task) -> list[Seat]:
    """With `-g t` there is a row for each slot, and in some set-ups one more for the script."""
    slaves = [seat for seat in task.seats if text(seat.row, "master") == "SLAVE"]
    if not slaves:
        return task.seats
    if not (granted := text(task.row, "granted_pe")):
        raise ValueError("with -g t, only -r tells a parallel job's slots")
    return slaves if len(task.seats) > int(granted) else task.seats


def _identity(number: str, task: str) -> dict[str, Any]:
    name = f"{int(number)}.{int(task)}" if task else str(int(number))
    return {"id": name, "label": name, "array": number * bool(task), "scheduler": "gridengine"}


def _limit(stated: list[str]) -> dict[str, Any]:
    """The least of the job's own and its queues'. Each is like 600, 7:00:00:00 or infinity."""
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


def _account(job: Fields) -> str:
    return text(job, "JB_project") or text(job, "JB_account")


def _particulars(job: Fields) -> dict[str, Any]:
    """What only `qstat -j` tells. The context stands in for Slurm's comment."""
    context = (f"{text(v, 'VA_variable')}={text(v, 'VA_value')}" for v in items(job, "JB_context"))
    return {
        "group": text(job, "JB_group"),
        "comment": ",".join(context),
        "reservation": text(job, "JB_ar").lstrip("0"),
        "interactive": bool(int(text(job, "JB_type") or 0) & _INTERACTIVE),
    }
