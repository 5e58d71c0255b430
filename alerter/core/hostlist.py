"""Slurm's host lists and index ranges, and the host names that collectors use."""

import re
from itertools import product
from math import prod

MOST_HOSTS = 200_000
_ENTRY = re.compile(r"(?:[^,\s\[\]]|\[[^\[\]]*\])+")
_RANGE = re.compile(r"([0-9]{1,12})(?:-([0-9]{1,12}))?")
_ADDRESS = re.compile(r"[0-9.]+")


def expand(hostlist: str) -> list[str]:
    """`big,n[08-10]` is big, n08, n09, n10. The order is kept: other lists follow it."""
    if _ENTRY.sub("", hostlist).strip(", \t\n"):
        raise ValueError(f'unbalanced brackets in the host list "{hostlist[:80]}"')
    hosts: list[str] = []
    for entry in _ENTRY.findall(hostlist):
        room = MOST_HOSTS - len(hosts)
        choices: list[list[str]] = []
        for position, piece in enumerate(re.split(r"[\[\]]", entry)):
            choices.append(numbers(piece) if position % 2 else [piece])
            if prod(map(len, choices)) > room:
                raise ValueError(f"a host list names at most {MOST_HOSTS:,} hosts")
        hosts += map("".join, product(*choices))
    return hosts


def numbers(ranges: str, most: int = MOST_HOSTS) -> list[str]:
    """`1,08-10` is 1, 08, 09, 10."""
    found: list[str] = []
    for part in ranges.split(","):
        bounds = _RANGE.fullmatch(part.strip())
        if not bounds or int(bounds[1]) > int(bounds[2] or bounds[1]):
            raise ValueError(f'"{part[:80]}" is not a number or a rising range')
        first, last = int(bounds[1]), int(bounds[2] or bounds[1])
        if len(found) + last - first >= most:
            raise ValueError(f"a range holds at most {most:,} numbers")
        found += (str(n).zfill(len(bounds[1])) for n in range(first, last + 1))
    return found


def short_name(host: str) -> str:
    """`N01.example.edu:9100` and `n01` are one host. An IP address keeps its dots."""
    name = host.partition(":")[0].lower()
    return name if _ADDRESS.fullmatch(name) else name.partition(".")[0]
