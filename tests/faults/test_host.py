"""The host fails: its disk, the state file, or alerter's own code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.rig import SQUEUE
from tests.support.servers import need

# Root may write anywhere, unless it gives that up.
OBEDIENT = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else ["env"]


def told_once(rig, user="ada"):
    rig.job(user)
    rig.start()
    rig.mails(user)
    rig.cycles()


def on_a_small_disk(rig):
    """A tmpfs that only the daemon sees. Returns a file that can fill it."""
    need("unshare")
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    rig.state.parent.mkdir()
    script = f'mount -t tmpfs -o size=1m tmpfs {rig.state.parent} && exec "$@"'
    rig.start("unshare", "-rm", "sh", "-c", script, "-")
    return Path(f"/proc/{rig.process.pid}/root{rig.state.parent}/filler")


def test_a_full_disk_sends_nothing_twice_and_cancels_nothing(rig):
    def fill():
        if len(rig.relay.mails) == 1:  # its outcome cannot be stored
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(2**20))

    rig.job("carl")
    rig.relay.on_mail = fill
    filler = on_a_small_disk(rig)
    rig.mails("carl")
    rig.job("ada")
    rig.cycles(2)
    assert rig.mailed == ["carl"]
    assert rig.cancelled == []
    assert rig.complaints == [f"error: cannot use the state {rig.state}: database or disk is full"]

    filler.unlink()
    rig.until(lambda: len(rig.mailed) > 2)
    rig.logs("cycle: working again")
    assert rig.mailed == ["ada", "carl", "carl"]
    assert rig.cancelled == [1]
    assert "cancelled" in rig.relay.mails[-1]["Subject"] + rig.relay.mails[-2]["Subject"]


def test_run_once_on_a_nearly_full_disk_sends_nothing_twice(rig):
    need("unshare")
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    rig.job("ada")
    (folder := rig.state.parent).mkdir()
    # Each run has a little more room than the last, so that each of its writes fails in some run.
    runs = f"""
import os, sys
from pathlib import Path
from alerter.cli import main
once, filler = ["-c", {str(rig.site.path)!r}, "run", "--once"], Path({str(folder)!r}, "filler")
main([*once[:2], "release"])
for free in range(12, 64, 4):
    filler.write_bytes(b"")
    disk = os.statvfs(filler)
    filler.write_bytes(bytes(disk.f_bavail * disk.f_frsize - free * 1024))
    assert main(once) == 1
filler.unlink()
sys.exit(main(once))
"""
    mount = f'mount -t tmpfs -o size=1m tmpfs {folder} && exec "$@"'
    command = ["unshare", "-rm", "sh", "-c", mount, "-", sys.executable, "-c", runs]
    result = subprocess.run(command, capture_output=True, text=True)
    assert rig.mailed == ["ada"]
    assert result.returncode == 0, result.stderr
    assert f"cannot use the state {rig.state}: No space left on device" in result.stderr


def test_a_read_only_state_is_refused_and_one_that_turns_so_is_waited_out(rig):
    need(OBEDIENT[0])
    rig.job("ada")
    assert rig.site.run("run", "--once").status == 0
    rig.state.chmod(0o440)
    rig.start(*OBEDIENT)
    assert rig.exit_status() == 1
    assert rig.log == [f"error: cannot use the state {rig.state}: it or its folder is read-only"]

    rig.state.chmod(0o640)
    rig.start(*OBEDIENT)
    rig.cycles(0)
    rig.state.parent.chmod(0o550)
    rig.job("bob")
    # SQLite gives the second reason if the folder changed in the middle of a transaction.
    reasons = "attempt to write a readonly database", "disk I/O error"
    rig.until(lambda: any(reason in line for line in rig.log for reason in reasons))
    assert rig.mailed == ["ada"]
    rig.state.parent.chmod(0o750)
    rig.mails("bob")
    assert rig.mailed == ["ada", "bob"]


DAMAGE = {
    "emptied": lambda content: b"",
    "cut in half": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: b"x" * len(content),
    "zeroed after its first page": lambda content: content[:4096].ljust(len(content), b"\0"),
    "garbled in a record": lambda content: content.replace(b'"shape":', b'"shape";'),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_state_is_refused_and_left_as_it_is(rig, name):
    rig.job("ada")
    assert rig.site.run("run", "--once").status == 0
    rig.state.write_bytes(damaged := DAMAGE[name](rig.state.read_bytes()))
    for command in "run --once", "status", "dry-run":
        result = rig.site.run(*command.split())
        assert result.status == 1
        assert f"the state {rig.state} is damaged" in result.err
        assert "Restore it from a backup" in result.err
    assert rig.mailed == ["ada"]
    assert rig.state.read_bytes() == damaged


LOSSES = {
    "deleted": lambda state, backup: state.unlink(),
    "deleted with its folder": lambda state, backup: state.parent.rename(backup.with_name("gone")),
    "replaced by a backup": lambda state, backup: backup.replace(state),
    "overwritten by a backup": lambda state, backup: shutil.copyfile(backup, state),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_running_daemon_writes_again_what_a_state_has_lost(rig, name):
    assert rig.site.run("snooze", "--user", "bob", "--for", "1h", "--reason", "test").status == 0
    backup = Path(shutil.copy(rig.state, rig.site.folder / "backup"))
    rig.job("bob")
    told_once(rig)
    with rig.held():
        LOSSES[name](rig.state, backup)
    rig.logs("was deleted or replaced")
    rig.cycles()
    assert "another alerter is running" in rig.site.run("run", "--once").err
    assert rig.stop() == 0
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["ada"]


@pytest.mark.parametrize("name", ["emptied", "overwritten"])
def test_a_state_damaged_under_the_daemon_stops_mail_until_it_is_moved_away(rig, name):
    told_once(rig)
    with rig.held():
        rig.state.write_bytes(DAMAGE[name](rig.state.read_bytes()))
        rig.job("bob")
    rig.cycles(3)
    assert rig.mailed == ["ada"]
    assert all("is damaged" in line for line in rig.complaints)
    assert 0 < len(rig.complaints) <= 2
    rig.state.rename(rig.state.with_name("damaged"))
    rig.mails("bob")
    assert rig.stop() == 0
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["ada", "bob"]


BUG = """
import os, {module} as module
real = module.{name}
def faulty(*arguments):
    if os.path.exists({switch!r}):
        raise KeyError("a value that may be a secret")
    return real(*arguments)
module.{name} = faulty
"""


@pytest.mark.parametrize(
    "place", ["alerter.observation.reviewer decide", "alerter.mail.courier message"]
)
def test_a_bug_costs_one_line_and_no_notice(rig, place):
    (switch := rig.site.folder / "switch").touch()
    module, name = place.split()
    rig.job("ada")
    rig.start(prelude=BUG.format(module=module, name=name, switch=str(switch)))
    rig.cycles(3)
    (line,) = rig.complaints
    assert "a bug in alerter: KeyError at " in line
    assert "secret" not in line
    status = rig.site.run("status")
    assert status.status == 1
    assert "a bug in alerter" in status.out
    switch.unlink()
    rig.mails("ada")
    rig.cycles()
    assert rig.mailed == ["ada"]
    assert rig.site.run("status").status == 0


def test_a_bug_in_the_accounting_thread_costs_one_line_too(rig):
    rig.site.configure(history={"accounting_file": str(rig.site.path)})
    bug = BUG.format(
        module="alerter.schedulers.gridengine.follow", name="follow", switch=str(rig.site.path)
    )
    rig.job("ada")
    rig.start(prelude=bug)
    rig.logs("a bug in alerter: KeyError at ")
    rig.cycles(3)
    assert len(rig.complaints) == 1
    assert rig.mailed == ["ada"]


def test_cycles_that_outlast_every_do_not_overlap_or_pile_up(rig):
    rig.program("squeue", f'mkdir "$0.busy" || exit 1; sleep 1.1; rmdir "$0.busy"; {SQUEUE}')
    rig.job("ada")
    rig.start()
    rig.cycles(1)
    (line,) = [line for line in rig.site.log.read_text().splitlines() if "error" in line]
    assert line.endswith('which is longer than "every"')
    assert rig.stop() == 0
    assert rig.mailed == ["ada"]
