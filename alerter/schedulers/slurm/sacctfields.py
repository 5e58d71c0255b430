"""The values in the text that sacct prints."""

import re
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from alerter.schedulers.accounting import EARLIEST, LATEST, misread
from alerter.schedulers.slurm import gres

_CLOCK = re.compile(r"(?:([0-9]{1,9})-)?(?:([0-9]{1,9}):)?([0-9]{1,9}):([0-9]{2}(?:\.[0-9]+)?)")
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]+)?)([KMGTP]?)[NC]?")
_WITHIN_HOUR = {f":{s // 60:02}:{s % 60:02}": s for s in range(3600)}
_WITHIN_TEN = {f"{s // 60}:{s % 60:02}": s for s in range(600)}
_NOTHING = {"", "UNKNOWN", "NONE", "N/A", "INVALID", "UNLIMITED", "PARTITION_LIMIT"}


class Row(NamedTuple):
    """The columns that are read, as sacct names them. An absent one is empty."""

    jobid: str
    jobidraw: str
    user: str
    group: str
    account: str
    partition: str
    qos: str
    reservation: str
    state: str
    start: str
    end: str
    elapsedraw: str
    timelimitraw: str
    alloctres: str
    nodelist: str
    ntasks: str
    totalcpu: str
    maxrss: str
    tresusageintot: str
    admincomment: str
    jobname: str
    elapsed: str
    suspended: str
    timelimit: str
    usercpu: str
    systemcpu: str
    alloccpus: str
    ncpus: str
    reqcpus: str
    reqmem: str
    nnodes: str


class Allocation(NamedTuple):
    cpus: int
    mem: float
    nodes: int
    gpus: int
    gpu_model: str


class Clock:
    """Reads times as `moment` does. Lines that lie close together share their ten minutes."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._tens: dict[str, int] = {}

    def read(self, name: str, text: str) -> int:
        try:
            return self._tens[text[:15]] + _WITHIN_TEN[text[15:]]
        except KeyError:
            time = moment(name, text, self._zone)
        if time and text[15:] in _WITHIN_TEN and text[13] == ":":
            if len(self._tens) > 10_000:
                self._tens.clear()
            self._tens[text[:15]] = time - _WITHIN_TEN[text[15:]]
        return time


def moment(name: str, text: str, zone: tzinfo, fold: int = 0) -> int:
    """0 for a time that has not come. `fold` picks the later of an hour that occurs twice."""
    try:
        if text.isdecimal():
            time = int(text)
        elif len(text) < 16:  # a bare date would be read as midnight
            time = -1
        elif (found := datetime.fromisoformat(text)).tzinfo:
            time = int(found.timestamp())
        else:
            time = int(found.replace(tzinfo=zone, fold=fold).timestamp())
    except (ValueError, OverflowError):
        time = -1
    if EARLIEST < time < LATEST:
        return time
    if time == 0 or text.upper() in _NOTHING:
        return 0
    raise misread(name, text, "a time like 2027-03-01T14:00:00")


def duration(name: str, text: str) -> float:
    """`2-01:00:00`, `01:00:00` or `59:59.123`."""
    if not text:
        return 0
    if (rest := _WITHIN_HOUR.get(text[2:])) is not None and text[:2].isdecimal():
        return 3600 * int(text[:2]) + rest
    if found := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = found.groups("0")
        return int(days) * 86400 + int(hours) * 3600 + int(minutes) * 60 + float(seconds)
    if text.upper() in _NOTHING:
        return 0
    raise misread(name, text, "a duration like 1-02:30:00")


def count(name: str, text: str) -> int:
    if text.isdecimal() and len(text) < 13:
        return int(text)
    if text.upper() in _NOTHING:
        return 0
    if text[-1] in "Kk":  # without --noconvert, 2048 nodes are 2K
        return round(size(name, text))
    raise misread(name, text, "a whole number")


def size(name: str, text: str) -> float:
    if text[-1:] == "K" and text[:-1].isdecimal() and len(text) < 20:
        return 1024.0 * int(text[:-1])
    if found := _SIZE.fullmatch(text.upper()):
        return float(found[1]) * (1 << 10 * " KMGTP".index(found[2] or " "))
    if text.upper() in _NOTHING or text.endswith("?"):
        return 0
    raise misread(name, text, "a size like 1200K")


@lru_cache(4096)
def allocation(text: str) -> Allocation:
    tres = gres.tres_of(text.lower())
    try:
        gpus = [gpu for gpu in gres.unplaced_gpus(tres) if gpu.kind != "share"]
        return Allocation(
            count("", tres["cpu"]),
            gres.memory_of(tres),
            count("", tres.get("node", "")),
            len(gpus),
            ",".join(sorted({gpu.model for gpu in gpus} - {""})),
        )
    except (KeyError, ValueError):
        raise misread("AllocTRES", text, "a list like cpu=4,mem=8G,node=1") from None
