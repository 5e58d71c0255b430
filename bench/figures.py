"""What is measured, and how it is printed."""

import multiprocessing
import os
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    target: str
    met: bool
    detail: str

    def __str__(self):
        target = self.target + ("" if self.met else " (**missed**)")
        return f"| {self.measure} | {self.result} | {target} | {self.detail} |"


def at_least(measure, ratio, target, detail):
    return Row(measure, f"{ratio:.0f}x cheaper", f"at least {target}x", ratio >= target, detail)


def at_most(measure, ratio, target, detail):
    return Row(measure, f"{ratio:.2f}x", f"at most {target}x", ratio <= target, detail)


def cpu_of(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def mebibytes(kind):
    """This process's VmRSS, or its peak, VmHWM."""
    return int(re.search(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def own_process():
    """A fresh one, whose memory is that of what it is given to do."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


class Meter:
    """Adds up CPU seconds of this process, and of a server."""

    def __init__(self, pid=None):
        self.pid, self.server, self.client = pid, 0.0, 0.0

    @contextmanager
    def running(self):
        self._add(-1)
        yield
        self._add(1)

    def _add(self, sign):
        self.server += sign * cpu_of(self.pid) if self.pid else 0
        self.client += sign * time.process_time()

    def around(self, function):
        def metered(*args, **options):
            with self.running():
                return function(*args, **options)

        return metered

    @property
    def total(self):
        return self.server + self.client

    def per(self, count):
        return f"{self.server / count:.2f} + {self.client / count:.2f} s"


def progress(text):
    print(f"{time.strftime('%H:%M:%S')} {text}", file=sys.stderr, flush=True)
