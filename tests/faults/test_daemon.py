"""`alerter run` as a process: its stop, its reloads, its lock, and what it tells systemd."""

import signal
import subprocess
import threading

import pytest

from tests.support.rig import IDLE
from tests.support.servers import ROOT, need, wait_for


def started(rig, *prefix, **env):
    rig.start(*prefix, **env)
    rig.until(lambda: rig.statuses)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_cleanly_and_a_restart_sends_nothing(rig, number):
    rig.job("ada")
    started(rig)
    rig.signal(number)
    assert rig.exit_status() == 0
    assert rig.log[-1] == "stopped"
    assert rig.complaints == []
    assert rig.state.with_name("db.cache").exists()
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["ada"]


def test_sigterm_does_not_wait_for_a_backfill(rig):
    asked = threading.Event()
    rig.to_influx.downward = lambda piece: asked.set() or []
    rig.change("metrics", timeout="10m")
    rig.job("ada")
    rig.start()
    rig.until(asked.is_set)
    assert rig.stop() == 0
    assert rig.log[-2:] == ["the cycle under way is dropped", "stopped"]
    rig.to_influx.mend()
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["ada"]


def test_sigterm_lets_the_mail_in_flight_finish_and_leaves_the_rest_stored(rig):
    def stop_and_dawdle():
        rig.relay.on_mail = lambda: None
        rig.signal(signal.SIGTERM)
        threading.Event().wait(1.5)

    rig.relay.on_mail = stop_and_dawdle
    rig.job("ada")
    rig.job("bob")
    rig.start(prelude="import alerter.service.daemon as d; d._GRACE = 1")
    assert rig.exit_status() == 0
    assert rig.mailed == ["ada"]
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["ada", "bob"]


def test_a_changed_file_and_sighup_reload_and_repeat_no_mail(rig):
    rig.job("ada")
    rig.job("bob", 30)
    started(rig)
    rig.site.rule("mean(gpu.util) < 50% over 30s")
    rig.mails("bob")
    rig.signal(signal.SIGHUP)
    rig.until(lambda: rig.log.count(f"reloaded {rig.site.path}: 1 rule") == 2)
    rig.cycles()
    assert rig.mailed == ["ada", "bob"]
    assert rig.complaints == []


def test_an_edit_of_an_included_file_reloads(rig):
    policy, later = rig.site.folder / "policy.yaml", rig.site.folder / "later.yaml"
    policy.write_text("retention: 30d")
    rig.site.configure(include="policy.yaml")
    started(rig)
    policy.write_text("include: later.yaml")
    rig.logs("later.yaml cannot be read")
    later.write_text(f"rules: {{shared: {{when: '{IDLE}'}}}}")
    rig.logs(f"reloaded {rig.site.path}: 3 rules")
    assert len(rig.complaints) == 1


BAD_EDITS = {
    "a typo": (lambda site: site.rule(IDLE, repaet="1h"), 'Did you mean "repeat"?'),
    "an empty file": (lambda site: site.path.write_text(""), '"jobs" is missing'),
    "no file": (lambda site: site.path.unlink(), "No such file"),
    "another state": (lambda site: site.configure(state="other.db"), "needs a restart"),
}


@pytest.mark.parametrize("name", BAD_EDITS)
def test_bad_new_rules_keep_the_old(rig, name):
    edit, words = BAD_EDITS[name]
    good = rig.site.path.read_text()
    started(rig)
    edit(rig.site)
    rig.logs("keeping the old rules")
    rig.job("ada")
    rig.mails("ada")
    rig.cycles()
    (line,) = rig.complaints
    assert words in line
    (rig.site.folder / "good.yaml").write_text(good)
    status = rig.site.run("status", "-c", rig.site.folder / "good.yaml")
    assert status.status == 1
    assert "the old rules are in force" in status.out

    (rig.site.folder / "good.yaml").replace(rig.site.path)
    rig.logs("reloaded")
    rig.cycles()
    assert rig.site.run("status").status == 0


def test_a_template_broken_before_its_first_use_breaks_no_mail(rig):
    (folder := rig.site.folder / "templates").mkdir()
    (folder / "notice.subject.txt").write_text('{% include "words.j2" %}')
    (folder / "words.j2").write_text("first")
    started(rig)
    (folder / "words.j2").write_text("{% if")
    rig.logs("keeping the old rules")
    rig.job("ada")
    rig.mails("ada")
    (folder / "words.j2").write_text("second")
    rig.logs("reloaded")
    rig.job("bob")
    rig.mails("bob")
    assert [mail["Subject"] for mail in rig.relay.mails] == ["first", "second"]


def test_a_second_run_is_refused_while_readers_work(rig):
    rig.job("ada")
    started(rig)
    second = rig.site.run("run", "--once")
    assert second.status == 1
    assert second.err == f"error: another alerter is running: it holds the lock on {rig.state}\n"
    assert rig.site.verdicts() == {"1": "low"}
    assert rig.site.run("status").status == 0
    assert rig.mailed == ["ada"]


def test_a_port_that_is_taken_stops_it_before_it_is_ready(rig):
    rig.site.configure(web={"listen": f"127.0.0.1:{rig.relay.port}"})
    rig.start()
    assert rig.exit_status() == 1
    assert rig.told == []
    assert rig.log[-1].startswith(f"error: cannot listen on 127.0.0.1:{rig.relay.port}: ")


def test_systemd_hears_of_readiness_life_and_the_stop(rig):
    rig.site.configure(every="1h")
    started(rig, "env", WATCHDOG_USEC="1000000")
    rig.until(lambda: rig.told.count("WATCHDOG=1") > 2)  # also between two cycles
    assert rig.stop() == 0
    wait_for(lambda: "STOPPING=1" in rig.told)
    others = [line for line in rig.told if line != "WATCHDOG=1"]
    assert others == ["READY=1", "STATUS=working", "STOPPING=1"]


def test_the_watchdog_hears_nothing_while_a_cycle_is_stuck(rig):
    def silent():
        before = len(rig.told)
        threading.Event().wait(0.5)
        return len(rig.told) == before

    started(rig, WATCHDOG_USEC="500000")
    with rig.held():
        rig.until(silent)
        heard = rig.told.count("WATCHDOG=1")
    rig.until(lambda: rig.told.count("WATCHDOG=1") > heard)


def test_the_unit_is_valid(tmp_path):
    need("systemd-analyze")
    text = (ROOT / "docs/alerter.service").read_text()
    (unit := tmp_path / "alerter.service").write_text(
        text.replace("/opt/alerter/bin/alerter", "/bin/true")
    )
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert "alerter.service" not in done.stdout + done.stderr
