"""A site upgrades from the release at 10:00, and keeps its state and its templates.

tests/data/release-1 holds both. These tests use only commands and mails, because the code
behind those is free to change.
"""

import shutil
import sqlite3
from contextlib import closing

import pytest
from freezegun import freeze_time
from ruamel.yaml import YAML

from tests.support.accounting import epoch
from tests.support.servers import ROOT

RELEASE = ROOT / "tests" / "data" / "release-1"
MARK = "Sent by the site's own template."


def read(name):
    return YAML(typ="safe").load(RELEASE / f"{name}.yaml")


def upgrade(story, cluster):
    """Gives the story the release's state, and that cluster's rules and jobs."""
    with closing(sqlite3.connect(story.site.folder / "alerter.db")) as database:
        database.executescript((RELEASE / "state.sql").read_text())
    rules = read(cluster)
    story.site.configure(**rules | {"mail": story.relay.section(**rules["mail"])})
    for job in read("jobs")[cluster]:
        times = {key: epoch(job[key]) for key in ("start", "end") if key in job}
        story.start(**job | {"start": epoch(8)} | times)
    if cluster == "outbox":
        story.change("4", end=epoch(9.25))  # The release cancelled it.
    story.now = epoch(10)


def command(story, *words):
    with freeze_time(f"2027-01-04 {story.clock}"):
        result = story.site.run(*words)
    assert result.status == 0, result.err
    return result


def times_by_recipient(story):
    users = {address.removesuffix("@example.edu") for address in story.relay.recipients}
    return {user: story.mail_times(user) for user in users}


def only_mail(story, subject):
    found = [mail for mail in story.relay.mails if subject in mail["Subject"]]
    assert len(found) == 1, subject
    return found[0]


def test_ladders_of_every_shape_carry_on_and_nobody_is_mailed_twice(story):
    upgrade(story, "ladders")
    story.run("50m")
    assert story.failures == {}
    # The release sent each first mail at 08:30. A ladder that began again would be 90 min late.
    assert times_by_recipient(story) == {
        "facts": ["10:30"],
        "either": ["10:30"],
        "lines": ["10:30"],
        "quantifiers": ["10:30"],
        "whole-job": ["10:30"],
        "percentile": ["10:30"],
        "step-when": ["10:30"],
        "own-metric": ["10:30"],
        "warned": ["10:30"],
        "reminder": ["10:45"],  # This is 75 min after its second mail.
        "self-snoozed": ["10:15"],  # Both snoozes end now.
        "admin-snoozed": ["10:20"],
    }
    assert "10:30 UTC  shadow: shadow owner" in command(story, "explain", 10).out


def test_the_cancel_comes_at_the_time_that_the_release_announced(story):
    upgrade(story, "ladders")
    story.run("35m")
    assert story.cancelled == [("10:30", "1")]
    word = only_mail(story, "Job 1 was cancelled")
    assert word.to == ["warned@example.edu"]
    assert word["In-Reply-To"] == "<b335ba727206230f67fdd856@example.edu>"  # the first warning


def test_a_sent_digest_is_not_sent_again_and_its_streak_goes_on(story):
    upgrade(story, "ladders")
    story.start(user="digested", partition="batch", cpu="1", start=epoch(9.5), end=epoch(10.1))
    story.run("15m")
    assert story.mail_times("digested") == []
    for job in map(str, range(1, 15)):
        story.change(job, end=story.now)
    story.run("10m")
    story.now = epoch(24 + 9)
    story.run("10m")
    assert story.mail_times("digested") == ["33:00"]
    digest = only_mail(story, "Your jobs, Mon 4 Jan 09:00 to Tue 5 Jan 09:00")
    assert digest.to == ["digested@example.edu", "ops@example.edu"]
    assert "in 2 periods in a row" in digest.words


def test_commands_show_what_the_release_stored(story):
    upgrade(story, "ladders")
    status = command(story, "status").out
    assert "2027-01-04T09:55:00" in status
    assert "11 low, 1 ok, 0 young, 2 exempt" in status
    snoozes = " ".join(command(story, "snooze").out.split())
    assert "user admin-snoozed 2027-01-04T10:20:00+00:00 root ticket 7" in snoozes
    (user,) = command(story, "report", "--json").json["users"]
    assert user["user"] == "digested"
    assert user["cpu_hours"] == 4
    assert user["used_cpu_hours"] == 0.5
    warned = command(story, "explain", 1).out
    assert "08:30 UTC  cancel: mailed warned@example.edu\n" in warned
    assert "09:15 UTC  cancel: mailed warned@example.edu, ops@example.edu\n" in warned
    assert "Next: it is cancelled on Mon 4 Jan 10:30 UTC or later" in warned
    assert "08:15 UTC  snoozed by its owner, for 2 h" in command(story, "explain", 12).out
    assert "09:05 UTC  percentile: recovered" in command(story, "explain", 14).out
    assert "Over its whole run" in command(story, "explain", 15).out


# By a part of its subject: who gets each mail that the release still owed, and some of its words.
OWED = {
    "Job 1 (train): GPU idle": ("waiting", "holds 1 A100 GPU and 8 cores on n1-0"),
    "Job 2: GPU idle": ("ops", "Hi copied"),  # Its owner has had it already.
    "Warning: Job 9": ("unwarned", "at the earliest on Mon 4 Jan 10:45 UTC"),
    "Job 4 was cancelled": ("cancelled", "we have cancelled your job 4"),
    "Job 6 was cancelled": ("lingering", "we have cancelled your job 6"),  # It was slow to end.
    "Sun 3 Jan 09:00 to Mon 4 Jan 09:00": ("digested", "used 1 of 8 cores for 30 min"),
    "6 of 8 running jobs are low": ("ops", "1 (train) of waiting, CPUs: 8, GPUs: 1"),
    "the job listing is down": ("ops", "09:50 UTC, this has failed each time: Slurm is down"),
    "rule blind cannot judge 1 of 1 jobs": ("ops", "1: no gpu.util data"),
    "job 5 could not be cancelled": ("ops", "of stuck was due to be cancelled, but: scancel fail"),
    "a mail could not be delivered": ("ops", "answered 550 no such user"),
}


def test_each_waiting_mail_goes_once_with_its_words(story):
    upgrade(story, "outbox")
    story.run("15m")
    story.restart()
    story.run("15m")
    for subject, (user, words) in OWED.items():
        mail = only_mail(story, subject)
        assert mail.to == [f"{user}@example.edu"]
        assert words in mail.words
    assert len(story.relay.mails) == len(OWED)
    assert story.cancelled == []
    assert story.failures == {}


def test_the_breaker_holds_until_an_admin_releases_it(story):
    upgrade(story, "hold")
    story.now = epoch(12)  # The samples that are read now no longer show the fall.
    story.run("15m")
    assert story.relay.recipients == ["ops@example.edu"]
    assert "From Mon 4 Jan 08:30 UTC, 3 of 3 busy jobs, of 3 users" in story.relay.mails[0].words
    command(story, "release")
    story.run("5m")
    assert times_by_recipient(story) == {
        "ops": ["12:00"],
        "ada": ["12:15"],
        "ben": ["12:15"],
        "chen": ["12:15"],
    }


def test_a_past_outage_is_held_against_nobody(story):
    upgrade(story, "outage")
    story.run("40m")
    assert times_by_recipient(story) == {"dara": ["10:30"]}  # Her job began after the outage.


@pytest.mark.parametrize(("cluster", "mails"), [("outbox", len(OWED)), ("hold", 1)])
def test_a_sites_copy_of_the_releases_templates_words_every_kind_of_mail(story, cluster, mails):
    upgrade(story, cluster)
    folder = shutil.copytree(RELEASE / "templates", story.site.folder / "templates")
    # If one part of a mail fails, the built-in templates word all its parts, and the mark is gone.
    for kind in "notice", "cancelled", "digest", "summary", "admin":
        with (folder / f"{kind}.txt").open("a") as template:
            template.write(MARK)
    command(story, "check")
    story.run("15m")
    assert len(story.relay.mails) == mails
    for mail in story.relay.mails:
        assert MARK in mail.words, mail["Subject"]
