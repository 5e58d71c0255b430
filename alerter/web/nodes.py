"""The nodes that hold jobs: what is allocated on each, beside what is used."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from alerter.core.view import SILENCE
from alerter.web.published import PublishedCycle
from alerter.web.table import chosen, order_of, page_of
from alerter.web.visit import Visit

_SORTS = ("node", "jobs", "gpus", "cores", "mem")


@dataclass
class Gauge:
    held: float = 0
    used: float = math.nan  # by those jobs that have a figure
    partial: bool = False
    overdue: bool = False  # a job has run long enough to have a figure

    def add(self, held: float, used: float, settled: bool) -> None:
        self.held += held
        self.overdue |= settled
        if math.isnan(used):
            self.partial = True
        else:
            self.used = used if math.isnan(self.used) else self.used + used

    @property
    def silent(self) -> bool:
        return self.overdue and math.isnan(self.used)


@dataclass
class Host:
    name: str
    jobs: int = 0
    cores: Gauge = field(default_factory=Gauge)
    mem: Gauge = field(default_factory=Gauge)
    gpus: Gauge = field(default_factory=Gauge)
    silence: str = ""


def node_list(visit: Visit) -> dict[str, Any]:
    visit.admins_only()
    cycle, query = visit.cycle, visit.query
    key, falling = order_of(query, _SORTS, "node")
    hosts, only = _hosts(cycle), chosen(query, "only", ["silent"])
    silent = [host for host in hosts if host.silence]
    shown = silent if only else hosts
    if key == "node":
        shown = shown[::-1] if falling else shown
    else:
        amounts = (host.jobs if key == "jobs" else getattr(host, key).held for host in shown)
        pairs = sorted(zip(amounts, shown, strict=True), key=lambda it: it[0], reverse=falling)
        shown = [host for _, host in pairs]
    counts = {"nodes": len(hosts), "silent": len(silent)}
    return counts | {"only": only, "sort": (key, falling), "page": page_of(shown, query)}


@lru_cache(maxsize=1)
def _hosts(cycle: PublishedCycle) -> list[Host]:
    cores, mem, gpus = (figures.tolist() for figures in cycle.use_by_row.values())
    wait = max((it.lag + SILENCE * it.interval for it in cycle.config.metrics), default=0)
    hosts: dict[str, Host] = {}
    for job, rows, gpu_rows in zip(cycle.jobs, *cycle.rows.values(), strict=True):
        settled = not job.suspended and cycle.at - max(job.start, job.resumed) > wait
        cards = iter(gpu_rows)
        for node, row in zip(job.nodes, rows, strict=True):
            host = hosts.get(node.name) or hosts.setdefault(node.name, Host(node.name))
            host.jobs += 1
            host.cores.add(node.cores, cores[row], settled)
            host.mem.add(node.mem, mem[row], settled)
            for gpu, card in zip(node.gpus, cards, strict=False):
                if gpu.kind != "share":
                    host.gpus.add(1, gpus[card] / 100, settled and gpu.kind == "card")
    # While a source fails, the silence is its own and not the nodes'.
    if not cycle.store_failed:
        for host in hosts.values():
            host.silence = _silence(host, cycle)
    return [hosts[name] for name in sorted(hosts)]


def _silence(host: Host, cycle: PublishedCycle) -> str:
    gauges = {"cpu.cores": host.cores, "mem.used": host.mem, "gpu.util": host.gpus}
    words = {"cpu.cores": "CPU", "mem.used": "memory", "gpu.util": "GPU"}
    expected = [name for name, it in gauges.items() if name in cycle.collected and it.overdue]
    missing = [name for name in expected if gauges[name].silent]
    if not missing:
        return ""
    if cycle.node_wide and host.jobs > 1 and "gpu.util" not in missing:
        return "silent, or shared without data by job"
    if missing == expected:
        return "silent"
    return f"no {' or '.join(words[name] for name in missing)} data"
