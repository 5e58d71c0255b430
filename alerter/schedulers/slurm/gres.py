"""Slurm's GRES and TRES strings."""

import re
from functools import lru_cache

from alerter.core import hostlist, units
from alerter.core.job import Gpu
from alerter.schedulers.source import MOST_GPUS

_ENTRY = re.compile(r"(?:[^,()]|\([^()]*\))+")
_PARTS = re.compile(r"(?:gres[:/])?(\w+)(?::([^:()]+?))??(?:[:=]([0-9]+))?((?:\([^()]*\))*)")
_SLICE = re.compile(r"(?<![a-z0-9])(?:[0-9]+c\.)?[0-9]+g[._][0-9]+gb", re.IGNORECASE)


@lru_cache(maxsize=4096)
def gpus_of(gres: str) -> tuple[Gpu, ...]:
    """Returns one node's GPUs, from a string like `gpu:a40:2(IDX:0,2),gpu:t4:1(IDX:3)`."""
    gpus: list[Gpu] = []
    for entry in _ENTRY.findall(gres.replace(":(null)", "")):
        if not (parts := _PARTS.fullmatch(entry.strip())):
            continue
        name, model, count, notes = parts.groups(default="")
        if name in ("shard", "mps") and count != "0":
            gpus.append(Gpu(None, model, "share"))
        elif name == "gpu":
            listed = re.search(r"\(IDX:([0-9][^)]*)\)", notes)
            counted = re.search(r"\(CNT:([0-9]+)\)", notes)
            indices = list(map(int, hostlist.numbers(listed[1], MOST_GPUS))) if listed else []
            total = int(count or (counted[1] if counted else len(indices)))
            if total > MOST_GPUS:
                raise ValueError(f"a node has at most {MOST_GPUS} GPUs")
            known = indices if len(indices) == total else [None] * total
            gpus += (
                Gpu(index, model, "slice" if _SLICE.search(model) else "card") for index in known
            )
    return tuple(gpus)


def tres_of(text: str) -> dict[str, str]:
    """Splits a string like `cpu=4,mem=8G` into its amounts, by name."""
    return {name: value for name, _, value in (part.partition("=") for part in text.split(","))}


def memory_of(tres: dict[str, str]) -> float:
    """Returns the memory in bytes. An amount without a unit is in megabytes."""
    amount = tres.get("mem") or "0"
    return units.parse(f"{amount}M" if amount[-1].isdigit() else amount, units.Kind.SIZE)


def unplaced_gpus(tres: dict[str, str]) -> tuple[Gpu, ...]:
    """Returns a whole job's GPUs from its TRES, which count each twice: bare, and by type."""
    gpus: list[Gpu] = []
    for name, count in tres.items():
        if name.startswith("gres/gpu:"):
            gpus += gpus_of(f"{name}:1") * min(int(count), hostlist.MOST_HOSTS)
    gpus += [Gpu()] * (min(int(tres.get("gres/gpu", 0)), hostlist.MOST_HOSTS) - len(gpus))
    shared = any(name.startswith(("gres/shard", "gres/mps")) for name in tres)
    return (Gpu(kind="share"),) if shared and not gpus else tuple(gpus)
