"""The clock steps: the one that the daemon reads, and not the host's."""

import time

import pytest

from alerter.core.memory.tables import Memory
from alerter.core.memory.tracks import Trip
from alerter.core.notices import clockstep

HOUR = 3600
# libfaketime would do, but it breaks time.sleep unless it may step the monotonic clock too.
CLOCK = """
import datetime, os, pathlib, sys, time
real, offset = time.time, pathlib.Path(os.environ["OFFSET"])
time.time = lambda: real() + int(offset.read_text())
class Stepped(datetime.datetime):
    @classmethod
    def now(cls, zone):
        return datetime.datetime.fromtimestamp(time.time(), zone)
for name in "schedulers.base", "triggers.interval", "executors.base":
    sys.modules[f"apscheduler.{name}"].datetime = Stepped
sys.modules["alerter.service.daemon"].datetime = Stepped
"""


@pytest.fixture
def step(rig, monkeypatch):
    offset = rig.site.folder / "offset"
    monkeypatch.setenv("OFFSET", str(offset))

    def to(seconds):
        offset.with_suffix(".new").write_text(str(seconds))
        offset.with_suffix(".new").replace(offset)

    to(0)
    return to


def warned(rig, *offsets):
    """The whole cluster's clocks step, so that carl's job is measured as idle at each of them."""
    rig.cancel_after("30m")
    job, now = rig.job("carl"), int(time.time())
    for offset in offsets:
        rig.measure(job, 0, now + offset - 60, now + offset + 240)
    rig.start(prelude=CLOCK)
    rig.mails("carl")
    rig.cycles(0)


def low(rig):
    return rig.site.run("status", "--json").json["jobs"]["low"]


@pytest.mark.parametrize("first", [HOUR, -HOUR])
def test_no_step_either_way_cancels_or_mails_again(rig, step, first):
    warned(rig, first)
    for offset in first, 0:
        step(offset)
        rig.cycles(1)
        assert low(rig) == 1
        assert rig.mailed == ["carl"]
        assert rig.cancelled == []
    assert [line.startswith("warning: the clock has stepped") for line in rig.complaints] == [1, 1]


def test_nor_does_a_step_between_two_runs(rig, step):
    warned(rig, HOUR)
    assert rig.stop() == 0
    step(HOUR)
    rig.start(prelude=CLOCK)
    rig.cycles(1)
    assert low(rig) == 1
    assert rig.mailed == ["carl"]
    assert rig.cancelled == []


def test_a_clock_that_was_years_ahead_leaves_no_silence(rig, step):
    warned(rig)
    step(10 * 365 * 24 * HOUR)
    rig.cycles(1)
    assert low(rig) == 0
    step(0)
    rig.job("ada")
    rig.mails("ada")
    # It looks the same as a host that was down for long, which voids a warning.
    assert rig.mailed == ["ada", "carl", "carl"]
    assert rig.cancelled == []


def test_a_clock_that_stays_years_ahead_does_not_empty_the_history(story):
    story.site.rule("max(gpu.util) < 1% over 30m")
    story.start(gpu="50%", end=story.now + HOUR)
    story.run("90m")
    right = story.now
    story.now += 10 * 365 * 24 * HOUR
    story.run("3h")
    (user,) = story.site.run(
        "report", "--since", right - 9 * HOUR, "--until", right, "--json"
    ).json["users"]
    assert user["gpu_hours"] == 1


def test_a_breaker_that_tripped_while_the_clock_was_ahead_can_be_released():
    memory = Memory(trips={"breaker": Trip(9000, "", []), "after": Trip(800, "", [], over=9000)})
    trips = clockstep.absorb(memory, 0, now=1000).trips
    assert [(trip.at, trip.over) for trip in trips.values()] == [(1000, None), (800, 1000)]
