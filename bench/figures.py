"""What is measured, and how it is printed."""

import multiprocessing
import os
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

WITHOUT_SLURM = "without Slurm's own cost, which the rows on a real Slurm give"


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


def mebibytes(kind, pid="self"):
    """A process's VmRSS, or its peak, VmHWM."""
    return int(re.search(rf"{kind}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def own_process():
    """A fresh one, whose memory is that of what it is given to do."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


class Meter:
    """Adds up CPU seconds of this process, and of some servers.

    With `children`, the programs that this process runs count as its own. What the meter `aside`
    counts in the meantime is taken off.
    """

    def __init__(self, *pids, children=False, aside=None):
        self.pids, self._children, self._aside = pids, children, aside
        self.server = self.client = 0.0

    @contextmanager
    def running(self):
        self._add(-1)
        yield
        self._add(1)

    def _add(self, sign):
        self.server += sign * sum(map(cpu_of, self.pids))
        self.client += sign * time.process_time()
        if self._children:
            self.client += sign * sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        if self._aside:
            self.server -= sign * self._aside.server
            self.client -= sign * self._aside.client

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
