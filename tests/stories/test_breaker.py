"""When everybody stops at once, it is not their fault."""

import pytest
from freezegun import freeze_time

LEVELS = [10 + 80 * number // 19 for number in range(20)]


@pytest.fixture(autouse=True)
def rule(story):
    story.site.rule("mean(gpu.util) < 5% over 1h")


def crowd(story, fall="0%", users=20):
    for number, level in enumerate(LEVELS):
        story.start(gpu=f"{level}% for 2h, {fall}", user=f"user{number % users}")


def owners(story):
    return {address for address in story.relay.recipients if address.startswith("user")}


def test_no_owner_is_mailed_and_admins_are_told_once(story):
    crowd(story)
    story.run("4h")
    story.restart()
    story.run("6h")
    assert story.relay.recipients == ["ops@example.edu"]
    assert "20 of 20 busy jobs, of 20 users" in story.relay.mails[0].words


def test_a_daemon_that_starts_after_the_fall_sees_it(story):
    crowd(story)
    story.now += 200 * 60
    story.run("30m")
    assert story.relay.recipients == ["ops@example.edu"]


def test_notices_resume_when_most_work_again(story):
    crowd(story, "0% for 2h, 50%")
    story.start(gpu="50% for 2h, 0%")
    story.run("5h")
    assert story.mail_times() == ["04:15"]
    assert owners(story) == set()


def test_an_admin_can_release_it(story):
    crowd(story)
    story.run("4h")
    with freeze_time("2027-01-04 04:00"):
        assert story.site.run("release").out.startswith("Released")
    story.run("1h")
    assert len(owners(story)) == 20
    assert len(story.mail_times("ops")) == 1


def test_it_holds_cancels_too(story):
    story.site.configure(allow_cancel=True)
    story.site.rule(
        "mean(gpu.util) < 5% over 1h", steps=[{"mail": "owner"}, {"after": "90m", "cancel": True}]
    )
    crowd(story)
    story.start(gpu="0%")
    story.run("5h")
    assert story.mail_times() == ["01:00"]
    assert story.cancelled == []


def test_a_few_users_many_jobs_do_not_trip_it(story):
    crowd(story, users=9)
    story.run("4h")
    assert len(owners(story)) == 9
    assert story.mail_times("ops") == []


def test_half_of_the_busy_jobs_do_not_trip_it(story):
    crowd(story)
    for _ in range(20):
        story.start(gpu="80%")
    story.run("4h")
    assert len(owners(story)) == 20
    assert story.mail_times("ops") == []


def test_jobs_that_stop_one_by_one_or_never_worked_do_not_trip_it(story):
    for number in range(40):
        story.start(
            gpu=f"80% for {60 + 3 * number}m, 0%" if number % 2 else "0%", user=f"user{number}"
        )
    story.run("5h")
    assert len(owners(story)) == 40
    assert story.mail_times("ops") == []


@pytest.mark.parametrize("when", ["last(gpu.util) < 5%", "mean(gpu.util) < 10% over 1h"])
def test_a_verdict_that_turns_on_the_first_zero_is_held_too(story, when):
    story.site.rule(when)
    crowd(story)
    story.now += 121 * 60
    story.run("20m")
    assert story.relay.recipients == ["ops@example.edu"]
