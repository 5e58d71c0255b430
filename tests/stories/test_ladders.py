"""Steps, snoozes, shadow rules and every condition that a cancel has to meet."""

import pytest
from freezegun import freeze_time

from alerter.core.errors import Failure

pytestmark = pytest.mark.slow

IDLE_GPU = "max(gpu.util) < 1% over 30m"
LADDER = [
    {"mail": "owner"},
    {"after": "45m", "mail": ["owner", "admins"]},
    {"after": "15m", "cancel": True},
]


@pytest.fixture(autouse=True)
def enforcing(story):
    story.site.configure(allow_cancel=True, watchdog={"down_for": "9d", "unknown_for": "9d"})
    story.site.rule(IDLE_GPU, steps=LADDER, snooze="2h")


def test_a_ladder_warns_twice_cancels_and_says_so(story):
    story.start(gpu="0%")
    story.run("3h")
    assert story.mail_times() == ["00:30", "01:15", "01:30"]
    assert story.mail_times("ops") == ["01:15"]
    assert story.cancelled == [("01:30", "1")]
    first, second, word = story.relay.mails
    for warning in first, second:
        assert "at the earliest on Mon 4 Jan 01:30 UTC" in warning.words
    assert "was cancelled" in word["Subject"]


def test_the_deciding_window_reaches_the_named_time(story):
    story.site.configure(metrics=story.site.settings["metrics"] | {"lag": "20m"})
    story.start(gpu="0%")
    story.start(gpu="0% for 109m, 90%", user="ben")
    story.run("4h")
    assert "01:50" in story.relay.mails[0].words
    assert story.cancelled == [("02:10", "1")]


def test_without_allow_cancel_it_is_recorded_and_never_threatened(story):
    story.site.configure(allow_cancel=False)
    story.start(gpu="0%")
    story.run("3h")
    assert story.cancelled == []
    assert not any("cancelled" in mail.words for mail in story.relay.mails)
    notices = story.site.run("explain", "1", "--at", story.now, "--json").json["notices"]
    assert [notice["what"] for notice in notices] == ["mailed", "mailed", "would cancel"]


@pytest.mark.parametrize("change", ["allow_cancel", "condition", "shadow"])
def test_a_changed_ladder_starts_again_with_a_fresh_warning(story, change):
    story.site.configure(allow_cancel=change != "allow_cancel")
    story.site.rule(IDLE_GPU, steps=LADDER, shadow=change == "shadow")
    story.start(gpu="0%")
    story.run("80m")
    story.restart()
    story.site.configure(allow_cancel=True)
    story.site.rule(
        IDLE_GPU.replace("1%", "2%") if change == "condition" else IDLE_GPU, steps=LADDER
    )
    story.run("2h")
    assert story.mail_times()[-3:] == ["01:20", "02:05", "02:20"]
    assert story.cancelled == [("02:20", "1")]


def test_another_spelling_of_the_condition_is_no_change(story):
    story.start(gpu="0%")
    story.run("80m")
    story.restart()
    story.site.rule("MAX(gpu.util)<1.0% over 0:30:00", steps=LADDER, advice="new")
    story.run("1h")
    assert story.cancelled == [("01:30", "1")]


def test_after_a_recovery_the_ladder_starts_again(story):
    story.start(gpu="0% for 80m, 90% for 10m, 0%")
    story.run("4h")
    assert story.mail_times() == ["00:30", "01:15", "02:00", "02:45", "03:00"]


def test_a_ladder_without_a_cancel_does_not_repeat_itself_after_a_recovery(story):
    story.site.rule(IDLE_GPU, steps=LADDER[:2])
    story.start(gpu="0% for 40m, 90% for 20m, 0%")
    story.run("4h")
    assert story.mail_times() == ["00:30", "02:15"]


def test_the_wait_counts_from_when_the_relay_took_the_warning(story):
    story.relay.stop()
    story.start(gpu="0%")
    story.run("3h")
    assert story.cancelled == []
    story.relay.start()
    story.run("2h")
    assert story.mail_times() == ["03:00", "03:45", "04:00"]
    assert "at the earliest on Mon 4 Jan 04:00" in story.relay.mails[0].words


def test_deadlines_move_with_the_sending_hours(story):
    story.mail_settings(hours="02:00-18:00")
    story.start(gpu="0%")
    story.run("4h")
    assert story.cancelled == [("03:00", "1")]


def test_a_refused_mail_is_no_warning(story):
    story.relay.answers["ada@example.edu"] = "550 no such user"
    story.start(gpu="0%")
    story.run("4h")
    assert story.cancelled == []
    assert (
        "no cancel, as no warning has reached its owner"
        in story.site.run("explain", "1", "--at", story.now).out
    )


def test_a_file_in_a_folder_is_no_warning(story):
    story.site.configure(
        mail={"folder": "mail", "domain": "example.edu", "admins": "a@example.edu"}
    )
    story.start(gpu="0%")
    story.run("4h")
    assert story.cancelled == []
    assert len(list(story.site.folder.glob("mail/*.eml"))) == 2


@pytest.mark.parametrize("source", ["slurm", "influx"])
def test_timers_stand_still_while_the_job_is_unknown(story, source):
    story.start(gpu="0%")
    story.run("80m")
    story.down = {source}
    story.run("2h")
    story.down = set()
    story.run("1h")
    assert story.cancelled == [("03:30", "1")]


def test_a_steps_own_condition_must_hold(story):
    story.site.rule(IDLE_GPU, steps=[LADDER[0], LADDER[2] | {"when": "time_left >= 3h"}])
    story.start(gpu="0%", time_limit=3 * 3600)
    story.start(gpu="0%", time_limit=9 * 3600)
    story.run("2h")
    assert story.cancelled == [("00:45", "2")]


def test_an_owners_snooze_holds_the_ladder_and_is_bounded(story):
    job = story.start(gpu="0%")
    story.run("1h")
    story.change(job, comment="loading, alerter:snooze=90m")
    story.run("1h")
    story.change(job, comment="alerter:snooze=30d")
    story.run("3h")
    assert story.mail_times() == ["00:30", "03:15", "03:30"]
    offers = ['comment="alerter:snooze=2h"' in mail.words for mail in story.relay.mails[:2]]
    assert offers == [True, False]
    assert (
        "snoozed by its owner, for 1 h 30 min"
        in story.site.run("explain", job, "--at", story.now).out
    )


def test_a_snooze_is_neither_offered_nor_honoured_where_the_site_allows_none(story):
    story.site.rule(IDLE_GPU, steps=LADDER)
    story.start(gpu="0%", comment="alerter:snooze=3h")
    story.run("2h")
    assert story.cancelled == [("01:30", "1")]
    assert "snooze" not in story.relay.mails[0].words


@pytest.mark.parametrize("whom", [("--job", "70"), ("--user", "ada"), ("--account", "vision")])
def test_an_admins_snooze_holds_until_its_end(story, whom):
    story.start(gpu="0%", account="vision", label="70_1", array="70")
    story.run("10m")
    with freeze_time("2027-01-04 00:10"):
        assert story.site.run("snooze", *whom, "--for", "2h").status == 2
        assert story.site.run("snooze", *whom, "--for", "2h", "--reason", "ticket 7").status == 0
        assert "ticket 7" in story.site.run("snooze").out
    story.run("130m")
    assert story.mail_times() == ["02:10"]


@pytest.mark.parametrize(
    "change", [{"comment": "alerter:snooze=1h"}, {"start": 1}, {"suspended": True}], ids=str
)
def test_a_job_that_changes_just_before_its_cancel_is_spared(story, monkeypatch, change):
    job = story.start(gpu="0%")
    story.run("90m")
    listing = story.listing

    def change_after_listing(now):
        jobs = listing(now)
        story.change(job, **change)
        return jobs

    monkeypatch.setattr(story, "listing", change_after_listing)
    story.run("5m")
    assert story.cancelled == []
    assert story.mail_times() == ["00:30", "01:15"]


def test_the_leader_of_a_heterogeneous_job_is_never_cancelled(story):
    story.start(gpu="0%", label="1+0", leader=True)
    story.start(gpu="0%", label="1+1")
    story.run("3h")
    assert story.cancelled == [("01:30", "1+1")]


def test_cancels_are_capped_per_hour(story):
    story.site.configure(cancels_per_hour=2)
    for _ in range(3):
        story.start(gpu="0%")
    story.run("4h")
    assert story.cancelled == [("01:30", "1"), ("01:30", "2"), ("02:30", "3")]


@pytest.mark.parametrize("fault", ["scancel", "the job's end"])
def test_a_cancel_that_fails_is_told_to_admins_and_not_to_the_owner(story, fault):
    story.down = {fault}
    story.start(gpu="0%")
    story.run("2h")
    assert story.mail_times() == ["00:30", "01:15"]
    assert story.relay.mails[-1]["Subject"].endswith("job 1 could not be cancelled")
    story.down = set()
    story.run("1h")
    assert "was cancelled" in story.relay.mails[-1]["Subject"]


def test_a_job_that_is_slow_to_end_still_gets_word_after_a_restart(story):
    story.down = {"the job's end"}
    job = story.start(gpu="0%")
    story.run("95m")
    story.change(job, end=story.now)
    story.restart()
    story.run("30m")
    assert story.mail_times() == ["00:30", "01:15", "01:35"]


def test_a_sponsor_is_found_by_account(story):
    (story.site.folder / "sponsors.csv").write_text("vision,pi@example.edu\n")
    story.mail_settings(sponsors="sponsors.csv")
    story.site.rule(IDLE_GPU, steps=[{"mail": ["owner", "sponsor"]}])
    story.start(gpu="0%", account="vision")
    story.start(gpu="0%", account="other")
    story.run("1h")
    assert sorted(mail.to for mail in story.relay.mails) == [
        ["ada@example.edu"],
        ["ada@example.edu", "pi@example.edu"],
    ]


def test_a_shadow_rule_records_sends_nothing_and_holds_back_no_live_rule(story):
    trial = {"when": IDLE_GPU, "steps": LADDER, "shadow": True}
    story.site.configure(rules={"trial": trial, "live": {"when": IDLE_GPU, "unless": "trial"}})
    story.start(gpu="0%")
    story.run("3h")
    assert story.cancelled == []
    assert story.mail_times() == ["00:30"]
    assert story.mail_times("ops") == []
    notices = story.site.run("explain", "1", "--at", story.now, "--json").json["notices"]
    assert [each["what"] for each in notices if each["rule"] == "trial"] == [
        "shadow",
        "shadow",
        "would cancel",
    ]


@pytest.mark.parametrize("blind", ["daemon", "slurm", "influx"])
def test_a_warning_lapses_if_the_job_may_have_worked_for_hours_unseen(story, blind):
    story.start(gpu="0% for 40m, 95% for 5h, 0%")
    story.run("35m")
    if blind == "daemon":
        story.restart()
        story.now += 6 * 3600
    else:
        story.down = {blind}
        story.run("6h")
        story.down = set()
    story.run("55m")
    assert story.mail_times() == ["00:30", "06:35", "07:20"]
    assert story.cancelled == []


def test_a_sites_template_that_names_no_time_is_refused(story):
    (story.site.folder / "templates").mkdir()
    (story.site.folder / "templates" / "notice.txt").write_text("A job of yours is idle.")
    result = story.site.run("check")
    assert result.status == 2
    assert "notice.txt:1:1: a warning must name" in result.err
    story.site.configure(allow_cancel=False)
    assert story.site.run("check").status == 0


def test_reminders_do_not_put_off_a_cancel_that_waits_for_late_data(story):
    story.site.configure(metrics=story.site.settings["metrics"] | {"lag": "20m"})
    story.site.rule(IDLE_GPU, steps=LADDER, repeat="15m")
    story.start(gpu="0%")
    story.run("135m")
    assert story.cancelled


def test_the_owner_is_told_if_the_scheduler_times_out_and_ends_the_job_anyway(story, monkeypatch):
    end = story.cancel

    def cancel(job):
        end(job)
        raise Failure("scancel gave no answer within 30 s")

    monkeypatch.setattr(story, "cancel", cancel)
    story.start(gpu="0%")
    story.run("2h")
    assert "was cancelled" in story.relay.mails[-1]["Subject"]
