"""A real Grid Engine with one host. `gridengine-lab` adds the users labalice and labbob."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import ROOT, need, wait_for


class Grid:
    def __init__(self, folder):
        self.folder = folder
        self.path = f"{folder / 'bin'}:{os.environ['PATH']}"

    def run(self, *command, user=""):
        env = os.environ | {"PATH": self.path, "LAB_USER": user}
        return subprocess.run(command, check=True, capture_output=True, env=env, cwd="/").stdout

    def submit(self, user, script, *flags):
        """Returns the job's number once all its tasks run."""
        options = ["-terse", "-b", "y", "-o", "/dev/null", "-j", "y", *flags]
        options += [] if "-N" in flags else ["-N", "work"]
        job = self.run("qsub", *options, script, user=user).decode().strip().partition(".")[0]
        wait_for(lambda: {s for n, s in self.states().items() if n.split(".")[0] == job} == {"r"})
        return job

    def states(self):
        """By id, such as 7.2. Names hold no space."""
        rows = map(str.split, self.run("qstat", "-u", "*", "-g", "d").decode().splitlines()[2:])
        return {".".join([row[0], *row[9:]]): row[4] for row in rows}

    def clear(self):
        if self.states():
            self.run("qdel", "-u", "*")
        wait_for(lambda: not self.states())

    def configure(self, **settings):
        lines = (self.folder / "global").read_text().splitlines()
        kept = [line for line in lines if line.partition(" ")[0] not in settings]
        changed = [f"{name} {value}" for name, value in settings.items()]
        (file := self.folder / "changed" / "global").parent.mkdir(exist_ok=True)
        file.write_text("\n".join([*kept, *changed, ""]))
        self.run("qconf", "-Mconf", file)

    @property
    def execd(self):
        """The process of the host's daemon."""
        return int((self.folder / "execd" / "node01" / "execd.pid").read_text())


@contextmanager
def gridengine_lab():
    need("sge_qmaster", "sge_execd", "qstat", "unshare", root=True)
    folder = Path(tempfile.mkdtemp(prefix="grid", dir="/tmp"))
    folder.chmod(0o755)
    command = [ROOT / "tests" / "lab" / "gridengine-lab", folder]
    try:
        # One at a time: Grid Engine knows a job's processes by a group id, which two labs share.
        with Path(tempfile.gettempdir(), "alerter-grid.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lab:
                assert lab.stdout.readline() == b"ready\n"
                yield Grid(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
