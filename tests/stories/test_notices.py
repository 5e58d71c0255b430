"""Who is told, when, and how often."""

import pytest

pytestmark = pytest.mark.slow

IDLE_GPU = "max(gpu.util) < 1% over 30m"


@pytest.fixture(autouse=True)
def rule(site):
    site.rule(IDLE_GPU)


def test_an_idle_job_is_mailed_once_and_again_after_repeat(story):
    story.site.rule(IDLE_GPU, repeat="3h")
    story.start(gpu="0%")
    story.start(gpu="90%", user="ben")
    story.run("7h")
    assert story.mail_times() == ["00:30", "03:30", "06:30"]
    assert set(story.relay.recipients) == {"ada@example.edu"}
    first, *later = story.relay.mails
    assert {mail["In-Reply-To"] for mail in later} == {first["Message-ID"]}


def test_repeats_can_grow_and_stop(story):
    story.site.rule(IDLE_GPU, repeat=["1h", "2h", "never"])
    story.start(gpu="0%")
    story.run("9h")
    assert story.mail_times() == ["00:30", "01:30", "03:30"]


def test_a_relapse_inside_the_repeat_interval_stays_quiet(story):
    story.start(gpu="0% for 1h, 90% for 10m, 0%")
    story.run("4h")
    assert story.mail_times() == ["00:30"]


def test_a_job_that_goes_idle_late_is_noticed_a_window_after_the_drop(story):
    story.site.rule("mean(gpu.util) < 5% over 1h")
    story.start(gpu="90% for 2h, 0%")
    story.run("8h")
    assert story.mail_times() == ["03:00"]


def test_restarts_and_reordered_rules_send_nothing_new(story):
    rules = {"a": {"when": IDLE_GPU}, "b": {"when": "mean(gpu.util) < 5% over 30m"}}
    story.site.configure(rules=rules)
    story.start(gpu="0%")
    story.run("1h")
    story.restart()
    story.site.configure(rules=dict(reversed(rules.items())))
    story.run("1h")
    assert story.mail_times() == ["00:30"]


def test_a_requeued_job_is_a_new_job(story):
    job = story.start(gpu="0%")
    story.run("1h")
    story.change(job, start=story.now)
    story.run("1h")
    assert story.mail_times() == ["00:30", "01:30"]


def test_a_job_that_a_listing_loses_for_a_while_is_not_mailed_again(story):
    job = story.start(gpu="0%")
    story.run("1h")
    story.change(job, end=story.now)
    story.run("2h")
    story.change(job, end=None)
    story.run("1h")
    assert story.mail_times() == ["00:30"]


def test_one_mail_covers_a_users_jobs_and_an_array_is_one_entry(story):
    for task in 2, 3, 4, 9:
        story.start(gpu="0%", label=f"70_{task}", array="70")
    story.start(gpu="90%", label="70_5", array="70")
    story.start(gpu="0%", name="alone")
    story.run("1h")
    (mail,) = story.relay.mails
    assert mail["Subject"] == "[orion] 5 of your jobs leave resources unused"
    assert "4 tasks of an array" in mail.words
    assert "scancel '70_[2-4,9]'" in mail.words
    assert mail.words.count("To stop it:") == 1
    assert mail.words.count("To stop these tasks:") == 1


def test_what_comes_up_after_a_mail_waits_for_the_next(story):
    story.mail_settings(at_most_every="1h")
    story.start(gpu="0%")
    story.start(gpu="90% for 10m, 0%", name="second")
    story.start(gpu="90% for 20m, 0%", name="third")
    story.start(gpu="90% for 20m, 0% for 40m, 90%", name="recovers")
    story.run("3h")
    assert story.mail_times() == ["00:30", "01:30"]
    words = story.relay.mails[1].words
    assert ["second" in words, "third" in words, "recovers" in words] == [True, True, False]


def test_mail_waits_for_the_sending_hours_and_skips_days_off(story):
    story.site.configure(every="30m")
    story.mail_settings(hours="mon-fri 08:00-17:00", days_off="2027-01-04")
    story.start(gpu="0%")
    story.run("34h")
    assert story.mail_times() == ["32:00"]


@pytest.mark.parametrize("source", ["slurm", "influx"])
def test_a_source_that_is_down_accuses_nobody_and_loses_nothing(story, source):
    story.start(gpu="0%")
    story.start(gpu="90%", user="ben")
    story.run("10m")
    story.down = {source}
    story.run("1h")
    assert len(story.failures) == 1
    story.down = set()
    story.run("1h")
    assert story.mail_times() == ["01:10"]
    assert story.mail_times("ben") == []
    assert story.mail_times("ops") == ["00:25"]
    assert story.relay.mails[0]["Subject"].endswith("is down")


def test_admins_hear_once_that_most_jobs_are_unknown(story):
    story.start(gpu="no data")
    story.run("5h")
    assert story.mail_times() == []
    assert story.mail_times("ops") == ["01:30"]
    assert "1: no gpu.util data" in story.relay.mails[0].words


def test_a_notice_outlives_a_dead_relay_and_a_restart(story):
    story.relay.stop()
    story.start(gpu="0%")
    story.run("1h")
    assert "Connection refused" in story.failures["mail"]
    assert story.site.run("explain", "1", "--at", story.now, "--json").json["notices"] == []
    story.restart()
    story.relay.start()
    story.run("1h")
    assert len(story.mail_times()) == 1
    assert story.failures == {}


@pytest.mark.parametrize(
    ("timeline", "end", "mails"),
    [
        ("0% for 40m, 90%", None, []),
        ("0%", 40, []),
        ("0% for 40m, no data for 50m, 0%", None, ["01:55"]),
    ],
    ids=["recovered", "ended", "unknown for a while"],
)
def test_what_becomes_of_a_waiting_notice(story, timeline, end, mails):
    story.relay.stop()
    story.start(gpu=timeline, end=end and story.now + 60 * end)
    story.run("1h")
    story.relay.start()
    story.run("2h")
    assert story.mail_times() == mails


def test_one_refused_recipient_does_not_block_the_rest(story):
    story.site.rule(IDLE_GPU, steps=[{"mail": ["owner", "typo@example.edu"]}])
    story.relay.answers["typo@example.edu"] = "550 5.1.1 no such user"
    story.start(gpu="0%")
    story.run("2h")
    assert story.mail_times() == ["00:30"]
    assert story.relay.asked.count("typo@example.edu") == 1
    assert "typo@example.edu: the mail relay" in story.relay.mails[1].words


def test_a_final_refusal_counts_for_repeat(story):
    story.site.rule(IDLE_GPU, repeat="2h")
    story.relay.answers["ada@example.edu"] = "550 no such user"
    story.start(gpu="0%")
    story.run("3h")
    assert story.relay.asked.count("ada@example.edu") == 2
    assert story.mail_times("ops") == ["00:30", "02:30"]


def test_a_deferred_recipient_is_retried_alone_under_the_same_message_id(story):
    story.site.rule(IDLE_GPU, steps=[{"mail": ["owner", "admins"]}])
    story.relay.answers["ada@example.edu"] = "451 try later"
    story.start(gpu="0%")
    story.run("35m")
    story.relay.answers.clear()
    story.run("1h")
    assert story.mail_times("ops") == ["00:30"]
    assert story.mail_times() == ["00:35"]
    assert len({mail["Message-ID"] for mail in story.relay.mails}) == 1


def test_admins_get_a_summary_at_the_set_times(story):
    story.site.configure(every="30m")
    story.mail_settings(summary=["09:00", "mon 2pm"])
    story.start(gpu="0%", name="sleeper")
    story.run("40h")
    assert story.mail_times("ops") == ["09:00", "14:00", "33:00"]
    assert "1 (sleeper) of ada" in story.relay.mails[1].words


def test_a_waiting_mail_leaves_out_a_job_that_has_become_unknown(story):
    story.start(gpu="0%", name="measured")
    story.start(gpu="0% for 32m, no data", name="silent")
    story.relay.stop()
    story.run("50m")
    story.relay.start()
    story.run("15m")
    assert "(measured)" in story.relay.mails[0].words
    assert "(silent)" not in story.relay.mails[0].words


@pytest.mark.parametrize(
    ("before", "after", "mailed"),
    [(["owner"], ["admins", "owner"], "00:30"), (["admins"], ["owner"], "01:00")],
)
def test_an_edit_of_the_steps_neither_repeats_nor_swallows_the_owners_mail(
    story, before, after, mailed
):
    story.start(gpu="0%")
    for steps in before, after:
        story.site.rule(IDLE_GPU, steps=[{"mail": to} for to in steps])
        story.run("1h")
        story.restart()
    assert story.mail_times() == [mailed]


@pytest.mark.parametrize(
    ("when", "said"),
    [
        ("mean(gpu.util) < 50% over 30m", "but the GPU has been 20% busy for 30 min."),
        ("mean(cpu.util) < 50% over 30m", "but it has used 2 of 8 cores on average in the last 30"),
    ],
)
def test_the_first_sentence_says_what_was_measured(story, when, said):
    story.site.rule(when)
    story.start(gpu="20%", cpu="2")
    story.run("35m")
    assert said in story.relay.mails[0].words
