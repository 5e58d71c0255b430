"""`alerter report` by day, week and month, with filters, and with running jobs."""

import csv
import io
import sqlite3
from contextlib import closing
from dataclasses import astuple
from datetime import datetime
from unittest.mock import patch
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from alerter.core.ended_job import EndedJob
from alerter.history.report import report
from alerter.history.trend import UNITS, Periods
from alerter.state import history, sums
from alerter.state.state import State
from alerter.state.sums import JobFilter
from tests.support.accounting import epoch, load, sacct, total
from tests.support.servers import ROOT

pytestmark = pytest.mark.slow

IDLE = "max(gpu.util) < 1% over 30m"
OSLO = ZoneInfo("Europe/Oslo")


def idle_job(number, start, end, user="ada", model="h100"):
    seconds = end - start
    job = EndedJob(str(number), start, end, user, "a", "p", seconds, 2, 2, gpus=1, gpu_model=model)
    job.gpu_measured, job.power_measured, job.gpu_energy = seconds, seconds, 100 * seconds
    return job


def store(site, *jobs):
    with State(site.config.state, "orion", write=True) as state:
        history.add_accounted(state, jobs)
        sums.roll_up(state)


def rows(site, unit, field, *options):
    found = site.run("report", "--json", "--by", unit, *options).json
    return {row[unit]: row[field] for row in found[f"{unit}s"]}


@pytest.mark.parametrize(
    ("zone", "first", "unit", "hours"),
    [
        ("Europe/Oslo", (3, 22), "week", {"2027-03-22": 167, "2027-03-29": 168}),
        ("Europe/Oslo", (10, 25), "week", {"2027-10-25": 169, "2027-11-01": 168}),
        ("Europe/Oslo", (3, 22), "month", {"2027-03-01": 239, "2027-04-01": 96}),
        ("Asia/Kathmandu", (1, 4), "week", {"2027-01-04": 168, "2027-01-11": 168}),
        ("America/Santiago", (8, 30), "week", {"2027-08-30": 167, "2027-09-06": 168}),
    ],
)
def test_rows_follow_the_sites_clocks(site, zone, first, unit, hours):
    site.configure(timezone=zone)
    start = int(datetime(2027, *first, tzinfo=ZoneInfo(zone)).timestamp())
    store(site, idle_job(1, start, start + 3600 * sum(hours.values())))
    assert rows(site, unit, "gpu_hours") == hours
    assert sum(rows(site, "day", "gpu_hours").values()) == sum(hours.values())


MARCH = int(datetime(2027, 3, 26, tzinfo=OSLO).timestamp())
SPANS = st.tuples(st.integers(0, 40), st.integers(0, 30), st.sampled_from(["ada", "ben"]))


@settings(max_examples=120)
@given(
    st.lists(SPANS, max_size=8),
    st.integers(-4, 40),
    st.integers(1, 60),
    st.sampled_from(UNITS),
    st.sampled_from([None, ["ada"]]),
    st.sampled_from([0, 100]),
)
def test_rows_add_up_to_the_total(spans, first, length, unit, users, piece):
    def at(quarters):
        return MARCH + quarters * 6 * 3600

    jobs = [idle_job(n, at(a), at(a + b), who, who) for n, (a, b, who) in enumerate(spans)]
    period, only = (at(first), at(first + length)), JobFilter(users)
    with State(None, "orion") as state, patch("alerter.state.state._PIECE", piece):
        history.add_accounted(state, jobs)
        sums.roll_up(state)
        whole = report([state], *period, only=only).total
        added = report([state], *period, (), only=only, periods=Periods(unit, OSLO)).total
    assert added.jobs == whole.jobs
    assert astuple(added.gpu) == approx(astuple(whole.gpu))
    assert added.gpu_idle_by_model == approx(whole.gpu_idle_by_model)
    assert added.gpu_kwh == approx(whole.gpu_kwh)


def test_every_row_has_its_cost_and_energy_and_nothing_is_estimated(site):
    site.configure(prices={"currency": "USD", "cpu_hour": 1, "gpu_hour": {"h100": 2.5}})
    unpriced = idle_job(2, epoch(336), epoch(340), "ben", "v100")
    unpriced.gpu_energy = unpriced.power_measured = 0
    store(site, idle_job(1, epoch(0), epoch(3)), unpriced)
    weeks = "2027-01-04", "2027-01-11", "2027-01-18"
    assert rows(site, "week", "idle_cost") == dict(zip(weeks, [7.5, None, None], strict=True))
    assert rows(site, "week", "gpu_kwh") == dict(zip(weeks, [0.3, None, None], strict=True))
    assert rows(site, "user", "idle_cost") == {"ada": 7.5, "ben": None}
    assert total(site)["idle_cost"] == 7.5
    text = " ".join(site.run("report", "--by", "week").out.split())
    assert f"2027-01-04 3 0 3 0 0% 7.50 USD 0.3 {'░' * 18} 2027-01-11" in text
    assert "2027-01-18* 4" in text
    assert "The idle hours cost 7.50 USD. 4 idle GPU-hours have no price: v100." in text
    table = csv.DictReader(io.StringIO(site.run("report", "--by", "week", "--csv").out))
    assert [row["idle_cost"] for row in table] == ["7.5", "", ""]


@pytest.mark.parametrize(
    ("options", "jobs"),
    [
        (["--user", "ada"], 2),
        (["--user", "ada, ben"], 3),
        (["--account", "Chem", "--account", "maths"], 2),
        (["--user", "ada", "--partition", "gpu"], 1),
        (["--user", "x' OR 1=1 --"], 0),
    ],
)
def test_filters_narrow_groups_and_trends_alike(site, options, jobs):
    chem = {"Account": "chem", "Partition": "gpu"}
    load(site, sacct(1), sacct(2, **chem), sacct(3, User="ben", **chem), header=True)
    assert total(site, *options)["jobs"] == jobs
    assert total(site, "--by", "day", *options)["jobs"] == jobs


def test_an_empty_list_of_accounts_shows_nothing(site):
    store(site, idle_job(1, epoch(0), epoch(1)))
    with State(site.config.state, "orion") as state:
        assert report([state], only=JobFilter(accounts=[])).total.jobs == 0


@pytest.mark.parametrize("options", [["--user", ""], ["--by", "week", "--top", "2"]])
def test_options_that_make_no_sense_are_refused(site, options):
    assert site.run("report", *options).status == 2


def test_an_empty_history_has_no_rows(site):
    assert rows(site, "week", "jobs") == {}
    assert site.run("report", "--by", "week").out == "0 ended jobs in the history.\n"


def test_running_jobs_count_when_asked_and_never_twice(story):
    story.start(gpu="25%", more={"gpu.power": "200W"})
    story.run("65m")
    assert total(story.site)["jobs"] == 0
    for by in "user", "day":
        found = total(story.site, "--running", "--by", by)
        assert found["idle_gpu_hours"] == 0.75
        assert found["gpu_kwh"] == 0.2
    # Accounting has the job before the daemon sees it end.
    load(story.site, sacct(1, 3 / 3600, 1), header=True)
    assert total(story.site, "--running")["jobs"] == 1
    assert story.site.run("report", "--running", "--json").json["running_jobs"] == 0


@pytest.mark.parametrize("restart", [False, True])
def test_running_jobs_gain_no_hours_while_the_scheduler_is_down(story, restart):
    story.start(gpu="100% for 20m, 0%")
    story.run("20m")
    story.down.add("slurm")
    if restart:
        story.restart()
    story.run("2h")
    found = total(story.site, "--running")
    assert (found["gpu_hours"], found["idle_gpu_hours"]) == (0.25, 0)
    story.down.clear()
    story.run("5m")
    assert total(story.site, "--running")["idle_gpu_hours"] == 2


def test_a_large_cluster_measures_its_running_jobs_less_often(story, monkeypatch):
    monkeypatch.setattr("alerter.history.recording._JOBS_PER_CYCLE", 1)
    for _ in range(6):
        story.start(gpu="0%")
    story.run("30m")
    assert total(story.site, "--running")["gpu_hours"] == 6 * 0.25


def test_the_trend_marks_when_a_rule_went_live_although_it_mailed_nobody(story):
    story.now = epoch(23.75)
    story.site.rule(IDLE, shadow=True)
    story.start(gpu="90%")
    story.run("20m")
    story.site.rule(IDLE)
    for _ in range(2):
        story.restart()
        story.run("5m")
    assert rows(story.site, "day", "went_live", "--running") == {
        "2027-01-04": [],
        "2027-01-05": ["idle"],
    }
    assert "◀ idle went live" in story.site.run("report", "--by", "day", "--running").out


def test_where_no_time_was_noted_a_rules_first_mail_stands_in(story):
    story.now = epoch(23.75)
    story.site.rule(IDLE)
    story.start(gpu="0%")
    story.run("40m")
    with story._cycle.state.transaction() as database:
        database.execute("DELETE FROM notes WHERE key IN ('live rules', 'went live')")
    marks = {"2027-01-04": [], "2027-01-05": ["idle"]}
    assert rows(story.site, "day", "went_live", "--running") == marks
    story.now = epoch(49)
    story.run("5m")
    assert rows(story.site, "day", "went_live", "--running") == marks | {"2027-01-06": []}


def test_a_released_state_has_a_trend_and_is_left_as_it_is(site):
    site.configure(cluster="ladders")
    with closing(sqlite3.connect(site.config.state)) as database:
        database.executescript((ROOT / "tests/data/release-1/state.sql").read_text())
    before = site.config.state.read_bytes()
    assert sum(rows(site, "week", "cpu_hours", "--running").values()) == 4
    assert total(site, "--user", "digested")["gpu_kwh"] is None
    assert site.config.state.read_bytes() == before
