"""What a Slurm job holds on each node, from any version's `job_resources`."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from alerter.config.jobs import JobsSection
from alerter.core import hostlist
from alerter.core.job import Gpu, Node
from alerter.core.units import MIB
from alerter.schedulers.slurm import gres
from alerter.schedulers.slurm.reading import lacks

# APIs 38 to 40 number the cores within each socket, and do not say how many a socket has. So
# their core 3 of socket 1 gets the id 1003, which is the same for every job on that node.
_IDS_PER_SOCKET = 1000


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


class Layout(Struct, gc=False):
    """A job's `job_resources`."""

    nodes: _Nodes | str | None = None  # API 41 and later
    allocated_nodes: list[dict[str, Any]] | dict[str, dict[str, Any]] | None = None

    @property
    def lists_nodes(self) -> bool:
        """Whether it has the list of nodes, in any version's form."""
        listed = isinstance(self.nodes, _Nodes) and bool(self.nodes.allocation)
        return listed or self.allocated_nodes is not None


_decode = msgspec.json.Decoder(Layout | None).decode


def layout_of(resources: Raw) -> Layout | None:
    """Decodes `job_resources`. It is None where Slurm says null, and empty where it is missing."""
    layout: Layout | None = _decode(resources) if len(resources) else Layout()
    return layout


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
        held = gpus[position::count]
        nodes.append(Node(name, own, cores, mem / count, held, section.cpus_per_node, count > 1))
    return nodes


def nodes_of(
    layout: Layout | None,
    names: str,
    cpus: int,
    tres: str,
    gres_detail: Sequence[str],
    exclusive: bool,
    since: int,
    section: JobsSection,
) -> tuple[Node, ...]:
    """Returns what a listed job holds on each node, as exactly as this API version tells."""
    found = layout or Layout()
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
        if not (cpus := cpus or int(totals.get("cpu", 0))):
            raise lacks("cpus")
        nodes = spread(hosts, cpus, totals, section)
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
            max(section.cpus_per_node or node.host_cpus, node.cpus if exclusive else 0),
            node.guessed,
            node.core_ids,
            since,
        )
        for node, own in zip(nodes, gpus, strict=True)
    )


def _listed(node: _Allocation, section: JobsSection) -> Node:
    """API 41 and later list every core of the node, allocated or not."""
    states = [core.status for socket in node.sockets for core in socket.cores]
    held = [
        core
        for core, state in enumerate(states)
        if (state == "ALLOCATED" if isinstance(state, str) else "ALLOCATED" in state)
    ]
    cpus, mem = node.cpus.count, node.memory.allocated * MIB
    if not held or cpus % len(held):  # no map, or the wrong one of releases before 24.05.2
        return Node(node.name, cpus, cpus / section.threads_per_core, mem)
    host_cpus = len(states) * max(cpus // len(held), section.threads_per_core)
    return Node(node.name, cpus, len(held), mem, host_cpus=host_cpus, core_ids=_ranges(held))


def _counted(entries: list[dict[str, Any]], cpus: int) -> list[Node]:
    """APIs 38 to 40 list the allocated cores, and give the CPUs only for the whole job."""
    held = [
        sorted(
            int(number) * _IDS_PER_SOCKET + int(core)
            for number, socket in (entry.get("sockets") or {}).items()
            for core, state in socket["cores"].items()
            if not str(state).lower().startswith("un")
        )
        for entry in entries
    ]
    if not all(held):
        return []
    threads = cpus / sum(map(len, held))
    return [
        Node(
            entry["nodename"],
            round(len(cores) * max(threads, 1)),
            len(cores),
            entry["memory_allocated"] * MIB,
            core_ids=_ranges(cores) if threads >= 1 else "",  # more cores than CPUs is doubtful
        )
        for entry, cores in zip(entries, held, strict=True)
    ]


def _ranges(rising: Iterable[int]) -> str:
    """Writes 0, 1, 2, 8 as `0-2,8`."""
    runs: list[list[int]] = []
    for number in rising:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join([f"{first}-{last}" if last > first else str(first) for first, last in runs])


def _keyed(
    entries: dict[str, dict[str, Any]], hosts: list[str], section: JobsSection
) -> list[Node]:
    """API 37 numbers the nodes in the host list's order, and its core map is of no use."""
    return [
        Node(name, entry["cpus"], entry["cpus"] / section.threads_per_core, entry["memory"] * MIB)
        for position, name in enumerate(hosts)
        for entry in [entries[str(position)]]
    ]
