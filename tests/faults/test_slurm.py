"""Slurm fails or misleads: a failed listing ends no job and cancels none."""

import re
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.proxy import Proxy
from tests.support.rig import SQUEUE
from tests.support.servers import wait_for
from tests.support.slurm import IDLE

ERRORS = '{"jobs": [], "errors": [{"error": "Unable to contact slurm controller"}]}'
FAULTS = {
    "hanging": ("sleep 600", "squeue gave no answer within 1 s"),
    "failing": ("echo 'Socket timed out' >&2; exit 1", "status 1: Socket timed out"),
    "exiting 0 with errors": (f"echo '{ERRORS}'", "Unable to contact slurm controller"),
    "cut short": ('head -n 2 "$0.json"', "not a whole Slurm JSON listing"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_while_squeue_is(rig, name):
    script, words = FAULTS[name]
    if name == "hanging":
        rig.change("jobs", timeout="1s")
    line = rig.survives(
        lambda: rig.program("squeue", script), lambda: rig.program("squeue", SQUEUE)
    )
    assert line.startswith("error: Slurm: ")
    assert words in line


def test_a_hanging_wrapper_is_ended_with_its_children(rig):
    rig.program("squeue", 'sleep 600 & echo $! >"$0.pid"; wait')
    rig.change("jobs", timeout="1s")
    assert rig.site.run("run", "--once").status == 1
    status = Path("/proc", (rig.bin / "squeue.pid").read_text().strip(), "status")
    with suppress(FileNotFoundError, ProcessLookupError):
        wait_for(lambda: "zombie" in status.read_text())


def test_one_malformed_job_among_good_ones_costs_one_line(rig):
    rig.job("ada")
    rig.job("bob", job_state=7)
    rig.job("cyd")
    rig.start()
    rig.mails("cyd")
    rig.cycles(4)
    assert rig.mailed == ["ada", "cyd"]
    (line,) = rig.complaints
    assert line.startswith("warning: skipping 1 unreadable job(s), such as 2: ")


@pytest.mark.parametrize("command", ["run --once", "dry-run", "jobs"])
def test_a_command_says_that_slurm_is_down(rig, command):
    rig.program("squeue", f"echo '{ERRORS}'")
    result = rig.site.run(*command.split())
    assert result.status == 1
    assert "Slurm reports an error: Unable to contact slurm controller" in result.err


def test_a_real_controller_that_hangs_and_is_then_down(lab, rig):
    for name in "squeue", "sinfo", "scancel":
        (rig.bin / name).unlink()
    settings = Path(lab.env["SLURM_CONF"]).read_text()
    port = re.search("SlurmctldPort=([0-9]+)", settings)
    with Proxy(int(port[1])) as proxy:
        detour = rig.site.folder / "slurm.conf"
        settings = settings.replace(port[0], f"SlurmctldPort={proxy.port}")
        detour.write_text(f"{settings}\nMessageTimeout=2\n")
        rig.change("jobs", timeout="5s")
        rig.site.rule("cpus >= 1")
        lab.submit("labbob", IDLE)
        rig.start(SLURM_CONF=str(detour))
        rig.mails("labbob")
        for fault in proxy.hang, proxy.down:
            fault()
            rig.cycles(1)
            assert rig.statuses[-1].startswith("Slurm: ")
        lab.submit("labalice", IDLE)
        proxy.mend()
        rig.mails("labalice")
        rig.logs("jobs: working again")
    assert rig.mailed == ["labalice", "labbob"]
    assert len(rig.complaints) <= 2
