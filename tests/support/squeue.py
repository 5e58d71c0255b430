"""A source of jobs on a real Slurm, with a squeue that a test can watch and alter."""

import os
import shutil
import time

from alerter.config.jobs import JobsSection
from alerter.schedulers.registry import open_source


class Watch:
    """A source whose squeue notes its arguments."""

    def __init__(self, lab, folder, monkeypatch):
        self.lab, self._script, self._calls = lab, folder / "squeue", folder / "calls"
        self._real = shutil.which("squeue")
        self.wrap("")
        self.path = f"{folder}:{os.environ['PATH']}"
        self._monkeypatch = monkeypatch
        self.source = open_source(JobsSection())

    def wrap(self, before):
        """Has squeue run this first. `$real` is the true one."""
        lines = f'real={self._real}\necho "$@" >>{self._calls}\n{before}\nexec $real "$@"\n'
        self._script.write_text(f"#!/bin/sh\n{lines}")
        self._script.chmod(0o755)

    def noting(self, function, *arguments):
        self._calls.write_text("")
        with self._monkeypatch.context() as patch:
            patch.setenv("PATH", self.path)
            return function(*arguments)

    def jobs(self):
        """The next listing's running jobs, by label."""
        return running(self.noting(self.source.listing, time.time()))

    @property
    def calls(self):
        """The options of each squeue that was last run."""
        return self._calls.read_text().splitlines()

    @property
    def asked(self):
        """The jobs whose JSON was last asked for. "all" stands for a whole listing."""
        calls = [line for line in self.calls if "--json" in line]
        return {it for line in calls for it in (line.partition("--jobs=")[2] or "all").split(",")}

    def update(self, job, *settings):
        self.lab.run("scontrol", "update", f"job={job}", *settings)


def running(jobs):
    return {job.label: job for job in jobs if job.end is None}
