"""What alerter asks of the metric store, and what it keeps. Counted, never timed."""

import logging
import random

import pytest

from alerter.core.units import HOUR, MINUTE
from alerter.metrics.stores.influx import InfluxStore
from alerter.observation.observer import Observer
from alerter.state.state import State
from tests.support.listings import record
from tests.support.story import MONDAY

pytestmark = pytest.mark.slow

RULE = "mean(gpu.util) < 5% over 3h"


@pytest.fixture
def asked(story, monkeypatch):
    """The span of each query."""
    spans, fetch = [], story.fetch

    def watched(query, start, end):
        spans.append((start, end))
        return fetch(query, start, end)

    monkeypatch.setattr(story, "fetch", watched)
    story.site.rule(RULE)
    return spans


@pytest.fixture
def stopped(story, asked):
    """A daemon that ran for four hours, in which a job ended. Returns its saved cache."""
    story.start(gpu="0%", start=MONDAY + 90 * MINUTE)
    story.start(gpu="90% for 2h, 0%", user="ben")
    story.start(gpu="90%", end=MONDAY + 3 * HOUR)
    story.run("4h")
    story.restart()
    asked.clear()
    return story.site.folder / "alerter.db.cache"


def goes_on_as_if_nothing_happened(story):
    story.run("1h")
    return story.mail_times("ada") == ["04:30"] and story.mail_times("ben") == ["04:55"]


@pytest.mark.parametrize("jobs", [1, 200])
def test_a_cycle_asks_once_for_each_measurement_however_many_jobs_run(story, asked, jobs):
    for _ in range(jobs):
        story.start(gpu="50%", cpu="4")
    story.run("10m")
    story.start(gpu="50%", cpu="4")
    asked.clear()
    story.run("5m")
    assert asked == [(MONDAY + 5 * MINUTE, MONDAY + 10 * MINUTE)] * 5


def test_a_restart_fetches_only_the_gap(story, asked, stopped):
    last = story.now - 5 * MINUTE
    story.now += 10 * MINUTE
    story.run("5m")
    assert set(asked) == {(last, last + 15 * MINUTE)}
    assert goes_on_as_if_nothing_happened(story)


def test_each_run_once_fetches_only_the_gap(story, asked, stopped, monkeypatch):
    monkeypatch.setattr("time.time", lambda: story.now)
    for _ in range(3):
        asked.clear()
        assert story.site.run("run", "--once").status == 0
        assert set(asked) == {(story.now - 5 * MINUTE, story.now)}
        story.now += 5 * MINUTE


@pytest.mark.parametrize(("window", "hours"), [("2h", 0), ("8h", 4)])
def test_only_a_longer_window_needs_a_backfill(story, asked, stopped, window, hours):
    # No step falls due, as its review would fetch a whole run.
    story.site.rule(f"mean(gpu.util) < 5% over {window}", steps=[{"after": "1h", "mail": "owner"}])
    story.run("5m")
    assert (max(asked)[1] - min(asked)[0]) // HOUR == hours


@pytest.mark.parametrize("harm", ["missing", "empty", "cut short", "other", "a sample", "folder"])
def test_a_lost_cache_costs_only_a_backfill(story, asked, stopped, harm, caplog):
    saved, ninety = stopped.read_bytes(), b"\x00\x00\xb4\x42"
    stopped.unlink()
    harmed = {
        "empty": b"",
        "cut short": saved[:-100],
        "other": b"rules:\n",
        "a sample": saved.replace(ninety, bytes(4), 1),
    }
    if harm in harmed:
        stopped.write_bytes(harmed[harm])
    elif harm == "folder":
        stopped.mkdir()
    with caplog.at_level(logging.WARNING):
        assert goes_on_as_if_nothing_happened(story)
    assert min(asked)[0] <= MONDAY + HOUR
    assert caplog.text.count("is of no use") == (harm != "missing")


def test_no_flipped_bit_in_the_saved_cache_changes_a_verdict(story, stopped, monkeypatch):
    monkeypatch.setattr("time.time", lambda: story.now)
    saved, chance = stopped.read_bytes(), random.Random(4)
    expected = story.site.dry_run()["verdicts"]
    for _ in range(30):
        harmed = bytearray(saved)
        # The archive's table of contents, at its end, has no checksum.
        harmed[-chance.randint(1, chance.choice([len(saved), 6000]))] ^= 1 << chance.randrange(8)
        stopped.write_bytes(harmed)
        assert story.site.dry_run()["verdicts"] == expected


def test_explain_fetches_only_that_jobs_data(site, influx, monkeypatch):
    start, seen, fetch = 1_700_000_040, set(), InfluxStore.fetch

    def watched(store, query, start, end):
        points = fetch(store, query, start, end)
        seen.update(points.keys)
        return points

    monkeypatch.setattr(InfluxStore, "fetch", watched)
    series = {"measurement": "cpu", "field": "value", "job_tag": "job", "unit": "cores"}
    site.configure(
        metrics={"url": influx.url, "database": influx.name, "series": {"cpu.cores": series}}
    )
    site.rule("mean(cpu.util) < 50% over 1h")
    places = {1: "n1", 11: "n1", 21: "n1", 2: "n10"}
    site.list(*(record(job, start, nodes=[node]) for job, node in places.items()))
    for job, node in places.items():
        influx.steady(f"cpu,host={node},job={job}", "value=1", start, start + 7200)
    result = site.run("explain", 1, "--at", start + 7200, "--json")
    assert [each["verdict"] for each in result.json["verdicts"]] == ["low"]
    assert seen == {("n1", "1")}


def test_the_state_stops_growing_once_the_retention_is_reached(story):
    story.site.configure(every="2h", retention="2d", history={"retention": "2d"})
    story.site.rule("max(gpu.util) < 1% over 1h")
    sizes = []
    for day in range(6):
        for turn in range(4):
            story.start(gpu="0%", user=f"u{day}{turn}", end=story.now + 5 * HOUR)
            story.run("6h")
        with State(story.site.config.state, "orion") as state:
            tables = state.select("SELECT name FROM sqlite_schema WHERE ? NOTNULL AND type='table'")
            count = "SELECT count(*) FROM {} WHERE ? NOTNULL"
            sizes.append({name: state.select(count.format(name))[0][0] for (name,) in tables})
    assert len(story.relay.mails) == 24
    assert all(sizes[0][name] for name in ("runs", "events", "history", "memory"))
    assert sizes[5] == sizes[4] == sizes[3]


@pytest.mark.parametrize("node_wide", [False, True])
def test_a_lost_cache_brings_back_only_the_ended_jobs_that_shared_a_node(story, node_wide):
    cpu = {"measurement": "cpu", "field": "cores", "unit": "cores"}
    source = story.site.settings["metrics"]
    story.site.configure(metrics=source | {"series": {"cpu.cores": cpu}} if node_wide else source)
    story.site.rule("mean(cpu.util) < 5% over 3h")
    shared = {"nodes": story.jobs[story.start(cpu="0")].job.nodes}
    for start, end in (0, 20), (5, 15), (15, 30):
        for place in shared, {}:
            job = story.start(cpu="8", start=MONDAY + start * MINUTE, end=MONDAY + end * MINUTE)
            story.change(job, **place)
    story.run("1h")
    story.restart()
    (story.site.folder / "alerter.db.cache").unlink()
    with State(story.site.config.state, "orion") as state:
        observer = Observer(story.site.config)
        observer.recall(state, story.now)
    assert {job.id for job in observer.roster} == ({"1", "2", "6"} if node_wide else {"1"})
