"""The product as a site would run it on the simulated cluster, with a clock that we turn."""

import os
import shlex
import sys
from pathlib import Path
from unittest import mock

from alerter.cli.options import config_at
from alerter.service.cycle import Cycle
from alerter.state import notes
from alerter.state.state import State

_HERE = Path(__file__).parent


def configure(folder, url="http://127.0.0.1:8086", database="simulated", more=""):
    rules = (_HERE / "rules.yaml").read_text().replace("http://127.0.0.1:8086", url)
    folder.mkdir(exist_ok=True)
    (folder / "rules.yaml").write_text(rules.replace("base: simulated", f"base: {database}") + more)
    return config_at(folder / "rules.yaml")


class Site:
    """Its `squeue` is a stand-in, whose time is not counted. bench/slurm.py measures a real one."""

    def __init__(self, config, cluster, now):
        self.cluster, self.now = cluster, now
        self._squeue = config.state.parent / "squeue"
        os.environ["PATH"] = f"{self._squeue.parent}{os.pathsep}{os.environ['PATH']}"
        self.state = State(config.state, config.cluster, write=True)
        self.cycle = Cycle(config, self.state, lambda: self.now)
        (self.cache,) = self.cycle.observer.caches

    def warm_up(self, seconds=0):
        """A cycle with no time limit on its reviews, so that it leaves none to the next."""
        with mock.patch.object(self.cycle, "_out_of_review_time", lambda: lambda: False):
            self.turn(seconds)

    def turn(self, seconds=0, pending=0):
        """One cycle, that much later."""
        self.now += seconds
        words = [sys.executable, "-m", "bench.squeue", self.cluster.jobs, self.now, pending]
        command = f"cd {shlex.quote(str(_HERE.parent))} && exec {shlex.join(map(str, words))}"
        self._squeue.write_text(f'#!/bin/sh\n{command} "$@"\n')
        self._squeue.chmod(0o755)
        if failures := self.cycle.run():
            raise RuntimeError(failures)
        # A cycle that saw no data would be quick, and worth nothing.
        if (counts := self.state.note(notes.LAST_CYCLE).jobs)["unknown"] or not counts["ok"]:
            raise RuntimeError(f"not every job was judged: {counts}")
