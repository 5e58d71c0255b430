"""What a job asked for, as Slurm's record keeps it."""

import re
import sys
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import UNSET, Raw, Struct

from alerter.schedulers.slurm.amounts import Amount, amount

if TYPE_CHECKING:
    from alerter.schedulers.slurm.listing import ListedJob

# As in gres:gpu:a100:4, gres/gpu:4, gres/gpu:a100=2 or gpu. Slurm has checked both names.
_GRES = re.compile(
    r"(?:gres[:/])?([\w.+-]+)(?::([\w.+-]+?))??(?:[:=]([0-9]{1,18}[KMGTP]?))?",
    re.ASCII | re.IGNORECASE,
)
_UNREADABLE = "?"
_UNSET_SHORTS = (0, 0xFFFE, 0xFFFF)  # how a field of 16 bits says that it has no value
_NO_FLAGS = Raw()


class SubmittedFields(Struct, gc=False, kw_only=True):
    """The fields of a listed job that tell how it asked for its resources."""

    tres_per_node: str | None = None
    tres_per_job: str | None = None
    tres_per_task: str | None = None
    tres_per_socket: str | None = None
    cpus_per_tres: str | None = None
    memory_per_tres: str | None = None
    memory_per_cpu: Amount = None
    memory_per_node: Amount = None
    cpus_per_task: Amount = None
    minimum_cpus_per_node: Amount = None
    tasks_per_node: Amount = None
    tasks_per_tres: Amount = UNSET
    threads_per_core: Amount = None
    required_nodes: str | None = None
    features: str | None = None
    flags: Raw = _NO_FLAGS
    memory_update_delay: Amount = UNSET  # it came with Slurm 26.05, whose `shared` is always empty


class Gres(NamedTuple):
    """One entry of a request like gpu:a100:4."""

    name: str
    model: str
    amount: str

    def __str__(self) -> str:
        return ":".join(filter(None, self))


class Submission(Struct, frozen=True):
    """`Job.submitted`, read again. Zero and "" stand for what is not asked for, or not listed."""

    tres_per_node: str = ""  # both --gres and --gpus-per-node
    tres_per_job: str = ""
    tres_per_task: str = ""
    tres_per_socket: str = ""
    cpus_per_gpu: int = 0
    memory_per_gpu: int = 0  # MiB, as are the next two. Each can be the site's default
    memory_per_cpu: int = 0
    memory_per_node: int = 0
    cpus_per_task: int = 0  # 1 without the option, so 0 shows that the record is not a full one
    tasks_per_node: int = 0
    tasks_per_gpu: int = 0
    tasks_per_gpu_listed: bool = False  # Slurm 22.05 has the option, but does not list it
    threads_per_core: int = 0
    nodelist: bool = False
    counts_nodes_by_feature: bool = False  # as --constraint="[big*1&small*3]" does
    exclusive: bool = False
    exclusive_hidden: bool = False  # this release of Slurm would not tell

    @classmethod
    def of(cls, text: str) -> "Submission | None":
        """Reads what `submitted` wrote. None if a part of the request was not understood."""
        if _UNREADABLE in text:
            return None
        values = dict(pair.split("=", 1) for pair in text.split())
        return msgspec.convert(values, cls, strict=False)


def submitted(record: "ListedJob") -> str:
    """A `Submission` as one text for `Job.submitted`. Jobs that ask alike share it in memory."""
    memory_per_gpu = _per_gpu(record.memory_per_tres)
    values = {
        "tres_per_node": _plain(record.tres_per_node),
        "tres_per_job": _plain(record.tres_per_job),
        "tres_per_task": _plain(record.tres_per_task),
        "tres_per_socket": _plain(record.tres_per_socket),
        "cpus_per_gpu": _per_gpu(record.cpus_per_tres),
        "memory_per_gpu": memory_per_gpu,
        "memory_per_cpu": amount(record.memory_per_cpu),
        # Newer releases repeat --mem-per-gpu in this field.
        "memory_per_node": 0 if memory_per_gpu else amount(record.memory_per_node),
        "cpus_per_task": 0 if record.cpus_per_tres else _cpus_per_task(record),
        "tasks_per_node": _short(record.tasks_per_node),
        "tasks_per_gpu": _short(record.tasks_per_tres),
        "tasks_per_gpu_listed": record.tasks_per_tres is not UNSET,
        "threads_per_core": _short(record.threads_per_core),
        "nodelist": bool(record.required_nodes),
        "counts_nodes_by_feature": "*" in (record.features or ""),
        "exclusive": record.shared in ("none", ["none"]),
        "exclusive_hidden": record.memory_update_delay is not UNSET,
    }
    pairs = [f"{name}={1 if value is True else value}" for name, value in values.items() if value]
    return sys.intern(" ".join(pairs))


def gres_in(text: str) -> list[Gres]:
    """The entries of a request, in any release's form. Raises ValueError for an unknown form."""
    found = []
    for entry in filter(None, text.split(",")):
        if not (parts := _GRES.fullmatch(entry)):
            raise ValueError(entry)
        if parts[1] != "cpu":  # newer releases repeat --cpus-per-task here
            found.append(Gres(parts[1], parts[2] or "", parts[3] or "1"))
    return found


@lru_cache(maxsize=1024)
def _plain(text: str | None) -> str:
    try:
        return ",".join(map(str, gres_in(text or "")))
    except ValueError:
        return _UNREADABLE


def _per_gpu(text: str | None) -> str:
    if not text:
        return ""
    found = re.fullmatch(r"gpu:(?:[^:,]+:)?([1-9][0-9]*)", _plain(text))
    return found[1] if found else _UNREADABLE


def _short(value: Amount) -> int:
    number = amount(value) or 0
    return 0 if number in _UNSET_SHORTS else number


def _cpus_per_task(record: SubmittedFields) -> int:
    """Slurm 22.05 lists null for it, but raises the least CPUs of a node to fit the tasks."""
    if stated := _short(record.cpus_per_task):
        return stated
    if not (least := _short(record.minimum_cpus_per_node)):
        return 0
    given = b"JOB_CPUS_SET" in bytes(record.flags)
    return least // (_short(record.tasks_per_node) or 1) if given else 1
