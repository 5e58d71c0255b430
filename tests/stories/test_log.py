"""`alerter log`: why a job was cancelled must have a full answer a year later."""

import pytest

from alerter.core.units import DAY
from alerter.state import history
from alerter.state.state import State
from tests.stories.test_release import command, upgrade
from tests.support.accounting import epoch

pytestmark = pytest.mark.slow

IDLE = "max(gpu.util) < 1% over 30m"
LADDER = [{"mail": "owner"}, {"after": "15m", "cancel": True}]


@pytest.fixture(autouse=True)
def admin(monkeypatch):
    monkeypatch.setenv("SUDO_USER", "olga")


@pytest.fixture
def cancelled(story):
    story.site.configure(allow_cancel=True, every="15m")
    story.site.rule(IDLE, steps=LADDER)
    story.start(gpu="0%", label="70_2", array="70", name="\x1b[2Jrun\nfake line")
    story.run("1h")
    return story


def events(story, *words):
    return command(story, "log", "--json", *words).json["events"]


def kinds(story, *words):
    return [event["what"] for event in events(story, *words)]


def snooze(story, *words):
    command(story, "snooze", "--for", "1h", "--reason", "ticket 7", *words)


def forget(story, runs_before, history_before):
    story.restart()
    with State(story.site.config.state, "orion", write=True) as state:
        state.forget(runs_before)
        history.forget(state, history_before)
        state.commit()


def test_a_cancel_is_explained_after_its_rule_and_its_run_are_gone(cancelled):
    cancelled.site.rule("max(gpu.util) < 5% over 4h")
    forget(cancelled, runs_before=epoch(0) + 365 * DAY, history_before=epoch(0) - 365 * DAY)
    warning, cancel = events(cancelled, "--job", "70_2", "--mail")
    assert warning["what"] == "mailed"
    assert warning["at"] == "2027-01-04T00:30:00+00:00"
    assert warning["job"] == "1"
    assert warning["user"] == "ada"
    assert warning["recipients"] == ["ada@example.edu"]
    assert warning["deadline"] == "2027-01-04T00:45:00+00:00"
    assert warning["message_id"] == cancelled.relay.mails[0]["Message-ID"]
    assert warning["text"].split() == cancelled.relay.mails[0].body().split()
    assert cancel["what"] == "cancelled"
    assert cancel["step"] == 2
    assert IDLE in cancel["rule_text"]
    assert cancel["evidence"]["findings"] == [f"{IDLE}: measured 0%"]
    assert cancel["message_id"] == cancelled.relay.mails[1]["Message-ID"]
    forget(cancelled, runs_before=0, history_before=epoch(2))
    assert command(cancelled, "log").out == "The log is empty.\n"


def test_one_jobs_story_is_told_in_full_and_a_users_text_stays_text(cancelled):
    out = command(cancelled, "log", "--job", "70").out
    assert "00:30 UTC  job 70_2 of ada: mailed ada@example.edu (rule idle, step 1)" in out
    assert "00:45 UTC  job 70_2 of ada: cancelled (rule idle, step 2)" in out
    assert "Announced:  a cancel from 2027-01-04 00:45 UTC" in out
    assert out.count(f"Rule then:  when: {IDLE}") == 1
    assert "  | " not in out
    whole = command(cancelled, "log", "--mail").out
    assert "  | " in whole
    assert "\x1b" not in whole
    assert "\nfake line" not in whole
    assert len(command(cancelled, "log").out.splitlines()) == 3


def test_filters_keep_only_what_touched_that_job_or_user(story):
    story.site.configure(every="15m")
    story.site.rule(IDLE, snooze="2h")
    story.start(gpu="0% for 35m, 90%", account="vision")
    story.start(gpu="0%", user="ben", comment="alerter:snooze=1h")
    story.start(gpu="90%", user="chen")
    story.run("1h")
    for whom in ("--account", "vis*"), ("--job", "3"), ("--user", "dara,emre"):
        snooze(story, *whom)
        story.now += 60
    command(story, "snooze", "--account", "vis*", "--lift")
    assert kinds(story, "--job", "1") == ["mailed", "recovered", "snoozed", "snooze lifted"]
    assert kinds(story, "--user", "ada") == kinds(story, "--job", "1")
    assert [it["detail"] for it in events(story, "--user", "ben")] == ["by its owner, for 1 h"]
    (for_chen,) = events(story, "--user", "chen")
    assert for_chen["detail"] == "job 3 until 2027-01-04 02:01 UTC by olga: ticket 7"
    assert events(story, "--job", "3") == [for_chen]
    assert kinds(story, "--user", "emre") == ["snoozed"]
    assert kinds(story, "--job", "11") == []
    assert kinds(story, "--job", "1", "--user", "ben") == []
    assert kinds(story, "--since", "30s") == ["snooze lifted"]


def test_steps_beyond_mail_are_told_too(story):
    steps = [{"mail": "owner", "notify": "job"}, {"after": "15m", "run": ["/bin/true"]}]
    story.site.configure(every="15m")
    story.site.rule(IDLE, steps=steps)
    story.start(gpu="0%")
    story.run("1h")
    assert set(kinds(story)) == {"mailed", "notified", "would run"}
    assert "job 1 of ada: notified: job (rule idle, step 1)" in command(story, "log", "--mail").out


def test_a_release_names_the_admin(story):
    story.site.rule(IDLE)
    command(story, "release")
    (event,) = events(story)
    assert event["what"] == "breaker released"
    assert event["by"] == "olga"


def test_digests_are_logged_with_their_mail(story):
    waste = {"at": "mon 02:00", "when": "zero_gpu_hours >= 0.5"}
    story.site.configure(every="30m", digests={"waste": waste, "trial": waste | {"shadow": True}})
    story.start(gpu="0%", end=epoch(1))
    story.run("150m")
    live, shadow = events(story, "--user", "ada")
    assert live["what"] == "digest"
    assert live["rule"] == "waste"
    assert live["recipients"] == ["ada@example.edu"]
    assert "zero_gpu_hours >= 0.5" in live["rule_text"]
    assert live["message_id"] == story.relay.mails[0]["Message-ID"]
    assert shadow["what"] == "shadow digest"
    assert shadow["message_id"] is None
    assert events(story, "--user", "ben") == []
    (named,) = events(story, "--job", "1")
    assert named["what"] == "digest"
    assert named["recipients"] == ["ada@example.edu"]
    assert named["step"] is None


def test_what_the_first_release_recorded_is_shown_before_and_after_the_upgrade(story):
    upgrade(story, "ladders")
    before = events(story, "--user", "warned")
    assert [event["what"] for event in before] == ["mailed", "mailed"]
    assert before[1]["recipients"] == ["warned@example.edu", "ops@example.edu"]
    assert before[1]["evidence"]["findings"] == [f"{IDLE}: measured 0%"]
    snooze(story, "--user", "admin-snoozed")
    assert [it["by"] for it in events(story, "--user", "admin-snoozed")] == ["root", "olga"]
    assert events(story, "--job", "1") == before


@pytest.mark.parametrize(
    ("words", "error"),
    [
        (("--job", ""), "--job is empty"),
        (("--user", " "), "--user is empty"),
        (("--job", "1,2"), "is not one id"),
        (("--job", "70_[1-3"), "is not one id"),
        (("--since", "lately"), "is not a time"),
    ],
)
def test_bad_filters_are_refused(story, words, error):
    result = story.site.run("log", *words)
    assert result.status == 2
    assert error in result.err
