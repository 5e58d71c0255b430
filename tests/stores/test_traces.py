"""Real clusters' measurements in a real InfluxDB. Each trace's SOURCE.md says what it shows."""

import csv
import gzip
from collections import defaultdict

import pytest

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
