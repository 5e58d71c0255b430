"""A real Slurm with its InfluxDB plugin. `slurm-lab` adds the users labalice and labbob."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.servers import ROOT, listens, need, wait_for

SCRIPT = ROOT / "tests" / "lab" / "slurm-lab"
# A folder made by tests/lab/slurm-chroot, to test against another release.
CHROOT = os.environ.get("ALERTER_TESTS_SLURM_CHROOT")
_INSIDE = [str(SCRIPT.with_name("slurm-chroot")), "run", CHROOT] if CHROOT else []
# Busy for Slurm's sampler, and yet the first to yield a core to the tests.
BUSY = "nice -n 19 perl -e 'while (1) { $i++ for 1..300000; select undef, undef, undef, 0.02 }'"
IDLE = "sleep 900"


class Lab:
    def __init__(self, folder):
        self.folder = folder
        lines = Path(f"{CHROOT or ''}{folder}/lab.env").read_text().splitlines()
        self.env = dict(line.removeprefix("export ").split("=", 1) for line in lines)
        self._prefix = [*_INSIDE, "env", f"SLURM_CONF={self.env['SLURM_CONF']}"]
        if CHROOT:
            self._wrap(Path(f"{CHROOT}{folder}/bin"))

    def _wrap(self, folder):
        folder.mkdir()
        for name in "squeue", "sinfo", "scancel", "sacct", "scontrol":
            command = shlex.join([shutil.which("chroot"), CHROOT, f"/usr/bin/{name}"])
            settings = f"export SLURM_CONF={self.env['SLURM_CONF']}"
            (folder / name).write_text(f'#!/bin/sh\n{settings}\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)
        self.env["PATH"] = f"{folder}:{os.environ['PATH']}"

    def run(self, *command, user=None):
        command = [*self._prefix, *(["runuser", "-u", user, "--"] if user else []), *command]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def submit(self, user, script, *flags):
        """Returns the job's id once it runs."""
        command = ["sbatch", "--parsable", "-D", self.env["LAB_JOBS"], *flags, "--wrap", script]
        job = self.run(*command, user=user)
        wait_for(
            lambda: set(self.run("squeue", "-h", "-j", job, "-o", "%T").split()) == {"RUNNING"}
        )
        return job

    def submit_components(self, user, count):
        """Starts an idle heterogeneous job, and returns its components' labels once they run."""
        command = ["sbatch", "--parsable", "-D", self.env["LAB_JOBS"], f"--wrap={IDLE}", "-n1"]
        job = self.run(*command, *[":", "-n1"] * (count - 1), user=user)
        labels = [f"{job}+{offset}" for offset in range(count)]
        wait_for(lambda: self.running().issuperset(labels))
        return labels

    def crowd(self, count, partition="cpu"):
        """Starts that many jobs with no process, in a lab that was made with `crowd`."""
        self.run(f"{self.folder}/../slurm-crowd", self.folder, str(count), partition)

    def pid(self, daemon):
        return int(Path(f"{CHROOT or ''}{self.folder}/run/{daemon}.lab").read_text().split()[0])

    def running(self):
        """Labels, such as 7_2."""
        return set(self.run("squeue", "-h", "-r", "-t", "RUNNING", "-o", "%i").split())

    def clear(self):
        self.run("scancel", "--user=labalice")
        self.run("scancel", "--user=labbob")
        wait_for(lambda: not self.run("squeue", "-h"))

    def source(self, **settings):
        """An entry for `metrics:`. With a sample a second, the preset's lag is 40 s."""
        url = self.env["LAB_INFLUX_URL"]
        return {
            "url": url,
            "database": "slurm",
            "preset": "slurm-profile",
            "interval": "1s",
            **settings,
        }


def release():
    """That of the Slurm which a lab would run, as (26, 5, 5). Empty if there is none."""
    if not CHROOT and not shutil.which("slurmd"):
        return ()
    said = subprocess.run([*_INSIDE, "slurmd", "-V"], capture_output=True, text=True, check=False)
    return tuple(map(int, re.findall("[0-9]+", said.stdout)[:3]))


@contextmanager
def slurm_lab(accounting=False, crowd=False):
    need(
        "slurmd",
        "slurmctld",
        "influxd",
        "munged",
        *["slurmdbd", "mariadbd"] * accounting,
        root=True,
    )
    parent = Path(tempfile.mkdtemp(prefix="lab", dir=f"{CHROOT or ''}/tmp"))
    parent.chmod(0o755)
    folder = f"/tmp/{parent.name}/slurm"
    for name in "slurm-lab", "slurm-crowd":  # a chroot sees only what lies in it
        shutil.copy(SCRIPT.with_name(name), parent)
    settings = [f"{name}=1" for name, on in (("LAB_DBD", accounting), ("LAB_CROWD", crowd)) if on]
    script = [*_INSIDE, "env", *settings, f"/tmp/{parent.name}/slurm-lab"]
    try:
        # One at a time, so that two labs do not pick the same ports.
        with Path(tempfile.gettempdir(), "alerter-lab.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            base = next(
                base
                for base in range(21000, 23000, 50)
                if not any(map(listens, range(base, base + 50)))
            )
            subprocess.run([*script, "up", folder, str(base)], check=True)
        yield Lab(folder)
    finally:
        subprocess.run([*script, "down", folder], check=False)
        shutil.rmtree(parent, ignore_errors=True)
