"""What a Slurm job holds on each node, from any version's `job_resources`."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from alerter.config.jobs import JobsSection
from alerter.core import hostlist
from alerter.core.job import Gpu, Node
from alerter.core.units import MIB
from alerter.schedulers.slurm import gres


class _Core(Struct, gc=False):
    status: list[str] | str = ""


class _Socket(Struct, gc=False):
    cores: list[_Core] = []


class _Amounts(Struct, gc=False):
    count: int = 0
    allocated: int = 0


class _Allocation(Struct, gc=False):
    name: str
    cpus: _Amounts
    memory: _Amounts = msgspec.field(default_factory=_Amounts)
    sockets: list[_Socket] = []


class _Nodes(Struct, gc=False):
    allocation: list[_Allocation] = []
    whole: bool = False


class _Resources(Struct, gc=False):
    nodes: _Nodes | str | None = None  # API 41 and later
    allocated_nodes: list[dict[str, Any]] | dict[str, dict[str, Any]] | None = None


_decode = msgspec.json.Decoder(_Resources | None).decode


def spread(
    names: Sequence[str], cpus: int, tres: dict[str, str], section: JobsSection
) -> list[Node]:
    """Gives each node an even part of the job's totals, for when only those are known."""
    if not names:
        raise ValueError("it names no node")
    count, gpus, mem = len(names), gres.unplaced_gpus(tres), gres.memory_of(tres)
    nodes = []
    for position, name in enumerate(names):
        own = cpus // count + (position < cpus % count)
        cores = own / section.threads_per_core
        nodes.append(Node(name, own, cores, mem / count, gpus[position::count], guessed=count > 1))
    return nodes


def nodes_of(
    resources: Raw,
    names: str,
    cpus: int,
    tres: str,
    gres_detail: Sequence[str],
    exclusive: bool,
    section: JobsSection,
) -> tuple[Node, ...]:
    """Returns what a listed job holds on each node, as exactly as this API version tells."""
    found = (_decode(resources) if len(resources) else None) or _Resources()
    hosts, totals = hostlist.expand(names), gres.tres_of(tres)
    if isinstance(found.nodes, _Nodes) and found.nodes.allocation:
        nodes = [_listed(each, section) for each in found.nodes.allocation]
        exclusive |= found.nodes.whole
    elif isinstance(found.allocated_nodes, dict) and found.allocated_nodes:
        nodes = _keyed(found.allocated_nodes, hosts, section)
    elif isinstance(found.allocated_nodes, list) and found.allocated_nodes:
        nodes = _counted(found.allocated_nodes, cpus)
    else:
        nodes = []
    if not nodes or not all(node.cpus > 0 for node in nodes):
        nodes = spread(hosts, cpus or int(totals.get("cpu", 0)), totals, section)
    gpus: list[tuple[Gpu, ...]] = [gres.gpus_of(text) for text in gres_detail]
    if len(gpus) != len(nodes) or not any(gpus):
        # With fewer strings than nodes, nothing says whose they are.
        loose = tuple(Gpu(None, gpu.model, gpu.kind) for some in gpus for gpu in some)
        loose = loose or gres.unplaced_gpus(totals)
        gpus = [loose[position :: len(nodes)] for position in range(len(nodes))]
    return tuple(
        Node(
            node.name,
            node.cpus,
            node.cores,
            node.mem,
            own,
            max(node.host_cpus or section.cpus_per_node, node.cpus if exclusive else 0),
            node.guessed,
        )
        for node, own in zip(nodes, gpus, strict=True)
    )


def _listed(node: _Allocation, section: JobsSection) -> Node:
    """API 41 and later list every core of the node, allocated or not."""
    states = [core.status for socket in node.sockets for core in socket.cores]
    held = sum(state == "ALLOCATED" or "ALLOCATED" in list(state) for state in states)
    cpus = node.cpus.count
    if not held or cpus % held:  # no map, or the wrong one of releases before 24.05.2
        return Node(node.name, cpus, cpus / section.threads_per_core, node.memory.allocated * MIB)
    host_cpus = len(states) * max(cpus // held, section.threads_per_core)
    return Node(node.name, cpus, held, node.memory.allocated * MIB, host_cpus=host_cpus)


def _counted(entries: list[dict[str, Any]], cpus: int) -> list[Node]:
    """APIs 38 to 40 list the allocated cores, and give the CPUs only for the whole job."""
    held = [
        sum(
            not str(state).lower().startswith("un")
            for socket in (entry.get("sockets") or {}).values()
            for state in socket["cores"].values()
        )
        for entry in entries
    ]
    if not all(held):
        return []
    threads = max(cpus / sum(held), 1)
    return [
        Node(entry["nodename"], round(cores * threads), cores, entry["memory_allocated"] * MIB)
        for entry, cores in zip(entries, held, strict=True)
    ]


def _keyed(
    entries: dict[str, dict[str, Any]], hosts: list[str], section: JobsSection
) -> list[Node]:
    """API 37 numbers the nodes in the host list's order, and its core map is of no use."""
    return [
        Node(name, entry["cpus"], entry["cpus"] / section.threads_per_core, entry["memory"] * MIB)
        for position, name in enumerate(hosts)
        for entry in [entries[str(position)]]
    ]
