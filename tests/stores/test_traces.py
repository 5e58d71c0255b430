"""Real clusters' measurements in a real InfluxDB. Each trace's SOURCE.md says what it shows."""

import csv
import gzip
from collections import defaultdict
from itertools import pairwise

import pytest

from alerter.observation.past import recall
from alerter.preview.replay import replay
from alerter.schedulers.registry import open_source
from alerter.service.cycle import Cycle
from alerter.state.state import State
from tests.support.listings import record
from tests.support.servers import SHARED, needs_shared

pytestmark = needs_shared
IDLE = {"2447150", "3144606", "2897584", "1249151"}


def rows(trace, name):
    path = SHARED / "traces" / trace / name
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def ml8(site, influx):
    """Its jobs were not Slurm's and could share a card, so each gets a node of its own."""
    jobs = defaultdict(list)
    for row in rows("uio-ml8", "samples.csv.gz"):
        jobs[row["job_id"]].append(row)
    influx.write(
        f"nvidia_smi,host=n{job},index=0 "
        f"utilization_gpu={min(float(row['gpu_util_pct']), 100)} {row['time']}"
        for job, samples in jobs.items()
        for row in samples
    )
    listing = [
        record(
            int(job),
            int(own[0]["time"]),
            own[0]["user"],
            [f"n{job}"],
            gres="gpu:1(IDX:0)",
            end=int(own[-1]["time"]) + 300,
        )
        for job, own in jobs.items()
        if any(row["gpu_indices"] for row in own)
    ]
    site.list(*listing)
    site.configure(every="5m", metrics=influx.source(interval="5m"))
    site.rule("mean(gpu.util) < 5% over 1h")
    return min(job["start_time"]["number"] for job in listing), max(
        job["end_time"]["number"] for job in listing
    )


@pytest.fixture
def lab(site, influx):
    """Each hold of a GPU is a job on a node of its own."""
    influx.write(
        f"nvidia_smi,host=n{int(row['hold']) + 1},index=0 "
        f"utilization_gpu={row['gpu_util']},memory_used={row['gpu_mem_mib']} {row['time']}"
        for row in rows("lab-gpus", "samples.csv.gz")
    )
    holds = rows("lab-gpus", "holds.csv")
    site.list(
        *(
            record(
                int(hold["hold"]) + 1,
                int(hold["start"]),
                hold["user"],
                [f"n{int(hold['hold']) + 1}"],
                gres="gpu:1(IDX:0)",
                end=int(hold["end"]),
            )
            for hold in holds
        )
    )
    site.configure(every="30m", metrics=influx.source())
    return min(int(hold["start"]) for hold in holds), max(int(hold["end"]) for hold in holds)


def notices_of_a_replay(site, since, until):
    config = site.config
    with State(config.state, config.cluster) as state:
        runs = recall(open_source(config.jobs), state, since, until, until).runs
    outcome = replay(config, runs, since, until)
    assert outcome.failure == ""
    return [notice for mail in outcome.mails for notice in mail.notices]


def assert_idle_since_is_a_plain_count(notices, samples, interval):
    """`samples` has the times and values of each job, by its id."""
    for notice in notices:
        job, found = notice.job, notice.evidence.diagnosis.idle_since
        seen = sorted(it for it in samples[job.id] if job.start <= it[0] < notice.evidence.end)
        last_work = max((time for time, use in seen if use >= 1), default=None)
        since = job.start if last_work is None else (last_work // interval + 1) * interval
        times = [since - interval, *(time for time, _ in seen if time >= since)]
        longest_gap = max(later - earlier - interval for earlier, later in pairwise(times))
        assert found == (None if longest_gap > 15 * 60 else since), job.id


def test_idle_since_agrees_with_the_raw_samples_of_the_lab(site, lab):
    samples = defaultdict(list)
    for row in rows("lab-gpus", "samples.csv.gz"):
        samples[str(int(row["hold"]) + 1)].append((int(row["time"]), float(row["gpu_util"])))
    # Only four holds are idle for an hour. A shorter window gives more notices to check.
    site.rule("max(gpu.util) < 1% over 10m", repeat="2h")
    notices = notices_of_a_replay(site, *lab)
    assert len(notices) > 20
    assert_idle_since_is_a_plain_count(notices, samples, 60)


def test_idle_since_agrees_with_the_raw_samples_of_ml8(site, ml8):
    samples = defaultdict(list)
    for row in rows("uio-ml8", "samples.csv.gz"):
        samples[row["job_id"]].append((int(row["time"]), float(row["gpu_util_pct"])))
    site.rule("max(gpu.util) < 1% over 1h", repeat="2h")
    notices = notices_of_a_replay(site, *ml8)
    assert {notice.job.id for notice in notices} == IDLE
    assert_idle_since_is_a_plain_count(notices, samples, 300)


def test_the_daemon_finds_exactly_the_four_idle_gpu_jobs(site, ml8):
    config, now = site.config, ml8[0]
    with State(config.state, config.cluster, write=True) as state:
        cycle = Cycle(config, state, lambda: now)
        while now < ml8[1]:
            assert cycle.run() == {}
            now += 600
        mailed = state.select("SELECT job FROM events WHERE cluster=? AND what='mailed'")
    assert sorted(job.partition("@")[0] for (job,) in mailed) == sorted(IDLE)


def test_a_replay_mails_them_once_each_and_sees_two_go_on_to_work(site, ml8):
    result = site.run("dry-run", "--since", ml8[0], "--until", ml8[1], "--json").json
    assert sorted(job for mail in result["mails"] for job in mail["jobs"]) == sorted(IDLE)
    assert result["rules"]["idle"]["went_on_to_work"] == ["1249151", "2897584"]


def test_busy_jobs_with_two_threads_a_core_and_lost_samples_are_ok(site, influx):
    influx.write(
        f"load,host={row['node']} value={row['cpu_load']} {row['time']}"
        for row in rows("fau-emmy", "samples.csv.gz")
        if row["cpu_load"]
    )
    series = {"cpu.cores": {"measurement": "load", "field": "value", "unit": "cores"}}
    site.configure(metrics={"url": influx.url, "database": influx.name, "series": series})
    site.rule("mean(cpu.util) < 50% over 1h")
    for job in rows("fau-emmy", "jobs.csv"):
        site.list(
            record(
                int(job["job_id"]),
                int(job["start"]),
                nodes=job["nodes"].split(),
                cpus=40,
                threads=2,
            )
        )
        result = site.run("dry-run", "--since", job["start"], "--until", job["end"], "--json").json
        hours = result["rules"]["idle"]["job_hours"]
        assert hours["low"] == 0
        assert hours["unknown"] == 0
        assert hours["ok"] > 22.9
