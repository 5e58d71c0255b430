"""When everybody stops at once, it is not their fault."""

import dataclasses

import pytest
from freezegun import freeze_time

from alerter.core.notices.decide import decide
from tests.support import bursty

pytestmark = pytest.mark.slow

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
    for number, level in enumerate(LEVELS):  # within ten minutes, but never many at once
        story.start(gpu=f"{level}% for {120 + number // 2}m, 0%", user=f"user{number}")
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


def group(story, fall="0%", fallen=16, minutes=1, name="user"):
    """Some users' jobs fall from 01:30, while 24 other users' jobs work on."""
    for number in range(fallen):
        story.start(gpu=f"90% for {90 + number % minutes}m, {fall}", user=f"{name}{number}")
    for number in range(24):
        story.start(gpu="90%", user=f"busy{number}")


def ladder(story, when="mean(gpu.util) < 5% over 30m"):
    story.site.configure(allow_cancel=True)
    story.site.rule(when, steps=[{"mail": "owner"}, {"after": "20m", "cancel": True}])


@pytest.mark.parametrize("minutes", [1, 2])
def test_a_group_that_falls_at_once_is_held_and_other_jobs_are_not(story, minutes):
    ladder(story)
    group(story, minutes=minutes)
    alone = story.start(gpu="90% for 100m, 0%")
    story.now += 85 * 60
    story.run("30m")
    story.restart()
    story.run("2h")  # the fall has left the windows by then
    assert owners(story) == set()
    assert [job for _, job in story.cancelled] == [alone]
    assert story.mail_times("ops") == ["01:35"]
    assert story.relay.mails[0]["Subject"].endswith("so their notices are on hold")
    assert "16 of 41 busy jobs, of 16 users" in story.relay.mails[0].words
    assert "Other jobs are handled as usual" in story.relay.mails[0].words


@pytest.mark.parametrize("minutes", [3, 40, 77])
def test_a_daemon_that_starts_after_a_groups_fall_sees_it(story, minutes):
    ladder(story)
    group(story)
    story.now += (90 + minutes) * 60
    story.run("1h")
    assert story.relay.recipients == ["ops@example.edu"]


@pytest.mark.parametrize("when", ["last(gpu.util) < 5%", "mean(gpu.util) < 89% over 30m"])
def test_a_group_is_held_from_its_first_zero(story, when):
    ladder(story, when)
    story.site.configure(every="1m")
    group(story)
    story.now += 89 * 60
    story.run("6m")
    assert story.relay.recipients == ["ops@example.edu"]
    assert story.mail_times("ops") == ["01:32"]


def test_a_fall_in_waves_and_by_two_metrics_is_told_once(story):
    story.site.configure(every="1m")
    story.site.rule("last(gpu.util) < 5%")
    for number in range(36):
        work = f"for {90 + number // 12 * 2}m"
        story.start(gpu=f"90% {work}, 0%", cpu=f"8 {work}, 0", user=f"user{number}")
    for _ in range(40):
        story.start(gpu="90%", cpu="8")
    story.now += 89 * 60
    story.run("10m")
    assert story.relay.recipients == ["ops@example.edu"]


def test_a_group_that_reads_zero_after_a_gap_is_held(story):
    group(story, "no data for 8m, 0%")
    story.now += 85 * 60
    story.run("90m")
    assert story.relay.recipients == ["ops@example.edu"]


def test_status_and_dry_run_say_that_only_the_group_is_held(story):
    group(story)
    story.now += 160 * 60
    story.run("5m")
    with freeze_time("2027-01-04 02:45"):
        status = story.site.run("status", "--json").json
        preview = story.site.run("dry-run", "--json").json
    assert status["breaker"] is False
    assert status["breaker_jobs"] == 16
    assert preview["breaker"] is False
    held = [each["held"] for each in preview["verdicts"] if each["held"]]
    assert len(held) == 16
    assert "fell idle together" in held[0]


def test_an_admin_can_release_a_group(story):
    group(story)
    story.now += 160 * 60
    story.run("10m")
    with freeze_time("2027-01-04 02:50"):
        assert story.site.run("release").status == 0
    story.run("15m")
    assert len(owners(story)) == 16
    assert len(story.mail_times("ops")) == 1


def test_a_groups_hold_ends_when_most_work_again_and_the_rest_trip_nothing(story):
    group(story, "0% for 70m, 90%", fallen=12, name="back")
    group(story, fallen=10)
    story.now += 95 * 60
    story.run("70m")
    assert story.relay.recipients == ["ops@example.edu"]
    story.run("30m")
    assert len(owners(story)) == 10
    assert len(story.relay.mails) == 11
    assert story.site.run("status", "--json").json["breaker_jobs"] == 0


def test_a_groups_hold_ends_with_its_jobs(story):
    group(story)
    story.now += 95 * 60
    story.run("5m")
    for number in range(1, 17):
        story.change(str(number), end=story.now)
    story.run("10m")
    assert story.site.run("status", "--json").json["breaker_jobs"] == 0


def partial_plan(story):
    """What `decide` makes of the present data if it is told that the view is partial."""
    cycle = story._cycle
    cycle.observer.measure(story.now)
    view = dataclasses.replace(cycle.observer.view(cycle.state, story.now), partial=True)
    return decide(cycle.policy, view, cycle.memory, story.now)


def test_a_partial_view_trips_nothing(story):
    crowd(story)
    story.now += 110 * 60
    story.run("5m")
    story.now += 10 * 60
    plan = partial_plan(story)
    assert not plan.tripped
    assert plan.changes.trips == {}


@pytest.mark.parametrize("minute", [121, 125])
def test_a_partial_view_reads_the_hold_from_memory_and_does_not_end_it(story, minute):
    crowd(story, "0% for 8m, 50%")
    story.now += minute * 60
    story.run("5m")
    story.now += 5 * 60
    plan = partial_plan(story)
    assert plan.tripped
    assert plan.changes.trips == {}


def test_a_partial_view_holds_a_group_and_sifts_nothing(story):
    group(story, "0% for 70m, 90%")
    story.now += 155 * 60
    story.run("5m")
    assert len(partial_plan(story).held) == 16
    story.run("10m")
    story.now += 10 * 60
    assert partial_plan(story).changes.trips == {}


@pytest.mark.parametrize(
    "cluster",
    [
        {"jobs": 5000, "hours": 1},
        {"jobs": 150, "hours": 4},
        {"jobs": 1000, "flat": 1000, "hours": 1},
        {"jobs": 1000, "hours": 1, "gap": range(30, 45)},
        {"jobs": 1000, "hours": 1, "array": 200},
    ],
    ids=str,
)
def test_a_replay_of_bursty_jobs_never_trips_it(story, cluster):
    assert bursty.alarms(story.site.config, seed=1, **cluster) == []


def test_an_outage_among_bursty_jobs_trips_it_once(story):
    (alarm,) = bursty.alarms(story.site.config, seed=1, jobs=1000, flat=200, fallen=30, hours=1)
    assert alarm.only_these
    assert 30 <= alarm.fallen < 45
