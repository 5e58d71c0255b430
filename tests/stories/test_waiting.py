"""Jobs are cancelled only when others wait, and no more of them than is needed."""

import pytest
from freezegun import freeze_time
from msgspec.structs import replace

from tests.stories.test_actions import Program
from tests.stories.test_release import command
from tests.support.accounting import epoch

pytestmark = pytest.mark.slow

IDLE = "max(gpu.util) < 1% over 30m"
SENTENCE = "7 jobs are waiting for GPUs like these, the oldest since 00:00."


def ladder(story, when="waiting_gpus >= 1"):
    story.site.rule(IDLE, steps=[{"mail": "owner"}, {"after": "10m", "cancel": True, "when": when}])


@pytest.fixture(autouse=True)
def enforcing(story):
    story.site.configure(allow_cancel=True)
    ladder(story)


def warned(story, *idle_from):
    """Jobs that are idle from these minutes on. At 00:55 all their deadlines have passed."""
    for number, minutes in enumerate(idle_from):
        story.start(gpu=f"90% for {minutes}m, 0%" if minutes else "0%", user=f"user{number}")
    story.now = epoch(0.75)
    story.run("10m")


def victims(story):
    return [job for _, job in story.cancelled]


def test_the_ladder_waits_for_the_queue_and_the_warning_says_so(story):
    warned(story, 0)
    story.run("20m")
    assert story.cancelled == []
    (warning,) = story.relay.mails
    assert "and if others are waiting, the job may be cancelled" in warning.words
    assert "Mon 4 Jan 00:55 UTC" in warning.words
    assert "waiting for GPUs" not in warning.words
    story.submit()
    story.run("5m")
    assert story.cancelled == [("01:15", "1")]


def test_a_queue_that_comes_and_goes_restarts_nothing(story):
    story.start(gpu="0%")
    story.now = epoch(0.5)
    story.submit()
    story.run("5m")
    story.waiting.clear()
    story.run("15m")
    story.submit()
    story.run("5m")
    assert story.cancelled == [("00:50", "1")]
    assert story.mail_times() == ["00:30", "00:50"]


def test_the_mail_and_the_log_count_the_waiting_jobs_and_name_nobody(story):
    story.submit(jobs=7)
    story.submit(user="user0", jobs=3)
    warned(story, 0)
    story.run("5m")
    warning, word = story.relay.mails
    assert SENTENCE in warning.words
    assert SENTENCE in word.words
    assert "zoe" not in warning.body() + warning.body("html") + word.body()
    assert "Waiting:    7 jobs of other users" in command(story, "log", "--job", "1").out


@pytest.mark.parametrize(
    "waiting", [{"user": "user0"}, {"gpu_model": "h100"}, {"gpus": 0}], ids=str
)
def test_jobs_that_could_not_use_its_gpus_or_are_its_owners_do_not_count(story, waiting):
    story.submit(**waiting)
    warned(story, 0)
    story.run("5m")
    assert story.cancelled == []


def test_nothing_is_cancelled_while_a_suitable_gpu_is_free(story):
    story.submit()
    story.free_gpus["spare"] = ["a100"]
    warned(story, 0)
    story.run("5m")
    assert story.cancelled == []


@pytest.mark.parametrize("when", ["waiting_gpus >= 1", "waiting_jobs >= 1"])
def test_one_waiting_job_costs_one_job_and_the_longest_idle_goes_first(story, when):
    ladder(story, when)
    warned(story, 10, 5, 14)
    story.submit()
    story.run("10m")
    assert story.cancelled == [("00:55", "2")]
    story.waiting.clear()  # It has started, and somebody else submits.
    story.submit(user="yan")
    story.run("5m")
    assert victims(story) == ["2", "1"]


def test_a_job_that_waits_for_two_gpus_costs_two_jobs_of_one(story):
    warned(story, 10, 5, 14)
    story.submit(gpus=2)
    story.run("20m")
    assert story.cancelled == [("00:55", "2"), ("00:55", "1")]


def test_the_start_of_one_of_two_waiting_jobs_does_not_cost_a_third_job(story):
    warned(story, 10, 5, 14)
    story.submit(jobs=2)
    story.run("5m")
    story.waiting = [replace(story.waiting[0], jobs=1, oldest="the second")]
    story.run("20m")
    assert victims(story) == ["2", "1"]


def test_a_cancel_that_starts_nobody_justifies_no_further_one(story):
    warned(story, 10, 5, 14)
    story.submit()
    story.run("15m")
    story.restart()
    held, story.waiting = story.waiting, []
    story.run("5m")
    story.waiting = held
    story.run("10m")
    assert victims(story) == ["2"]
    story.submit(user="yan")
    story.run("5m")
    assert victims(story) == ["2", "1"]


def with_command(story, *later):
    run = {"after": "10m", "run": ["./act", "{job}"], "when": "waiting_gpus >= 1"}
    story.site.configure(allow_run=True)
    story.site.rule(IDLE, steps=[{"mail": "owner"}, run, *later])
    return Program(story.site.folder)


def test_one_waiting_gpu_costs_one_command_and_another_only_if_the_job_still_waits(story):
    act = with_command(story)
    warned(story, 10, 5, 14)
    story.submit()
    story.run("10m")
    assert act.calls == ["2"]
    story.run("5m")
    assert act.calls == ["2", "1"]


@pytest.mark.parametrize(("gpus", "taken"), [(1, ["2"]), (2, ["2", "1"])])
def test_only_the_jobs_that_are_then_cancelled_get_a_checkpoint(story, gpus, taken):
    act = with_command(story, {"after": "15m", "cancel": True, "when": "waiting_gpus >= 1"})
    warned(story, 10, 5, 14)
    story.submit(gpus=gpus)
    story.run("40m")
    assert act.calls == taken
    assert story.cancelled == [("01:10", job) for job in taken]


def test_a_queue_that_cannot_be_read_is_unknown_and_admins_hear_of_it(story):
    story.site.configure(watchdog={"down_for": "15m"})
    story.submit()
    story.down.add("queue")
    warned(story, 0)
    story.run("15m")
    assert story.cancelled == []
    assert story.mail_times("user0") == ["00:45"]
    assert story.failures == {"queue": "the queue cannot be read: squeue timed out"}
    assert story.mail_times("ops") == ["01:00"]
    assert "squeue timed out" in story.relay.mails[-1].words
    story.down.clear()
    story.run("5m")
    assert story.cancelled == [("01:10", "1")]
    assert "queue" in command(story, "status").out


def test_an_unreadable_queue_does_not_hide_a_rule_that_is_blind(story):
    story.site.configure(watchdog={"down_for": "9d", "unknown_for": "5m"})
    story.down.add("queue")
    story.start(gpu="0%")
    story.measure("1", "gpu.util")
    story.now = epoch(1)
    story.run("10m")
    assert story.mail_times("ops") == ["01:05"]


def test_a_rules_own_condition_can_ask_about_the_queue(story):
    story.site.rule([IDLE, "waiting_gpus >= 2"])
    story.start(gpu="0%")
    story.now = epoch(1)
    story.submit(jobs=7, since=epoch(0))
    story.run("5m")
    assert "waiting_gpus >= 2: is 7" in story.relay.mails[0].words
    story.down.add("queue")
    story.run("5m")
    (before,) = command(story, "dry-run", "--json", "--at", epoch(0.9)).json["verdicts"]
    assert before["verdict"] == "unknown"
    assert before["reason"] == "waiting_gpus >= 2: no queue is known for that time"
    assert "low" in command(story, "explain", "1", "--at", epoch(1)).out.split()
    with freeze_time(f"2027-01-04 {story.clock}"):
        result = story.site.run("explain", "1", "--json")
    assert result.status == 1
    (now,) = result.json["verdicts"]
    assert now["verdict"] == "unknown"
    assert now["reason"] == "waiting_gpus >= 2: the queue could not be read"


def test_the_queue_is_not_read_where_no_rule_asks_about_it(story):
    story.site.rule(IDLE)
    warned(story, 0)
    assert story.queue_reads == 0


def test_a_replay_uses_the_recorded_queue(story):
    story.site.configure(allow_cancel=False)
    warned(story, 0)
    story.run("10m")
    story.submit()
    story.run("5m")
    story.waiting.clear()
    story.run("5m")
    story.site.configure(allow_cancel=True)
    reads = story.queue_reads
    mails = command(story, "dry-run", "--since", epoch(0.75), "--json").json["mails"]
    assert [mail["at"][11:16] for mail in mails] == ["00:45", "01:05"]
    assert "was cancelled" in mails[1]["subject"]
    assert story.queue_reads == reads


def test_explain_and_the_page_say_who_waits_and_own_up_to_an_unreadable_queue(story, pages):
    ladder(story)
    story.submit(jobs=7)
    story.start(gpu="0%")
    story.now = epoch(0.5)
    pages.run("10m")
    explained = " ".join(command(story, "explain", "1").out.split())
    assert SENTENCE in explained
    assert "cancelled in the next cycle, unless jobs that were idle longer make room" in explained
    reads = story.queue_reads
    assert SENTENCE in pages.words("/jobs/1")
    assert "zoe" not in pages.html("/jobs/1")
    assert story.queue_reads == reads
    story.down.add("queue")
    pages.run("5m")
    page = pages.words("/jobs/1")
    assert "The queue cannot be read." in page
    assert "metric store" not in page
    assert "waiting for GPUs" not in page
