"""Slurm through the gateway of Slurm-web, which passes on some of slurmrestd's fields."""

import logging
import time
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from alerter.config.jobs import JobsSection
from alerter.core.errors import Failure
from alerter.core.job import Job
from alerter.core.units import MINUTE
from alerter.schedulers.slurm import states
from alerter.schedulers.slurm.amounts import Amount, amount
from alerter.schedulers.slurm.listing import RELIED_ON, SqueueReader
from alerter.schedulers.slurm.rest import replies, tokens
from alerter.schedulers.slurm.source import NodeSize, SlurmSource

log = logging.getLogger(__name__)
T = TypeVar("T")
JsonObject = dict[str, Any]
_WANTED = ("start_time", *RELIED_ON)
_ACCOUNTING_LAG = 10 * MINUTE


class _Login(Struct):
    token: str


class _Times(Struct):
    start: Amount = None
    end: Amount = None
    eligible: Amount = None
    limit: Any = None


class _Tres(Struct):
    allocated: list[JsonObject] = []


class _StepId(Struct):
    id: Any = None  # like 73.batch


class _Step(Struct):
    step: _StepId = field(default_factory=_StepId)


class _Detail(Struct):
    """One job: mostly its accounting record."""

    start_time: Amount = None  # the controller's, where the site lets it through
    time: _Times = field(default_factory=_Times)
    tres: _Tres = field(default_factory=_Tres)
    nodes: str | None = None
    name: str | None = None
    group: str | None = None
    batch_flag: bool = True
    shared: Any = None
    steps: list[_Step] = []

    def accounts_for(self, job_id: str, nodes: str) -> bool:
        """Whether this is the accounting record of that job's current run."""
        if not amount(self.time.start) or amount(self.time.end) or self.nodes != nodes:
            return False  # accounting lags, or gives another run with this id
        if amount(self.time.eligible) == 0:
            return False  # a placeholder, made for a step that reached accounting before its job
        # For the task that has the array's own id, it gives the array's first.
        owners = (str(each.step.id).partition(".")[0] for each in self.steps)
        return not any(owner.isdecimal() and owner != job_id for owner in owners)


def _may_be_live(entry: JsonObject) -> bool:
    """An entry without a proper state passes too, so that the reader says what is wrong with it."""
    try:
        return states.is_live(entry["job_state"])
    except (KeyError, TypeError):
        return True


class SlurmWebSource(SlurmSource):
    """The `JobSource` for `source: slurm-web`. It can only list jobs."""

    def __init__(self, section: JobsSection) -> None:
        super().__init__(section)
        self._reader = SqueueReader(section, warn_of_fields=False)  # our warning names the cure
        self._session = ""  # the token that a login gave
        self._details: dict[tuple[str, str], JsonObject] = {}  # by id and nodes
        self._warned = False

    def _read(self, now: float) -> list[Job]:
        try:
            listed = {
                (str(entry.get("job_id")), str(entry.get("nodes"))): entry
                for entry in self._get("jobs", list[JsonObject])
                if _may_be_live(entry)
            }
            self._details = {run: known for run, known in self._details.items() if run in listed}
            for run, entry in listed.items():
                if "start_time" not in entry and "job_id" in entry:
                    self._look_up(run)
            records = [self._details.get(run, {}) | entry for run, entry in listed.items()]
            jobs = self._reader.read([msgspec.json.encode({"jobs": records})])
        except Failure as failure:
            raise Failure(f"Slurm-web {self.section.url}: {failure}") from None
        example = next(iter(listed.values()), _WANTED)
        lacking = [name for name in _WANTED if name not in example]
        if lacking and not self._warned:
            self._warned = True
            log.warning("Slurm-web lists no %s: add to its [filters] jobs", ", ".join(lacking))
        return jobs

    def _look_up(self, run: tuple[str, str]) -> None:
        """Until accounting tells its start, a job counts as started when it was first seen."""
        now = int(time.time())
        known = self._details.setdefault(run, {"start_time": now})
        if "name" not in known and now - known["start_time"] < _ACCOUNTING_LAG:
            known |= self._detail(*run)

    def _detail(self, job_id: str, nodes: str) -> JsonObject:
        """Returns what the list lacks, under slurmrestd's names, if this run is known yet."""
        try:
            found = self._get(f"job/{quote(job_id, safe='')}", _Detail)
        except replies.ErrorReply as refused:
            if refused.status == 404:
                return {}
            raise
        start = amount(found.start_time)
        if not found.accounts_for(job_id, nodes):
            return {"start_time": start} if start else {}
        memory = (each.get("count") for each in found.tres.allocated if each.get("type") == "mem")
        return {
            "start_time": start or amount(found.time.start),
            "time_limit": found.time.limit or "unknown",
            "tres_alloc_str": f"mem={next(memory, 0)}M",
            "name": found.name,
            "group_name": found.group,
            "batch_flag": found.batch_flag,
            "shared": found.shared,
        }

    def _nodes(self) -> list[NodeSize]:
        return self._get("nodes", list[NodeSize])

    def past(self, since: float, until: float, only: str = "") -> list[Job]:
        return []

    def cancel(self, job: Job) -> None:
        raise Failure("Slurm-web has no way to cancel a job")

    def _get(self, path: str, kind: type[T]) -> T:
        section = self.section
        given, old = section.token(), self._session
        self._session = given or old or self._log_in()
        headers = {"Authorization": f"Bearer {self._session}"}
        where = f"/api/agents/{quote(section.cluster, safe='')}/{path}"
        try:
            return replies.decoded(replies.fetch(section, "GET", where, headers), kind)
        except replies.ErrorReply as refused:
            if refused.status not in (401, 403):
                raise
            self._session = ""
            if given:
                raise Failure(tokens.expiry(given, section) or str(refused)) from None
            if not old:
                raise Failure(f"{refused}. The user needs the right to view all jobs") from None
        return self._get(path, kind)  # the session has ended

    def _log_in(self) -> str:
        section = self.section
        if section.username:
            form = msgspec.json.encode({"user": section.username, "password": section.password()})
            headers = {"Content-Type": "application/json"}
            reply = replies.fetch(section, "POST", "/api/login", headers, form)
        else:
            reply = replies.fetch(section, "GET", "/api/anonymous", {})
        try:
            return replies.decoded(reply, _Login).token
        except replies.ErrorReply as refused:
            advice = f'{"Check" if section.username else "Set"} "username" and "password_file"'
            raise Failure(f"cannot log in: {refused}. {advice}") from None
