"""The history that the daemon keeps, and what `alerter report` makes of it."""

import csv
import io
import time
from dataclasses import astuple
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from alerter.core.ended_job import EndedJob
from alerter.core.totals import Totals
from alerter.history.report import report
from alerter.state import history, sums
from alerter.state.state import State
from tests.support.accounting import epoch, grid_engine, load, sacct, total
from tests.support.listings import record
from tests.support.site import Site

pytestmark = pytest.mark.slow

IDLE_GPU = "max(gpu.util) < 1% over 30m"


def hours(found, name):
    return [found[f"{part}{name}"] for part in ("", "used_", "idle_", "unmeasured_")]


def test_an_ended_job_leaves_one_row_also_across_a_restart(story):
    story.start(gpu=["50%", "0%"], cpu="2", mem="8GB for 1h, 16GB", end=epoch(2))
    story.run("1h")
    assert total(story.site)["jobs"] == 0
    story.restart()
    story.run("2h")
    story.restart()
    story.run("10m")
    found = total(story.site)
    assert found["jobs"] == 1
    assert hours(found, "gpu_hours") == [4, 1, 3, 0]
    assert hours(found, "cpu_hours") == [16, 4, 12, 0]
    assert hours(found, "mem_gb_hours") == [128, 32, 96, 0]


def test_time_without_data_is_unmeasured_and_never_idle(story):
    story.start(gpu="100% for 1h, no data", end=epoch(3))
    story.run("4h")
    assert hours(total(story.site), "gpu_hours") == [3, 1, 0, 2]
    assert hours(total(story.site), "cpu_hours") == [24, None, None, 24]


@pytest.mark.parametrize("accounting_first", [True, False])
def test_a_job_that_both_we_and_accounting_saw_counts_once(story, accounting_first):
    story.start(gpu="25%", end=epoch(1), account="physics")
    later_start = grid_engine(1, 3 / 3600, 1, slots=8, cpu=7200)
    if accounting_first:
        load(story.site, later_start)
    story.run("2h")
    load(story.site, later_start)
    found = total(story.site)
    assert found["jobs"] == 1
    assert found["used_gpu_hours"] == 0.25
    assert found["used_cpu_hours"] == 2


def test_rows_go_once_they_are_older_than_the_retention(story):
    story.site.configure(history={"retention": "3h"})
    load(story.site, grid_engine(1, -9, -4), grid_engine(2, -9, -2))
    story.run("5m")
    assert total(story.site)["cpu_hours"] == 28


def test_explain_outlasts_the_detailed_record_of_a_job(story):
    story.site.configure(retention="1h")
    story.site.rule(IDLE_GPU)
    story.start(gpu="0%", end=epoch(1))
    story.run("4h")
    found = story.site.run("explain", 1, "--at", story.now, "--json").json
    assert found["verdicts"] == []
    assert found["totals"]["idle_gpu_hours"] == 1
    assert [notice["what"] for notice in found["notices"]] == ["mailed"]


def test_a_job_counts_for_its_part_of_the_period(site):
    spans = (-10, 2), (1, 3), (3, 7), (-100, 100), (-5, 0), (4, 5)
    load(
        site,
        *(
            grid_engine(job, *span, 1, 1800 * (span[1] - span[0]))
            for job, span in enumerate(spans, 1)
        ),
    )
    found = total(site, "--since", epoch(0), "--until", epoch(4))
    assert found["jobs"] == 4
    assert hours(found, "cpu_hours") == [9, 4.5, 4.5, 0]


def test_a_long_period_is_read_in_pages_that_lose_no_job(site, monkeypatch):
    monkeypatch.setattr(history, "_PAGE", "ORDER BY start, id LIMIT 2")
    load(site, *(grid_engine(job, job // 3, 9) for job in range(1, 12)), grid_engine(12))
    with State(site.config.state, "orion") as state:
        found = [int(job.id) for job in history.ended(state, epoch(8), epoch(9))]
    assert sorted(found) == list(range(1, 12))


@st.composite
def summaries(draw):
    seconds, cores = draw(st.integers(0, 10**5)), draw(st.integers(1, 64))
    job = EndedJob(
        "", 10**9, 10**9 + seconds, "u", "a", "p", seconds, cores * draw(st.integers(1, 2)), cores
    )
    job.mem, job.gpus = draw(st.integers(0, 2**40)), draw(st.integers(0, 8))
    job.cpu_measured, job.gpu_measured, job.mem_measured = (
        draw(st.integers(0, seconds)) for _ in "cgm"
    )
    job.cpu_used = job.cpu_measured * cores * draw(st.floats(0, 2))
    job.gpu_used = job.gpu_measured * job.gpus * draw(st.floats(0, 1))
    job.mem_peak = draw(st.integers(0, 2**40))
    return job


@settings(max_examples=40)
@given(st.lists(summaries(), max_size=5))
def test_a_report_and_a_digest_add_up_alike(jobs):
    expected = Totals()
    for number, job in enumerate(jobs):
        job.id = str(number)
        expected.add(Totals.of(job))
    with State(None, "orion") as state:
        history.add_accounted(state, jobs)
        found = report([state]).total
    for name in "cpu", "gpu", "mem":
        assert astuple(getattr(found, name)) == approx(astuple(getattr(expected, name)), abs=1e-6)


QUARTER = 6 * 3600
SPANS = st.lists(st.tuples(st.integers(0, 24), st.integers(0, 12)), max_size=8)


@settings(max_examples=150)
@given(SPANS, SPANS, st.integers(0, 30), st.integers(1, 30), st.sampled_from([0, 1, 100]))
def test_daily_sums_change_no_report_whatever_came_after_them(early, late, first, length, piece):
    jobs = [
        EndedJob(str(n), epoch(6 * a), epoch(6 * (a + b)), "u", "a", "p", b * QUARTER, n + 1, 1)
        for n, (a, b) in enumerate(early + late)
    ]
    since, until = epoch(6 * first), epoch(6 * (first + length))
    with State(None, "orion") as state, patch("alerter.state.state._PIECE", piece):
        history.add_accounted(state, jobs[: len(early)])
        sums.roll_up(state)
        assert bool(state.select("SELECT 1 FROM days WHERE cluster=?")) == bool(early)
        history.add_accounted(state, jobs[len(early) :])
        found = report([state], since, until).total
    within = [it for it in jobs if it.start < until and (it.end > since or it.start >= since)]
    seconds = sum(it.cpus * (min(it.end, until) - max(it.start, since)) for it in within)
    assert found.jobs == len(within)
    assert found.cpu.held == approx(seconds / 3600)


def test_a_writer_can_commit_between_the_pieces_of_a_report(site, monkeypatch):
    load(site, *(grid_engine(job, job, job + 1) for job in range(1, 5)))
    monkeypatch.setattr("alerter.state.state._PIECE", 0)
    with State(site.config.state, "orion", write=True) as state:
        history.forget(state, epoch(0))  # and with it the day's sums
        state.commit()
        select, locked = state.select, []

        def spy(sql, *values):
            if sql.startswith("SELECT user") and "FROM history" in sql:
                locked.append(state._database.in_transaction)
            return select(sql, *values)

        monkeypatch.setattr(state, "select", spy)
        assert report([state]).total.jobs == 4
    assert len(locked) > 4
    assert any(locked) is False


def test_the_daemon_sums_up_old_days(story):
    with State(story.site.config.state, "orion", write=True) as state:
        history.add_accounted(
            state, [EndedJob("1", epoch(-240), epoch(-239), "u", "", "", 3600, 4, 4)]
        )
        story.run("5m")
        assert state.select("SELECT jobs FROM days WHERE cluster=?") == [(1,)]
    assert total(story.site)["cpu_hours"] == 4


def test_one_busy_thread_on_each_core_leaves_nothing_idle(site):
    site.configure(jobs=site.settings["jobs"] | {"threads_per_core": 2})
    load(site, sacct(1, TotalCPU="02:00:00"), header=True)
    assert hours(total(site), "cpu_hours") == [4, 2, 0, 0]


def test_accounting_takes_a_partitions_threads_from_the_listing(site):
    site.list(record(1, int(time.time()), threads=2))
    site.run("run", "--once")
    used = {"TotalCPU": "02:00:00"}
    load(site, sacct(2, **used), sacct(3, Partition="other", **used), header=True)
    found = site.run("report", "--json").json["partitions"]
    assert {it["partition"]: it["idle_cpu_hours"] for it in found} == {"main": 0, "other": 2}


def test_the_table_ranks_by_waste_and_sums_up_the_rest(site):
    uses = {"busy": "04:00:00", "worst": "00:00:01", "half": "02:00:00"}
    load(site, *(sacct(i, User=u, TotalCPU=uses[u]) for i, u in enumerate(uses, 1)), header=True)
    lines = [line.split() for line in site.run("report", "--top", 2).out.splitlines()]
    assert lines[4:8] == [
        ["worst", "4", "0", "4", "0", "0%", "░" * 24],
        ["half", "4", "2", "2", "0", "50%", "█" * 12 + "░" * 12],
        ["(1", "more)", "4", "4", "0", "0", "100%"],
        ["(all)", "12", "6", "6", "0", "50%"],
    ]
    assert "physics" in site.run("report", "--by", "account").out


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(site):
    names = "=cmd()", "@x;=1", 'a,"b"', "\x1b[2J+1"
    load(site, *(sacct(job, Account=name) for job, name in enumerate(names, 1)), header=True)
    rows = list(csv.DictReader(io.StringIO(site.run("report", "--csv", "--by", "account").out)))
    assert {row["account"] for row in rows} == {"'=cmd()", "'@x =1", 'a,"b"', " [2J+1"}
    assert {(row["cpu_hours"], row["used_gpu_hours"]) for row in rows} == {("4.0", "")}
    assert "\x1b" not in site.run("report", "--by", "account").out


def test_several_clusters_are_read_together_and_none_twice(site):
    (site.folder / "other").mkdir()
    other = Site(site.folder / "other")
    other.configure(cluster="vega")
    load(site, grid_engine(1))
    load(other, grid_engine(1, slots=8))
    mine, theirs = site.config.state, other.config.state
    found = site.run("report", "--json", "--state", mine, theirs, mine).json
    assert [(it["cluster"], it["cpu_hours"]) for it in found["clusters"]] == [
        ("vega", 8),
        ("orion", 4),
    ]
    assert [(it["user"], it["jobs"]) for it in found["users"]] == [("ada", 2)]
    (site.folder / "copy.db").write_bytes(mine.read_bytes())
    assert "count twice" in site.run("report", "--state", mine, site.folder / "copy.db").err


def test_an_empty_history_is_no_error_and_leaves_no_file(site):
    assert site.run("report").out == "0 ended jobs in the history.\n"
    assert not site.config.state.exists()
    assert site.run("report", "--since", "1d", "--until", "2d").status == 2


def test_each_mailed_job_has_one_outcome_and_a_shadow_rule_is_the_control(story):
    steps = [{"mail": "owner"}, {"after": "90m", "cancel": True, "when": "gpus >= 2"}]
    live = {"when": IDLE_GPU, "steps": steps, "snooze": "9h", "match": {"user": "ada"}}
    shadow = {"when": IDLE_GPU, "shadow": True, "match": {"user": "ben"}}
    story.site.configure(allow_cancel=True, rules={"idle": live, "trial": shadow})
    limit = {"time_limit": 10 * 3600}
    story.start(gpu="0% for 1h, 90%")
    story.start(gpu="0%", end=epoch(1), **limit)
    snoozed = story.start(gpu="0%")
    story.start(gpu=["0%", "0%"], **limit)
    story.start(gpu="0%", end=epoch(2), **limit)
    story.start(gpu="0%", end=epoch(1), time_limit=3600)
    story.start(gpu="0%")
    story.start(gpu="90%", end=epoch(1))
    story.start(gpu="0%", end=epoch(2), user="ben")
    story.run("45m")
    story.change(snoozed, comment="alerter:snooze=9h")
    story.run("2h")
    found, control = story.site.run("report", "--json").json["rules"]
    outcomes = "jobs", "recovered", "ended_soon", "snoozed", "cancelled", "stayed_idle", "running"
    assert [found[name] for name in outcomes] == [7, 1, 1, 1, 1, 2, 1]
    assert found["freed_gpu_hours_at_most"] == 9 + 2 * 8
    assert control["shadow"] is True
    assert control["jobs"] == 1
    assert control["stayed_idle"] == 1
    assert "upper bound" in story.site.run("report", "--by", "rule").out
    assert story.site.run("report", "--json", "--since", epoch(1)).json["rules"] == []
