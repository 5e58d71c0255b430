"""The nodes that hold jobs: a map of them, and what is allocated on each beside what is used."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from alerter.core.ended_job import ZERO
from alerter.core.review.sizing import WORKING_CORES
from alerter.core.view import SILENCE
from alerter.web.names import name_filter, natural
from alerter.web.published import PublishedCycle
from alerter.web.table import chosen, order_of, page_of
from alerter.web.visit import Visit

_SORTS = ("node", "jobs", "gpus", "cores", "mem")
_NODES_PER_MAP = 600
_BUSY = 50  # percent


@dataclass
class Gauge:
    """What jobs hold of one resource on one node, and what they use of it."""

    held: float = 0
    used: float = math.nan  # by those jobs that have a figure
    partial: bool = False  # some job has no figure
    overdue: bool = False  # a job has run long enough to have a figure

    def add(self, held: float, used: float, settled: bool) -> None:
        """Adds one job. `settled` says that it has run long enough to have a figure."""
        self.held += held
        self.overdue |= settled
        if math.isnan(used):
            self.partial = True
        else:
            self.used = used if math.isnan(self.used) else self.used + used

    @property
    def silent(self) -> bool:
        """Whether a figure is due, and no job has one."""
        return self.overdue and math.isnan(self.used)


@dataclass(frozen=True)
class Cell:
    """One cell of the map: a GPU, or the cores of a node on which no GPU is held."""

    percent: float  # NaN where it is not measured
    gpu: int | None = None
    job: str = ""  # the label of the job that holds the GPU
    works: bool = False  # one busy core is work, though it is under 1% of a large node

    @property
    def level(self) -> str:
        """How the cell is drawn."""
        if math.isnan(self.percent):
            return "unmeasured"
        if self.percent < ZERO and not self.works:
            return "idle"
        return "partly" if self.percent < _BUSY else "busy"


@dataclass
class Host:
    """One node, with all jobs on it added up."""

    name: str
    jobs: set[str] = field(default_factory=set)  # their ids
    cores: Gauge = field(default_factory=Gauge)
    mem: Gauge = field(default_factory=Gauge)
    gpus: Gauge = field(default_factory=Gauge)
    gpu_cells: list[Cell] = field(default_factory=list)
    silence: str = ""

    @property
    def idle_gpus(self) -> int:
        """How many of the GPUs that jobs hold here were idle in the latest sample."""
        return sum(cell.level == "idle" for cell in self.gpu_cells)

    @property
    def cores_cell(self) -> Cell:
        """The use of its cores. It is unknown while some job here has no figure."""
        if not self.cores.held or self.cores.partial:
            return Cell(math.nan)
        used = self.cores.used
        return Cell(100 * used / self.cores.held, works=used >= WORKING_CORES)


def node_list(visit: Visit) -> dict[str, Any]:
    """The nodes that fit the query, for the map and for the table."""
    visit.admins_only()
    cycle, query = visit.cycle, visit.query
    only, hosts = chosen(query, "only", ["idle-gpus", "silent"]), _hosts(cycle)
    named = name_filter("node", query.get("node", ""), [host.name for host in hosts])
    if named.typed:
        matches = set(named.matches)
        hosts = [host for host in hosts if host.name in matches]
    if job := query.get("job", "").strip():
        job_id = cycle.jobs[cycle.positions[job]].id if job in cycle.positions else None
        hosts = [host for host in hosts if job_id in host.jobs]
    choices = {
        "": hosts,
        "idle-gpus": [host for host in hosts if host.idle_gpus],
        "silent": [host for host in hosts if host.silence],
    }
    key, falling = order_of(query, _SORTS, "node")
    return {
        "only": only,
        "named": named,
        "job": job,
        "counts": {name: len(found) for name, found in choices.items()},
        "cannot_tell": _cannot_tell(cycle, hosts),
        "map": page_of(choices[only], query, _NODES_PER_MAP, key="map"),
        "sort": (key, falling),
        "page": page_of(_ordered(choices[only], key, falling), query),
    }


def _cannot_tell(cycle: PublishedCycle, hosts: list[Host]) -> dict[str, str]:
    """For each choice of `only` that may miss nodes: why."""
    if source := _failing_source(cycle):
        return dict.fromkeys(["idle-gpus", "silent"], f"{source} does not answer")
    reasons = {} if cycle.collected else {"silent": "no metric is collected"}
    cells = [cell for host in hosts for cell in host.gpu_cells]
    if cells and all(math.isnan(cell.percent) for cell in cells):
        reasons["idle-gpus"] = "no GPU has data"
    return reasons


def _failing_source(cycle: PublishedCycle) -> str:
    if "jobs" in cycle.failures:
        return "the scheduler"
    return "a metric store" if cycle.store_failed else ""


def _ordered(hosts: list[Host], key: str, falling: bool) -> list[Host]:
    def amount(host: Host) -> float:
        return len(host.jobs) if key == "jobs" else getattr(host, key).held

    if key == "node":
        return hosts[::-1] if falling else hosts
    return sorted(hosts, key=amount, reverse=falling)


@lru_cache(maxsize=1)
def _hosts(cycle: PublishedCycle) -> list[Host]:
    # Without a listing, a job that has ended would seem to hold its nodes and leave them idle.
    cores, mem, gpus = (
        [math.nan] * len(figures) if "jobs" in cycle.failures else figures.tolist()
        for figures in cycle.use_by_row.values()
    )
    wait = max((it.lag + SILENCE * it.interval for it in cycle.config.metrics), default=0)
    hosts: dict[str, Host] = {}
    for job, rows, gpu_rows in zip(cycle.jobs, *cycle.rows.values(), strict=True):
        settled = not job.suspended and cycle.at - max(job.start, job.resumed) > wait
        cards = iter(gpu_rows)
        for node, row in zip(job.nodes, rows, strict=True):
            host = hosts.get(node.name) or hosts.setdefault(node.name, Host(node.name))
            host.jobs.add(job.id)
            if not job.suspended:  # Its cores may have been given to another job.
                host.cores.add(node.cores, cores[row], settled)
            host.mem.add(node.mem, mem[row], settled)
            for gpu, card in zip(node.gpus, cards, strict=False):
                if gpu.kind != "share":
                    host.gpus.add(1, gpus[card] / 100, settled and gpu.kind == "card")
                    host.gpu_cells.append(Cell(gpus[card], gpu.index, job.label))
                elif (shared := Cell(math.nan, gpu.index)) not in host.gpu_cells:
                    # Without a cell, work on a shared GPU would be drawn as idle cores.
                    host.gpu_cells.append(shared)
    failing = _failing_source(cycle)
    for host in hosts.values():
        host.gpu_cells.sort(key=lambda cell: cell.gpu or 0)
        # While a source fails, nodes only seem silent.
        host.silence = "" if failing else _silence(host, cycle)
    return [hosts[name] for name in sorted(hosts, key=natural)]


def _silence(host: Host, cycle: PublishedCycle) -> str:
    gauges = {"cpu.cores": host.cores, "mem.used": host.mem, "gpu.util": host.gpus}
    words = {"cpu.cores": "CPU", "mem.used": "memory", "gpu.util": "GPU"}
    expected = [name for name, it in gauges.items() if name in cycle.collected and it.overdue]
    missing = [name for name in expected if gauges[name].silent]
    if not missing:
        return ""
    if cycle.node_wide and len(host.jobs) > 1 and "gpu.util" not in missing:
        return "silent, or shared without data by job"
    if missing == expected:
        return "silent"
    return f"no {' or '.join(words[name] for name in missing)} data"
