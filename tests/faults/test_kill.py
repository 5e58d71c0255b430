"""`kill -9` at seeded moments. ALERTER_TESTS_KILLS=200 runs them all."""

import os
import random
import signal
import sqlite3
import threading
import time
from contextlib import closing
from itertools import count

import pytest

from alerter.state.state import State
from tests.support.hook import Hook
from tests.support.rig import IDLE, SCANCEL
from tests.support.servers import wait_for

OWNERS = ["ada", "carl", "dan", "eve"]


def at_first_write(rig, draw, kill):
    rig.start()
    while not rig.state.parent.exists() and rig.process.is_alive():
        time.sleep(0.001)
    kill(draw.uniform(0, 0.1))


def at_a_query(rig, draw, kill):
    rig.to_influx.downward = _on_piece(1, lambda: kill(draw.uniform(0, 0.05)))
    rig.start()


def at_a_line_of_smtp(rig, draw, kill):
    """Two to greet, and four for each mail."""
    line = draw.randint(1, 2 + 4 * len(OWNERS))
    rig.to_relay.downward = _on_piece(line, lambda: kill(draw.uniform(0, 0.003)))
    rig.start()


def as_the_relay_accepts(rig, draw, kill):
    number = draw.randint(1, len(OWNERS) + 1)  # the last is word of the cancel
    rig.relay.on_mail = lambda: kill(draw.uniform(0, 0.004)) if len(rig.mailed) == number else None
    rig.start()


def during_a_cancel(rig, draw, kill):
    rig.program("scancel", f"{SCANCEL}; sleep 0.05")
    rig.start()
    while not rig.cancelled and rig.process.is_alive():
        time.sleep(0.001)
    kill(draw.uniform(0, 0.3))


def _on_piece(number, act):
    seen = count(1)

    def fault(piece):
        if next(seen) == number:
            act()
        yield piece

    return fault


ANCHORS = [at_first_write, at_a_query, at_a_line_of_smtp, as_the_relay_accepts, during_a_cancel]


@pytest.mark.parametrize("seed", range(int(os.environ.get("ALERTER_TESTS_KILLS", len(ANCHORS)))))
def test_no_notice_is_lost_and_only_the_mail_in_flight_comes_twice(rig, seed, record_property):
    def kill(delay):
        threading.Timer(delay, rig.signal, [signal.SIGKILL]).start()

    for user in OWNERS:
        rig.job(user)
    rig.job("bob", 100)
    ANCHORS[seed % len(ANCHORS)](rig, random.Random(seed), kill)
    assert rig.exit_status() == -signal.SIGKILL
    rig.relay.on_mail = lambda: None
    rig.to_relay.mend()
    rig.to_influx.mend()
    before = len(rig.relay.mails)

    assert rig.site.run("status").err == ""
    wait_for(lambda: rig.site.run("run", "--once").status == 0 and _settled(rig))
    assert rig.site.run("run", "--once").status == 0
    with closing(sqlite3.connect(rig.state)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

    sent = [(mail["Message-ID"], *mail.to) for mail in rig.relay.mails]
    told = sorted(to.partition("@")[0] for _, to in set(sent))
    assert told == sorted(OWNERS + ["carl"] * len(rig.cancelled))
    firsts = [sent.index(each) for place, each in enumerate(sent) if each in sent[:place]]
    assert firsts in ([], [before - 1], [before])  # the relay may have been a moment behind
    record_property("duplicates", len(firsts))


def _settled(rig):
    """Also where the kill fell between storing the cancel and asking for it."""
    with State(rig.state, "orion") as state:
        return any(c.outcome or not rig.cancelled for c in state.memory().cancels.values())


def test_a_cancel_that_was_stored_and_never_asked_for_is_not_announced(rig, monkeypatch):
    rig.change("mail", admins="ops@example.edu")
    rig.program("scancel", "kill -9 $PPID")
    rig.job("carl")
    rig.start()
    assert rig.exit_status() == -signal.SIGKILL
    monkeypatch.setattr("alerter.core.notices.cancel.PATIENCE", 0)
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["carl", "ops"]
    assert rig.relay.mails[1]["Subject"].endswith("job 1 could not be cancelled")


def test_a_job_that_ends_by_itself_after_a_kill_before_its_cancel_is_not_called_cancelled(rig):
    die = "import os, alerter.core.notices.cancel as c"
    die += "; c.objection = lambda *_: os.kill(os.getpid(), 9)"
    rig.job("carl")
    rig.start(prelude=die)
    assert rig.exit_status() == -signal.SIGKILL
    rig.records.clear()
    rig.list()
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["carl"]
    assert rig.cancelled == []


def test_sigterm_lets_a_cancel_that_is_stored_be_asked_for(rig):
    rig.program("scancel", f"kill $PPID; sleep 1.5; {SCANCEL}")
    rig.job("carl")
    rig.start(prelude="import alerter.service.daemon as d; d._GRACE = 1")
    assert rig.exit_status() == 0
    assert rig.cancelled == [1]
    assert rig.site.run("run", "--once").status == 0
    assert rig.mailed == ["carl", "carl"]


def test_a_post_in_flight_comes_again_with_its_id(rig):
    with Hook() as hook:
        hook.on_post = lambda: rig.signal(signal.SIGKILL) if len(hook.posts) == 1 else None
        rig.site.configure(channels={"tickets": {"webhook": hook.url}})
        rig.site.rule(IDLE, steps=[{"mail": "owner", "notify": "tickets"}])
        rig.job("ada")
        rig.start()
        assert rig.exit_status() == -signal.SIGKILL
        for _ in range(2):
            assert rig.site.run("run", "--once").status == 0
    first, second = hook.posts
    assert second == first
    assert rig.mailed == ["ada"]


def test_a_command_that_a_kill_cut_off_is_not_started_again(rig):
    rig.change("mail", admins="ops@example.edu")
    rig.program("act", f'echo "$1" >>{rig.bin}/acted; kill -9 $PPID')
    rig.site.configure(allow_run=True)
    rig.site.rule(IDLE, steps=[{"mail": "owner"}, {"run": ["act", "{job}"]}])
    rig.job("ada")
    rig.start()
    assert rig.exit_status() == -signal.SIGKILL
    for _ in range(2):
        assert rig.site.run("run", "--once").status == 0
    assert (rig.bin / "acted").read_text() == "1\n"
    assert rig.mailed == ["ada", "ops"]
    assert "its outcome is unknown" in rig.relay.mails[1].words
