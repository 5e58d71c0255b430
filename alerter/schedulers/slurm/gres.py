"""Slurm's GRES and TRES strings."""

import re
from functools import lru_cache

from alerter.core import hostlist, units
from alerter.core.job import Gpu

MOST_GPUS = 1024  # on one node
_ENTRY = re.compile(r"(?:[^,()]|\([^()]*\))+")
_PARTS = re.compile(r"(?:gres[:/])?(\w+)(?::([^:()]+?))??(?:[:=]([0-9]+))?((?:\([^()]*\))*)")
_SLICE = re.compile(r"(?<![a-z0-9])(?:[0-9]+c\.)?[0-9]+g[._][0-9]+gb", re.IGNORECASE)


@lru_cache(maxsize=4096)
def gpus_of(gres: str) -> tuple[Gpu, ...]:
    """One node's GPUs, from a string like `gpu:a40:2(IDX:0,2),gpu:t4:1(IDX:3)`."""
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
    return {name: value for name, _, value in (part.partition("=") for part in text.split(","))}


def memory_of(tres: dict[str, str]) -> float:
    amount = tres.get("mem") or "0"
    return units.parse(amount + "M" * amount[-1].isdigit(), units.Kind.SIZE)


def unplaced_gpus(tres: dict[str, str]) -> tuple[Gpu, ...]:
    """A whole job's GPUs where only the TRES tell. They state each twice: bare, and by type."""
    gpus: list[Gpu] = []
    for name, count in tres.items():
        if name.startswith("gres/gpu:"):
            gpus += gpus_of(f"{name}:1") * min(int(count), hostlist.MOST_HOSTS)
    gpus += [Gpu()] * (min(int(tres.get("gres/gpu", 0)), hostlist.MOST_HOSTS) - len(gpus))
    shared = any(name.startswith(("gres/shard", "gres/mps")) for name in tres)
    return tuple(gpus) or (Gpu(kind="share"),) * shared
